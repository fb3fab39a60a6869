"""Run a monitor once: check every watch, starting with the one unseen for longest."""

import math
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError

from activities.deadlines import worker_is_stopping
from db.database import Database
from db.monitoring import monitors, patrols
from db.monitoring.patrols import PatrolRun
from db.quotas.rate_limiter import SharedRateLimiter
from domain.budgets import Priority
from domain.errors import InvalidInput, Misconfigured, PlatformUnavailable, QuotaSpent
from domain.monitoring.restocks import Judge
from domain.monitors import NOT_LISTED, Lookup, Offer, Searches, StockSource, StockSources, Watch
from domain.retries import capped_wait
from domain.work import Patrol, Patrolled, wakeups
from domain.work.run_status import RunStatus, RunTrouble
from scheduling import patrol_schedules
from scheduling.signals import Signals

log = structlog.get_logger()

# After this a run ends, and the next one begins with what it left.
LONGEST_RUN = timedelta(minutes=30)

_FAILURES_IN_A_ROW = 3
# How long batch work goes on yielding, when the next run is already waiting to start.
_HOLD_FOR_NEXT_RUN_SECONDS = 2


@dataclass(frozen=True)
class PatrolActivities:
    db: Database
    sources: StockSources
    judge: Judge
    temporal: Client
    signals: Signals

    @activity.defn
    async def patrol(self, patrol: Patrol) -> Patrolled:
        started_at = patrol.started_at or datetime.now(UTC)
        async with self.db.transaction() as tx:
            run = await patrols.claim(tx, patrol.monitor, started_at)
        if run is None:
            # The monitor is paused or deleted, so its schedule is out of date.
            async with monitors.scheduling(self.db, patrol.monitor) as monitor:
                await patrol_schedules.put(self.temporal, patrol.monitor, monitor)
            return Patrolled(note=RunStatus("The monitor is paused or deleted."))
        monitor, source = run.monitor, self.sources[run.monitor.source]
        limiter = SharedRateLimiter(self.db, source.limit, monitor.key, monitor.priority)
        walk = _Walk(self, run, source, limiter)
        if monitor.priority is Priority.BATCH:
            return await walk.to_its_end()
        async with limiter.held():
            result = await walk.to_its_end()
        overran = (datetime.now(UTC) - started_at).total_seconds() >= monitor.every_seconds
        await limiter.release(
            after_seconds=_HOLD_FOR_NEXT_RUN_SECONDS if overran and result.complete else 0
        )
        return result


@dataclass
class _Walk:
    using: PatrolActivities
    run: PatrolRun
    source: StockSource
    limiter: SharedRateLimiter
    seen: int = 0
    error: str | None = None
    _failures: int = 0
    _searched: set[str] = field(default_factory=set)

    async def to_its_end(self) -> Patrolled:
        complete = False
        while self._failures < _FAILURES_IN_A_ROW and not complete:
            if datetime.now(UTC) - self.run.started_at > LONGEST_RUN:
                break
            if worker_is_stopping():
                raise ApplicationError("The worker is stopping. Another goes on from here.")
            async with self.using.db.transaction() as tx:
                if await patrols.still_claimed(tx, self.run) is None:
                    return Patrolled(self.seen, note=RunStatus("It was paused, or taken over."))
                watches = await patrols.next_watches(tx, self.run, self.source.codes_a_call)
            complete = not watches
            if watches:
                await self._check(watches)
        async with self.using.db.transaction() as tx:
            if await patrols.still_claimed(tx, self.run):
                await patrols.finish(tx, self.run, self.error, datetime.now(UTC))
        seen = f"Watches seen: {self.seen:,}."
        failed = self.error and RunStatus(f"{seen} A call failed: {self.error}", RunTrouble.FAILING)
        return Patrolled(self.seen, complete, failed or RunStatus(seen))

    async def _check(self, watches: Sequence[Watch]) -> None:
        words = watches[0].search
        if words and self.source.searches and words not in self._searched:
            # A watch that the search does not find is still due, and is then looked up alone.
            self._searched.add(words)
            await self._search(self.source.searches, words)
            return
        codes = [watch.code for watch in watches]
        found = await self._answer(self.source.look_up(self.limiter, codes))
        if isinstance(found, str):
            await self._record(dict.fromkeys(codes, found))
        else:
            await self._record({code: found.offers.get(code, NOT_LISTED) for code in codes})

    async def _search(self, searches: Searches, words: str) -> None:
        async with self.using.db.transaction() as tx:
            codes = await patrols.sharing(tx, self.run, words)
        if len(codes) < 2:
            return
        missing = set(codes)
        for page in range(1, math.ceil(len(codes) / searches.codes_a_search) + 1):
            found = await self._answer(searches.search(self.limiter, words, codes, page))
            if isinstance(found, str):
                return
            await self._record({code: found.offers[code] for code in missing & found.offers.keys()})
            missing -= found.offers.keys()
            if not (missing and found.more):
                return

    async def _answer(self, asking: Awaitable[Lookup]) -> Lookup | str:
        """Return what the source found, or the error's text if the call failed."""
        try:
            found = await asking
        except (InvalidInput, Misconfigured, PlatformUnavailable) as error:
            log.warning("patrol.call_failed", monitor=self.run.monitor.key, reason=str(error))
            self.error = str(error)
            if isinstance(error, Misconfigured):
                # Every other call would fail the same way.
                self._failures = _FAILURES_IN_A_ROW
            elif isinstance(error, PlatformUnavailable):
                self._failures += 1
                least = 2 * self.source.limit.gap_seconds * isinstance(error, QuotaSpent)
                await self.limiter.hold_off(
                    max(least, capped_wait(error.retry_after_seconds).total_seconds())
                )
            return self.error
        self._failures = 0
        return found

    async def _record(self, found: Mapping[str, Offer | str]) -> None:
        now = datetime.now(UTC)
        expires_at = now + self.source.terms.keep_prices
        async with self.using.db.transaction() as tx:
            if (monitor := await patrols.still_claimed(tx, self.run)) is None:
                return
            alerts = await patrols.record(
                tx, self.run, monitor, found, self.using.judge, expires_at, now
            )
        self.seen += sum(isinstance(offer, Offer) for offer in found.values())
        if alerts:
            self.using.signals.wake_soon(wakeups.notify(target.id) for target in monitor.targets)
