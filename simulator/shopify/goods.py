"""Model a simulated Shopify shop's products and orders."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

# Eighteen digits, as in Shopify's own samples: more than a float can hold.
new_id = itertools.count(700_000_000_000_000_001).__next__

MAIN, ANNEX = "Warehouse", "Annex"


def now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Variant:
    title: str = "Default Title"
    sku: str | None = None
    price: str = "12.50"
    quantity: int = 10
    tracked: bool = True
    policy: str = "deny"
    # The stock at the shop's second location, or None if it is not stocked there.
    in_annex: int | None = None
    # False if it is stocked only at the second location.
    in_main: bool = True
    # The stock at the location of the app's own fulfillment service, if it is stocked there.
    at_service: int | None = None
    is_bundle: bool = False
    id: int = field(default_factory=new_id)
    inventory_item_id: int = field(default_factory=new_id)

    @property
    def total(self) -> int:
        return self.quantity * self.in_main + (self.in_annex or 0) + (self.at_service or 0)

    @property
    def available(self) -> bool:
        return not self.tracked or self.policy == "continue" or self.total > 0


@dataclass
class Product:
    title: str = "Enamel mug"
    description: str = "<p>Holds 350 ml.</p>"
    vendor: str = "Sample Works"
    status: str = "active"
    tags: list[str] = field(default_factory=lambda: ["kitchen", "enamel"])
    images: list[str] = field(default_factory=lambda: ["https://cdn.example/mug.jpg"])
    variants: list[Variant] = field(default_factory=lambda: [Variant(sku="MUG-BLUE")])
    # Published to the app's sales channel.
    listed: bool = True
    id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)


@dataclass
class Buyer:
    name: str = "Sample Buyer"
    street: str = "1 Example Street"
    email: str = "buyer@example.com"
    phone: str = "+1 555 0100"
    id: int = field(default_factory=new_id)


@dataclass
class Line:
    product: Product
    variant: Variant
    quantity: int = 1
    properties: dict[str, str] = field(default_factory=dict)
    requires_shipping: bool = True
    gift_card: bool = False
    # For the whole line.
    discount: Decimal = Decimal()
    tax: Decimal = Decimal()
    # The units that were refunded or edited out before they were shipped.
    removed: int = 0
    shipped: int = 0
    on_hold: bool = False
    # Of those still to ship, the units that are routed to the shop's second location.
    in_annex: int = 0
    # A webhook's `fulfillment_service`. It tells where the variant was last stocked, not where
    # the line is routed.
    stocked_by: str = "manual"
    id: int = field(default_factory=new_id)

    def __post_init__(self) -> None:
        self.title, self.sku, self.price = self.product.title, self.variant.sku, self.variant.price

    @property
    def variant_title(self) -> str | None:
        return None if self.variant.title == Variant.title else self.variant.title


@dataclass
class ShippingLine:
    title: str = "Standard"
    price: Decimal = Decimal("0.00")
    is_removed: bool = False


@dataclass
class Parcel:
    carrier: str
    tracking_number: str
    lines: list[tuple[Line, int]]
    status: str = "success"
    url: str | None = None
    id: int = field(default_factory=new_id)
    # The tracking numbers of further boxes.
    more_numbers: tuple[str, ...] = ()
    more_urls: tuple[str | None, ...] = ()

    @property
    def numbers(self) -> list[str]:
        return [number for number in (self.tracking_number, *self.more_numbers) if number]


@dataclass
class Part:
    """A part is one of an order's fulfillment orders."""

    id: int
    status: str
    lines: list[Line]
    # By line id.
    remaining: dict[int, int] = field(default_factory=dict)
    location: str = MAIN
    holds: list["Hold"] = field(default_factory=list)
    # Set if it is at the app's own service.
    assigned: "Assigned | None" = None

    def id_of(self, line: Line) -> int:
        """Return the id that a line has within this part, which differs from its own."""
        return line.id + self.id


@dataclass
class Assigned:
    """A fulfillment order at the app's own service has a life of its own."""

    location: str
    # By line id, the units that it has not shipped.
    units: dict[int, int]
    status: str = "OPEN"
    request: str = "UNSUBMITTED"
    sent_at: datetime | None = None
    notify_customer: bool = True
    # What the merchant asked and what the app answered, each with any reason and message.
    history: list[tuple[str, ...]] = field(default_factory=list)
    id: int = field(default_factory=new_id)

    @property
    def is_live(self) -> bool:
        return self.status not in ("CLOSED", "CANCELLED")


@dataclass
class Hold:
    """An app's hold splits some units off into a fulfillment order of their own."""

    handle: str | None
    reason: str
    notes: str | None
    notified: bool
    # By line id.
    units: dict[int, int]
    part_id: int = field(default_factory=new_id)


@dataclass
class Order:
    number: int
    lines: list[Line]
    buyer: Buyer = field(default_factory=Buyer)
    note: str | None = None
    payment: str = "paid"
    gateway: str = "shopify_payments"
    taxes_included: bool = False
    # The currency that the buyer pays in, and that a webhook's refunds are in.
    presentment_currency: str = "USD"
    # SHIPPING, PICK_UP or NONE.
    method: str = "SHIPPING"
    has_address: bool = True
    shipping_lines: list[ShippingLine] = field(default_factory=lambda: [ShippingLine()])
    fulfilled: bool = False
    on_hold: bool = False
    scheduled: bool = False
    # A fulfilment service has been asked to ship it.
    with_a_service: bool = False
    marked_in_progress: bool = False
    # An order has no fulfillment orders until it is routed.
    routed: bool = True
    # The tracking number in each mail that its buyer was sent.
    mails: list[str] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    assigned: list[Assigned] = field(default_factory=list)
    parcels: list[Parcel] = field(default_factory=list)
    refunds: list[Decimal] = field(default_factory=list)
    test: bool = False
    cancelled_at: datetime | None = None
    id: int = field(default_factory=new_id)
    part_ids: tuple[int, int] = field(default_factory=lambda: (new_id(), new_id()))
    annex_part_id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)

    @property
    def order_id(self) -> str:
        return str(self.id)

    @property
    def tax(self) -> Decimal:
        return sum((line.tax for line in self.lines), Decimal())

    @property
    def total(self) -> Decimal:
        return self._postage + sum(self.worth(line, line.quantity) for line in self.lines)

    @property
    def current_total(self) -> Decimal:
        """Return the current total, which does not fall for a refund that is for no line."""
        if self.cancelled_at:
            return Decimal()
        return self._postage + sum(self.worth(line, self.current(line)) for line in self.lines)

    @property
    def is_fulfilled(self) -> bool:
        return self.fulfilled or (bool(self.parcels) and not any(map(self.unfulfilled, self.lines)))

    @property
    def _postage(self) -> Decimal:
        return sum((each.price for each in self.shipping_lines if not each.is_removed), Decimal())

    def worth(self, line: Line, units: int) -> Decimal:
        tax = 0 if self.taxes_included else line.tax
        whole = Decimal(line.price) * line.quantity - line.discount + tax
        return round(whole * units / line.quantity, 2)

    def current(self, line: Line) -> int:
        return 0 if self.cancelled_at else line.quantity - line.removed

    def unfulfilled(self, line: Line) -> int:
        return 0 if self.fulfilled else max(0, self.current(line) - line.shipped)

    def fulfillable(self, line: Line) -> int:
        is_kept = self.on_hold or self.scheduled or self.with_a_service or line.on_hold
        asked = sum(a.units.get(line.id, 0) for a in self.assigned if a.status == "IN_PROGRESS")
        return 0 if is_kept else max(0, self.unfulfilled(line) - self.held(line) - asked)

    def held(self, line: Line) -> int:
        """Return the line's units that apps have put on hold."""
        return min(self.unfulfilled(line), sum(each.units.get(line.id, 0) for each in self.holds))

    def parts(self) -> list[Part]:
        states = {
            "ON_HOLD": self.on_hold,
            "SCHEDULED": self.scheduled,
            "IN_PROGRESS": self.with_a_service or self.marked_in_progress,
        }
        usual = next((name for name, holds in states.items() if holds), "OPEN")
        parts, rest = (
            [],
            {x.id: self.unfulfilled(x) - self.held(x) - x.in_annex for x in self.lines},
        )
        # So a refund takes the merchant's own units first, and then the latest request's.
        for each in self.assigned:
            left = {id_: max(0, min(n, rest[id_])) * each.is_live for id_, n in each.units.items()}
            rest |= {id_: rest[id_] - n for id_, n in left.items()}
            status = each.status if any(left.values()) or not each.is_live else "CLOSED"
            lines = [line for line in self.lines if line.id in left]
            parts.append(Part(each.id, status, lines, left, each.location, assigned=each))
        for id_, is_held in zip(self.part_ids, (False, True), strict=True):
            lines = [line for line in self.lines if line.on_hold is is_held]
            left = {line.id: max(0, rest[line.id]) for line in lines}
            status = ("ON_HOLD" if is_held else usual) if any(left.values()) else "CLOSED"
            parts.append(Part(id_, status, lines, left))
        if lines := [line for line in self.lines if line.in_annex and self.unfulfilled(line)]:
            left = {line.id: min(line.in_annex, self.unfulfilled(line)) for line in lines}
            parts.append(Part(self.annex_part_id, usual, lines, left, ANNEX))
        for hold in self.holds:
            lines = [line for line in self.lines if line.id in hold.units]
            left = {line.id: min(hold.units[line.id], self.unfulfilled(line)) for line in lines}
            status = "ON_HOLD" if any(left.values()) else "CLOSED"
            parts.append(Part(hold.part_id, status, lines, left, holds=[hold]))
        return parts
