"""Convert a Shopify order to an `Order`."""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from domain.orders import Address, Amounts, Caution, Delivery, Line, Order, Sighting, Status, Unpaid
from domain.values import LONG_AGO, Instant, OptionalName, OptionalText, Text
from marketplaces.fields import Amount, Incidental, Incidentals, OptionalAmount, at, less, sum_of
from marketplaces.shopify import fulfillment
from marketplaces.shopify.fulfillment import FulfillmentOrder, Parcel
from marketplaces.shopify.lines import LineCost, LineItem, Share, cost_of, read_line
from marketplaces.shopify.shapes import Id, Word
from marketplaces.sightings import sight

_PARTS = "fulfillmentOrders"
_PAID = ("paid", "partially_refunded")
# Only GraphQL has these statuses. A webhook says the same by a `fulfillable_quantity` of 0.
_HELD = ("on_hold", "scheduled", "pending_fulfillment")
# Shopify names the method in the shop's language.
_CASH_ON_DELIVERY = re.compile(
    r"cash.on.delivery|\bcod\b|nachnahme|contra.?reembolso|contra.?entrega|contrassegno"
    r"|la livraison|na entrega|\brembours\b|pobraniem|代金引換",
    re.IGNORECASE,
)
# Only these fields are logged for an order that has none of the user's goods.
_IMPERSONAL = frozenset(
    """
    id name test created_at updated_at cancelled_at closed_at financial_status fulfillment_status
    source_name currency total_price line_items product_id variant_id sku title variant_title
    quantity current_quantity fulfillable_quantity requires_shipping price
    legacyResourceId createdAt updatedAt cancelledAt closedAt displayFinancialStatus
    displayFulfillmentStatus sourceName currencyCode totalPriceSet shopMoney amount lineItems
    nodes product variant variantTitle currentQuantity unfulfilledQuantity requiresShipping
    originalUnitPriceSet
    """.split()  # noqa: SIM905
)


class _Address(BaseModel):
    name: OptionalText = None
    company: Incidental[OptionalText] = None
    line1: OptionalText = at("address1", default=None)
    line2: OptionalText = at("address2", default=None)
    city: OptionalText = None
    state: OptionalText = at("province_code", "provinceCode", default=None)
    postal_code: OptionalText = at("zip", default=None)
    country: OptionalText = at("country_code", "countryCodeV2", default=None)
    phone: Incidental[OptionalText] = None


class _ShippingLine(BaseModel):
    title: Incidental[OptionalText] = None
    code: Incidental[OptionalText] = None
    is_removed: Incidental[bool] = at("is_removed", "isRemoved", default=None)
    price: Incidental[Amount] = at("price", "originalPriceSet.shopMoney.amount", default=None)
    charged: Incidental[Amount] = at(
        "discounted_price", "discountedPriceSet.shopMoney.amount", "price", default=None
    )
    # A webhook's `discounted_price` leaves out the discounts that are on the whole cart.
    discount_allocations: Incidentals[Share] = Field(default_factory=list)

    @property
    def paid(self) -> Decimal | None:
        if self.price is None or not self.discount_allocations:
            return self.charged
        return max(Decimal(), self.price - sum(share.amount for share in self.discount_allocations))

    @property
    def may_be_pickup(self) -> bool:
        # A pickup has a free shipping line that is named after the place.
        return self.price == 0 and self.code != "custom"


class _Transaction(BaseModel):
    kind: Word
    status: Word
    amount: Amount


class _Refund(BaseModel):
    transactions: list[_Transaction] = Field(default_factory=list)


class _Gist(BaseModel):
    buyer_id: Incidental[Id] = at("customer.id", default=None)
    modified_at: Incidental[Instant] = at("updated_at", "updatedAt", default=None)
    cancelled_at: Incidental[Instant] = at("cancelled_at", "cancelledAt", default=None)
    payment: Incidental[Word] = at("financial_status", "displayFinancialStatus", default=None)
    progress: Incidental[Word] = at("fulfillment_status", "displayFulfillmentStatus", default=None)

    @property
    def is_cancelled(self) -> bool:
        """Check the body, never the topic: even `orders/create` can carry a cancellation."""
        is_called_off = bool(self.cancelled_at) or self.progress == "restocked"
        return is_called_off or (self.payment == "refunded" and self.progress != "fulfilled")


class _Order(_Gist):
    id: Id
    name: Incidental[OptionalName] = None
    created_at: Instant | None = at("created_at", "createdAt", default=None)
    modified_at: Instant = at("updated_at", "updatedAt")
    # A subscription can trim the body. One that lacks either of these two is fetched instead.
    test: bool
    cancelled_at: Instant | None = at("cancelled_at", "cancelledAt")
    closed_at: Instant | None = at("closed_at", "closedAt", default=None)
    progress: Word | None = at("fulfillment_status", "displayFulfillmentStatus", default=None)
    fulfillable: Incidental[bool] = None
    source: Incidental[Word] = at("source_name", "sourceName", default=None)
    gateways: Incidentals[Text] = at("payment_gateway_names", "paymentGatewayNames", default=())
    currency: OptionalText = at("currency", "currencyCode", default=None)
    presentment_currency: Incidental[OptionalText] = None
    taxes_included: Incidental[bool] = at("taxes_included", "taxesIncluded", default=None)
    total: OptionalAmount = at("total_price", "totalPriceSet.shopMoney.amount", default=None)
    current: Incidental[Amount] = at(
        "current_total_price", "currentTotalPriceSet.shopMoney.amount", default=None
    )
    tax: Incidental[Amount] = at("total_tax", "totalTaxSet.shopMoney.amount", default=None)
    refunded: Incidental[Amount] = at("totalRefundedSet.shopMoney.amount", default=None)
    refunds: Incidental[list[_Refund]] = None
    buyer_note: Incidental[OptionalText] = at("note", default=None)
    email: Incidental[OptionalText] = None
    address: _Address | None = at("shipping_address", "shippingAddress", default=None)
    billing: Incidental[_Address] = at("billing_address", "billingAddress", default=None)
    shipping_lines: Incidentals[_ShippingLine] = at(
        "shipping_lines", "shippingLines.nodes", default=()
    )
    parcels: Incidentals[Parcel] = at("fulfillments", default=())
    parts: list[FulfillmentOrder] = at("fulfillmentOrders.nodes", default=())
    lines: list[LineItem] = at("line_items", "lineItems.nodes", min_length=1)

    def has(self, name: str) -> bool:
        """Check that a field was sent. A denied one is absent, and must not erase stored data."""
        return name in self.model_fields_set

    @property
    def own_parts(self) -> list[FulfillmentOrder]:
        return [part for part in self.parts if not part.is_a_services]

    @property
    def couriers(self) -> list[_ShippingLine]:
        return [line for line in self.shipping_lines if not line.is_removed]


def read_order(payload: Any, observed_at: datetime) -> Sighting:
    is_node = isinstance(payload, dict) and "legacyResourceId" in payload
    id_field = "legacyResourceId" if is_node else "id"
    sighting = sight(
        payload,
        id_field,
        partial(_read, observed_at),
        observed_at,
        _Gist.model_validate,
        _IMPERSONAL,
    )
    if (order := sighting.order) is None:
        return sighting
    if is_node:
        is_blind = order.confirmed_routed_away is None
        unrouted = is_blind and _PARTS in payload and not order.status.closed
        return replace(sighting, blind_to_holds=is_blind, unrouted=unrouted)
    # A webhook does not say that an order is a pickup, so a fetch must confirm the guess.
    guessed = order.status is Status.OPEN and (
        order.apparent_delivery is Delivery.PICKUP or _may_be_partly_pickup(payload)
    )
    unsummed = bool(payload.get("refunds")) and order.amounts.refunded is None
    return replace(sighting, incomplete=True) if guessed or unsummed else sighting


def _may_be_partly_pickup(payload: Any) -> bool:
    if not isinstance(lines := payload.get("shipping_lines"), list) or len(lines) < 2:
        return False
    couriers = _Order.model_validate(payload).couriers
    return len(couriers) > 1 and any(line.may_be_pickup for line in couriers)


def _read(observed_at: datetime, payload: Any) -> Order:
    order = _Order.model_validate(payload)
    status = _status(order)
    costs = [cost_of(item, taxes_included=bool(order.taxes_included)) for item in order.lines]
    oddities = {
        Caution.PAYMENT_VOID: status is Status.OPEN and order.payment in ("voided", "expired"),
        Caution.NO_DATE: order.created_at is None,
        Caution.NO_PRICE: order.total is None or any(item.price is None for item in order.lines),
    }
    details = _sent(order, "buyer_id", "buyer_note")
    if order.has("shipping_lines"):
        details["shipping_service"] = next((line.title for line in order.couriers), None)
    if order.has("parcels"):
        details["shipments"] = fulfillment.tracking(order.parcels)
    if order.progress == "fulfillment_not_required":
        details["confirmed_delivery"] = Delivery.NONE
    elif "legacyResourceId" in payload and status is Status.OPEN:
        details["confirmed_delivery"] = fulfillment.delivery(order.own_parts)
        details["collected"] = fulfillment.collected(order.own_parts)
    if status is Status.OPEN:
        details |= _routing(order, observed_at)
    return Order(
        platform_order_id=order.id,
        number=order.name,
        placed_at=order.created_at or order.modified_at,
        modified_at=order.modified_at,
        paid=order.payment in _PAID,
        pays_later=_pays_later(order),
        payment_failed=order.payment in ("voided", "expired"),
        status=status,
        refunded_in_full=order.payment == "refunded" and not order.cancelled_at,
        test=order.test,
        total=order.total,
        currency=order.currency,
        amounts=_amounts(order, costs),
        oddities=frozenset(caution for caution, seen in oddities.items() if seen),
        lines=_lines(order, costs, status, details.get("confirmed_routed_away")),
        **details | _destination(order),
    )


def _status(order: _Order) -> Status:
    if order.is_cancelled:
        return Status.CANCELLED
    # A merchant archives an order to say that nothing is left to do.
    return Status.SHIPPED if order.progress == "fulfilled" or order.closed_at else Status.OPEN


def _pays_later(order: _Order) -> Unpaid | None:
    if order.payment == "authorized":
        return Unpaid.AUTHORIZED
    by_courier = any(map(_CASH_ON_DELIVERY.search, order.gateways))
    is_due = order.payment in ("pending", "partially_paid")
    return Unpaid.CASH_ON_DELIVERY if by_courier and is_due else None


def _lines(
    order: _Order, costs: list[LineCost], status: Status, routed_away: dict[str, int] | None
) -> tuple[Line, ...]:
    packed = fulfillment.in_parcels(order.parcels)
    held_parts = fulfillment.remaining(order.own_parts, only_held=True)
    # Without its fulfillment orders, only a hold on the whole order shows.
    is_requested = order.progress == "in_progress" and order.fulfillable is False
    is_all_held = routed_away is None and (order.progress in _HELD or is_requested)
    lines = []
    for item, cost in zip(order.lines, costs, strict=True):
        in_parcels = packed.get(item.id, Decimal()) if order.has("parcels") else None
        unshipped = 0 if order.progress == "fulfilled" else item.unshipped(in_parcels)
        held = unshipped if is_all_held else held_parts[item.id]
        held = max(min(held, unshipped), unshipped - item.unheld(unshipped))
        is_open = status is Status.OPEN
        lines.append(read_line(item, cost, unshipped=unshipped, held=held, is_open=is_open))
    return tuple(lines)


def _routing(order: _Order, observed_at: datetime) -> dict[str, Any]:
    """Find the units at a fulfillment service: those in none of the merchant's own parts."""
    physical = [item for item in order.lines if item.requires_shipping is not False]
    if not order.has("parts"):
        stocked = [item for item in physical if item.service not in (None, "manual", "gift_card")]
        return {"apparently_routed_away": {x.id: n for x in stocked if (n := x.unshipped(None))}}
    unshipped = Counter({item.id: item.unshipped(None) for item in physical})
    is_routed = fulfillment.is_routed(order.parts, order.created_at or LONG_AGO, observed_at)
    name = "confirmed_routed_away" if is_routed else "apparently_routed_away"
    unserved = fulfillment.UNSERVED if is_routed else {}
    return {name: dict(unshipped - fulfillment.remaining(order.own_parts)), **unserved}


def _destination(order: _Order) -> dict[str, Any]:
    if not order.has("address"):
        return {}
    if order.address:
        return _sent_to(order, order.address)
    if not order.couriers:
        return _sent_to(order, None, Delivery.NONE if order.source == "pos" else Delivery.SHIP)
    if all(line.may_be_pickup for line in order.couriers):
        return _sent_to(order, None, Delivery.PICKUP)
    if not order.has("billing"):
        return {"apparent_delivery": Delivery.SHIP}
    return _sent_to(order, order.billing) | {"ships_to_billing": True}


def _sent_to(order: _Order, to: _Address | None, kind: Delivery = Delivery.SHIP) -> dict[str, Any]:
    postal = to and _sent(to, *_Address.model_fields)
    address = Address(**postal, **_sent(order, "email")) if postal else None
    return {"ship_to": address, "ships_to_billing": False, "apparent_delivery": kind}


def _sent(read: BaseModel, *names: str) -> dict[str, Any]:
    return {name: getattr(read, name) for name in read.model_fields_set.intersection(names)}


def _amounts(order: _Order, costs: list[LineCost]) -> Amounts:
    discount = sum_of(*(cost.discount for cost in costs))
    shipping = sum_of(*(line.paid for line in order.couriers))
    if order.taxes_included and shipping:
        on_shipping = less(order.tax, sum_of(*(item.tax for item in order.lines)))
        shipping = less(shipping, on_shipping and max(Decimal(), min(on_shipping, shipping)))
    amounts = {
        "items": sum_of(discount, *(cost.paid for cost in costs)),
        "discount": discount,
        "shipping": shipping if order.has("shipping_lines") else None,
        "tax": order.tax,
    }
    refunded = _refunded(order)
    if refunded is not None or not order.refunds:
        # Shopify's own current total can leave out a refund that is for no line.
        left = (order.current, less(order.total, refunded))
        amounts |= {
            "refunded": refunded,
            "current": min((n for n in left if n is not None), default=None),
        }
    return Amounts(**{name: amount for name, amount in amounts.items() if amount is not None})


def _refunded(order: _Order) -> Decimal | None:
    """Return the total refunded, or None if a webhook has it only in a foreign currency."""
    if order.refunds is None:
        return order.refunded
    paid_back = [
        each.amount
        for refund in order.refunds
        for each in refund.transactions
        if (each.kind, each.status) == ("refund", "success")
    ]
    is_foreign = order.presentment_currency not in (None, order.currency)
    return None if paid_back and is_foreign else sum(paid_back, Decimal())
