"""Keep a Temporal schedule for each monitor."""

import zlib
from datetime import timedelta

from temporalio.client import Client

from domain import work
from domain.budgets import Priority
from domain.connections.channels import Mode
from domain.monitors import Monitor
from domain.values import schedule_interval
from domain.work import names
from scheduling import schedules
from scheduling.schedules import Recurring


def of(monitor: Monitor) -> Recurring:
    urgent = monitor.priority is Priority.URGENT
    every = schedule_interval(monitor.every_seconds)
    return Recurring(
        id=names.monitor_schedule_id(monitor.key),
        summary=f"Check the watches of {names.literal(monitor.key)}",
        workflow=names.PATROL_WORKFLOW,
        args=[work.Patrol(monitor.key)],
        queue=names.PATROL_QUEUE if urgent else names.BATCH_PATROL_QUEUE,
        every=every,
        # Temporal Cloud starts ten scheduled runs a second, so monitors must not all fire at once.
        offset=timedelta(seconds=zlib.crc32(monitor.key.encode()) % int(every.total_seconds())),
        timeout=timedelta(hours=1),
        back_to_back=urgent,
        starts_at_once=True,
        paused=monitor.mode is Mode.PAUSED,
    )


async def put(client: Client, key: str, monitor: Monitor | None) -> None:
    """Make the schedule match the monitor, or delete it if there is none."""
    if monitor:
        await schedules.sync(client, [of(monitor)])
    else:
        await schedules.remove(client, names.monitor_schedule_id(key))
