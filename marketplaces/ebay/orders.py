"""Convert eBay's Order object to an `Order`.

The specification requires no field and lists no values, so only what shipping needs is required.
"""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import Field

from domain.orders import Address, Caution, Delivery, Order, Sighting, Status, Tracking
from domain.values import LONG_AGO, Instant, Name, OptionalText, Text
from marketplaces.ebay.lines import LineItem, read_line
from marketplaces.ebay.money import Pricing, Refund, read_amounts
from marketplaces.ebay.rest import Shape
from marketplaces.fields import Incidental, Incidentals, at
from marketplaces.sightings import sight

# PENDING and FAILED can also describe a refund. An order first seen in either waits as unpaid.
_PAID = ("PAID", "PARTIALLY_REFUNDED")
_DELIVERIES = {"DIGITAL": Delivery.NONE, "PREPARE_FOR_PICKUP": Delivery.PICKUP}
# A parcel without a tracking number has a filler for its id, such as 999.
_SHORTEST_TRACKING_NUMBER = 6

# Only these fields are logged for an order that has none of the user's goods.
_IMPERSONAL = frozenset(
    """
    orderId creationDate lastModifiedDate orderFulfillmentStatus orderPaymentStatus sellerId
    cancelStatus cancelState pricingSummary priceSubtotal priceDiscount deliveryCost tax total
    value currency fulfillmentStartInstructions fulfillmentInstructionsType lineItems lineItemId
    legacyItemId legacyVariationId sku title quantity lineItemCost lineItemFulfillmentStatus
    """.split()  # noqa: SIM905
)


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


class _Payment(Shape):
    payment_date: Instant | None = None


class _Payments(Shape):
    payments: Incidentals[_Payment] = Field(default_factory=list)
    refunds: Incidentals[Refund] = Field(default_factory=list)


class _Cancellation(Shape):
    cancel_state: OptionalText = None


class _Gist(Shape):
    seller_id: Incidental[Name] = None
    buyer_id: Incidental[OptionalText] = at("buyer.username", default=None)
    modified_at: Incidental[Instant] = at("lastModifiedDate", default=None)
    cancel_state: Incidental[Text] = at("cancelStatus.cancelState", default=None)
    order_payment_status: Incidental[Text] = None
    order_fulfillment_status: Incidental[OptionalText] = None

    @property
    def is_cancelled(self) -> bool:
        # A cancelled order stays NOT_STARTED, and a full refund can come without a cancellation.
        is_refunded = self.order_payment_status == "FULLY_REFUNDED"
        has_left = self.order_fulfillment_status == "FULFILLED"
        return self.cancel_state == "CANCELED" or (is_refunded and not has_left)


class _Order(_Gist):
    order_id: Name
    creation_date: Instant | None = None
    order_fulfillment_status: OptionalText = None
    order_payment_status: Text
    cancel_status: _Cancellation | None = None
    payment_summary: Incidental[_Payments] = None
    pricing_summary: Pricing | None = None
    buyer_checkout_notes: Incidental[OptionalText] = None
    fulfillment_start_instructions: list[_Instruction] | None = None
    fulfillment_hrefs: Incidentals[Text] = Field(default_factory=list)
    line_items: list[LineItem] = Field(min_length=1)


def seller_of(payloads: list[Any]) -> str | None:
    sales = (_Gist.model_validate(each) for each in payloads if isinstance(each, dict))
    return next((sale.seller_id for sale in sales if sale.seller_id), None)


def read_order(
    payload: Any, observed_at: datetime, packed: Mapping[str, int] | None = None
) -> Sighting:
    """Read an order. A partly shipped line needs `packed`, the parcels' units by line id."""
    read = partial(_read, observed_at, packed)
    return sight(payload, "orderId", read, observed_at, _Gist.model_validate, _IMPERSONAL)


def _read(observed_at: datetime, packed: Mapping[str, int] | None, payload: Any) -> Order:
    order = _Order.model_validate(payload)
    status, items = _status(order), order.line_items
    instruction = next(iter(order.fulfillment_start_instructions or []), _Instruction())
    step, method = (
        instruction.shipping_step or _ShippingStep(),
        instruction.fulfillment_instructions_type,
    )
    money, pricing = order.payment_summary or _Payments(), order.pricing_summary or Pricing()
    all_refunded = order.order_payment_status == "FULLY_REFUNDED"
    refunds = (money.refunds, [refund for item in items for refund in item.refunds])
    lines = tuple(read_line(item, status, packed, all_refunded=all_refunded) for item in items)
    oddities = {
        Caution.NO_DATE: order.creation_date is None,
        Caution.NO_PRICE: pricing.total is None or any(item.cost is None for item in items),
        Caution.PARTLY_REFUNDED_LINE: not all_refunded and any(i.is_partly_refunded for i in items),
        Caution.PARTLY_SHIPPED_LINE: any(line.quantity_shipped is None for line in lines),
    }
    # A field that eBay omits has expired or was never there, so it must not erase a stored value.
    details = _present(
        paid_at=max((p.payment_date for p in money.payments if p.payment_date), default=None),
        buyer_id=order.buyer_id,
        ship_to=_address(step),
        ship_by=min((item.ship_by for item in items if item.ship_by), default=None),
        shipping_service=step.shipping_service_code,
        buyer_note=order.buyer_checkout_notes,
    )
    return Order(
        platform_order_id=order.order_id,
        placed_at=order.creation_date or order.modified_at or observed_at,
        modified_at=order.modified_at or order.creation_date or LONG_AGO,
        paid=order.order_payment_status in _PAID,
        payment_failed=order.order_payment_status == "FAILED",
        status=status,
        refunded_in_full=all_refunded and order.cancel_state != "CANCELED",
        shipped_by_platform=method == "FULFILLED_BY_EBAY",
        apparent_delivery=_DELIVERIES.get(method or "", Delivery.SHIP),
        total=pricing.total.value if pricing.total else None,
        currency=pricing.total.currency if pricing.total else None,
        amounts=read_amounts(pricing, *refunds, all_refunded=all_refunded),
        shipments=_shipments(order),
        oddities=frozenset(caution for caution, seen in oddities.items() if seen),
        lines=lines,
        **details,
    )


def _status(order: _Order) -> Status:
    if order.is_cancelled:
        return Status.CANCELLED
    if order.order_fulfillment_status == "FULFILLED":
        return Status.SHIPPED
    # A state that we do not know holds the order, where it can be seen, until it clears.
    state = order.cancel_status.cancel_state if order.cancel_status else None
    return Status.OPEN if state in (None, "NONE_REQUESTED") else Status.CANCEL_REQUESTED


def _shipments(order: _Order) -> tuple[Tracking, ...]:
    """Return the parcels' ids, which are tracking numbers. Carriers would cost another call."""
    ids = (href.rpartition("/")[2] for href in order.fulfillment_hrefs)
    return tuple(
        Tracking(tracking_number=id_) for id_ in ids if len(id_) >= _SHORTEST_TRACKING_NUMBER
    )


def _address(step: _ShippingStep) -> Address | None:
    """Read `shipTo`, which is rightly eBay's own hub when eBay forwards the parcel."""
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
