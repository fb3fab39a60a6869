"""Decide what an endpoint's reply means, and when to send an event again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

from pydantic import Field

from domain.events import Event, EventType
from domain.outbox.endpoints import Destination, Health
from domain.polling.tiers import phase
from domain.retries import LONGEST_RETRY_SECONDS, backoff
from domain.values import DAY_SECONDS, Record, Seconds, Section

# After so many unanswered tries in a row, an endpoint is only probed, one event at a time.
DOWN_AFTER = 20
_LONGEST_PAUSE_SECONDS = 60
# Half of what nginx takes by default. An event that is larger goes alone.
MAX_BATCH_BYTES = 512 * 2**10
_GONE = 410
# These statuses concern the receiver as a whole. Any other may be about the one event.
_UNAVAILABLE = (None, 429, 502, 503, 504)


class DeliveryState(StrEnum):
    PENDING = "pending"
    FAILED = "failed"
    # Listed only when it is asked for.
    DISMISSED = "dismissed"


class DeliveryView(Record):
    """A delivery is an event that an endpoint has not accepted yet."""

    endpoint: str
    id: int = Field(description="The event's.")
    type: EventType
    key: str
    occurred_at: datetime
    state: DeliveryState
    tries: int
    due_at: datetime | None = Field(description="Null if it failed, or is behind an earlier one.")
    failed_at: datetime | None
    last_error: str | None
    overtaken_by: int | None = Field(
        description="The subject's latest event to be delivered since."
    )


@dataclass(frozen=True, slots=True)
class Outgoing:
    event: Event
    tries: int
    first_tried_at: datetime | None
    # The stored size of the event's data, in bytes.
    size: int = 0


@dataclass(frozen=True, slots=True)
class EndpointReply:
    at: datetime
    # None if the endpoint did not reply.
    status: int | None
    # Why it was not delivered, in words that hold no part of the URL or the reply.
    error: str | None = None
    retry_after_seconds: float = 0

    @property
    def not_before(self) -> datetime:
        return self.at + timedelta(seconds=min(self.retry_after_seconds, DAY_SECONDS))

    @property
    def halts(self) -> bool:
        """Return whether the receiver asks that nothing else be sent for now."""
        return self.status == _GONE or (
            self.status in _UNAVAILABLE and self.retry_after_seconds > 0
        )


Tried = tuple[Outgoing, EndpointReply]


class Sender(Protocol):
    async def send(self, to: Destination, event: Event) -> EndpointReply: ...

    async def send_batch(self, to: Destination, events: Sequence[Event]) -> EndpointReply: ...


class Delivering(Section):
    concurrency: int = Field(16, ge=1, le=200, description="Requests at once, for each endpoint.")
    timeout_seconds: Seconds = Field(15, description="The limit for one request.")
    first_retry_seconds: Seconds = Field(5, description="Later waits triple, up to an hour.")
    give_up_seconds: Seconds = Field(DAY_SECONDS, description="How long an event is tried.")

    def retry_at(self, tried: Outgoing, answer: EndpointReply) -> datetime | None:
        """Return when to retry, or None to give up. By default, back off from 5 s to an hour."""
        trying_for = answer.at - (tried.first_tried_at or answer.at)
        if trying_for.total_seconds() >= self.give_up_seconds and answer.status != _GONE:
            return None
        delay = backoff(self.first_retry_seconds, 3, tried.tries + 1, LONGEST_RETRY_SECONDS)
        # Jitter keeps events that failed together from being retried together.
        jitter = 1 + phase(f"{tried.event.id}/{tried.tries}") / 5
        return max(answer.at + delay * jitter, answer.not_before)

    def health_after(self, health: Health, answers: Sequence[EndpointReply]) -> Health:
        for answer in answers:
            if answer.error is None:
                health = replace(health, last_delivered_at=answer.at, failing_since=None)
            else:
                since = health.failing_since or answer.at
                health = replace(health, failing_since=since, last_error=answer.error)
            in_a_row = health.unanswered + 1 if answer.status in _UNAVAILABLE else 0
            health = replace(health, unanswered=in_a_row)
            if answer.status == _GONE:
                health = replace(health, disabled_at=answer.at)
            elif answer.halts:
                health = _paused(health, answer.not_before)
        if answers and is_down(health):
            rounds = health.unanswered - DOWN_AFTER + 1
            pause = backoff(self.first_retry_seconds, 2, rounds, _LONGEST_PAUSE_SECONDS)
            health = _paused(health, answers[-1].at + pause)
        return health


def in_batches(runs: Iterable[Sequence[Outgoing]], batch_size: int) -> list[list[Outgoing]]:
    """Batch each subject's next events, never in two batches, which could overtake each other.

    An event that has been refused goes alone, so that it cannot have others refused with it again.
    """
    alone: list[list[Outgoing]] = []
    shared: list[list[Outgoing]] = []
    bytes_left = 0
    for first, *behind in runs:
        if first.tries:
            alone.append([first])
            continue
        if not shared or len(shared[-1]) == batch_size or first.size > bytes_left:
            shared.append([])
            bytes_left = MAX_BATCH_BYTES
        shared[-1].append(first)
        bytes_left -= first.size
        for outgoing in behind:
            if outgoing.tries or len(shared[-1]) == batch_size or outgoing.size > bytes_left:
                break
            shared[-1].append(outgoing)
            bytes_left -= outgoing.size
    return shared + alone


def is_down(health: Health) -> bool:
    return health.unanswered >= DOWN_AFTER


def is_open(health: Health, now: datetime) -> bool:
    return health.disabled_at is None and (health.rest_until or now) <= now


def _paused(health: Health, until: datetime) -> Health:
    return replace(health, rest_until=max(until, health.rest_until or until))
