"""A handover records whether the user's system has received an imported order."""

from datetime import datetime
from enum import StrEnum

from domain.values import Record


class HandoverFate(StrEnum):
    IN_FLIGHT = "in_flight"
    DELIVERED = "delivered"
    # Every endpoint gave it up. A replay, or a reader of the feed, can still deliver it.
    UNDELIVERABLE = "undeliverable"
    # Its event was pruned before anybody took it.
    EXPIRED = "expired"


class Handover(Record):
    fate: HandoverFate
    # When it met that fate, and the endpoint that took it. Null for the feed.
    at: datetime
    endpoint: str | None
    # When an operator said that it had been dealt with in another way.
    dismissed_at: datetime | None = None
