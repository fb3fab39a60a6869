"""Convert a TikTok order to an `Order`."""

from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainValidator, TypeAdapter

from domain.errors import InvalidInput
from domain.orders import (
    NOT_SHIPPED,
    Amounts,
    Caution,
    Line,
    Order,
    Sighting,
    Status,
    Tracking,
    Unpaid,
)
from domain.values import LONG_AGO, OptionalText, Text, from_unix
from marketplaces.fields import Incidental, OptionalAmount, at, less
from marketplaces.sightings import sight
from marketplaces.tiktok.addresses import Recipient, read_address
from marketplaces.tiktok.replies import Id, UnixTime
from marketplaces.tiktok.units import Group, LineItem, grouped, read_lines

TO_SHIP = ("AWAITING_SHIPMENT", "PARTIALLY_SHIPPING")

# Only these fields are logged for an order that has none of the user's goods.
_IMPERSONAL = frozenset(
    """
    id status create_time update_time paid_time fulfillment_type shipping_type is_cod
    is_buyer_request_cancel is_on_hold_order payment currency sub_total shipping_fee tax
    total_amount line_items product_id product_name sku_id sku_name seller_sku display_status
    original_price sale_price combined_listing_skus sku_count
    """.split()  # noqa: SIM905
)
# TikTok holds a new order for this long, while its buyer may cancel it freely.
_REMORSE = timedelta(hours=1)
_SECONDS: TypeAdapter[int] = TypeAdapter(UnixTime)


def _as_time(value: object) -> datetime | None:
    """Parse a Unix time. TikTok sends 0 for an event that has not happened."""
    return from_unix(seconds) if (seconds := _SECONDS.validate_python(value)) else None


_Time = Incidental[Annotated[datetime, PlainValidator(_as_time)]]
_Amount = Incidental[OptionalAmount]
_Status = Literal[
    "UNPAID", "ON_HOLD", "AWAITING_SHIPMENT", "PARTIALLY_SHIPPING", "AWAITING_COLLECTION",
    "IN_TRANSIT", "DELIVERED", "COMPLETED", "CANCELLED",
]  # fmt: skip


class _Payment(BaseModel):
    currency: Incidental[OptionalText] = None
    original_total_product_price: _Amount = None
    sub_total: _Amount = None
    shipping_fee: _Amount = None
    tax: _Amount = None
    total_amount: _Amount = None


class _Gist(BaseModel):
    status: Text
    modified_at: _Time = at("update_time", default=None)
    buyer_id: Incidental[OptionalText] = at("user_id", default=None)

    @property
    def is_cancelled(self) -> bool:
        return self.status == "CANCELLED"


class TikTokOrder(_Gist):
    id: Id
    status: _Status
    create_time: _Time = None
    paid_time: _Time = None
    release_date: _Time = None
    rts_sla_time: _Time = None
    rts_time: _Time = None
    delivery_time: _Time = None
    fulfillment_type: OptionalText = None
    shipping_type: OptionalText = None
    warehouse_id: Incidental[Id] = None
    delivery_option_id: Incidental[Id] = None
    delivery_option_name: Incidental[OptionalText] = None
    split_or_combine_tag: Incidental[OptionalText] = None
    need_upload_invoice: Incidental[OptionalText] = None
    tracking_number: Incidental[OptionalText] = None
    is_buyer_request_cancel: bool = False
    is_on_hold_order: Incidental[bool] = None
    is_sample_order: Incidental[bool] = None
    is_cod: Incidental[bool] = None
    buyer_email: Incidental[OptionalText] = None
    buyer_message: Incidental[OptionalText] = None
    payment: Incidental[_Payment] = None
    recipient_address: Recipient | None = None
    line_items: list[LineItem] = Field(min_length=1)

    @property
    def is_digital(self) -> bool:
        return self.shipping_type == "TIKTOK_DIGITAL"

    @property
    def state(self) -> Status:
        units = [unit for unit in self.line_items if not unit.is_cancelled]
        if self.status == "COMPLETED":
            # COMPLETED also follows a full refund, whose only sign is that nothing was shipped.
            signs = (self.rts_time, self.delivery_time, self.tracking_number, self.is_digital)
            has_left = any(signs) or any(unit.tracking_number for unit in units)
            return Status.SHIPPED if has_left else Status.CANCELLED
        if self.is_cancelled or not units:
            return Status.CANCELLED
        if self.status not in ("UNPAID", "ON_HOLD", *TO_SHIP):
            return Status.SHIPPED
        return Status.CANCEL_REQUESTED if self.is_buyer_request_cancel else Status.OPEN


def read_order(payload: Any, observed_at: datetime) -> Sighting:
    read = partial(_read, observed_at)
    return sight(payload, "id", read, observed_at, _Gist.model_validate, _IMPERSONAL)


def _read(observed_at: datetime, payload: Any) -> Order:
    order = TikTokOrder.model_validate(payload)
    is_due = order.status in TO_SHIP and not order.state.closed
    for name in ("fulfillment_type", "shipping_type"):
        if is_due and getattr(order, name) is None:
            raise InvalidInput("is needed to know who ships it", field=name)
    by_seller = order.fulfillment_type in (None, "FULFILLMENT_BY_SELLER")
    needs_parcel = is_due and by_seller and not order.is_digital
    address = read_address(order.recipient_address, order.buyer_email)
    lines = tuple(line for group in grouped(order.line_items) for line in _lines(order, group))
    total, amounts = _money(order)
    oddities = {
        Caution.NO_DATE: order.create_time is None,
        Caution.NO_PRICE: total is None or any(line.paid is None for line in lines),
        Caution.NEEDS_PLATFORM_LABEL: needs_parcel and order.shipping_type != "SELLER",
        Caution.MASKED_ADDRESS: needs_parcel and address is None,
    }
    # How cash on delivery proceeds is not documented, so an order past UNPAID counts as paid.
    is_paid = order.status != "UNPAID" and bool(order.paid_time or not order.is_cancelled)
    return Order(
        platform_order_id=order.id,
        placed_at=order.create_time or order.modified_at or observed_at,
        modified_at=order.modified_at or order.create_time or LONG_AGO,
        paid_at=order.paid_time,
        paid=is_paid,
        pays_later=Unpaid.CASH_ON_DELIVERY if order.is_cod and is_paid else None,
        status=order.state,
        shipped_by_platform=not by_seller,
        total=total,
        currency=order.payment.currency if order.payment else None,
        amounts=amounts,
        buyer_id=order.buyer_id,
        buyer_note=order.buyer_message,
        ship_by=order.rts_sla_time,
        shipping_service=order.delivery_option_name,
        shipments=_shipments(order),
        oddities=frozenset(caution for caution, seen in oddities.items() if seen),
        lines=lines,
        release_at=_release_at(order),
        # A masked copy must not take the place of the address that was known.
        **({"ship_to": address} if address else {}),
    )


def _lines(order: TikTokOrder, group: Group) -> list[Line]:
    status = order.state
    refunded = sum(unit.is_cancelled or status is Status.CANCELLED for unit in group.units)
    unshipped = 0 if status.closed else sum(unit.is_waiting for unit in group.units)
    held = unshipped if order.status == "ON_HOLD" else 0
    is_free = bool(order.is_sample_order)
    lines = read_lines(
        group, waiting=unshipped - held, held=held, refunded=refunded, is_free=is_free
    )
    return [line.model_copy(update=NOT_SHIPPED) if order.is_digital else line for line in lines]


def _money(order: TikTokOrder) -> tuple[Decimal | None, Amounts]:
    """Return the total and the amounts, without refunds, which only another API reports."""
    payment, nothing = order.payment or _Payment(), Decimal()
    items = payment.original_total_product_price
    # TikTok does not document a sample's amounts, so it is taken to be free.
    if order.is_sample_order:
        return nothing, Amounts(
            items=items or nothing, discount=items or nothing, shipping=nothing, tax=nothing
        )
    discount = less(items, payment.sub_total)
    amounts = Amounts(
        items=items, discount=discount, shipping=payment.shipping_fee, tax=payment.tax
    )
    return payment.total_amount, amounts


def _release_at(order: TikTokOrder) -> datetime | None:
    """Estimate when a hold ends. TikTok does not say, but a past one ended by the last change."""
    held_since = order.paid_time or order.create_time
    if held_since is None or not (order.is_on_hold_order or order.status == "ON_HOLD"):
        return None
    planned = max(held_since + _REMORSE, order.release_date or held_since)
    return planned if order.status == "ON_HOLD" else min(planned, order.modified_at or planned)


def _shipments(order: TikTokOrder) -> tuple[Tracking, ...]:
    numbered = {
        u.tracking_number: u.shipping_provider_name for u in order.line_items if u.tracking_number
    }
    return tuple(Tracking(carrier=numbered[n], tracking_number=n) for n in sorted(numbered))
