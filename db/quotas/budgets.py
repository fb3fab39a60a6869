"""Quotas of calls a day, and the pause that follows a platform's own "no more"."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from db import counters
from db.database import Database, Transaction
from db.tables import budgets
from domain.budgets import Budget, DailyLimit
from domain.errors import OverBudget, TooLate

# A worker whose clock is behind must not turn the day back.
_TODAY = "(budgets.day_started >= :day) IS TRUE"
_SPENT = f"budgets.spent * ({_TODAY})::int + 1"
_SPENT_UNHURRIED = f"budgets.spent_unhurried * ({_TODAY})::int + :unhurried"
# One statement, so that the limit holds across any number of workers, and none waits long for it.
_SPEND = text(f"""
    WITH paused AS (
        SELECT FROM budgets WHERE name = :paused_by AND paused_since IS NOT NULL
    ),
    taken AS (
        INSERT INTO budgets (name, day_started, spent, spent_unhurried)
        SELECT :budget, :day, 1, :unhurried WHERE NOT EXISTS (TABLE paused)
        ON CONFLICT (name) DO UPDATE SET
            day_started = greatest(budgets.day_started, :day),
            spent = {_SPENT},
            spent_unhurried = {_SPENT_UNHURRIED}
        WHERE {_SPENT} <= :calls AND (:unhurried = 0 OR {_SPENT_UNHURRIED} <= :scheduled_calls)
        RETURNING name
    ),
    counted AS (
        INSERT INTO tallies (hour, subject, label, total) SELECT :hour, name, :job, 1 FROM taken
        ON CONFLICT (hour, subject, label) DO UPDATE SET total = tallies.total + 1
    )
    SELECT EXISTS (TABLE paused), EXISTS (TABLE taken)
""")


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
        async with self.db.one_statement() as tx:
            if limit.calls is None:
                await counters.add(tx, budget, {self.job: 1}, now)
                return
            call = {
                "budget": budget,
                "job": self.job,
                "hour": counters.hour_of(now),
                "day": limit.day_started(now),
                "calls": limit.calls,
                "scheduled_calls": limit.scheduled_calls,
                "unhurried": int(not self.hurried),
                "paused_by": None if limit.aside or self.probing else self.limits[0].budget,
            }
            paused, taken = (await tx.execute(_SPEND, call)).one()
        if paused:
            raise OverBudget("The platform has said that its quota is spent, so calls are paused.")
        if not taken:
            whose = "" if self.hurried else " for scheduled work"
            raise OverBudget(
                f"Today's calls{whose} in the budget {budget} are spent.",
                retry_after_seconds=(limit.day_ends(now) - now).total_seconds(),
            )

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


@dataclass(frozen=True)
class UntilDeadline:
    """A budget is asked just before each call, so this is the last moment to hold one back."""

    budget: Budget
    deadline: datetime

    async def spend(self, budget: str) -> None:
        await self.budget.spend(budget)
        if datetime.now(UTC) > self.deadline:
            raise TooLate("Too long had passed since its reading.")
