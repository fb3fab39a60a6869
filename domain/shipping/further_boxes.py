"""A further box or a replacement has a tracking number and no units, and follows a first box."""

from collections.abc import Iterable
from datetime import datetime

from domain.errors import ShipmentRefused
from domain.orders import Status
from domain.sales.units.ledger import total
from domain.shipping.records import (
    Shipment,
    ShipmentSpec,
    ShipmentsReason,
    ShipmentState,
    Shipping,
    plain,
    units_in,
)
from domain.shipping.shippable import Refusal, Shippable


def first_boxes(shipments: Iterable[Shipment]) -> list[Shipment]:
    """Return the shipments that have units."""
    return [s for s in shipments if not s.extra and s.state is not ShipmentState.WITHDRAWN]


def is_one(
    spec: ShipmentSpec, before: Shipment | None, order: Shippable, *, from_file: bool
) -> bool:
    """Return whether the spec is of a further box. In a file, a row that finds no units left is."""
    if before and (from_file or spec.extra is None):
        return before.extra
    if spec.extra is not None:
        return spec.extra
    if not from_file:
        return False
    record, firsts = order.record, first_boxes(order.shipments.values())
    spare = () if record.status.closed else (s.lines for s in firsts if s.can_be_superseded)
    left = total([record.units.left, *spare])
    wanted = units_in(spec.lines).keys() or left.keys()
    if any(left[line_id] for line_id in wanted):
        return False
    # Units that somebody else has shipped under another number may now reach the buyer twice.
    listed = (
        {plain(each.tracking_number) for each in record.order.shipments} if record.order else ()
    )
    is_sellers_copy = bool(spec.tracking_number) and plain(spec.tracking_number or "") in listed
    return is_sellers_copy or (bool(firsts) and wanted <= total(s.lines for s in firsts).keys())


def added(box: Shipment, order: Shippable, now: datetime) -> Shippable:
    """Add a further box. It supersedes one whose number the platform has refused."""
    record = order.record
    if record.status is Status.CANCELLED:
        raise ShipmentRefused(Refusal.CANCELLED, "The order is cancelled. Try to stop any parcel.")
    if not any(map(record.is_ours, record.ledger.shipped())):
        raise ShipmentRefused(
            Refusal.NOTHING_SHIPPED, "Nothing of yours has been shipped, so leave out `extra`."
        )
    failed = [each for each in order.others(box.key) if each.extra and each.can_be_superseded]
    mended = [each for each in failed if each.number == box.number] or [
        each for each in failed if each.reason is ShipmentsReason.NUMBER_REFUSED
    ]
    for each in mended[:1]:
        order = order.having(each.ended(ShipmentState.WITHDRAWN, now, ShipmentsReason.SUPERSEDED))
    return order.having(box)


def revived(order: Shippable, now: datetime) -> Shippable:
    """Try the further boxes again that failed for lack of a first one."""
    for each in order.shipments.values():
        if each.reason is ShipmentsReason.FIRST_BOX_FAILED:
            order = order.having(each.begun(now))
    return order


def held_back(
    box: Shipment, others: Iterable[Shipment], shipping: Shipping, now: datetime
) -> Shipment | None:
    """Return the box as waiting or failed if the platform lacks its first box, or else None."""
    firsts = first_boxes(others)
    untold = [s for s in firsts if s.state is not ShipmentState.CONFIRMED and not s.replaces]
    untold = [each for each in untold if each.acknowledged != each.lines]
    if any(each.due_at for each in untold):
        until = now + shipping.hold_delay(now - box.since)
        return box.waiting(ShipmentsReason.FIRST_BOX, None, until)
    if not firsts or len(untold) < len(firsts):
        return None
    # A new permission then revives both.
    reason = next(
        (s.reason for s in untold if s.reason is ShipmentsReason.PERMISSION_MISSING),
        ShipmentsReason.FIRST_BOX_FAILED,
    )
    return box.ended(ShipmentState.FAILED, now, reason)
