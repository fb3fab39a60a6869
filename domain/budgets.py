"""Describe a platform's limits on calls, and choose who gets the next rate-limit slot."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Protocol
from zoneinfo import ZoneInfo

from domain.values import DAY_SECONDS

# An urgent job loses at most this many slots to batch jobs that are past their wait limit.
_URGENT_PATIENCE_SLOTS = 10


class Priority(StrEnum):
    URGENT = "urgent"
    BATCH = "batch"


class Budget(Protocol):
    async def spend(self, budget: str) -> None:
        """Count one HTTP call that is about to be made, or raise OverBudget."""


@dataclass(frozen=True, slots=True)
class DailyLimit:
    budget: str
    # None if the calls are only counted.
    calls: int | None
    resets_in: ZoneInfo
    # The share that scheduled work may not touch.
    reserve: float = 0
    # Polls do not spend this budget, so they need not fit it, and it is paused separately.
    aside: bool = False

    @property
    def reserved_calls(self) -> int:
        return int((self.calls or 0) * self.reserve)

    @property
    def scheduled_calls(self) -> int:
        return (self.calls or 0) - self.reserved_calls

    def day_started(self, now: datetime) -> datetime:
        local = now.astimezone(self.resets_in)
        return local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0).astimezone(UTC)

    def day_ends(self, now: datetime) -> datetime:
        # A day has from 23 to 25 hours.
        return self.day_started(self.day_started(now) + timedelta(hours=26))


def poll_quotas(limits: Sequence[DailyLimit]) -> list[DailyLimit]:
    """Return the limits that a platform's polls must fit into."""
    return [limit for limit in limits if limit.calls and not limit.aside]


@dataclass(frozen=True, slots=True)
class GapLimit:
    budget: str
    gap_seconds: float
    batch_wait_limit_seconds: float

    def as_daily(self) -> DailyLimit:
        return DailyLimit(self.budget, int(DAY_SECONDS / self.gap_seconds), ZoneInfo("UTC"))


@dataclass(frozen=True, slots=True)
class Waiter:
    ticket: str
    urgent: bool
    since: datetime


def next_up(waiters: Sequence[Waiter], limit: GapLimit, *, held: bool, at: datetime) -> str | None:
    """Return the ticket that gets the slot at `at`. A served waiter queues again at the back.

    While an urgent patrol holds the budget, batch work gets no call even if nobody else is asking.
    It would otherwise slip in whenever the patrol was busy with an answer.
    """
    ranked = []
    patience = (_URGENT_PATIENCE_SLOTS + sum(w.urgent for w in waiters)) * limit.gap_seconds
    for waiter in waiters:
        waited = (at - waiter.since).total_seconds()
        if waiter.urgent:
            rank = 0 if waited >= patience else 2
        elif waited >= limit.batch_wait_limit_seconds:
            rank = 1
        elif held:
            continue
        else:
            rank = 3
        ranked.append((rank, waiter.since, waiter.ticket))
    return min(ranked)[2] if ranked else None
