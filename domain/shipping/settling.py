"""Settle failed shipments by what their order now shows, since nothing looks at them again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from domain.order_records import OrderRecord
from domain.orders import Status
from domain.sales.units.ledger import total
from domain.shipping.records import Shipment, ShipmentsReason, ShipmentState, plain

# These mean only that the platform was not told. The others say that the parcel itself is wrong.
_UNTOLD = (
    ShipmentsReason.NUMBER_REFUSED,
    ShipmentsReason.REFUSED,
    ShipmentsReason.PERMISSION_MISSING,
    ShipmentsReason.PLATFORM_UNAVAILABLE,
    ShipmentsReason.UNKNOWN_ERROR,
    ShipmentsReason.FIRST_BOX_FAILED,
)


def may_settle(before: OrderRecord, after: OrderRecord) -> bool:
    if not (before.imported and (order := after.order)) or order is before.order:
        return False
    has_news = order.status.closed or order.shipments or any(map(order.shipped_of, order.lines))
    return bool(has_news) and order != before.order


def settled(record: OrderRecord, its: Sequence[Shipment], now: datetime) -> Iterator[Shipment]:
    """Yield the failed shipments that change. Their units stay as shipped: the parcel has left."""
    if (order := record.order) is None:
        return
    listed = {plain(each.tracking_number) for each in order.shipments} - {""}
    told = total(s.lines if s.state is ShipmentState.CONFIRMED else s.acknowledged for s in its)
    by_seller = Counter({line.line_id: order.shipped_of(line) for line in order.lines}) - told
    # The seller may have shipped other units, so only what the order has no room for counts.
    untold = [s for s in its if s.state in (ShipmentState.PENDING, ShipmentState.FAILED)]
    wanted = total(
        [record.units.left, *(Counter(s.lines) - Counter(s.acknowledged) for s in untold)]
    )
    by_seller &= wanted - Counter({x.line_id: x.kept - order.shipped_of(x) for x in order.lines})
    for each in (each for each in its if each.state is ShipmentState.FAILED):
        lacking = Counter(each.lines) - Counter(each.acknowledged)
        is_untold = each.reason in _UNTOLD and not each.replaces
        if each.number in listed and (not each.acknowledged or lacking <= by_seller):
            by_seller -= lacking
            yield replace(each.taken(), warning=None).ended(ShipmentState.CONFIRMED, now)
        elif is_untold and record.status is Status.CANCELLED:
            yield each.ended(ShipmentState.FAILED, now, ShipmentsReason.CANCELLED)
        elif is_untold and lacking and lacking <= by_seller:
            by_seller -= lacking
            yield each.ended(ShipmentState.WITHDRAWN, now, ShipmentsReason.SUPERSEDED)
