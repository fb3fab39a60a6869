"""Shopify's order, read into ours."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from domain.orders import Address, Line, Order, Sighting, Status
from domain.values import Instant, Money, OptionalName, OptionalText, Text
from marketplaces.fields import Incidental, at
from marketplaces.shopify.shapes import Id, Word
from marketplaces.sightings import sight

_PAID = ("paid", "partially_refunded")
# Only GraphQL has these words. A webhook says the same by a `fulfillable_quantity` of 0.
_HELD = ("on_hold", "scheduled", "in_progress", "pending_fulfillment")


class _Address(BaseModel):
    name: OptionalText = None
    company: OptionalText = None
    line1: OptionalText = at("address1", default=None)
    line2: OptionalText = at("address2", default=None)
    city: OptionalText = None
    state: OptionalText = at("province_code", "provinceCode", default=None)
    postal_code: OptionalText = at("zip", default=None)
    country: OptionalText = at("country_code", "countryCodeV2", default=None)
    phone: Incidental[OptionalText] = None


class _Line(BaseModel):
    id: Id
    product_id: Id | None = at("product_id", "product.id", default=None)
    variant_id: Id | None = at("variant_id", "variant.id", default=None)
    sku: OptionalText = None
    title: OptionalText = None
    quantity: int = Field(ge=0)
    # Less what was refunded or edited out.
    current: int | None = at("current_quantity", "currentQuantity", default=None)
    unshipped: int | None = at("fulfillable_quantity", "unfulfilledQuantity", default=None)
    fulfillment_status: Word | None = None
    price: Money = at("price", "originalUnitPriceSet.shopMoney.amount")


class _Order(BaseModel):
    id: Id
    name: Incidental[OptionalName] = None
    test: bool = False
    created_at: Instant = at("created_at", "createdAt")
    updated_at: Instant = at("updated_at", "updatedAt")
    # A subscription can trim the body. One that cannot tell of a cancellation is fetched instead.
    cancelled_at: Instant | None = at("cancelled_at", "cancelledAt")
    closed_at: Instant | None = at("closed_at", "closedAt", default=None)
    payment: Word | None = at("financial_status", "displayFinancialStatus", default=None)
    fulfillment: Word | None = at("fulfillment_status", "displayFulfillmentStatus", default=None)
    currency: Text = at("currency", "currencyCode")
    total: Money = at("total_price", "totalPriceSet.shopMoney.amount")
    buyer_id: Incidental[Id] = at("customer.id", default=None)
    buyer_note: OptionalText = at("note", default=None)
    email: Incidental[OptionalText] = None
    address: _Address | None = at("shipping_address", "shippingAddress", default=None)
    shipping_service: OptionalText = at(
        "shipping_lines.0.title", "shippingLine.title", default=None
    )
    lines: list[_Line] = at("line_items", "lineItems.nodes", min_length=1)


def read_order(payload: Any, observed_at: datetime) -> Sighting:
    is_node = isinstance(payload, dict) and "legacyResourceId" in payload
    sighting = sight(payload, "legacyResourceId" if is_node else "id", _read, observed_at)
    return replace(sighting, blind_to_holds=is_node)


def _read(payload: Any) -> Order:
    order = _Order.model_validate(payload)
    status = _status(order)
    ships = status is Status.OPEN and order.fulfillment not in _HELD
    # What the app may not read is absent, and must not erase what a webhook has told.
    details = order.model_dump(
        include={"buyer_id", "buyer_note", "shipping_service"}, exclude_unset=True
    )
    if "address" in order.model_fields_set:
        email = order.model_dump(include={"email"}, exclude_unset=True)
        postal = order.address and order.address.model_dump(exclude_unset=True)
        details["ship_to"] = Address(**postal, **email) if postal else None
    return Order(
        platform_order_id=order.id,
        number=order.name,
        placed_at=order.created_at,
        modified_at=order.updated_at,
        paid=order.payment in _PAID,
        status=status,
        test=order.test,
        total=order.total,
        currency=order.currency,
        lines=tuple(_line(line, ships) for line in order.lines),
        **details,
    )


def _status(order: _Order) -> Status:
    """From the body and never the topic: even `orders/create` can carry a cancelled order."""
    if order.cancelled_at or order.payment == "refunded" or order.fulfillment == "restocked":
        return Status.CANCELLED
    # A merchant archives an order to say that nothing is left to do.
    return Status.SHIPPED if order.fulfillment == "fulfilled" or order.closed_at else Status.OPEN


def _line(line: _Line, ships: bool) -> Line:
    left = min(n for n in (line.quantity, line.current, line.unshipped) if n is not None)
    return Line(
        line_id=line.id,
        listing_id=line.product_id,
        variation_id=line.variant_id,
        sku=line.sku,
        title=line.title or "",
        quantity=line.quantity,
        quantity_to_ship=max(left, 0) if ships and line.fulfillment_status != "fulfilled" else 0,
        unit_price=line.price,
    )
