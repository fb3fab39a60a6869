"""Define the events that are sent to the user's system."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from pydantic import Field

from domain.errors import InvalidInput
from domain.values import LONG_AGO, Record


class EventType(StrEnum):
    ORDER_IMPORTED = "order.imported"
    ORDER_UPDATED = "order.updated"
    ORDER_CANCELLED = "order.cancelled"
    PRODUCT_UPDATED = "product.updated"
    PRODUCT_REMOVED = "product.removed"
    STOCK_AVAILABLE = "stock.available"
    STOCK_UNAVAILABLE = "stock.unavailable"
    CHANNEL_CONNECTED = "channel.connected"
    CHANNEL_NEEDS_ATTENTION = "channel.needs_attention"
    CHANNEL_UNINSTALLED = "channel.uninstalled"
    CHANNEL_CLOSED = "channel.closed"
    CHANNEL_ACCESS_EXPIRING = "channel.access_expiring"
    SHIPMENT_CONFIRMED = "shipment.confirmed"
    SHIPMENT_FAILED = "shipment.failed"
    INVENTORY_OVERSOLD = "inventory.oversold"
    ERASURE_REQUESTED = "privacy.erasure_requested"
    DATA_REQUESTED = "privacy.data_requested"


@dataclass(frozen=True, slots=True)
class Announcement:
    """An announcement is an event that has no position in the feed yet."""

    type: EventType
    key: str
    channel: str
    data: Record
    # When a price in it must be blanked.
    expires_at: datetime | None = None


class Event(Record):
    id: int = Field(description="Its place in the feed.")
    type: EventType
    key: str = Field(description="Names its subject, the same after a restore.")
    occurred_at: datetime
    data: dict[str, Any] = Field(description="The record, as its own route gives it.")

    @property
    def stamp(self) -> str:
        """Return the id with the time, which stays unique when a restore reuses ids."""
        return f"{self.id}-{(self.occurred_at - LONG_AGO) // timedelta(microseconds=1):x}"


class Batch(Record):
    """A batch is the body of each request to an endpoint that has a `batch_size`."""

    items: Sequence[Event]


class Feed(Record):
    items: list[Event]
    next: str = Field(description="Never null: keep it, and ask again.")


# An event's stamp, or its id alone. Empty means the oldest event that is kept.
_CURSOR = re.compile(r"([0-9]{1,18}(-[0-9a-f]{1,16})?)?")


def position_of(cursor: str) -> int:
    if not _CURSOR.fullmatch(cursor):
        raise InvalidInput("That is no cursor. Pass the last `next`, or an event's id, as `after`.")
    return int(cursor.partition("-")[0] or 0)
