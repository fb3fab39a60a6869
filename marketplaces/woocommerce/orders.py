"""Convert a WooCommerce order to an `Order`."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationInfo

from domain.orders import (
    NOT_SHIPPED,
    Amounts,
    Caution,
    Delivery,
    Order,
    Sighting,
    Status,
    Tracking,
    Unpaid,
)
from domain.sales.units.ledger import total
from domain.values import LONG_AGO, OptionalName, OptionalText, Text
from marketplaces.fields import Amount, Incidental, at, less, sum_of
from marketplaces.sightings import sight
from marketplaces.woocommerce.addresses import Postal, has_two_numbers, read_address
from marketplaces.woocommerce.lines import (
    Fulfillment,
    LineItem,
    Refund,
    id_or_none,
    read_lines,
    returned_by_line,
)
from marketplaces.woocommerce.settings import DRAFTS, CoreStatus, WooCommerceSettings
from marketplaces.woocommerce.shapes import (
    Entries,
    Gmt,
    Id,
    IncidentalEntries,
    Maybe,
    Title,
    Typed,
    WithMeta,
    as_list,
)

_ENDS = {
    CoreStatus.COMPLETED: Status.SHIPPED,
    CoreStatus.CANCELLED: Status.CANCELLED,
    CoreStatus.REFUNDED: Status.CANCELLED,
    CoreStatus.TRASH: Status.CANCELLED,
}
# Named in full: a courier's "pickup point" is a place that a parcel is sent to.
_PICKUPS = ("local_pickup", "legacy_local_pickup", "pickup_location", "local_pickup_plus")
# A renewal and an offer after checkout have a parent too, but are purchases of their own.
_OWN_PURCHASE_VIA = ("subscription", "upstroke")
_OWN_PURCHASE_META = ("_subscription_renewal", "_cartflows_offer", "_wfocu_primary_order")
# With WooCommerce's own fulfillments, a shipped order stays `processing`. This meta key says so.
_PROGRESS = "_fulfillment_status"
FULFILLMENTS = "sooner_fulfillments"
# Only these fields are logged for an order that has none of the user's goods.
_IMPERSONAL = frozenset(
    """
    id parent_id number status created_via date_created_gmt date_modified_gmt date_paid_gmt
    date_completed_gmt currency total total_tax shipping_total discount_total payment_method
    needs_processing shipping_lines method_id line_items product_id variation_id sku name
    quantity price subtotal refunds
    """.split()  # noqa: SIM905
)


def _as_core(status: object, info: ValidationInfo) -> CoreStatus:
    """Map a status to a core one. Only its shop knows what a plugin's status means."""
    assert isinstance(info.context, WooCommerceSettings)
    if meaning := info.context.meaning(str(status)):
        return meaning
    raise ValueError(f"{str(status)[:40]!r} is not in SOONER_WOOCOMMERCE__STATUSES")


class _ShippingLine(BaseModel):
    method_id: Incidental[Text] = None
    method_title: Incidental[Title] = None

    @property
    def is_pickup(self) -> bool:
        return (self.method_id or "").partition(":")[0] in _PICKUPS


class _Label(BaseModel):
    tracking_number: Typed
    tracking_provider: Typed = None
    custom_tracking_provider: Typed = None


_LABELS: TypeAdapter[list[_Label]] = TypeAdapter(IncidentalEntries[_Label])


class _Gist(BaseModel):
    status: Annotated[CoreStatus, BeforeValidator(_as_core)]
    modified_at: Incidental[Gmt] = at("date_modified_gmt", default=None)
    completed_at: Incidental[Gmt] = at("date_completed_gmt", default=None)
    customer_id: Incidental[Id] = None

    @property
    def state(self) -> Status:
        if self.status is CoreStatus.REFUNDED and self.completed_at:
            return Status.SHIPPED
        return _ENDS.get(self.status, Status.OPEN)

    @property
    def is_cancelled(self) -> bool:
        return self.state is Status.CANCELLED

    @property
    def buyer_id(self) -> str | None:
        return id_or_none(self.customer_id)


class _Order(_Gist, WithMeta):
    id: Id
    parent_id: Incidental[Id] = None
    created_via: Incidental[Text] = None
    number: Incidental[OptionalName] = None
    created_at: Incidental[Gmt] = at("date_created_gmt", default=None)
    paid_at: Incidental[Gmt] = at("date_paid_gmt", default=None)
    payment_method: Incidental[Text] = None
    currency: Incidental[OptionalText] = None
    total: Incidental[Amount] = None
    shipping_total: Incidental[Amount] = None
    total_tax: Incidental[Amount] = None
    customer_note: Incidental[Typed] = None
    billing: Incidental[Postal] = None
    shipping: Maybe[Postal] = None
    shipping_lines: IncidentalEntries[_ShippingLine] = Field(default_factory=list)
    # False if all of its lines are downloads.
    needs_processing: Incidental[bool] = None
    line_items: Annotated[list[LineItem], BeforeValidator(as_list)]
    refunds: Entries[Refund] = Field(default_factory=list)
    # Sooner adds these to a partly fulfilled order, from a route of their own.
    fulfillments: list[Fulfillment] | None = at(FULFILLMENTS, default=None)

    @property
    def fulfilled(self) -> dict[str, int] | None:
        if self.fulfillments is not None:
            return total(each.lines for each in self.fulfillments if each.has_left)
        return (
            None
            if self.meta(_PROGRESS) == "partially_fulfilled" and self.state is Status.OPEN
            else {}
        )


def read_order(payload: Any, observed_at: datetime, settings: WooCommerceSettings) -> Sighting:
    read, gist = (
        partial(_read, settings, observed_at),
        partial(_Gist.model_validate, context=settings),
    )
    sighting = sight(payload, "id", read, observed_at, gist, _IMPERSONAL)
    order = sighting.order
    uncounted = any(line.quantity_refunded is None for line in (order.lines if order else ()))
    # A shop does not list the refunds of an order in its trash.
    incomplete = (uncounted and payload["status"] != CoreStatus.TRASH) or lacks_fulfillments(
        sighting
    )
    return replace(sighting, incomplete=True) if incomplete else sighting


def lacks_refunded_lines(payload: dict[str, Any], settings: WooCommerceSettings) -> bool:
    """Check whether the order is to be shipped, less refunded items that must be fetched."""
    ships = settings.meaning(str(payload.get("status"))) is CoreStatus.PROCESSING
    return ships and bool(payload.get("refunds"))


def lacks_fulfillments(sighting: Sighting) -> bool:
    return sighting.order is not None and Caution.PARTLY_SHIPPED_LINE in sighting.order.oddities


def _read(settings: WooCommerceSettings, observed_at: datetime, payload: Any) -> Order:
    order = _Order.model_validate(payload, context=settings)
    items, returned = order.line_items, returned_by_line(order.refunds)
    has_left = order.status is CoreStatus.PROCESSING and order.meta(_PROGRESS) == "fulfilled"
    status = CoreStatus.COMPLETED if has_left else order.status
    fulfilled = {} if has_left else order.fulfilled
    lines = read_lines(items, status, returned, fulfilled)
    if order.needs_processing is False and not order.shipping_lines:
        lines = tuple(line.model_copy(update=NOT_SHIPPED) for line in lines)
    pickups = [line.is_pickup for line in order.shipping_lines]
    destination = _destination(order)
    oddities = {
        Caution.TWO_HOUSE_NUMBERS: has_two_numbers(destination["ship_to"]),
        Caution.NO_DATE: order.created_at is None,
        Caution.NO_PRICE: order.total is None or any(item.paid is None for item in items),
        Caution.PARTLY_PICKUP: any(pickups) and not all(pickups),
        Caution.PARTLY_SHIPPED_LINE: fulfilled is None,
        Caution.PARTLY_REFUNDED_LINE: returned
        and any(returned[str(item.id)].is_uncertain(item) for item in items),
    }
    is_own_purchase = order.created_via in _OWN_PURCHASE_VIA or order.meta(*_OWN_PURCHASE_META)
    owes_courier = order.payment_method == "cod" and order.paid_at is None
    return Order(
        platform_order_id=str(order.id),
        number=None if order.number == str(order.id) else order.number,
        placed_at=order.created_at or order.paid_at or order.modified_at or observed_at,
        modified_at=order.modified_at or order.created_at or LONG_AGO,
        paid_at=order.paid_at,
        paid=(paid := _is_paid(order)),
        pays_later=Unpaid.CASH_ON_DELIVERY if paid and owes_courier else None,
        payment_failed=order.status is CoreStatus.FAILED or payload["status"] in DRAFTS,
        status=Status.SHIPPED if has_left else order.state,
        refunded_in_full=order.status is CoreStatus.REFUNDED,
        total=order.total,
        currency=order.currency,
        amounts=_amounts(order),
        buyer_id=order.buyer_id,
        buyer_note=order.customer_note,
        shipments=_shipments(order),
        oddities=frozenset(caution for caution, seen in oddities.items() if seen),
        splittable=True,
        is_split=order.meta("has_sub_order") not in (None, "0", "no"),
        parent_order_id=None if is_own_purchase else id_or_none(order.parent_id),
        lines=lines,
        **destination,
    )


def _is_paid(order: _Order) -> bool:
    """Count `processing` as paid, since cash on delivery has no payment and must still ship."""
    if order.status in (CoreStatus.PROCESSING, CoreStatus.COMPLETED):
        return True
    return order.paid_at is not None and order.status not in (CoreStatus.PENDING, CoreStatus.FAILED)


def _destination(order: _Order) -> dict[str, Any]:
    methods = order.shipping_lines
    couriers = [line for line in methods if not line.is_pickup]
    billing = order.billing or Postal()
    to = read_address(order, "shipping", order.shipping or Postal(), billing)
    # Only with a courier: an order that is collected or downloaded has a billing address too.
    billed = read_address(order, "billing", billing, billing) if couriers else None
    # A basket may set only the postcode. One that is not the billing one means another address.
    is_blank = not to or (not to.line1 and to.postal_code in (None, billing.postal_code))
    to_billing = bool(is_blank and billed and billed.line1)
    return {
        "ship_to": billed if to_billing else to,
        "ships_to_billing": to_billing,
        "shipping_service": next((line.method_title for line in couriers or methods), None),
        "apparent_delivery": Delivery.PICKUP if methods and not couriers else Delivery.SHIP,
    }


def _amounts(order: _Order) -> Amounts:
    items = sum_of(*(i.paid if i.subtotal is None else i.subtotal for i in order.line_items))
    refunded = sum_of(*(refund.amount and abs(refund.amount) for refund in order.refunds))
    return Amounts(
        items=items,
        discount=less(items, sum_of(*(item.paid for item in order.line_items))),
        shipping=order.shipping_total,
        tax=order.total_tax,
        refunded=refunded,
        current=less(order.total, refunded),
    )


def _shipments(order: _Order) -> tuple[Tracking, ...]:
    """Read tracking numbers from the meta key that the usual tracking extensions use."""
    return tuple(
        Tracking(
            carrier=label.custom_tracking_provider or label.tracking_provider,
            tracking_number=label.tracking_number,
        )
        for label in _LABELS.validate_python(order.meta("_wc_shipment_tracking_items"))
        if label.tracking_number
    )
