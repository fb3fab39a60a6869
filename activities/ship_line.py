"""Start the runs of the orders in a platform's waiting line, as the earlier ones get under way."""

import asyncio
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from temporalio import activity

from db.database import Database
from db.shipping import waiting_line
from domain.work import PlatformRef, Progress
from domain.work.run_status import RunStatus
from scheduling.signals import Signals

_LOOKS_A_STEP = 30
_GAP_SECONDS = 0.5


@dataclass(frozen=True)
class ShipLineActivities:
    db: Database
    signals: Signals

    @activity.defn
    async def start_next_orders(self, of: PlatformRef) -> Progress:
        started: set[str] = set()
        for _ in range(_LOOKS_A_STEP):
            async with self.db.transaction() as tx:
                jobs, more = await waiting_line.front(tx, of.platform, datetime.now(UTC))
            new = [replace(job, signal=None) for job in jobs if job.id not in started]
            if await self.signals.wake_all(new) == len(new):
                started.update(job.id for job in new)
                if not more:
                    return Progress(
                        len(started), note=RunStatus("Every order in the line has its run.")
                    )
            await asyncio.sleep(_GAP_SECONDS)
        return Progress(
            len(started), 0, note=RunStatus("Starting the runs of the orders in the line.")
        )
