"""Decide why an order is not the user's to ship, if it is not."""

from domain.connections.channels import Channel, Mode
from domain.order_records import OrderRecord, SkipReason
from domain.orders import UNSHIPPABLE, Delivery, Order, Status
from domain.sales.requests import WITH_US, RequestState, units_in
from domain.values import LONG_AGO

_BY_STATUS = {
    Status.CANCELLED: SkipReason.CANCELLED,
    Status.CANCEL_REQUESTED: SkipReason.CANCEL_REQUESTED,
    Status.SHIPPED: SkipReason.ALREADY_SHIPPED,
}


def reason(record: OrderRecord, channel: Channel) -> SkipReason | None:
    """Return the first skip reason for a record already matched to the channel's portfolio."""
    order = record.order
    if record.imported_elsewhere_at:
        return SkipReason.HANDLED_ELSEWHERE
    if record.void:
        return SkipReason.CANCELLED
    if order is None or record.problem:
        return SkipReason.UNREADABLE
    if order.shipped_by_platform:
        return SkipReason.SHIPPED_BY_PLATFORM
    if order.test:
        return SkipReason.TEST
    if record.status is not Status.OPEN:
        return _BY_STATUS[record.status]
    if not order.counts_as_paid(channel.ship_unpaid):
        return SkipReason.UNPAID
    if order.lines and record.is_for_others:
        return SkipReason.NOT_IN_PORTFOLIO
    if is_too_early(record, channel) and (record.units.left or record.elsewhere):
        return SkipReason.BEFORE_IMPORT_FROM
    if not record.units.ready:
        return _why_nothing_is_ready(record, order, channel)
    if obstacle := next((each for each in UNSHIPPABLE if each in order.oddities), None):
        return SkipReason(obstacle)
    if channel.mode is Mode.SHADOW:
        return SkipReason.SHADOW
    return SkipReason.BEING_FETCHED if record.buyer_dropped else None


def is_too_early(record: OrderRecord, channel: Channel) -> bool:
    """Return whether the order was placed while somebody else shipped the channel's orders."""
    if record.order and channel.import_from:
        # A service takes over by request, since an earlier order may be requested only later.
        asked = [each.sent_at or LONG_AGO for each in record.order.requested(*WITH_US)]
        return max(record.order.placed_at, min(asked, default=LONG_AGO)) < channel.import_from
    return record.dormant


def _why_nothing_is_ready(record: OrderRecord, order: Order, channel: Channel) -> SkipReason:
    units = record.units
    if record.portfolio_only and record.is_ambiguous:
        return SkipReason.AMBIGUOUS_PRODUCT
    if units.held & units_in(order.requests, RequestState.SUBMITTED):
        return SkipReason.SHADOW if channel.mode is Mode.SHADOW else SkipReason.BEING_ACCEPTED
    if units.unrequested - units_in(order.requests, RequestState.ON_HOLD):
        return SkipReason.NOT_REQUESTED
    if units.held:
        return SkipReason.ON_HOLD
    if record.is_routed_away:
        return SkipReason.ROUTED_AWAY
    if order.delivery is Delivery.PICKUP or units.to_collect:
        return SkipReason.PICKUP
    if record.elsewhere and order.delivery is Delivery.SHIP:
        return SkipReason.IN_OTHER_ORDER
    if any(map(record.is_ours, +units.shipped)):
        return SkipReason.ALREADY_SHIPPED
    return SkipReason.NOTHING_TO_SHIP
