"""Describe an order as its platform reports it, in the same shape for every platform."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

from domain.sales.requests import FulfillmentRequest, RequestState
from domain.values import Fetched, Instant, Money, Name, OptionalName, OptionalText, Record, Text

# Marks a field that an erasure empties.
PERSONAL = "personal"
# Goes up when orders gain fields, so that gaining them is not mistaken for a change.
EDITION = 2


class Status(StrEnum):
    OPEN = "open"
    CANCEL_REQUESTED = "cancel_requested"
    CANCELLED = "cancelled"
    SHIPPED = "shipped"

    @property
    def closed(self) -> bool:
        return self in (Status.CANCELLED, Status.SHIPPED)


class FoundBy(StrEnum):
    SCHEDULE = "schedule"
    VISIT = "visit"
    PUSH = "push"
    RECONCILE = "reconcile"
    MANUAL = "manual"
    # The poll that follows a seller's consent.
    CONNECTION = "connection"
    # The poll that comes before a stock update.
    INVENTORY = "inventory"


class Delivery(StrEnum):
    SHIP = "ship"
    PICKUP = "pickup"
    NONE = "none"


class Unpaid(StrEnum):
    """These payment arrangements pay for an order only once it has been shipped."""

    CASH_ON_DELIVERY = "cash_on_delivery"
    AUTHORIZED = "authorized"


class Caution(StrEnum):
    ADDRESS_FROM_BILLING = "address_from_billing"
    NO_ADDRESS = "no_address"
    PARTLY_PICKUP = "partly_pickup"
    PARTLY_ROUTED_AWAY = "partly_at_other_location"
    PARTLY_NOT_REQUESTED = "partly_not_requested"
    AMBIGUOUS_PRODUCT = "ambiguous_product"
    FRACTIONAL_QUANTITY = "fractional_quantity"
    PARTLY_REFUNDED_LINE = "partly_refunded_line"
    PARTLY_SHIPPED_LINE = "partly_shipped_line"
    REOPENED = "reopened"
    SPLIT_ORDER = "split_order"
    UNPAID = "unpaid"
    PAYMENT_VOID = "payment_void"
    TWO_HOUSE_NUMBERS = "two_house_numbers"
    NO_PRICE = "no_price"
    NO_DATE = "no_date"
    # These two keep an order from being imported, and are cautions if they come later.
    NEEDS_PLATFORM_LABEL = "needs_platform_label"
    MASKED_ADDRESS = "masked_address"


UNSHIPPABLE = (Caution.NEEDS_PLATFORM_LABEL, Caution.MASKED_ADDRESS)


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
    house_number: OptionalText = Field(None, description="If it was given apart. `line1` has it.")
    district: OptionalText = None


class Amounts(Fetched):
    """Amounts are in the order's currency. `items`, `discount` and `shipping` exclude tax."""

    items: Money | None = Field(None, description="The lines as ordered, before discounts.")
    discount: Money | None = Field(None, description="What was taken off the lines.")
    shipping: Money | None = Field(None, description="After any discount on it.")
    tax: Money | None = None
    refunded: Money | None = None
    current: Money | None = Field(None, description="The total after edits and refunds.")


class Tracking(Record):
    carrier: OptionalText = None
    tracking_number: Text


class LineOption(Record):
    name: Text
    value: Text


class LineDetails(Record):
    """A line holds what its platform reports. The API shows its units by Sooner's own count."""

    line_id: Text
    listing_id: OptionalText = None
    variation_id: OptionalText = None
    sku: OptionalText = None
    title: Text
    quantity: int = Field(ge=0)
    quantity_to_ship: int = Field(ge=0)
    unit_price: Money | None = Field(description="Before discounts. Null if it is not known.")
    options: Annotated[tuple[LineOption, ...], PERSONAL] = ()
    paid: Money | None = Field(None, description="The whole line after discounts, without tax.")
    quantity_shipped: int | None = Field(None, description="Less any that were refunded since.")
    quantity_refunded: int | None = Field(None, description="Or taken out by an edit.")
    quantity_held: int | None = None
    requires_shipping: bool | None = None
    part_of: OptionalText = Field(None, description="The `line_id` of its bundle.")
    exact_quantity: OptionalText = Field(None, description="Only for a fraction.")


# The field values of a line for which no parcel is sent.
NOT_SHIPPED = {
    "requires_shipping": False,
    "quantity_to_ship": 0,
    "quantity_shipped": 0,
    "quantity_held": 0,
}


class Line(LineDetails):
    # It has a variation's id, but its listing has no other variation.
    sole_variation: bool = False
    # Its variation was deleted, so the platform no longer gives the variation's id.
    variation_gone: bool = False

    @property
    def kept(self) -> int:
        """Return the units that are still ordered, shipped or not."""
        return self.quantity - (self.quantity_refunded or 0)

    def is_for_same_goods(self, known: Self) -> bool:
        """Compare by ids where both lines have them, since a shop may rename a SKU."""
        ids = [(self.listing_id, known.listing_id), (self.variation_id, known.variation_id)]
        pairs = [pair for pair in ids if all(pair)] or [(self.sku, known.sku)]
        return all(new == old for new, old in pairs if new and old)

    def over(self, known: Self) -> Self:
        """Keep the known ids and SKU, which a platform forgets once the product is gone."""
        if not self.is_for_same_goods(known):
            return self
        names = ("listing_id", "variation_id", "sku")
        return self.model_copy(update={n: getattr(self, n) or getattr(known, n) for n in names})


class Order(Fetched):
    edition: int = EDITION
    platform_order_id: Name
    # What the buyer and the seller call it, where that is not its id.
    number: OptionalName = None
    placed_at: Instant
    modified_at: Instant
    paid_at: Instant | None = None
    # When a hold that its platform puts on new orders ends, or ended.
    release_at: Instant | None = None
    paid: bool
    # Set while it is not paid, if shipping is what leads to its payment.
    pays_later: Unpaid | None = None
    # It is a draft, or its payment has failed, so nobody expects it to be paid.
    payment_failed: bool = False
    status: Status
    # Nobody has cancelled it. If its status says so, that is only for the refund.
    refunded_in_full: bool = False
    test: bool = False
    shipped_by_platform: bool = False
    total: Money | None
    currency: OptionalText
    amounts: Amounts = Amounts()
    buyer_id: Annotated[OptionalText, PERSONAL] = None
    ship_to: Annotated[Address | None, PERSONAL] = None
    ships_to_billing: bool = False
    ship_by: Instant | None = None
    shipping_service: OptionalText = None
    # The delivery that this copy suggests, and the one that the platform has stated, if any.
    apparent_delivery: Delivery = Delivery.SHIP
    confirmed_delivery: Delivery | None = None
    shipments: tuple[Tracking, ...] = ()
    buyer_note: Annotated[OptionalText, PERSONAL] = None
    # The cautions that only its platform's reader can see.
    oddities: frozenset[Caution] = frozenset()
    # Its platform can repeat an order's lines in child orders.
    splittable: bool = False
    # The platform says that all of its lines are in child orders.
    is_split: bool = False
    parent_order_id: OptionalName = None
    lines: tuple[Line, ...]
    # Of a child order that has been edited: the lines that it was split off with.
    first_lines: tuple[Line, ...] = ()
    # By line id, the units that the buyer collects, of an order that is otherwise shipped.
    collected: dict[str, int] = Field(default_factory=dict)
    # By line id, the units that another location is to ship: as the copy that first had the
    # line suggested, and as the platform has stated, if it has.
    apparently_routed_away: dict[str, int] = Field(default_factory=dict)
    confirmed_routed_away: dict[str, int] | None = None
    # The user is the shop's fulfillment service, and ships only what is requested.
    by_request: bool = False
    # Only a fetch has these two. The second is, by line id, what that fetch had as shipped.
    requests: tuple[FulfillmentRequest, ...] = ()
    shipped_when_fetched: dict[str, int] = Field(default_factory=dict)
    # The ids of the lines that have ever been requested.
    once_requested: frozenset[str] = frozenset()

    @property
    def routed_away(self) -> dict[str, int]:
        is_known = self.confirmed_routed_away is not None
        return self.confirmed_routed_away or {} if is_known else self.apparently_routed_away

    @property
    def delivery(self) -> Delivery:
        if self.lines and all(line.requires_shipping is False for line in self.lines):
            return Delivery.NONE
        return self.confirmed_delivery or self.apparent_delivery

    @property
    def shippable(self) -> bool:
        return self.is_ready(ship_unpaid=())

    @property
    def is_held(self) -> bool:
        return not self.status.closed and any(line.quantity_held for line in self.lines)

    def until_routed(self) -> Self:
        """Return this copy with every unit taken for a service's, until a fetch shows otherwise."""
        units = {x.line_id: (x.quantity_to_ship or 0) + (x.quantity_held or 0) for x in self.lines}
        return self.model_copy(update={"apparently_routed_away": dict(+Counter(units))})

    def until_requested(self) -> Self:
        """Return this copy with every unit awaiting a request, unless a fetch has shown more."""
        if "requests" in self.model_fields_set:
            return self
        return self.model_copy(update={"by_request": True, "apparently_routed_away": {}})

    def requested(self, *states: RequestState) -> list[FulfillmentRequest]:
        return [each for state in states for each in self.requests if each.state is state]

    def shipped_of(self, line: Line) -> int:
        """Return the line's units that this copy has as shipped, and not refunded since."""
        if line.quantity_shipped is None:
            return line.kept if self.status is Status.SHIPPED else 0
        return line.quantity_shipped

    def is_ready(self, ship_unpaid: Collection[Unpaid]) -> bool:
        waiting = self.delivery is Delivery.SHIP and any(x.quantity_to_ship for x in self.lines)
        if self.by_request:
            waiting = bool(self.requested(RequestState.SUBMITTED, RequestState.ACCEPTED))
        is_open = self.status is Status.OPEN and self.oddities.isdisjoint(UNSHIPPABLE)
        return self.counts_as_paid(ship_unpaid) and is_open and waiting

    def counts_as_paid(self, ship_unpaid: Collection[Unpaid]) -> bool:
        return self.paid or self.pays_later in ship_unpaid

    def over(self, known: Self) -> Self:
        earlier = {line.line_id: line for line in known.lines}
        merged = super().over(known)
        update: dict[str, Any] = {
            "edition": self.edition,
            "once_requested": self.once_requested | known.once_requested,
            "lines": tuple(line.over(earlier.get(line.line_id, line)) for line in self.lines),
        }
        if self.parent_order_id and not known.first_lines and self._has_less_than(known):
            update["first_lines"] = known.without_buyer().lines
        if Caution.NO_DATE in self.oddities:
            update["placed_at"] = known.placed_at
        grew = any(line.line_id not in earlier for line in self.lines)
        added = {id_: n for id_, n in self.apparently_routed_away.items() if id_ not in earlier}
        update["apparently_routed_away"] = known.apparently_routed_away | added
        if added and self.confirmed_routed_away is None:
            update |= {
                "apparently_routed_away": known.routed_away | added,
                "confirmed_routed_away": None,
            }
        if grew or merged.apparent_delivery is not known.apparent_delivery:
            # The order has changed, so the platform's earlier confirmation no longer applies.
            update["confirmed_delivery"] = self.confirmed_delivery
        return merged.model_copy(update=update)

    def _has_less_than(self, known: Self) -> bool:
        new = self.new_lines(known)
        kept = {line.line_id: line.quantity for line in self.lines if line.line_id not in new}
        return any(kept.get(line.line_id, 0) < line.quantity for line in known.lines)

    def new_lines(self, known: Self) -> set[str]:
        """Return the ids of the lines that were added, or swapped for other goods."""
        earlier = {line.line_id: line for line in known.lines}
        return {
            line.line_id
            for line in self.lines
            if line.line_id not in earlier or not line.is_for_same_goods(earlier[line.line_id])
        }

    def without_buyer(self) -> Self:
        lines = tuple(line.model_copy(update=_ERASED_LINE) for line in self.lines)
        return self.model_copy(update=_ERASED_ORDER | {"lines": lines})

    def with_virtual(self, goods: Collection[tuple[str, str]]) -> Self:
        """Mark these (listing, variation) pairs as not shipped. Bundles follow their parts."""
        bundles = {line.part_of for line in self.lines}
        lines = tuple(
            line.model_copy(update=NOT_SHIPPED)
            if (line.listing_id, line.variation_id or line.listing_id) in goods
            and line.line_id not in bundles
            else line
            for line in self.lines
        )
        return self.model_copy(update={"lines": lines})


def _erased(model: type[BaseModel]) -> dict[str, Any]:
    return {name: f.default for name, f in model.model_fields.items() if PERSONAL in f.metadata}


_ERASED_ORDER, _ERASED_LINE = _erased(Order), _erased(Line)


def shown_without_buyer(shown: dict[str, Any]) -> dict[str, Any]:
    """Erase the buyer from an order in an event, whichever release wrote the event."""

    def emptied(record: dict[str, Any], personal: dict[str, Any]) -> dict[str, Any]:
        return {name: personal.get(name, value) for name, value in record.items()}

    lines = [emptied(line, _ERASED_LINE) for line in shown["lines"]]
    return emptied(shown, _ERASED_ORDER) | {"lines": lines}


@dataclass(frozen=True, slots=True, kw_only=True)
class Sighting:
    """A sighting is one copy of an order: its contents, why it is unreadable, or its deletion."""

    platform_order_id: str
    # When it was asked for, or sent. It breaks ties, since platforms count in whole seconds.
    observed_at: datetime
    # These return the payload, whole or without its buyer's details. Most copies are not logged.
    raw: Callable[[], bytes] = field(repr=False, compare=False)
    # This keeps only fields that are known to be impersonal: a plugin can put an address anywhere.
    anonymous_raw: Callable[[], bytes] = field(default=bytes, repr=False, compare=False)
    order: Order | None = field(default=None, repr=False)
    problem: str | None = None
    # Set for an unreadable copy, so that an erasure still finds its payload.
    buyer_id: str | None = field(default=None, repr=False)
    # Set for an unreadable copy that still shows a cancellation, or its modification time.
    cancels: bool = False
    changed_at: datetime | None = None
    removed: bool = False
    # The platform sent it because the order had just been placed.
    just_placed: bool = False
    # The copy may be from any time before `observed_at`, which therefore breaks no tie.
    undated: bool = False
    # It counts a line that is on hold as one to ship, unless the whole order is.
    blind_to_holds: bool = False
    # The platform has yet to decide who ships it.
    unrouted: bool = False
    # The platform knows more than this copy has, so the order needs a refetch.
    incomplete: bool = False
