"""Send one platform's listings their stock levels: many shops at once, and sell-outs first.

One workflow sends for a whole platform, since its shops can share a quota and sell-outs must go
first among all of them. It makes one call at a time to each shop.
"""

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
from activities.setting_levels import BatchCalls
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
from domain.inventory.records import InventoryReason, InventorySettings
from domain.platforms import Platform, inventory_quotas
from domain.work import InventoryRef, Progress
from domain.work.run_status import RunStatus, RunTrouble

_STEP_SECONDS = 60
_ROUND_SECONDS = 0.2
_TIDY_SECONDS = 2
# A write batch that takes this long gives up its place, so a shop that hangs delays no other.
_SLOW_SECONDS = 3
_MOST_BATCHES = 500


@dataclass(frozen=True)
class LevelActivities:
    db: Database
    caller: Caller
    syncing: InventorySettings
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
    # When each busy channel's write batch began.
    busy: dict[str, float] = field(default_factory=dict)
    # The calls left in each budget that has a daily quota, as of this round.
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
                    await recounting.finish_measurements(tx)
                tidy_at = time.monotonic() + _TIDY_SECONDS
            was_idle = not self.busy
            async with self.using.transaction() as tx:
                waiting = await write_batches.next_up(
                    tx, await self._allowed(tx, now), self.busy, now
                )
                if was_idle and (deadline.passed or not waiting):
                    await recounting.finish_measurements(tx)
                    due_at = now if waiting else await write_batches.next_due(tx, spent_from, now)
                    return Progress.until(due_at, now, self.done, await self._run_status(tx, now))
            await self._start(waiting, winding_down=deadline.passed)

    async def _start(self, waiting: list[Waiting], *, winding_down: bool) -> None:
        """Start batches as places fall free, for one round. After it the line may have changed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_ROUND_SECONDS):
                for up in self._affordable(waiting):
                    while not self._has_room(up, winding_down):
                        self._freed.clear()
                        await self._freed.wait()
                    self.busy[up.channel] = time.monotonic()
                    self.tasks.create_task(self._send_batch(up))
                self._freed.clear()
                await self._freed.wait()

    def _affordable(self, waiting: list[Waiting]) -> list[Waiting]:
        """Keep the batches that the quota covers, or they would race for its last calls."""
        promised, affordable = Counter(dict.fromkeys(self.calls_left, self._quick_batches())), []
        for up in waiting:
            promised[up.budget] += 1
            if promised[up.budget] <= self.calls_left.get(up.budget, math.inf):
                affordable.append(up)
        return affordable

    def _quick_batches(self) -> int:
        return sum(time.monotonic() - began < _SLOW_SECONDS for began in self.busy.values())

    def _has_room(self, up: Waiting, winding_down: bool) -> bool:
        quick, places = self._quick_batches(), self.using.syncing.concurrency
        if worker_is_stopping() or len(self.busy) >= _MOST_BATCHES:
            return False
        if up.urgency is Urgency.SELL_OUT:
            return quick < 2 * places
        # Wind down only while no shop hangs, or the others would have to wait for it.
        return quick < places and not (winding_down and quick == len(self.busy))

    async def _allowed(self, tx: Transaction, now: datetime) -> dict[str, Urgency]:
        allowed = dict.fromkeys(self.platform.inventory.batch_sizes, Urgency.RISE)
        for limit in inventory_quotas(self.platform):
            state = await budgets.state_of(tx, limit, now)
            self.calls_left[limit.budget] = state.left
            least = levels.least_urgent_allowed(state.left, state.left_unhurried)
            if least is None or state.paused_since:
                del allowed[limit.budget]
            else:
                allowed[limit.budget] = least
        return allowed

    async def _run_status(self, tx: Transaction, now: datetime) -> RunStatus:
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

    async def _send_batch(self, up: Waiting) -> None:
        using = self.using
        try:
            async with using.transaction() as tx:
                work = await write_batches.begin(
                    tx, up, self.platform.inventory, using.syncing, datetime.now(UTC)
                )
                if work is None:
                    return
                is_sell_out = work.batch[0].listing.urgency is Urgency.SELL_OUT
                call = await using.caller.open(
                    tx, work.channel, "inventory", hurried=is_sell_out, deadline=work.send_by
                )
            calls = BatchCalls(call, work, self.began, partial(self._poll, call, work))
            try:
                await calls.make()
            except CallFailed as failure:
                await self._fail(calls, failure)
            else:
                async with using.transaction() as tx:
                    await write_batches.end(
                        tx, work, calls.results, None, using.syncing, datetime.now(UTC)
                    )
            self.done += sum(r.shows is not None and not r.refusal for r in calls.results.values())
        finally:
            del self.busy[up.channel]
            self._freed.set()

    async def _poll(self, call: Call, work: WriteBatch) -> dict[str, int]:
        """Poll for sales here, since the poll's own workflow would not say when it had ended."""
        using, began = self.using, datetime.now(UTC)
        # A lower level may use the calls that are reserved for urgent work, and a higher may not.
        hurried = work.batch[0].listing.urgency is not Urgency.RISE
        await catch_up(
            using.transaction, call.spending(hurried=hurried, deadline=None), work.polled_at
        )
        async with using.transaction() as tx:
            return await write_batches.after_poll(tx, work, began, datetime.now(UTC))

    async def _fail(self, calls: BatchCalls, failure: CallFailed) -> None:
        work, syncing, now = calls.work, self.using.syncing, datetime.now(UTC)
        ids, alone = calls.suspects(failure)
        # The shop's other listings wait longer and longer only while the shop may be the cause.
        pause = syncing.retry_delay(1 if alone else work.claim.failures + 1)
        if failure.kind is not Failure.QUOTA:
            self.last_error, pause = failure, failure.wait(pause)
        error = "Its shop's orders could not be read first. " * calls.is_polling + str(failure)
        async with self.using.transaction() as tx:
            setback = Setback(error, now + pause, ids, alone)
            is_ours = await write_batches.end(tx, work, calls.results, setback, syncing, now)
            if is_ours and failure.kind is Failure.DENIED and not calls.is_polling:
                await write_batches.refuse_all(
                    tx, work.channel.key, InventoryReason.PERMISSION_MISSING, syncing, now
                )
