"""Follow a webhook from the request, to an inbox row, to an outcome."""

import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from domain.budgets import Budget
from domain.connections.channels import Channel, Mode, State
from domain.errors import BadPayload
from domain.values import Record

# Rows are stored with their lane, so a change here needs a migration.
LANES = 4
MAX_BODY_BYTES = 10 * 2**20
# The prefix of `resource` in a row whose webhook names no resource.
UNNAMED = "delivery:"


class RowState(StrEnum):
    PENDING = "pending"
    DONE = "done"
    # It is applied once a channel can take it.
    WAITING = "waiting"
    # It means nothing to Sooner, and is kept to be looked at.
    IGNORED = "ignored"
    DEAD = "dead"


class Outcome(StrEnum):
    # When a row goes to several channels, the first of these four that any of them gives wins.
    APPLIED = "applied"
    REFETCH = "refetch"
    UNCHANGED = "unchanged"
    STALE = "stale"
    OTHER_CATALOGUE = "other_catalogue"
    ERASED = "erased"
    NOT_POLLED = "not_polled"
    UNKNOWN_ACCOUNT = "unknown_account"

    UNKNOWN_SHOP = "unknown_shop"
    PAUSED = "paused"
    CLOSED = "closed"

    NOT_JSON = "not_json"
    UNKNOWN_TOPIC = "unknown_topic"

    UNREADABLE = "unreadable"
    FAILED = "failed"

    @property
    def state(self) -> RowState:
        return _STATES.get(self, RowState.DONE)


_STATES = {
    Outcome.UNKNOWN_SHOP: RowState.WAITING,
    Outcome.PAUSED: RowState.WAITING,
    Outcome.CLOSED: RowState.WAITING,
    Outcome.NOT_JSON: RowState.IGNORED,
    Outcome.UNKNOWN_TOPIC: RowState.IGNORED,
    Outcome.UNREADABLE: RowState.DEAD,
    Outcome.FAILED: RowState.DEAD,
}


class Unusable(BadPayload):
    """The webhook is correctly signed, but no retry would make sense of it."""

    def __init__(self, outcome: Outcome, problem: str) -> None:
        super().__init__(problem)
        self.outcome = outcome


@dataclass(frozen=True, slots=True)
class Addressee:
    key: str
    shop: str
    # None once the channel is closed.
    credentials: Mapping[str, Any] | None = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Incoming:
    platform: str
    # The last part of the URL, if it has one after the platform's name.
    name: str | None
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    received_at: datetime
    # For any call that checking the signature takes.
    budget: Budget
    # Looks up the platform's open channel whose key is `name`.
    addressee: Callable[[], Awaitable[Addressee | None]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Webhook:
    """A webhook has passed its signature check. It is inbound, unlike a delivery to an endpoint."""

    platform: str
    shop: str
    delivery_id: str
    # Set if it concerns only the channels of this app. The unnamed app is "".
    app: str | None
    topic: str
    # Rows of one resource are applied in order.
    resource: str
    # The hash of the person that it concerns, by which an erasure finds it.
    buyer: str | None
    triggered_at: datetime
    received_at: datetime
    body: bytes = field(repr=False)

    @property
    def lane(self) -> int:
        return lane_of(self.shop)

    def concerns(self, channel: Channel) -> bool:
        return self.app is None or self.app == (channel.app or "")


def lane_of(shop: str) -> int:
    """Choose the lane by shop, not by channel, since a row may come before its channel exists."""
    return zlib.crc32(shop.encode()) % LANES


def why_waiting(channel: Channel) -> Outcome | None:
    """Return why the channel's webhooks must wait. A dead token does not hold an order back."""
    if channel.state is State.CLOSED:
        return Outcome.CLOSED
    return Outcome.PAUSED if channel.mode is Mode.PAUSED else None


def most_significant(outcomes: Sequence[Outcome]) -> Outcome:
    return outcomes[0] if len(outcomes) == 1 else min(outcomes, key=list(Outcome).index)


class InboxRow(Record):
    id: int
    platform: str
    shop: str
    delivery_id: str
    topic: str
    resource: str
    triggered_at: datetime
    received_at: datetime
    state: RowState
    outcome: Outcome | None
    problem: str | None
    tries: int
    retry_at: datetime | None


class InboxRowWithBody(InboxRow):
    body: str
