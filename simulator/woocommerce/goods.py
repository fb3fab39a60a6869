"""What a stand-in WooCommerce shop holds, and how its API writes it."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

# The shops are not on UTC, so that a client which reads the wrong twin of a time is found out.
OFFSET = timedelta(hours=3)

new_id = itertools.count(100).__next__


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def twins(**times: datetime | None) -> dict[str, str | None]:
    return {
        f"date_{name}{twin}": f"{at + shift:%Y-%m-%dT%H:%M:%S}" if at else None
        for name, at in times.items()
        for twin, shift in (("", OFFSET), ("_gmt", timedelta(0)))
    }


@dataclass(kw_only=True)
class Post:
    status: str
    id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    modified_at: datetime = field(default_factory=now)
    before_trash: str = ""

    def body(self) -> dict[str, Any]:
        times = twins(created=self.created_at, modified=self.modified_at)
        return {"id": self.id, "status": self.status, **times}


@dataclass
class Product(Post):
    name: str = "Enamel mug"
    sku: str = "MUG-BLUE"
    price: str = "12.50"
    # None if stock is not managed.
    quantity: int | None = 10
    status: str = field(default="publish", kw_only=True)
    # Set on a variation, whose name is its colour.
    parent_id: int = 0
    variations: list["Product"] = field(default_factory=list)

    def __post_init__(self) -> None:
        for variation in self.variations:
            variation.parent_id = self.id

    def live_variations(self) -> list["Product"]:
        return [variation for variation in self.variations if variation.status != "trash"]

    def as_variation(self) -> dict[str, Any]:
        return super().body() | {
            "sku": self.sku,
            "price": self.price,
            "manage_stock": self.quantity is not None,
            "stock_quantity": self.quantity,
            "stock_status": "outofstock" if self.quantity == 0 else "instock",
            "attributes": [{"id": 0, "name": "Colour", "option": self.name}],
        }

    def body(self) -> dict[str, Any]:
        colours = [variation.name for variation in self.variations]
        choice = {"id": 0, "name": "Colour", "variation": True, "options": colours}
        return self.as_variation() | {
            "name": self.name,
            "type": "variation" if self.parent_id else "variable" if colours else "simple",
            "parent_id": self.parent_id,
            "description": "<p>Holds 350 ml.</p>\n",
            "tags": [{"id": 34, "name": "Cups &amp; mugs", "slug": "cups-mugs"}],
            "images": [{"id": 35, "src": "https://cdn.example/mug.jpg"}],
            "variations": [variation.id for variation in self.live_variations()],
            **({} if self.parent_id else {"attributes": [choice] if colours else []}),
        }


@dataclass
class Line:
    product: Product = field(default_factory=Product)
    quantity: int = 1
    refunded: int = 0
    id: int = field(default_factory=new_id)

    @property
    def total(self) -> Decimal:
        return Decimal(self.product.price) * self.quantity

    def body(self) -> dict[str, Any]:
        product = self.product
        return {
            "id": self.id,
            "name": product.name,
            "product_id": product.parent_id or product.id,
            "variation_id": product.id if product.parent_id else 0,
            "quantity": self.quantity,
            "total": str(self.total),
            "meta_data": [],
            "sku": product.sku,
            "price": float(self.total) / self.quantity,
        }


@dataclass
class Order(Post):
    lines: list[Line] = field(default_factory=lambda: [Line()])
    status: str = field(default="processing", kw_only=True)
    paid_at: datetime | None = None
    street: str = "12 Example Street"
    note: str = ""

    @property
    def order_id(self) -> str:
        return str(self.id)

    def refunds(self) -> list[dict[str, Any]]:
        """As their own route gives them."""
        return [
            {
                "id": line.id,
                "amount": str(Decimal(line.product.price) * line.refunded),
                "line_items": [
                    line.body()
                    | {
                        "id": line.id + 10**6,
                        "quantity": -line.refunded,
                        "meta_data": [{"id": 1, "key": "_refunded_item_id", "value": str(line.id)}],
                    }
                ],
            }
            for line in self.lines
            if line.refunded
        ]

    def body(self) -> dict[str, Any]:
        postal = {
            "first_name": "Sample",
            "last_name": "Buyer",
            "company": "",
            "address_1": self.street,
            "address_2": "",
            "city": "Leeds",
            "state": "",
            "postcode": "LS1 1AA",
            "country": "GB",
        }
        return super().body() | {
            "number": self.order_id,
            "currency": "GBP",
            "total": f"{sum(line.total for line in self.lines):.2f}",
            "customer_id": 0,
            "customer_note": self.note,
            "billing": postal | {"email": "buyer@example.com", "phone": "0113 496 0000"},
            "shipping": postal if self.street else dict.fromkeys(postal, ""),
            **twins(paid=self.paid_at),
            "line_items": [line.body() for line in self.lines],
            "shipping_lines": [{"id": 1, "method_title": "Flat rate", "method_id": "flat_rate"}],
            "refunds": [
                {"id": refund["id"], "reason": "", "total": f"-{refund['amount']}"}
                for refund in self.refunds()
            ],
        }
