"""Share out rate-limit slots among workers, for a budget that has a gap between calls.

Times are the database's, so the workers' clocks do not matter. Places in the queue and holds are
leases: a worker that is killed loses them within seconds.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, exists, func, literal, select, update
from sqlalchemy.dialects.postgresql import insert

from db import counters
from db.database import Database, Transaction
from db.statements import upsert
from db.tables import budgets, turn_holds, turn_waiters
from domain.budgets import GapLimit, Priority, Waiter, next_up
from domain.errors import DatabaseUnavailable

HOLD_LEASE_SECONDS = 8.0

_PLACE_LEASE = timedelta(seconds=3)
_LONGEST_SLEEP_SECONDS = 1
# A slot is given this far ahead, so that giving it takes nothing from the time between calls.
_LEAD_SECONDS = 0.1
_LEAST_PATIENCE_SECONDS = 0.25
_CLOCK = func.clock_timestamp(type_=budgets.c.next_at.type)


class _Slot(NamedTuple):
    waited_since: datetime
    booked: datetime


@dataclass(frozen=True)
class SharedRateLimiter:
    db: Database
    limit: GapLimit
    job: str
    priority: Priority

    async def take(self, *, until_sent: bool = False) -> datetime:
        """Wait for a slot. With `until_sent`, book a second gap, which `sent` gives back.

        So a call that leaves late keeps its distance even if its worker cannot say so.
        """
        ticket, since = uuid.uuid4().hex, None
        span = timedelta(seconds=self.limit.gap_seconds * (2 if until_sent else 1))
        try:
            while True:
                async with self.db.transaction() as tx:
                    slot, wake_at = await self._ask(tx, ticket, since, span)
                await asyncio.sleep(wake_at - time.monotonic())
                # After a stall the next slot may have been given out, so this one is let go.
                if slot and time.monotonic() - wake_at < self._latest_seconds:
                    return slot.booked
                since = slot.waited_since if slot else None
        except asyncio.CancelledError:
            with suppress(DatabaseUnavailable):
                async with self.db.transaction() as tx:
                    await tx.execute(delete(turn_waiters).where(turn_waiters.c.ticket == ticket))
            raise

    async def sent(self, booked: datetime | None = None) -> None:
        await self.hold_off(self.limit.gap_seconds, instead_of=booked)

    async def hold_off(self, seconds: float, *, instead_of: datetime | None = None) -> None:
        """Let nobody call for this long from now."""
        until = time.monotonic() + seconds
        async with self.db.transaction() as tx:
            next_at = _CLOCK + timedelta(seconds=until - time.monotonic())
            current = func.nullif(budgets.c.next_at, literal(instead_of, _CLOCK.type))
            await tx.execute(
                update(budgets)
                .where(budgets.c.name == self.limit.budget)
                .values(next_at=func.greatest(current, next_at))
            )

    async def count(self, budget: str) -> None:
        async with self.db.transaction() as tx:
            await counters.add(tx, budget, {self.job: 1}, datetime.now(UTC))

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Make batch work yield during the block, and until `release` or the end of the lease."""

        async def keep_renewing() -> None:
            while True:
                await asyncio.sleep(HOLD_LEASE_SECONDS / 4)
                with suppress(DatabaseUnavailable):
                    await self.release(after_seconds=HOLD_LEASE_SECONDS)

        await self.release(after_seconds=HOLD_LEASE_SECONDS)
        renewing = asyncio.create_task(keep_renewing())
        try:
            yield
        finally:
            renewing.cancel()
            await asyncio.wait([renewing])

    async def release(self, *, after_seconds: float = 0) -> None:
        lease_until = _CLOCK + timedelta(seconds=after_seconds)
        hold = insert(turn_holds).values(
            budget=self.limit.budget, job=self.job, lease_until=lease_until
        )
        async with self.db.transaction() as tx:
            await tx.execute(upsert(turn_holds, hold))

    async def _ask(
        self, tx: Transaction, ticket: str, let_go: datetime | None, span: timedelta
    ) -> tuple[_Slot | None, float]:
        """Return the slot if it is ours, and when to call or to ask again.

        A caller that had to let a slot go passes when its wait began, and so keeps its place.
        """
        gap = self.limit.gap_seconds
        now, next_at = await self._lock_budget(tx)
        asked_at, slot_at = time.monotonic(), max(now, next_at or now)
        wait, lead = (slot_at - now).total_seconds(), min(_LEAD_SECONDS, gap / 3)
        since = await self._keep_place(tx, ticket, let_go or now, now)
        if let_go:
            await counters.add(tx, self.limit.budget, {self.job: -1}, now)
        if wait > lead:
            # The last caller may yet give a gap back.
            return None, asked_at + min(wait - lead, gap / 2, _LONGEST_SLEEP_SECONDS)
        if await self._next_up(tx, slot_at, now) != ticket:
            return None, asked_at + min(gap / 3, _LONGEST_SLEEP_SECONDS)

        await tx.execute(delete(turn_waiters).where(turn_waiters.c.ticket == ticket))
        # Slots are shared out by job, however many of its requests are waiting.
        same_job = self._waiting & (turn_waiters.c.job == self.job)
        await tx.execute(update(turn_waiters).where(same_job).values(since=slot_at))
        booked = update(budgets).where(budgets.c.name == self.limit.budget)
        await tx.execute(booked.values(next_at=slot_at + span))
        await counters.add(tx, self.limit.budget, {self.job: 1}, now)
        return _Slot(since, slot_at + span), asked_at + wait

    @property
    def _latest_seconds(self) -> float:
        """Return how late a slot may be used. The floor keeps a busy machine from losing all."""
        return max(self.limit.gap_seconds / 2, _LEAST_PATIENCE_SECONDS)

    @property
    def _waiting(self) -> ColumnElement[bool]:
        return turn_waiters.c.budget == self.limit.budget

    async def _lock_budget(self, tx: Transaction) -> tuple[datetime, datetime | None]:
        name = self.limit.budget
        found = await tx.execute(
            insert(budgets)
            .values(name=name)
            .on_conflict_do_update(index_elements=["name"], set_={"name": name})
            .returning(_CLOCK, budgets.c.next_at)
        )
        now, next_at = found.one()
        return now, next_at

    async def _keep_place(
        self, tx: Transaction, ticket: str, since: datetime, now: datetime
    ) -> datetime:
        lease = {"lease_until": now + _PLACE_LEASE}
        urgent = self.priority is Priority.URGENT
        place = insert(turn_waiters).values(
            ticket=ticket,
            budget=self.limit.budget,
            job=self.job,
            urgent=urgent,
            since=since,
            **lease,
        )
        kept = place.on_conflict_do_update(index_elements=["ticket"], set_=lease)
        first: datetime = (await tx.scalars(kept.returning(turn_waiters.c.since))).one()
        return first

    async def _next_up(self, tx: Transaction, slot: datetime, now: datetime) -> str | None:
        held = exists().where(
            turn_holds.c.budget == self.limit.budget, turn_holds.c.lease_until > now
        )
        query = select(turn_waiters, held.label("held"))
        rows = (
            await tx.execute(query.where(self._waiting, turn_waiters.c.lease_until > now))
        ).all()
        waiters = [Waiter(row.ticket, row.urgent, row.since) for row in rows]
        return next_up(waiters, self.limit, held=rows[0].held, at=slot)
