"""Sync Temporal's schedules with the settings and monitors. Repeating is safe, and pauses stay."""

import structlog

from domain.errors import Misconfigured
from runtime import process
from runtime.services import Services
from scheduling import labels, schedules
from scheduling.client import TEMPORAL_ERRORS


async def sync_schedules(services: Services) -> None:
    jobs = services.schedules
    if services.settings.database_url:
        jobs = [*jobs, *await services.patrol_schedules()]
    try:
        temporal = await services.temporal()
        if services.settings.temporal_search_attributes:
            await labels.register(temporal)
        await schedules.sync(temporal, jobs)
    except TEMPORAL_ERRORS as error:
        address = services.settings.temporal()
        reason = getattr(error, "message", "no connection")
        raise Misconfigured(f"Temporal at {address} did not take the schedules: {reason}") from None
    structlog.get_logger().info("schedules.synced", ids=[job.id for job in jobs])


def main() -> None:
    process.run(sync_schedules)


if __name__ == "__main__":
    main()
