"""Quotas of calls a day, and the pause that follows a platform's own "no more"."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, case, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db import tallies
from db.database import Database, Transaction
from db.tables import budgets
from domain.budgets import DailyLimit
from domain.errors import OverBudget


@dataclass(frozen=True, slots=True)
class Standing:
    left: int
    left_unhurried: int
    paused_since: datetime | None = None
    probe_at: datetime | None = None
    probed_channel: str | None = None


async def standing(tx: Transaction, limit: DailyLimit, now: datetime) -> Standing:
    calls = limit.calls or 0
    row = (await tx.execute(select(budgets).where(budgets.c.name == limit.budget))).first()
    if row is None:
        return Standing(calls, limit.scheduled_calls)
    today = row.day_started == limit.day_started(now)
    left = calls - row.spent * today
    unhurried = min(left, limit.scheduled_calls - row.spent_unhurried * today)
    return Standing(left, unhurried, row.paused_since, row.next_at, row.probed_channel)


@dataclass
class Quotas:
    """One job's Budget on one platform. A pause is kept with the first of its limits.

    A call is counted before it is made, so that a crash can overcount but never undercount.
    """

    db: Database
    limits: Sequence[DailyLimit]
    job: str
    hurried: bool = True
    # This job's calls are the probe of a paused platform.
    probing: bool = False

    async def spend(self, budget: str) -> None:
        limit = next(limit for limit in self.limits if limit.budget == budget)
        now = datetime.now(UTC)
        async with self.db.transaction() as tx:
            if limit.calls is not None:
                if not limit.aside:
                    await self._refuse_if_paused(tx)
                await self._take_one(tx, limit, limit.calls, now)
            await tallies.add(tx, budget, {self.job: 1}, now)

    async def try_to_probe(
        self, tx: Transaction, channel: str, every: timedelta, now: datetime
    ) -> None:
        """If the platform is paused and a probe is due, this job becomes it."""
        if self.limits:
            taken = await tx.execute(
                update(budgets)
                .where(
                    self._platform, budgets.c.paused_since.is_not(None), budgets.c.next_at <= now
                )
                .values(next_at=now + every, probed_channel=channel)
            )
            self.probing = bool(taken.rowcount)

    async def pause(self, tx: Transaction, channel: str, probe_at: datetime, now: datetime) -> None:
        paused = {"paused_since": now, "next_at": probe_at, "probed_channel": channel}
        statement = insert(budgets).values(name=self.limits[0].budget, **paused)
        since = func.coalesce(budgets.c.paused_since, now)
        await tx.execute(
            statement.on_conflict_do_update(
                index_elements=["name"], set_=paused | {"paused_since": since}
            )
        )

    async def resume(self, tx: Transaction) -> None:
        await tx.execute(update(budgets).where(self._platform).values(paused_since=None))

    @property
    def _platform(self) -> ColumnElement[bool]:
        return budgets.c.name == self.limits[0].budget

    async def _refuse_if_paused(self, tx: Transaction) -> None:
        if not self.probing and await tx.scalar(
            select(budgets.c.paused_since).where(self._platform)
        ):
            raise OverBudget("The platform has said that its quota is spent, so calls are paused.")

    async def _take_one(
        self, tx: Transaction, limit: DailyLimit, calls: int, now: datetime
    ) -> None:
        day, unhurried = limit.day_started(now), int(not self.hurried)
        # A worker whose clock is behind must not turn the day back.
        today = budgets.c.day_started >= day
        spent = case((today, budgets.c.spent), else_=0) + 1
        spent_unhurried = case((today, budgets.c.spent_unhurried), else_=0) + unhurried
        allowed = spent <= calls
        if not self.hurried:
            allowed &= spent_unhurried <= limit.scheduled_calls
        # One statement, so that the limit holds across any number of workers.
        taken = await tx.scalar(
            insert(budgets)
            .values(name=limit.budget, day_started=day, spent=1, spent_unhurried=unhurried)
            .on_conflict_do_update(
                index_elements=["name"],
                set_={
                    "day_started": func.greatest(budgets.c.day_started, day),
                    "spent": spent,
                    "spent_unhurried": spent_unhurried,
                },
                where=allowed,
            )
            .returning(budgets.c.name)
        )
        if taken is None:
            whose = "" if self.hurried else " for scheduled work"
            raise OverBudget(
                f"Today's calls{whose} in the budget {limit.budget} are spent.",
                retry_after_seconds=(limit.day_ends(now) - now).total_seconds(),
            )
