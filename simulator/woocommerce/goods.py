"""Model a simulated WooCommerce shop's products and orders, and their API bodies."""

import itertools
import re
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
    virtual: bool = False
    # A variation that draws on its product's stock.
    shares_stock: bool = False
    backorders: str = "no"

    def __post_init__(self) -> None:
        for variation in self.variations:
            variation.parent_id = self.id

    def live_variations(self) -> list["Product"]:
        return [variation for variation in self.variations if variation.status != "trash"]

    @property
    def stock_status(self) -> str:
        if self.quantity is None or self.quantity > 0:
            return "instock"
        return "outofstock" if self.backorders == "no" else "onbackorder"

    def as_variation(self) -> dict[str, Any]:
        return super().body() | {
            "sku": self.sku,
            "price": self.price,
            "virtual": self.virtual,
            "manage_stock": "parent" if self.shares_stock else self.quantity is not None,
            "backorders": self.backorders,
            "stock_quantity": self.quantity,
            "stock_status": self.stock_status,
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


def _meta(pairs: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"id": id_, "key": k, "value": v} for id_, (k, v) in enumerate(pairs.items(), 1)]


@dataclass
class Line:
    product: Product = field(default_factory=Product)
    # A plugin can allow fractions.
    quantity: float = 1
    refunded: float = 0
    # Money that went back for it, without any units.
    refunded_money: Decimal = Decimal()
    discount: Decimal = Decimal()
    meta: dict[str, Any] = field(default_factory=dict)
    # As Product Bundles ties a part to its bundle.
    bundled_by: "Line | None" = None
    id: int = field(default_factory=new_id)

    @property
    def total(self) -> Decimal:
        return self._subtotal - self.discount

    @property
    def refund(self) -> Decimal:
        share = Decimal(str(self.refunded)) / Decimal(str(self.quantity))
        return round(self.total * share, 2) + self.refunded_money

    @property
    def _subtotal(self) -> Decimal:
        price = Decimal() if self.bundled_by else Decimal(self.product.price)
        return round(price * Decimal(str(self.quantity)), 2)

    def body(self) -> dict[str, Any]:
        product = self.product
        return {
            "id": self.id,
            "name": product.name,
            "product_id": product.parent_id or product.id,
            "variation_id": product.id if product.parent_id else 0,
            "quantity": self.quantity,
            "subtotal": str(self._subtotal),
            "total": str(self.total),
            "meta_data": _meta(self.meta),
            "sku": product.sku,
            "price": float(self.total) / self.quantity,
        } | ({"bundled_by": self.bundled_by.id} if self.bundled_by else {})


@dataclass
class Order(Post):
    lines: list[Line] = field(default_factory=lambda: [Line()])
    status: str = field(default="processing", kw_only=True)
    paid_at: datetime | None = None
    # A blank street leaves the whole shipping address blank.
    street: str = "12 Example Street"
    note: str = ""
    payment_method: str = "stripe"
    # None for a shop that asks no postage, and for goods that need none.
    shipping_method: str | None = "flat_rate"
    postage: Decimal = Decimal()
    parent_id: int = 0
    meta: dict[str, Any] = field(default_factory=dict)
    # Money that went back for no line.
    refunded_money: Decimal = Decimal()
    # Each is in the shape that its route returns, the oldest first.
    notes: list[dict[str, Any]] = field(default_factory=list)
    fulfillments: list[dict[str, Any]] = field(default_factory=list)
    # What its buyer was mailed.
    mails: list[str] = field(default_factory=list)

    @property
    def trackings(self) -> list[dict[str, Any]]:
        """Return the tracking extension's entries."""
        return list(self.meta.get("_wc_shipment_tracking_items", ()))

    @property
    def order_id(self) -> str:
        return str(self.id)

    def told(self) -> list[tuple[str, dict[str, int] | None]]:
        """Return every tracking number, wherever it is kept, with units by line id if known."""
        in_notes = (re.search(r"number: (\S+)|without tracking", n["note"]) for n in self.notes)
        metas = [{m["key"]: m["value"] for m in each["meta_data"]} for each in self.fulfillments]
        return [
            *((found[1] or "", None) for found in in_notes if found),
            *((each["tracking_number"], None) for each in self.trackings),
            *(
                (m.get("_tracking_number", ""), {str(i["item_id"]): i["qty"] for i in m["_items"]})
                for m in metas
            ),
        ]

    def refunds(self) -> list[dict[str, Any]]:
        """Return the refunds in the shape that their own route gives."""
        for_lines = [
            {
                "id": line.id,
                "amount": str(line.refund),
                "line_items": [
                    line.body()
                    | {
                        "id": line.id + 10**6,
                        "quantity": -line.refunded,
                        "total": str(-line.refund),
                        "meta_data": _meta({"_refunded_item_id": str(line.id)}),
                    }
                ],
            }
            for line in self.lines
            if line.refunded or line.refunded_money
        ]
        alone = {"id": self.id, "amount": str(self.refunded_money), "line_items": []}
        return [*for_lines, alone] if self.refunded_money else for_lines

    def body(self) -> dict[str, Any]:
        postal = {
            "first_name": "Sample",
            "last_name": "Buyer",
            "company": "",
            "address_1": self.street or Order.street,
            "address_2": "",
            "city": "Leeds",
            "state": "",
            "postcode": "LS1 1AA",
            "country": "GB",
        }
        method = self.shipping_method or ""
        title = method.replace("_", " ").capitalize()
        return super().body() | {
            "parent_id": self.parent_id,
            "number": self.order_id,
            "currency": "GBP",
            "shipping_total": f"{self.postage:.2f}",
            "total_tax": "0.00",
            "total": f"{self.postage + sum(line.total for line in self.lines):.2f}",
            "payment_method": self.payment_method,
            "customer_id": 0,
            "customer_note": self.note,
            "billing": postal | {"email": "buyer@example.com", "phone": "0113 496 0000"},
            "shipping": postal if self.street else dict.fromkeys(postal, ""),
            **twins(paid=self.paid_at),
            "meta_data": _meta(self.meta),
            "line_items": [line.body() for line in self.lines],
            "shipping_lines": [{"id": 1, "method_title": title, "method_id": method}]
            * bool(method),
            "refunds": [
                {"id": refund["id"], "reason": "", "total": f"-{refund['amount']}"}
                for refund in self.refunds()
            ],
        }
