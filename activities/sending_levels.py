"""Sending one platform's listings their numbers: many shops at once, and sell-outs first."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from activities.shifts import Shift, worker_is_stopping
from activities.shops import park
from db.cipher import Cipher
from db.connections.credentials import StoredTokens
from db.database import Database, Transaction
from db.inventory import recounting, turns
from db.inventory.turns import Next, Turn
from db.quotas import budgets
from db.quotas.budgets import Quotas, UntilDeadline
from domain.errors import (
    AccessDenied,
    AccessRevoked,
    DatabaseUnavailable,
    OverBudget,
    PlatformUnavailable,
    QuotaSpent,
    SoonerError,
    proves_unwritten,
)
from domain.inventory import deciding, levels
from domain.inventory.levels import Urgency
from domain.inventory.records import Reason, Result, Syncing
from domain.platforms import Access, Platform, Platforms, inventory_quotas
from domain.run_notes import Note, RunTrouble
from domain.tiers import Polling
from domain.work import InventoryRef, Progress

log = structlog.get_logger()

_SHIFT_SECONDS = 60
_ROUND_SECONDS = 0.2
_TIDY_SECONDS = 2
# A turn that has taken this long gives up its place, so that shops which hang hold up no other.
_SLOW_SECONDS = 3
_MOST_TURNS = 500
# After the platform itself has said that a quota is spent.
_QUOTA_PAUSE = timedelta(minutes=10)


@dataclass(frozen=True)
class LevelActivities:
    db: Database
    cipher: Cipher
    platforms: Platforms
    polling: Polling
    syncing: Syncing
    # The rest of the pool is left to orders and shipments.
    connections: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))

    @activity.defn
    async def send_levels(self, of: InventoryRef) -> Progress:
        try:
            async with asyncio.TaskGroup() as tasks:
                return await _Sending(self, self.platforms[of.platform], tasks).until_idle()
        except* SoonerError as errors:
            raise errors.exceptions[0] from None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        async with self.connections, self.db.transaction() as tx:
            yield tx


@dataclass
class _Sending:
    using: LevelActivities
    platform: Platform
    tasks: asyncio.TaskGroup
    # By channel, when its turn began.
    busy: dict[str, float] = field(default_factory=dict)
    # By budget with a daily quota, as of this round.
    calls_left: dict[str, int] = field(default_factory=dict)
    done: int = 0
    last_error: SoonerError | None = None
    _freed: asyncio.Event = field(default_factory=asyncio.Event)

    async def until_idle(self) -> Progress:
        shift, tidy_at = Shift(_SHIFT_SECONDS), 0.0
        spent_from = self.platform.inventory.batch_sizes.keys()
        while True:
            now = datetime.now(UTC)
            if time.monotonic() >= tidy_at:
                async with self.using.transaction() as tx:
                    await turns.take_up_again(tx, spent_from, now)
                    await recounting.close_waits(tx)
                tidy_at = time.monotonic() + _TIDY_SECONDS
            was_idle = not self.busy
            async with self.using.transaction() as tx:
                waiting = await turns.next_up(tx, await self._allowed(tx, now), self.busy, now)
                if was_idle and (shift.over or not waiting):
                    await recounting.close_waits(tx)
                    due_at = now if waiting else await turns.next_due(tx, spent_from, now)
                    return Progress.until(due_at, now, self.done, await self._note(tx, now))
            await self._start(waiting, winding_down=shift.over)

    async def _start(self, waiting: list[Next], *, winding_down: bool) -> None:
        """As places fall free, for one round. Then the line may have changed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_ROUND_SECONDS):
                for up in self._affordable(waiting):
                    while not self._has_room(up, winding_down):
                        self._freed.clear()
                        await self._freed.wait()
                    self.busy[up.channel] = time.monotonic()
                    self.tasks.create_task(self._take_turn(up))
                self._freed.clear()
                await self._freed.wait()

    def _affordable(self, waiting: list[Next]) -> list[Next]:
        """More turns than there are calls would race for the last ones, whatever their order."""
        promised, affordable = Counter(dict.fromkeys(self.calls_left, self._quick_turns())), []
        for up in waiting:
            promised[up.budget] += 1
            if promised[up.budget] <= self.calls_left.get(up.budget, math.inf):
                affordable.append(up)
        return affordable

    def _quick_turns(self) -> int:
        return sum(time.monotonic() - began < _SLOW_SECONDS for began in self.busy.values())

    def _has_room(self, up: Next, winding_down: bool) -> bool:
        quick, places = self._quick_turns(), self.using.syncing.concurrency
        if worker_is_stopping() or len(self.busy) >= _MOST_TURNS:
            return False
        if up.urgency is Urgency.SELL_OUT:
            return quick < 2 * places
        # A shift ends only while no shop hangs, or the rest would have to wait for it.
        return quick < places and not (winding_down and quick == len(self.busy))

    async def _allowed(self, tx: Transaction, now: datetime) -> dict[str, Urgency]:
        allowed = dict.fromkeys(self.platform.inventory.batch_sizes, Urgency.RISE)
        for limit in inventory_quotas(self.platform):
            stands = await budgets.standing(tx, limit, now)
            self.calls_left[limit.budget] = stands.left
            least = levels.least_urgent_allowed(stands.left, stands.left_unhurried)
            if least is None or (stands.paused_since and (stands.probe_at or now) > now):
                del allowed[limit.budget]
            else:
                allowed[limit.budget] = least
                if stands.paused_since:
                    await Quotas(self.using.db, [limit], "inventory").resume(tx)
        return allowed

    async def _note(self, tx: Transaction, now: datetime) -> Note:
        sent, allowed = f"Listings set: {self.done:,}.", await self._allowed(tx, now)
        short = [
            q.budget
            for q in inventory_quotas(self.platform)
            if allowed.get(q.budget) is not Urgency.RISE
        ]
        if short and await turns.has_work(tx, short, now):
            return Note(f"{sent} Others wait for the quota of {short[0]}.", RunTrouble.QUOTA)
        if self.last_error:
            return Note(f"{sent} A shop failed: {self.last_error}", RunTrouble.FAILING)
        return Note(sent)

    async def _take_turn(self, up: Next) -> None:
        using = self.using
        try:
            async with using.transaction() as tx:
                turn = await turns.begin(
                    tx, up, self.platform.inventory, using.syncing, datetime.now(UTC)
                )
                if turn is None:
                    return
                tokens = await StoredTokens.load(tx, using.db, using.cipher, up.channel)
            is_urgent = turn.batch[0].urgency is Urgency.SELL_OUT
            quotas = Quotas(using.db, self.platform.limits, "inventory", hurried=is_urgent)
            access = Access(turn.channel, tokens, UntilDeadline(quotas, turn.send_by))
            results: dict[str, Result] = {}
            try:
                await self._read_and_write(access, turn, results)
            except DatabaseUnavailable:
                raise
            except SoonerError as error:
                if isinstance(error, AccessRevoked):
                    await park(using.db, turn.channel, tokens, error, using.polling)
                await self._fail(turn, results, error)
            else:
                async with using.transaction() as tx:
                    well = {"rest_until": None, "failures": 0, "last_error": None}
                    await turns.end(tx, turn, results, using.syncing, datetime.now(UTC), **well)
            self.done += sum(r.shows is not None and not r.refusal for r in results.values())
        finally:
            del self.busy[up.channel]
            self._freed.set()

    async def _read_and_write(self, access: Access, turn: Turn, results: dict[str, Result]) -> None:
        """Fills in `results` as it goes, so that they hold whatever is known if it raises."""
        writer, untouched = self.platform.inventory, Result()
        results |= {due.found.id: untouched for due in turn.batch}
        to_write = [(due.found, due.should_show) for due in turn.batch]
        if (read := await writer.read(access, [found for found, _ in to_write])) is not None:
            fresh, to_write = {found.id: found for found in read}, []
            for due in turn.batch:
                if result := deciding.decide(due, fresh.get(due.found.id)):
                    results[due.found.id] = result
                else:
                    to_write.append((fresh[due.found.id], due.should_show))
        if not to_write:
            return
        sent = {found.id: results.pop(found.id) for found, _ in to_write}
        try:
            results |= await writer.write(access, to_write)
        except SoonerError as error:
            results |= sent if proves_unwritten(error) else {}
            raise
        if not sent.keys() & results.keys():
            raise PlatformUnavailable("The platform did not say what came of any of the listings.")

    async def _fail(self, turn: Turn, results: dict[str, Result], error: SoonerError) -> None:
        key, syncing, now = turn.channel.key, self.using.syncing, datetime.now(UTC)
        log.warning("levels.not_sent", channel=key, reason=str(error))
        is_quota = isinstance(error, OverBudget | QuotaSpent)
        self.last_error = self.last_error if is_quota else error
        failures = turn.failures + 1
        pause = deciding.pause_after(error, syncing.retry_delay(failures))
        shop = {"rest_until": now + pause, "failures": failures, "last_error": str(error)}
        async with self.using.transaction() as tx:
            if await turns.end(tx, turn, results, syncing, now, **shop) and isinstance(
                error, AccessDenied
            ):
                await turns.refuse_all(tx, key, Reason.PERMISSION_MISSING, syncing, now)
            spent = [
                q for q in inventory_quotas(self.platform) if q.budget == turn.batch[0].found.budget
            ]
            if spent and isinstance(error, QuotaSpent):
                await Quotas(self.using.db, spent, "inventory").pause(
                    tx, key, now + _QUOTA_PAUSE, now
                )
