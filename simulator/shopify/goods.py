"""What a stand-in shop holds."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

# Eighteen digits, as in Shopify's own samples: more than a float can hold.
new_id = itertools.count(700_000_000_000_000_001).__next__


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
    id: int = field(default_factory=new_id)
    inventory_item_id: int = field(default_factory=new_id)

    @property
    def available(self) -> bool:
        return not self.tracked or self.policy == "continue" or self.quantity > 0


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
    id: int = field(default_factory=new_id)

    def __post_init__(self) -> None:
        self.title, self.sku, self.price = self.product.title, self.variant.sku, self.variant.price


@dataclass
class Order:
    number: int
    lines: list[Line]
    buyer: Buyer = field(default_factory=Buyer)
    note: str | None = None
    payment: str = "paid"
    fulfilled: bool = False
    on_hold: bool = False
    # A fulfilment service has been asked to ship it.
    with_a_service: bool = False
    test: bool = False
    cancelled_at: datetime | None = None
    id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)

    @property
    def order_id(self) -> str:
        return str(self.id)

    @property
    def total(self) -> Decimal:
        return sum((Decimal(line.price) * line.quantity for line in self.lines), Decimal())

    def unfulfilled(self, line: Line) -> int:
        return 0 if self.fulfilled or self.cancelled_at else line.quantity
