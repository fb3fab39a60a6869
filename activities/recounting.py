"""Apply the pending recounts, and wake the workflows for which they make work."""

from dataclasses import dataclass
from datetime import UTC, datetime

from temporalio import activity

from activities.deadlines import Deadline
from db import jobs
from db.connections.channels import REACHES_LISTINGS
from db.database import Database, Transaction
from db.inventory import recounting, write_batches
from db.jobs import JobKind
from db.limits import BULK
from domain.platforms import Platforms
from domain.work import InventoryRef, Progress, wakeups
from domain.work.run_status import RunStatus
from domain.work.wakeups import Wakeup
from scheduling.signals import Signals

_STEP_SECONDS = 10
# The rest are started by the sweeps.
_CHECKS_STARTED = 50


@dataclass(frozen=True)
class RecountActivities:
    db: Database
    platforms: Platforms
    signals: Signals

    @activity.defn
    async def recount(self, _: InventoryRef) -> Progress:
        done, deadline = 0, Deadline(_STEP_SECONDS)
        while not deadline.passed:
            async with self.db.transaction(BULK) as tx:
                served = await recounting.step(tx, now := datetime.now(UTC))
                senders = await senders_with_work(tx, self.platforms, now) if served else []
            self.signals.wake_soon(senders)
            if not served:
                # This is outside the step's transaction, whose lock holds up every write.
                async with self.db.transaction(BULK) as tx:
                    wanted = await jobs.due_channels(
                        tx,
                        JobKind.CHECK_LISTINGS,
                        now,
                        _CHECKS_STARTED,
                        REACHES_LISTINGS,
                        jobs.HAS_REASON,
                    )
                    await recounting.finish_measurements(tx)
                self.signals.wake_soon(map(wakeups.check_listings, wanted))
                return Progress(done, note=RunStatus("Every count and sale has been applied."))
            done += served
        return Progress(done, 0, note=RunStatus("Applying a backlog of counts and sales."))


async def senders_with_work(tx: Transaction, platforms: Platforms, now: datetime) -> list[Wakeup]:
    return [
        wakeups.send_levels(name)
        for name, platform in platforms.items()
        if await write_batches.has_work(tx, platform.inventory.batch_sizes, now)
    ]
