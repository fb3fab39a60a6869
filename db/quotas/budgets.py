"""Count calls against daily quotas, and pause when a platform says that its quota is spent."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from db import counters
from db.database import Database, Transaction
from db.tables import budgets
from domain.budgets import DailyLimit
from domain.errors import OverBudget, TooLate

_PAUSE_ASIDE = timedelta(minutes=10)
# A worker whose clock is behind must not set the day back.
_TODAY = "(budgets.day_started >= :day) IS TRUE"
_SPENT = f"budgets.spent * ({_TODAY})::int + 1"
_SPENT_UNHURRIED = f"budgets.spent_unhurried * ({_TODAY})::int + :unhurried"
# This is one statement, so that the limit holds across all workers, and none waits long for it.
_SPEND = text(f"""
    WITH paused AS (
        SELECT FROM budgets WHERE name = :paused_by AND paused_since IS NOT NULL
            AND (next_at > :now OR NOT :aside)
    ),
    taken AS (
        INSERT INTO budgets (name, day_started, spent, spent_unhurried)
        SELECT :budget, :day, 1, :unhurried WHERE NOT EXISTS (TABLE paused)
        ON CONFLICT (name) DO UPDATE SET
            day_started = greatest(budgets.day_started, :day),
            paused_since = CASE WHEN NOT :aside THEN budgets.paused_since END,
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
class BudgetState:
    left: int
    left_unhurried: int
    paused_since: datetime | None = None
    probe_at: datetime | None = None
    probed_channel: str | None = None


async def state_of(tx: Transaction, limit: DailyLimit, now: datetime) -> BudgetState:
    calls = limit.calls or 0
    row = (await tx.execute(select(budgets).where(budgets.c.name == limit.budget))).first()
    if row is None:
        return BudgetState(calls, limit.scheduled_calls)
    today = row.day_started == limit.day_started(now)
    left = calls - row.spent * today
    unhurried = min(left, limit.scheduled_calls - row.spent_unhurried * today)
    is_over = limit.aside and (row.next_at or now) <= now
    return BudgetState(
        left, unhurried, None if is_over else row.paused_since, row.next_at, row.probed_channel
    )


@dataclass
class Quotas:
    """This is the `Budget` of one job on one platform.

    A call is counted before it is made, so that a crash can overcount but never undercount.
    """

    db: Database
    limits: Sequence[DailyLimit]
    job: str
    hurried: bool = True
    # A budget is asked just before each call, so this is the last moment to hold a write back.
    deadline: datetime | None = None
    # This job's calls are the probe of a paused platform.
    probing: bool = False
    # This is the limit that the job's latest call counted against.
    latest: DailyLimit | None = None

    async def spend(self, budget: str) -> None:
        self.latest = limit = next(limit for limit in self.limits if limit.budget == budget)
        now = datetime.now(UTC)
        async with self.db.one_statement() as tx:
            if limit.calls is None:
                await counters.add(tx, budget, {self.job: 1}, now)
            else:
                await self._take(tx, limit, now)
        if self.deadline and datetime.now(UTC) > self.deadline:
            raise TooLate("Too long had passed since its reading.")

    async def try_to_probe(
        self, tx: Transaction, channel: str, every: timedelta, now: datetime
    ) -> None:
        """Make this job the probe, if the platform is paused and a probe is due."""
        is_due = budgets.c.paused_since.is_not(None) & (budgets.c.next_at <= now)
        probe = update(budgets).where(budgets.c.name == self.limits[0].budget, is_due)
        taken = await tx.execute(probe.values(next_at=now + every, probed_channel=channel))
        self.probing = bool(taken.rowcount)

    async def pause(self, tx: Transaction, channel: str, wait: timedelta, now: datetime) -> None:
        """Pause the quota that the latest call has found spent.

        The platform's main quota stays paused until a poll probes it. No poll spends from one
        that is `aside`, so its pause simply runs out.
        """
        limit = self.latest or self.limits[0]
        until = now + (max(wait, _PAUSE_ASIDE) if limit.aside else wait)
        paused = {"paused_since": now, "next_at": until, "probed_channel": channel}
        statement = insert(budgets).values(name=self._paused_by(limit), **paused)
        since = func.coalesce(budgets.c.paused_since, now)
        await tx.execute(
            statement.on_conflict_do_update(
                index_elements=["name"], set_=paused | {"paused_since": since}
            )
        )

    async def resume(self, tx: Transaction) -> None:
        its = budgets.c.name == self.limits[0].budget
        await tx.execute(update(budgets).where(its).values(paused_since=None))

    def _paused_by(self, limit: DailyLimit) -> str:
        return (limit if limit.aside else self.limits[0]).budget

    async def _take(self, tx: Transaction, limit: DailyLimit, now: datetime) -> None:
        call = {
            "budget": limit.budget,
            "job": self.job,
            "now": now,
            "hour": counters.hour_of(now),
            "day": limit.day_started(now),
            "calls": limit.calls,
            "scheduled_calls": limit.scheduled_calls,
            "unhurried": int(not self.hurried),
            "aside": limit.aside,
            "paused_by": None if self.probing else self._paused_by(limit),
        }
        paused, taken = (await tx.execute(_SPEND, call)).one()
        if paused:
            raise OverBudget("The platform has said that its quota is spent, so calls are paused.")
        if not taken:
            whose = "" if self.hurried else " for scheduled work"
            raise OverBudget(
                f"Today's calls{whose} in the budget {limit.budget} are spent.",
                retry_after_seconds=(limit.day_ends(now) - now).total_seconds(),
            )
