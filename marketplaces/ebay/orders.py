"""eBay's Order object, read into ours.

The specification requires no field and lists no values, so only what shipping needs is required.
"""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import Field

from domain.orders import Address, Line, Order, Sighting, Status
from domain.values import Instant, Money, Name, OptionalText, Text
from marketplaces.ebay.rest import Shape
from marketplaces.fields import Incidental
from marketplaces.sightings import sight

_PAID = ("PAID", "PARTIALLY_REFUNDED")
_UNIT_PRICE_PLACES = Decimal("0.0001")


class _Amount(Shape):
    value: Money
    currency: Text


class _PostalAddress(Shape):
    address_line1: OptionalText = None
    address_line2: OptionalText = None
    city: OptionalText = None
    county: OptionalText = None
    state_or_province: OptionalText = None
    postal_code: OptionalText = None
    country_code: OptionalText = None


class _Phone(Shape):
    phone_number: OptionalText = None


class _Contact(Shape):
    full_name: OptionalText = None
    company_name: OptionalText = None
    email: OptionalText = None
    primary_phone: Incidental[_Phone] = None
    contact_address: _PostalAddress | None = None


class _ShippingStep(Shape):
    ship_to: _Contact | None = None
    ship_to_reference_id: OptionalText = None
    shipping_service_code: OptionalText = None


class _Instruction(Shape):
    fulfillment_instructions_type: OptionalText = None
    shipping_step: _ShippingStep | None = None


class _LineInstructions(Shape):
    ship_by_date: Instant | None = None


class _LineItem(Shape):
    line_item_id: Text
    legacy_item_id: OptionalText = None
    legacy_variation_id: OptionalText = None
    sku: OptionalText = None
    title: OptionalText = None
    quantity: int = Field(gt=0)
    line_item_cost: _Amount
    line_item_fulfillment_status: OptionalText = None
    line_item_fulfillment_instructions: Incidental[_LineInstructions] = None


class _Payment(Shape):
    payment_date: Instant | None = None


class _Payments(Shape):
    payments: list[_Payment] = Field(default_factory=list)


class _Cancellation(Shape):
    cancel_state: OptionalText = None


class _Pricing(Shape):
    total: _Amount


class _Buyer(Shape):
    username: OptionalText = None


class _Order(Shape):
    order_id: Name
    creation_date: Instant
    last_modified_date: Instant | None = None
    order_fulfillment_status: OptionalText = None
    order_payment_status: Text
    cancel_status: _Cancellation | None = None
    payment_summary: Incidental[_Payments] = None
    pricing_summary: _Pricing
    buyer: Incidental[_Buyer] = None
    buyer_checkout_notes: OptionalText = None
    fulfillment_start_instructions: list[_Instruction] | None = None
    line_items: list[_LineItem] = Field(min_length=1)


class _Sale(Shape):
    seller_id: Incidental[Name] = None
    buyer: Incidental[_Buyer] = None


def seller_of(payloads: list[Any]) -> str | None:
    sales = (_Sale.model_validate(each) for each in payloads if isinstance(each, dict))
    return next((sale.seller_id for sale in sales if sale.seller_id), None)


def read_order(payload: Any, observed_at: datetime) -> Sighting:
    sighting = sight(payload, "orderId", _read, observed_at)
    if (
        sighting.problem
        and isinstance(payload, dict)
        and (buyer := _Sale.model_validate(payload).buyer)
    ):
        return replace(sighting, buyer_id=buyer.username)
    return sighting


def _read(payload: Any) -> Order:
    order = _Order.model_validate(payload)
    status = _status(order)
    instruction = next(iter(order.fulfillment_start_instructions or []), _Instruction())
    step = instruction.shipping_step or _ShippingStep()
    payments = order.payment_summary.payments if order.payment_summary else []
    deadlines = [item.line_item_fulfillment_instructions for item in order.line_items]
    # What eBay leaves out of a copy has expired or was never there. It has not been erased.
    details = _present(
        paid_at=max((p.payment_date for p in payments if p.payment_date), default=None),
        buyer_id=order.buyer and order.buyer.username,
        ship_to=_address(step),
        ship_by=min((d.ship_by_date for d in deadlines if d and d.ship_by_date), default=None),
        shipping_service=step.shipping_service_code,
        buyer_note=order.buyer_checkout_notes,
    )
    return Order(
        platform_order_id=order.order_id,
        placed_at=order.creation_date,
        modified_at=order.last_modified_date or order.creation_date,
        paid=order.order_payment_status in _PAID,
        status=status,
        shipped_by_platform=instruction.fulfillment_instructions_type == "FULFILLED_BY_EBAY",
        total=order.pricing_summary.total.value,
        currency=order.pricing_summary.total.currency,
        lines=tuple(_line(item, status) for item in order.line_items),
        **details,
    )


def _status(order: _Order) -> Status:
    cancel_state = order.cancel_status.cancel_state if order.cancel_status else None
    # A cancelled order stays NOT_STARTED, and a full refund can come without a cancellation.
    if cancel_state == "CANCELED" or order.order_payment_status == "FULLY_REFUNDED":
        return Status.CANCELLED
    if order.order_fulfillment_status == "FULFILLED":
        return Status.SHIPPED
    # A state that we do not know holds the order, where it can be seen, until it clears.
    return Status.OPEN if cancel_state in (None, "NONE_REQUESTED") else Status.CANCEL_REQUESTED


def _line(item: _LineItem, status: Status) -> Line:
    done = status in (Status.CANCELLED, Status.SHIPPED)
    return Line(
        line_id=item.line_item_id,
        listing_id=item.legacy_item_id,
        variation_id=item.legacy_variation_id,
        sku=item.sku,
        title=item.title or "",
        quantity=item.quantity,
        quantity_to_ship=(
            0 if done or item.line_item_fulfillment_status == "FULFILLED" else item.quantity
        ),
        # lineItemCost is the price times the quantity.
        unit_price=(item.line_item_cost.value / item.quantity).quantize(_UNIT_PRICE_PLACES),
    )


def _address(step: _ShippingStep) -> Address | None:
    """Always `shipTo`: where eBay forwards the parcel, that is its hub, and rightly so."""
    if (contact := step.ship_to) is None:
        return None
    postal = contact.contact_address or _PostalAddress()
    fields = {
        "name": contact.full_name,
        "company": contact.company_name,
        "line1": postal.address_line1,
        "line2": postal.address_line2,
        "city": postal.city,
        "county": postal.county,
        "state": postal.state_or_province,
        "postal_code": postal.postal_code,
        "country": postal.country_code,
        "phone": contact.primary_phone.phone_number if contact.primary_phone else None,
        "reference": step.ship_to_reference_id,
    }
    # eBay withholds the email after 14 days, and the name, phone and street after 90.
    fetched = fields if postal.address_line1 else _present(**fields)
    return Address(**fetched, **_present(email=contact.email))


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
