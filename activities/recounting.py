"""Serving the changes that were noted, and waking whoever has work by them."""

from dataclasses import dataclass
from datetime import UTC, datetime

from temporalio import activity

from activities.shifts import Shift
from db.database import Database, Transaction
from db.inventory import checks, recounting, turns
from db.limits import BULK
from domain import work
from domain.platforms import Platforms
from domain.run_notes import Note
from domain.work import InventoryRef, Job, Progress
from scheduling.signals import Signals

_SHIFT_SECONDS = 10
# The rest are started by the sweeps.
_CHECKS_STARTED = 50


@dataclass(frozen=True)
class RecountActivities:
    db: Database
    platforms: Platforms
    signals: Signals

    @activity.defn
    async def recount(self, _: InventoryRef) -> Progress:
        done, shift = 0, Shift(_SHIFT_SECONDS)
        while not shift.over:
            async with self.db.transaction(BULK) as tx:
                served = await recounting.step(tx, now := datetime.now(UTC))
                jobs = await senders_with_work(tx, self.platforms, now) if served else []
            self.signals.wake_soon(jobs)
            if not served:
                # Apart from the step, whose lock holds up every write.
                async with self.db.transaction(BULK) as tx:
                    wanted = await checks.due(tx, now, _CHECKS_STARTED, only_wanted=True)
                    await recounting.close_waits(tx)
                self.signals.wake_soon(map(work.check_listings_job, wanted))
                return Progress(done, note=Note("Every count and sale has been applied."))
            done += served
        return Progress(done, 0, note=Note("Applying a backlog of counts and sales."))


async def senders_with_work(tx: Transaction, platforms: Platforms, now: datetime) -> list[Job]:
    return [
        work.send_levels_job(name)
        for name, platform in platforms.items()
        if await turns.has_work(tx, platform.inventory.batch_sizes, now)
    ]
