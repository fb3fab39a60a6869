"""Waking the work that is due, in case its signal was lost or never sent."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio import activity
from temporalio.client import Client

from activities.recounting import senders_with_work
from db.connections import expiries
from db.database import Database, Transaction
from db.intake import inbox, inbox_batches
from db.inventory import checks
from db.monitoring import detections, monitors, prices
from db.reporting import heartbeats
from db.sales import order_search, rejudging
from db.shipping import rejections, shipments, waiting_line
from db.shops import reconciliations, refetches
from domain import work
from domain.monitors import StockSources
from domain.platforms import Platforms
from domain.tiers import Polling
from domain.work import Job, Sweep, Swept
from scheduling import broken_runs, patrol_schedules
from scheduling.signals import Signals

# The rest are still due at the next tick.
_CHANNELS_A_SWEEP = 500
_REJUDGING_SECONDS = 15
_LISTS_LAG = timedelta(minutes=1)


@dataclass(frozen=True)
class SweepActivities:
    db: Database
    temporal: Client
    signals: Signals
    polling: Polling
    platforms: Platforms
    sources: StockSources

    @activity.defn
    async def wake_due_work(self, sweep: Sweep) -> int:
        now = datetime.now(UTC)
        async with self.db.transaction() as tx:
            jobs = await _due(tx, sweep.subject, now)
            if sweep.subject is Swept.RECONCILIATIONS:
                jobs[:0] = await senders_with_work(tx, self.platforms, now)
            await heartbeats.beat(tx, work.SWEEP_SCHEDULE_IDS[sweep.subject], now)
        woken = await self.signals.wake_all(jobs)
        if sweep.subject is Swept.MONITORS:
            await self._tidy_monitors()
        if sweep.subject is Swept.RECONCILIATIONS:
            async with self.db.transaction() as tx:
                await expiries.announce(tx, self.polling, now)
        if sweep.subject is Swept.INBOX:
            await rejudging.catch_up(self.db, _REJUDGING_SECONDS)
            await self._note_broken_runs(now)
            await order_search.give_terms(self.db, min(10, self.polling.tick.total_seconds() / 4))
        return woken

    async def _note_broken_runs(self, now: datetime) -> None:
        # Temporal's lists lag, and a tick can be missed.
        broken = await broken_runs.find(self.temporal, now - max(2 * self.polling.tick, _LISTS_LAG))
        async with self.db.transaction() as tx:
            await heartbeats.note_broken(tx, broken)

    async def _tidy_monitors(self) -> None:
        more = True
        while more:
            async with self.db.transaction() as tx:
                # Early, so that none is kept past its time while it waits for the next sweep.
                more = await prices.blank_expired(
                    tx, self.sources, datetime.now(UTC) + 2 * self.polling.tick
                )
        async with self.db.transaction() as tx:
            behind = await monitors.unscheduled(tx)
        for key in behind:
            async with monitors.scheduling(self.db, key) as monitor:
                await patrol_schedules.put(self.temporal, key, monitor)


async def _due(tx: Transaction, subject: Swept, now: datetime) -> list[Job]:
    if subject is Swept.MONITORS:
        return [work.notify_job(target) for target in await detections.due_targets(tx, now)]
    if subject is Swept.RECONCILIATIONS:
        due = await shipments.due(tx, now, limit=_CHANNELS_A_SWEEP)
        return [
            *await waiting_line.jobs_for(tx, due, now),
            *waiting_line.own_jobs(await rejections.due(tx, now, _CHANNELS_A_SWEEP), now),
            *map(work.reconcile_job, await reconciliations.due(tx, now, _CHANNELS_A_SWEEP)),
            *map(work.check_listings_job, await checks.due(tx, now, _CHANNELS_A_SWEEP)),
        ]
    # A row can be set aside just as its channel is created.
    await inbox.release(tx)
    return [
        *map(work.lane_job, await inbox_batches.lanes_with_work(tx)),
        *map(work.refetch_job, await refetches.due_channels(tx, now, _CHANNELS_A_SWEEP)),
    ]
