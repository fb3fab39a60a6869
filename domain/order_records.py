"""Define what Sooner stores about an order, and how the API and events show it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from domain.connections.portfolio import Part
from domain.orders import (
    EDITION,
    NOT_SHIPPED,
    Address,
    Amounts,
    Caution,
    Delivery,
    FoundBy,
    Line,
    LineDetails,
    Order,
    Status,
    Tracking,
)
from domain.polling.tiers import Tier
from domain.sales.requests import RequestState
from domain.sales.units import states
from domain.sales.units.ledger import Ledger
from domain.values import Money, Record


class SkipReason(StrEnum):
    HANDLED_ELSEWHERE = "handled_elsewhere"
    UNREADABLE = "unreadable"
    SHIPPED_BY_PLATFORM = "shipped_by_platform"
    TEST = "test"
    CANCELLED = "cancelled"
    CANCEL_REQUESTED = "cancel_requested"
    ALREADY_SHIPPED = "already_shipped"
    UNPAID = "unpaid"
    NOT_IN_PORTFOLIO = "not_in_portfolio"
    BEFORE_IMPORT_FROM = "before_import_from"
    AMBIGUOUS_PRODUCT = "ambiguous_product"
    ON_HOLD = "on_hold"
    NOT_REQUESTED = "not_requested"
    # It is imported once the shop has Sooner's acceptance of its request.
    BEING_ACCEPTED = "being_accepted"
    IN_OTHER_ORDER = "in_other_order"
    ROUTED_AWAY = "at_other_location"
    PICKUP = "pickup"
    NOTHING_TO_SHIP = "nothing_to_ship"
    # Orders skipped for these two reasons must still be shipped, outside Sooner.
    NEEDS_PLATFORM_LABEL = "needs_platform_label"
    MASKED_ADDRESS = "masked_address"
    SHADOW = "shadow"
    # It is to be imported, but was stored without its buyer's details.
    BEING_FETCHED = "being_fetched"


class Step(Record):
    """A step is a moment at which an order's verdict or status changed, or its `change` came."""

    at: datetime
    skip_reason: SkipReason | None
    status: Status
    change: Literal["held", "released", "new_address"] | None = None


class LineView(LineDetails):
    quantity_to_ship: int = Field(description="The units to pick now, and nothing else.")
    quantity_shipped: int | None = Field(0, description="They have left. Your own parcels count.")
    quantity_held: int | None = Field(0, description="Yours, or to become so, and not to pick now.")
    product: str | None
    contains: tuple[Part, ...] = Field((), description="What one unit of a pack or a kit holds.")
    quantity_rejected: int = 0
    quantity_elsewhere: int = Field(
        0, description="Left to a parent or child order, or to another location."
    )
    quantity_to_cancel: int = Field(
        0, description="Those of the held units that the merchant has asked your service to cancel."
    )


class OrderView(Record):
    key: str = Field(description="Names the order permanently.")
    channel: str
    platform: str
    platform_order_id: str
    number: str | None = Field(None, description="What the buyer calls it, if that is not its id.")
    imported: bool = Field(description="Whether it is yours to ship. That is never taken back.")
    skip_reason: SkipReason | None = Field(description="Why it is not imported.")
    status: Status
    platform_order_created_at: datetime | None = Field(None, description="When it was placed.")
    created_at: datetime | None = Field(description="When it was imported.")
    first_seen_at: datetime
    found_by: FoundBy | None = Field(description="What found it.")
    wait_seconds: float | None = Field(
        description="From its placing, payment or release until Sooner had it."
    )
    total: Money | None = Field(None, description="With tax. A refund does not lower it.")
    currency: str | None = None
    ship_to: Address | None = Field(None, description="Null if there is none, or it is not kept.")
    ship_by: datetime | None = Field(None, description="The deadline for dispatch.")
    shipping_service: str | None = None
    buyer_note: str | None = None
    lines: tuple[LineView, ...] = ()
    customer: str | None = Field(None, description="The channel's present owner.")
    delivery: Delivery | None = Field(None, description="Only `ship` has anything to pick.")
    cautions: tuple[Caution, ...] = Field((), description="What to look at before picking.")
    amounts: Amounts = Amounts()
    shipments: tuple[Tracking, ...] = Field(
        (), description="The known parcels. Some have no carrier."
    )
    parent_order_id: str | None = Field(None, description="The order that it was split from.")


# The view's other fields come from the record, even where an order has a field of that name.
_COPIED = (OrderView.model_fields.keys() & Order.model_fields.keys()) - {"status", "lines"}
_LINE_DETAILS = tuple(LineDetails.model_fields)


@dataclass(frozen=True, kw_only=True)
class OrderRecord:
    platform: str
    scope: str
    platform_order_id: str
    channel: str
    first_seen_at: datetime
    # The current customer of its channel.
    customer: str | None = None
    # Every channel that has seen it: one account can be connected twice.
    seen_by: tuple[str, ...] = ()
    order: Order | None = field(default=None, repr=False)
    observed_at: datetime | None = None
    # The hash of the buyer's id, by which an erasure finds the order.
    buyer: str | None = None
    # Why the latest copy could not be read.
    problem: str | None = None
    # Product by line id. Once it is imported, a line keeps the product that it has.
    products: dict[str, str] = field(default_factory=dict)
    # By line id, the parts of a pack or a kit.
    contains: dict[str, tuple[Part, ...]] = field(default_factory=dict)
    # Its channel's setting: a line without a product is another supplier's.
    portfolio_only: bool = False
    ledger: Ledger = field(default_factory=Ledger)
    # By line id, the products that fit it equally well.
    rivals: dict[str, list[str]] = field(default_factory=dict)
    # The lines that have arrived since it was last judged. Never stored.
    arrivals: frozenset[str] = frozenset()
    # By line id, the units that are a parent or child order's to account for.
    elsewhere: dict[str, int] = field(default_factory=dict)
    # None means imported.
    skip_reason: SkipReason | None = SkipReason.UNREADABLE
    imported_at: datetime | None = None
    imported_elsewhere_at: datetime | None = None
    steps: tuple[Step, ...] = ()
    found_by: FoundBy | None = None
    tier: Tier | None = None
    # When it was first seen fit to ship, and how long it had been so. A backlog has no wait.
    found_at: datetime | None = None
    wait_seconds: float | None = None
    # It is, or once was, an order to ship. Only those belong in the wait report.
    wait_counts: bool = False
    # It was placed long before its channel was added. Only used without `import_from`.
    dormant: bool = False
    # The tombstone.
    removed_at: datetime | None = None
    # The modification time of a copy that reported a cancellation, but was otherwise unreadable.
    cancelled_at: datetime | None = None
    closed_at: datetime | None = None
    erased_at: datetime | None = None
    # When its buyer's details were dropped for their age. They return if it is opened again.
    expired_at: datetime | None = None
    # The buyer's details were dropped, for their age or because the goods are another supplier's.
    # None in rows from a release that kept such buyers: those stay until the user erases them.
    buyer_dropped: bool | None = False
    # Since when it has waited for the merchant's request, or for the user to answer a cancellation.
    waiting_since: datetime | None = None

    def but(self, **changes: Any) -> "OrderRecord":
        """Return a changed copy, in a tenth of the time of `replace`, which checks every field."""
        assert changes.keys() <= self.__dataclass_fields__.keys(), "a field is misspelt"
        copy = object.__new__(OrderRecord)
        vars(copy).update(vars(self), **changes)
        vars(copy).pop("units", None)
        return copy

    @property
    def key(self) -> str:
        parts = ("order", self.platform, self.scope, self.platform_order_id)
        return ":".join(part for part in parts if part)

    @property
    def imported(self) -> bool:
        return self.imported_at is not None

    @property
    def removed(self) -> bool:
        """Return whether the order was deleted on its platform, and not changed since."""
        if self.removed_at is None:
            return False
        return self.order is None or self.order.modified_at <= self.removed_at

    @property
    def void(self) -> bool:
        """Return whether the order counts as cancelled, whatever `order` says."""
        return self.removed or self.cancelled_at is not None

    @property
    def modified_at(self) -> datetime | None:
        return self.cancelled_at or (self.order.modified_at if self.order else None)

    @property
    def status(self) -> Status:
        if self.void:
            return Status.CANCELLED
        if (order := self.order) is None:
            return self.steps[-1].status if self.steps else Status.OPEN
        if self.ledger.refunded_after_shipping:
            return Status.SHIPPED
        is_asked = order.requests and order.requested(RequestState.CANCEL_REQUESTED)
        return Status.CANCEL_REQUESTED if is_asked and not order.status.closed else order.status

    @property
    def by_request(self) -> bool:
        return self.order is not None and self.order.by_request

    def without_buyer(self, now: datetime) -> "OrderRecord":
        order = self.order.without_buyer() if self.order else None
        return self.but(order=order, buyer=None, erased_at=self.erased_at or now)

    def dropping_buyer(self) -> "OrderRecord":
        """Drop the buyer's details until a whole copy is needed. An erasure is permanent."""
        order = self.order.without_buyer() if self.order else None
        if order and self.is_for_others:
            # A tracking number leads to its buyer.
            order = order.model_copy(update={"shipments": ()})
        return self.but(order=order, buyer=None, buyer_dropped=True)

    def expired(self, now: datetime) -> "OrderRecord":
        return self.dropping_buyer().but(expired_at=self.expired_at or now)

    def bare(self, now: datetime) -> "OrderRecord":
        """Strip the record down to the proof that it must not be imported again."""
        unmatched: dict[str, Any] = {"products": {}, "rivals": {}, "contains": {}}
        return self.but(order=None, observed_at=None, buyer=None, erased_at=now, **unmatched)

    @cached_property
    def units(self) -> states.Units:
        return states.count(self)

    @property
    def is_ambiguous(self) -> bool:
        """Return whether units are waiting on a line that fits two products."""
        return bool(self.rivals) and not self.rivals.keys().isdisjoint(self.units.left)

    @property
    def unmatched_lines(self) -> list[Line]:
        lines = self.order.lines if self.order else ()
        return [x for x in lines if x.line_id not in self.products and x.line_id not in self.rivals]

    @property
    def is_for_others(self) -> bool:
        """Return whether the order is known to have none of the user's goods."""
        is_unmatched = self.portfolio_only and not (self.products or self.rivals)
        return is_unmatched and self.order is not None and not self.imported

    @property
    def is_routed_away(self) -> bool:
        """Return whether another location is still to ship any of the user's goods."""
        units = self.order.routed_away if self.order and not self.status.closed else ()
        return any(map(self.is_ours, units))

    @property
    def awaits_routing(self) -> bool:
        """Return whether only a fetch can show who is to ship the user's goods."""
        if self.order and self.by_request and not self.is_for_others:
            return bool(self.order.requests) or not self.status.closed
        return self.is_routed_away

    def is_ours(self, line_id: str) -> bool:
        return not self.portfolio_only or line_id in self.products or line_id in self.rivals

    def view(self) -> OrderView:
        view = OrderView(
            key=self.key,
            channel=self.channel,
            customer=self.customer,
            platform=self.platform,
            platform_order_id=self.platform_order_id,
            imported=self.imported,
            skip_reason=self.skip_reason,
            status=self.status,
            created_at=self.imported_at or self.imported_elsewhere_at,
            first_seen_at=self.first_seen_at,
            found_by=self.found_by,
            wait_seconds=self.wait_seconds if self.wait_counts else None,
        )
        if (order := self.order) is None:
            return view
        lines = self._lines(order)
        # An order that was stored without `delivery` shows it only by having an address.
        has_delivery = order.edition == EDITION or order.ship_to
        return view.model_copy(
            update={name: getattr(order, name) for name in _COPIED}
            | {
                "platform_order_created_at": order.placed_at,
                "lines": lines,
                "delivery": order.delivery if has_delivery else None,
                "cautions": self._cautions(order, lines),
            }
        )

    def _lines(self, order: Order) -> tuple[LineView, ...]:
        overruled: dict[str, Any] = {} if order.delivery is Delivery.SHIP else NOT_SHIPPED
        units, routed_away = self.units, order.routed_away if self.is_routed_away else {}
        return tuple(
            LineView(
                **{name: getattr(line, name) for name in _LINE_DETAILS}
                | {
                    "quantity_to_ship": units.to_ship[line.line_id],
                    "quantity_shipped": units.shipped[line.line_id],
                    "quantity_held": units.held[line.line_id],
                }
                | overruled,
                product=self.products.get(line.line_id),
                contains=self.contains.get(line.line_id, ()),
                quantity_rejected=units.rejected[line.line_id],
                quantity_to_cancel=units.to_cancel[line.line_id],
                quantity_elsewhere=self.elsewhere.get(line.line_id, 0)
                + routed_away.get(line.line_id, 0),
            )
            for line in order.lines
        )

    def _cautions(self, order: Order, lines: tuple[LineView, ...]) -> tuple[Caution, ...]:
        ships = bool(self.units.ready)
        seen = {
            Caution.ADDRESS_FROM_BILLING: order.ships_to_billing and order.ship_to,
            Caution.NO_ADDRESS: ships and not (order.ship_to and order.ship_to.line1),
            Caution.PARTLY_PICKUP: ships and order.collected,
            Caution.PARTLY_ROUTED_AWAY: self.imported and self.is_routed_away,
            Caution.PARTLY_NOT_REQUESTED: self.imported and self.units.unrequested,
            Caution.AMBIGUOUS_PRODUCT: any(line.line_id in self.rivals for line in lines),
            Caution.FRACTIONAL_QUANTITY: any(line.exact_quantity for line in lines),
            Caution.PARTLY_SHIPPED_LINE: any(
                states.is_uncounted(self, order, line) for line in order.lines
            ),
            Caution.REOPENED: any(map(self.is_ours, self.ledger.taken_back(order))),
            Caution.SPLIT_ORDER: self.elsewhere,
            Caution.UNPAID: not self.status.closed and (order.pays_later or not order.paid),
        }
        found = {caution for caution, is_so in seen.items() if is_so}
        found |= order.oddities - {Caution.PARTLY_SHIPPED_LINE}
        return tuple(c for c in Caution if c in found) if found else ()
