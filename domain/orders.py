"""An order as its platform tells it, in the same shape for every platform."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field

from domain.values import Fetched, Instant, Money, Name, OptionalName, OptionalText, Record, Text


class Status(StrEnum):
    OPEN = "open"
    CANCEL_REQUESTED = "cancel_requested"
    CANCELLED = "cancelled"
    SHIPPED = "shipped"


class FoundBy(StrEnum):
    SCHEDULE = "schedule"
    VISIT = "visit"
    PUSH = "push"
    RECONCILE = "reconcile"
    MANUAL = "manual"


class Address(Fetched):
    name: OptionalText = None
    company: OptionalText = None
    line1: OptionalText = None
    line2: OptionalText = None
    city: OptionalText = None
    county: OptionalText = None
    state: OptionalText = None
    postal_code: OptionalText = None
    country: OptionalText = None
    phone: OptionalText = None
    email: OptionalText = None
    reference: OptionalText = Field(None, description="Must be printed on the label.")


class Line(Record):
    line_id: Text
    listing_id: OptionalText = None
    variation_id: OptionalText = None
    sku: OptionalText = None
    title: Text
    quantity: int = Field(ge=0)
    quantity_to_ship: int = Field(ge=0)
    unit_price: Money

    def over(self, known: Self) -> Self:
        names = ("listing_id", "variation_id", "sku")
        return self.model_copy(update={n: getattr(self, n) or getattr(known, n) for n in names})


BUYERS_FIELDS = ("buyer_id", "ship_to", "buyer_note")


class Order(Fetched):
    platform_order_id: Name
    # What the buyer and the seller call it, where that is not its id.
    number: OptionalName = None
    placed_at: Instant
    modified_at: Instant
    paid_at: Instant | None = None
    paid: bool
    status: Status
    test: bool = False
    shipped_by_platform: bool = False
    total: Money
    currency: Text
    buyer_id: OptionalText = None
    ship_to: Address | None = None
    ship_by: Instant | None = None
    shipping_service: OptionalText = None
    buyer_note: OptionalText = None
    lines: tuple[Line, ...]

    @property
    def shippable(self) -> bool:
        waiting = any(line.quantity_to_ship for line in self.lines)
        return self.paid and self.status is Status.OPEN and waiting

    def over(self, known: Self) -> Self:
        """A line also keeps what names its product, which a platform forgets once that is gone."""
        earlier = {line.line_id: line for line in known.lines}
        lines = tuple(line.over(earlier.get(line.line_id, line)) for line in self.lines)
        return super().over(known).model_copy(update={"lines": lines})

    def without_buyer(self) -> Self:
        return self.model_copy(update=dict.fromkeys(BUYERS_FIELDS))


@dataclass(frozen=True, slots=True, kw_only=True)
class Sighting:
    """One copy of an order from a platform: the order, why it is unreadable, or its deletion."""

    platform_order_id: str
    # When it was asked for, or sent. It breaks ties, since platforms count in whole seconds.
    observed_at: datetime
    raw: bytes = field(repr=False)
    order: Order | None = field(default=None, repr=False)
    problem: str | None = None
    # Of one that is unreadable, so that an erasure still finds its payload.
    buyer_id: str | None = field(default=None, repr=False)
    removed: bool = False
    # The platform sent it because the order had just been placed.
    just_placed: bool = False
    # It may have been made at any time before `observed_at`, so that breaks no tie.
    undated: bool = False
    # Its platform lists all that is to be shipped, so this is no less so for being old.
    of_any_age: bool = False
    # It counts a line that is on hold as one to ship, unless the whole order is.
    blind_to_holds: bool = False
