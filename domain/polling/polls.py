"""Decide what one poll of one channel asks for, and what follows a failure."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from domain.connections.channels import Channel
from domain.orders import FoundBy, Sighting
from domain.polling.tiers import Polling, Tier
from domain.retries import backoff
from domain.values import LONG_AGO

# The first failures in a row are retried by the poll's own workflow, later ones by the schedule.
QUICK_TRIES = 3
_PUSH_RETRIES = 4


class Backlog(Enum):
    """A backlog rule picks the orders that predate their channel, whose wait is not Sooner's."""

    FIRST_POLL = auto()
    # Where webhooks and reconciliations bring orders too, it must not matter which comes first.
    PLACED_EARLIER = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class PollClaim:
    """A claim allows one poll of a channel, until a later claim replaces it."""

    channel: Channel
    number: int
    started_at: datetime
    found_by: FoundBy
    cursor: datetime | None
    # When the channel last had a full poll.
    swept_at: datetime | None
    failures: int
    # Since when the platform has been sending fewer orders than it counts.
    short_since: datetime | None = None
    # False if no platform's quota is paused, which saves a query for this one's.
    may_be_paused: bool = True

    def lists(self, polling: Polling) -> list[datetime | None]:
        """Return the lists to fetch: changes since a time, unfulfilled orders (None), or both."""
        since = self.changed_since(polling)
        # Somebody is looking for an order, which may have been listed behind the cursor.
        is_search = self.found_by in (FoundBy.MANUAL, FoundBy.CONNECTION) or self.short_since
        return [self.cursor, None] if is_search and self.cursor else [since]

    def changed_since(self, polling: Polling) -> datetime | None:
        """Return the cursor to ask from, or None for a full poll of all unfulfilled orders."""
        age = self.started_at - (self.swept_at or LONG_AGO)
        full_is_due = age.total_seconds() >= polling.sweep_every_seconds
        # A full poll cannot see what was shipped, which a channel that catches up must learn.
        return None if full_is_due and not self.channel.catching_up else self.cursor


@dataclass(frozen=True, slots=True)
class OrderPage:
    sightings: list[Sighting]
    # The platform's own clock when the reading began.
    as_of: datetime
    # The seller's account name, if the orders give it.
    account_name: str | None = None
    # Orders that the platform counted and has not sent so far. Only the last page's value is final.
    missing: int = 0


def retry_delay(failures: int, polling: Polling) -> timedelta:
    """Return the backoff: by default 1 s, 4 s, 16 s, 64 s and so on."""
    return backoff(polling.first_retry_seconds, 4, failures, max(polling.intervals(Tier.QUIET)))


def failures_after(before: int, pause: timedelta) -> int:
    """Count a failure. If the platform wants a long pause, count enough to report it at once."""
    return max(before + 1, QUICK_TRIES * (pause > timedelta(minutes=5)))


def push_retry_delay(polls: int, polling: Polling) -> timedelta | None:
    """Return the wait after `polls` missed a pushed order: by default 1, 4, 16, 64 s, then None."""
    return retry_delay(polls, polling) if polls <= _PUSH_RETRIES else None


def recheck_delay(failures: int, polling: Polling) -> timedelta:
    """Back off from 64 s by default, since the fleet's rechecks share the cap on refreshes."""
    return retry_delay(failures + 3, polling)
