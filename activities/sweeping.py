"""Wake the work that is due, in case its signal was lost or never sent."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio import activity
from temporalio.client import Client

from activities.recounting import senders_with_work
from db import jobs
from db.connections import expiries
from db.connections.channels import REACHES_LISTINGS, RUNNING
from db.database import Database
from db.intake import inbox_batches
from db.jobs import JobKind
from db.lifecycle import closing
from db.monitoring import detections, monitors, prices
from db.reporting import heartbeats
from db.sales import order_search, rejudging
from db.shipping import answers, rejections, shipments, waiting_line
from db.shops import inbox
from domain.monitors import StockSources
from domain.platforms import Platforms
from domain.polling.tiers import Polling
from domain.work import ChannelRef, Sweep, Swept, wakeups
from domain.work.wakeups import Wakeup
from scheduling import broken_runs, patrol_schedules
from scheduling.signals import Signals

# The rest are still due at the next tick.
_AT_ONCE = 500
_REJUDGING_SECONDS = 15
_LISTS_LAG = timedelta(minutes=1)

# A duty returns the workflows to wake, or None if it does the work itself.
_Duty = Callable[[datetime], Awaitable[list[Wakeup] | None]]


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
        woken, now = 0, datetime.now(UTC)
        async with self.db.transaction() as tx:
            await heartbeats.beat(tx, sweep.subject.schedule_id, now)
        for duty in self._duties()[sweep.subject]:
            woken += await self.signals.wake_all(await duty(now) or ())
        return woken

    def _duties(self) -> dict[Swept, list[_Duty]]:
        """Return each schedule's duties, in order. Pausing a schedule stops only its own."""
        return {
            Swept.INBOX: [self._lanes, self._jobs(JobKind.REFETCH, wakeups.refetch)],
            Swept.RECONCILIATIONS: [self._jobs(JobKind.RECONCILE, wakeups.reconcile)],
            Swept.MONITORS: [self._notifications, self._blank_prices, self._schedule_monitors],
            Swept.THE_REST: [
                self._stock_levels,
                self._shipments,
                self._jobs(JobKind.CHECK_LISTINGS, wakeups.check_listings),
                self._end_zeroing,
                self._second_judgements,
                self._announce_expiries,
                self._find_broken_runs,
                self._make_searchable,
            ],
        }

    def _jobs(self, kind: JobKind, wakeup: Callable[[ChannelRef], Wakeup]) -> _Duty:
        which = REACHES_LISTINGS if kind is JobKind.CHECK_LISTINGS else RUNNING

        async def due(now: datetime) -> list[Wakeup]:
            async with self.db.transaction() as tx:
                return [*map(wakeup, await jobs.due_channels(tx, kind, now, _AT_ONCE, which))]

        return due

    async def _lanes(self, _: datetime) -> list[Wakeup]:
        async with self.db.transaction() as tx:
            # A row can be set aside just as its channel is created.
            await inbox.release(tx)
            return [*map(wakeups.lane, await inbox_batches.lanes_with_work(tx))]

    async def _notifications(self, now: datetime) -> list[Wakeup]:
        async with self.db.transaction() as tx:
            return [*map(wakeups.notify, await detections.due_targets(tx, now))]

    async def _stock_levels(self, now: datetime) -> list[Wakeup]:
        async with self.db.transaction() as tx:
            return await senders_with_work(tx, self.platforms, now)

    async def _shipments(self, now: datetime) -> list[Wakeup]:
        async with self.db.transaction() as tx:
            parcels = await waiting_line.jobs_for(
                tx, await shipments.due(tx, now, limit=_AT_ONCE), now
            )
            others = [
                *await answers.due(tx, now, _AT_ONCE),
                *await rejections.due(tx, now, _AT_ONCE),
            ]
            return [*parcels, *waiting_line.own_jobs(others, now)]

    async def _second_judgements(self, _: datetime) -> list[Wakeup]:
        is_let_in = await rejudging.catch_up(self.db, _REJUDGING_SECONDS)
        return await rejudging.fetches(self.db) if is_let_in else []

    async def _end_zeroing(self, now: datetime) -> None:
        async with self.db.transaction() as tx:
            await closing.end_those_zeroed(tx, now)

    async def _announce_expiries(self, now: datetime) -> None:
        async with self.db.transaction() as tx:
            await expiries.announce(tx, self.polling, now)

    async def _find_broken_runs(self, now: datetime) -> None:
        # Temporal's lists lag, and a tick can be missed.
        broken = await broken_runs.find(self.temporal, now - max(2 * self.polling.tick, _LISTS_LAG))
        async with self.db.transaction() as tx:
            await heartbeats.record_broken(tx, broken)

    async def _make_searchable(self, _: datetime) -> None:
        await order_search.give_terms(self.db, min(10, self.polling.tick.total_seconds() / 4))

    async def _blank_prices(self, now: datetime) -> None:
        # Blank early, so that no price is kept past its time while it waits for the next sweep.
        before, more = now + 2 * self.polling.tick, True
        while more:
            async with self.db.transaction() as tx:
                more = await prices.blank_expired(tx, self.sources, before)

    async def _schedule_monitors(self, _: datetime) -> None:
        async with self.db.transaction() as tx:
            behind = await monitors.unscheduled(tx)
        for key in behind:
            async with monitors.scheduling(self.db, key) as monitor:
                await patrol_schedules.put(self.temporal, key, monitor)
