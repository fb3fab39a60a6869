"""Sending one platform's listings their numbers: many shops at once, and sell-outs first."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from temporalio import activity

from activities.catching_up import catch_up
from activities.deadlines import Deadline, worker_is_stopping
from activities.setting_levels import Calls
from db import restoring
from db.calling import Call, Caller
from db.database import Database, Transaction
from db.inventory import recounting, write_batches
from db.inventory.write_batches import Setback, Waiting, WriteBatch
from db.quotas import budgets
from domain.errors import (
    SoonerError,
)
from domain.failures import CallFailed, Failure
from domain.inventory import levels
from domain.inventory.levels import Urgency
from domain.inventory.records import InventoryReason, Syncing
from domain.platforms import Platform, inventory_quotas
from domain.work import InventoryRef, Progress
from domain.work.run_status import RunStatus, RunTrouble

_STEP_SECONDS = 60
_ROUND_SECONDS = 0.2
_TIDY_SECONDS = 2
# A turn that has taken this long gives up its place, so that shops which hang hold up no other.
_SLOW_SECONDS = 3
_MOST_TURNS = 500


@dataclass(frozen=True)
class LevelActivities:
    db: Database
    caller: Caller
    syncing: Syncing
    # The rest of the pool is left to orders and shipments.
    connections: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))

    @activity.defn
    async def send_levels(self, of: InventoryRef) -> Progress:
        await restoring.notice(self.db)
        try:
            async with asyncio.TaskGroup() as tasks:
                return await _Sending(self, self.caller.platforms[of.platform], tasks).until_idle()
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
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    done: int = 0
    last_error: SoonerError | None = None
    _freed: asyncio.Event = field(default_factory=asyncio.Event)

    async def until_idle(self) -> Progress:
        deadline, tidy_at = Deadline(_STEP_SECONDS), 0.0
        spent_from = self.platform.inventory.batch_sizes.keys()
        while True:
            now = datetime.now(UTC)
            if time.monotonic() >= tidy_at:
                async with self.using.transaction() as tx:
                    await write_batches.take_up_again(tx, spent_from, now)
                    await recounting.close_waits(tx)
                tidy_at = time.monotonic() + _TIDY_SECONDS
            was_idle = not self.busy
            async with self.using.transaction() as tx:
                waiting = await write_batches.next_up(
                    tx, await self._allowed(tx, now), self.busy, now
                )
                if was_idle and (deadline.passed or not waiting):
                    await recounting.close_waits(tx)
                    due_at = now if waiting else await write_batches.next_due(tx, spent_from, now)
                    return Progress.until(due_at, now, self.done, await self._note(tx, now))
            await self._start(waiting, winding_down=deadline.passed)

    async def _start(self, waiting: list[Waiting], *, winding_down: bool) -> None:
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

    def _affordable(self, waiting: list[Waiting]) -> list[Waiting]:
        """More turns than there are calls would race for the last ones, whatever their order."""
        promised, affordable = Counter(dict.fromkeys(self.calls_left, self._quick_turns())), []
        for up in waiting:
            promised[up.budget] += 1
            if promised[up.budget] <= self.calls_left.get(up.budget, math.inf):
                affordable.append(up)
        return affordable

    def _quick_turns(self) -> int:
        return sum(time.monotonic() - began < _SLOW_SECONDS for began in self.busy.values())

    def _has_room(self, up: Waiting, winding_down: bool) -> bool:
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
            stands = await budgets.state_of(tx, limit, now)
            self.calls_left[limit.budget] = stands.left
            least = levels.least_urgent_allowed(stands.left, stands.left_unhurried)
            if least is None or stands.paused_since:
                del allowed[limit.budget]
            else:
                allowed[limit.budget] = least
        return allowed

    async def _note(self, tx: Transaction, now: datetime) -> RunStatus:
        sent, allowed = f"Listings set: {self.done:,}.", await self._allowed(tx, now)
        short = [
            q.budget
            for q in inventory_quotas(self.platform)
            if allowed.get(q.budget) is not Urgency.RISE
        ]
        if short and await write_batches.has_work(tx, short, now):
            return RunStatus(f"{sent} Others wait for the quota of {short[0]}.", RunTrouble.QUOTA)
        if self.last_error:
            return RunStatus(f"{sent} A shop failed: {self.last_error}", RunTrouble.FAILING)
        return RunStatus(sent)

    async def _take_turn(self, up: Waiting) -> None:
        using = self.using
        try:
            async with using.transaction() as tx:
                turn = await write_batches.begin(
                    tx, up, self.platform.inventory, using.syncing, datetime.now(UTC)
                )
                if turn is None:
                    return
                is_sell_out = turn.batch[0].listing.urgency is Urgency.SELL_OUT
                call = await using.caller.open(
                    tx, turn.channel, "inventory", hurried=is_sell_out, deadline=turn.send_by
                )
            calls = Calls(call, turn, self.began, partial(self._poll, call, turn))
            try:
                await calls.make()
            except CallFailed as failure:
                await self._fail(calls, failure)
            else:
                async with using.transaction() as tx:
                    await write_batches.end(
                        tx, turn, calls.results, None, using.syncing, datetime.now(UTC)
                    )
            self.done += sum(r.shows is not None and not r.refusal for r in calls.results.values())
        finally:
            del self.busy[up.channel]
            self._freed.set()

    async def _poll(self, call: Call, turn: WriteBatch) -> dict[str, int]:
        using, began = self.using, datetime.now(UTC)
        # A fall may use the calls that are kept for what cannot wait, and a rise may not.
        hurried = turn.batch[0].listing.urgency is not Urgency.RISE
        await catch_up(
            using.transaction, call.spending(hurried=hurried, deadline=None), turn.polled_at
        )
        async with using.transaction() as tx:
            return await write_batches.after_poll(tx, turn, began, datetime.now(UTC))

    async def _fail(self, calls: Calls, failure: CallFailed) -> None:
        turn, syncing, now = calls.turn, self.using.syncing, datetime.now(UTC)
        ids, alone = calls.suspects(failure)
        # The shop's other listings wait longer and longer only while the shop may be the cause.
        pause = syncing.retry_delay(1 if alone else turn.claim.failures + 1)
        if failure.kind is not Failure.QUOTA:
            self.last_error, pause = failure, failure.wait(pause)
        error = "Its shop's orders could not be read first. " * calls.is_polling + str(failure)
        async with self.using.transaction() as tx:
            setback = Setback(error, now + pause, ids, alone)
            is_ours = await write_batches.end(tx, turn, calls.results, setback, syncing, now)
            if is_ours and failure.kind is Failure.DENIED and not calls.is_polling:
                await write_batches.refuse_all(
                    tx, turn.channel.key, InventoryReason.PERMISSION_MISSING, syncing, now
                )
