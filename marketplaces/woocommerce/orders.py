"""WooCommerce's order, read into ours."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from domain.orders import Address, Line, Order, Sighting, Status
from domain.values import Money, OptionalName, OptionalText, Text
from marketplaces.fields import Incidental, at
from marketplaces.sightings import sight
from marketplaces.woocommerce.settings import CoreStatus, WooCommerceSettings
from marketplaces.woocommerce.shapes import Gmt, Id, Title

_ENDS = {
    CoreStatus.COMPLETED: Status.SHIPPED,
    CoreStatus.CANCELLED: Status.CANCELLED,
    CoreStatus.REFUNDED: Status.CANCELLED,
    CoreStatus.TRASH: Status.CANCELLED,
}
_PRICE_PLACES = 6


class _Address(BaseModel):
    first_name: OptionalText = None
    last_name: OptionalText = None
    company: OptionalText = None
    line1: OptionalText = at("address_1", default=None)
    line2: OptionalText = at("address_2", default=None)
    city: OptionalText = None
    state: OptionalText = None
    postal_code: OptionalText = at("postcode", default=None)
    country: OptionalText = None
    phone: Incidental[OptionalText] = None


class _Line(BaseModel):
    id: Id
    name: Title = ""
    product_id: Id | None = None
    variation_id: Id | None = None
    sku: OptionalText = None
    quantity: int = Field(ge=0)
    # The line's total over its quantity, divided as floats.
    price: Annotated[Decimal, Field(gt=-(10**15), lt=10**15)]


class _Meta(BaseModel):
    key: Text
    value: Any = None


class _RefundedLine(BaseModel):
    # Negative, or 0 where only money went back.
    quantity: int
    meta_data: list[_Meta]


class _Refund(BaseModel):
    # An order only sums its refunds up. Their own route has the lines.
    line_items: list[_RefundedLine] = Field(default_factory=list)


class _Order(BaseModel):
    id: Id
    number: Incidental[OptionalName] = None
    status: CoreStatus
    created_at: Gmt = at("date_created_gmt")
    modified_at: Gmt | None = at("date_modified_gmt")
    paid_at: Incidental[Gmt] = at("date_paid_gmt", default=None)
    currency: Text
    total: Money
    customer_id: Incidental[Id] = None
    customer_note: OptionalText = None
    email: Incidental[OptionalText] = at("billing.email", default=None)
    billing_phone: Incidental[OptionalText] = at("billing.phone", default=None)
    shipping: _Address | None = None
    shipping_service: Title | None = at("shipping_lines.0.method_title", default=None)
    line_items: list[_Line]
    refunds: list[_Refund] = Field(default_factory=list)

    @field_validator("status", mode="before")
    @classmethod
    def _as_core(cls, status: object, info: ValidationInfo) -> CoreStatus:
        """Only its shop knows whether an order in a plugin's status has yet to be shipped."""
        assert isinstance(info.context, WooCommerceSettings)
        if meaning := info.context.meaning(str(status)):
            return meaning
        raise ValueError(f"{str(status)[:40]!r} is not in SOONER_WOOCOMMERCE__STATUSES")


def read_order(payload: Any, observed_at: datetime, settings: WooCommerceSettings) -> Sighting:
    return replace(sight(payload, "id", partial(_read, settings), observed_at), of_any_age=True)


def lacks_refunded_lines(payload: dict[str, Any], settings: WooCommerceSettings) -> bool:
    """Whether it is to be shipped, less some items that only the shop can name."""
    ships = settings.meaning(str(payload.get("status"))) is CoreStatus.PROCESSING
    return ships and bool(payload.get("refunds"))


def _read(settings: WooCommerceSettings, payload: Any) -> Order:
    order = _Order.model_validate(payload, context=settings)
    ships, refunded = order.status is CoreStatus.PROCESSING, _refunded(order)
    return Order(
        platform_order_id=str(order.id),
        number=None if order.number == str(order.id) else order.number,
        placed_at=order.created_at,
        modified_at=order.modified_at or order.created_at,
        paid_at=order.paid_at,
        paid=_is_paid(order),
        status=_ENDS.get(order.status, Status.OPEN),
        total=order.total,
        currency=order.currency,
        buyer_id=_id_or_none(order.customer_id),
        ship_to=_ship_to(order),
        shipping_service=order.shipping_service,
        buyer_note=order.customer_note,
        lines=tuple(
            _line(line, max(0, line.quantity - refunded[str(line.id)]) if ships else 0)
            for line in order.line_items
        ),
    )


def _is_paid(order: _Order) -> bool:
    """Cash on delivery is `processing` without a payment, and is to be shipped all the same."""
    if order.status in (CoreStatus.PROCESSING, CoreStatus.COMPLETED):
        return True
    return order.paid_at is not None and order.status not in (CoreStatus.PENDING, CoreStatus.FAILED)


def _refunded(order: _Order) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in (line for refund in order.refunds for line in refund.line_items):
        for meta in line.meta_data:
            if meta.key == "_refunded_item_id":
                counts[str(meta.value)] += abs(line.quantity)
    return counts


def _ship_to(order: _Order) -> Address | None:
    """The billing address is no stand-in: an order that is collected or downloaded has one too."""
    if (to := order.shipping) is None or not (to.line1 or to.city or to.postal_code):
        return None
    return Address(
        name=" ".join(filter(None, (to.first_name, to.last_name))),
        phone=to.phone or order.billing_phone,
        email=order.email,
        **to.model_dump(exclude={"first_name", "last_name", "phone"}),
    )


def _line(line: _Line, to_ship: int) -> Line:
    return Line(
        line_id=str(line.id),
        listing_id=_id_or_none(line.product_id),
        variation_id=_id_or_none(line.variation_id),
        sku=line.sku,
        title=line.name,
        quantity=line.quantity,
        quantity_to_ship=to_ship,
        unit_price=round(line.price, _PRICE_PLACES),
    )


def _id_or_none(id_: int | None) -> str | None:
    return str(id_) if id_ else None
