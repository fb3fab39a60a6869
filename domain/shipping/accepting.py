"""Decide what a PUT may do. Whatever can be known to be wrong is refused here, before any call."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

from domain.connections.channels import Mode, State
from domain.errors import ShipmentRefused
from domain.order_records import OrderRecord
from domain.orders import Status
from domain.sales.units import entering, requested
from domain.sales.units.ledger import Source, total
from domain.shipping import further_boxes
from domain.shipping.records import (
    Shipment,
    ShipmentSpec,
    ShipmentsReason,
    ShipmentState,
    plain,
    units_in,
)
from domain.shipping.rejections import Rejection, RejectionCause, RejectionSpec
from domain.shipping.shippable import Refusal, Shippable

# A label can be printed for the next working day. A later date has its day and month swapped.
_FURTHEST_AHEAD = timedelta(days=4)


def accept(
    key: str,
    spec: ShipmentSpec,
    before: Shipment | None,
    order: Shippable,
    now: datetime,
    *,
    most_corrections: int | None,
    from_file: bool = False,
) -> Shippable:
    """Apply a shipment's PUT. Applying the same spec again changes nothing."""
    if before and before.order_id != order.id:
        if before.state is not ShipmentState.WITHDRAWN:
            raise ShipmentRefused(Refusal.KEY_IN_USE, f"Shipment {key} is of {before.order}.")
        before = None
    if before and "tracking_number" not in spec.model_fields_set:
        spec = spec.model_copy(update={"tracking_number": before.tracking_number})
    is_extra = further_boxes.is_one(spec, before, order, from_file=from_file)
    asked = {} if is_extra else units_in(spec.lines)
    url = str(spec.tracking_url) if spec.tracking_url else None
    notifies = spec.notify_buyer
    if notifies is None:
        notifies = before.notify_buyer if before else True
    is_same_kind = before is not None and before.extra == is_extra
    if before and is_same_kind and asked in ({}, before.lines) and _is_alike(before, spec, url):
        if before.reason is ShipmentsReason.RESTORED:
            order = retried(replace(before, notify_buyer=notifies), order, now)
        # So a file that is loaded again revives nothing that has failed or was withdrawn.
        elif before.state is ShipmentState.PENDING and not before.sent:
            order = order.having(replace(before, notify_buyer=notifies))
        # A carrier's file has the time of a label or a scan, which is no correction.
        return order if from_file else _redated(order.shipments.get(key), spec, order, now)

    _check_channel(order)
    after = Shipment(
        **order.new_report(key, now),
        created_at=before.created_at if before else now,
        carrier=spec.carrier,
        tracking_number=spec.tracking_number,
        tracking_url=url,
        shipped_at=_shipped_at(
            spec.shipped_at or (before.shipped_at if before else now), order, now
        ),
        notify_buyer=notifies,
        lines=asked or (before.lines if before and is_same_kind else {}),
        extra=is_extra,
    )
    _check_number(after, order)
    left_at = spec.left_at and after.shipped_at
    if before and before.sent:
        return order.having(_correction(before, after, most_corrections), left_at)
    return _packed(after, order, left_at, now)


def refused(
    key: str, spec: ShipmentSpec, why: ShipmentRefused, order: Shippable, now: datetime
) -> Shippable:
    """Keep a parcel's goods off sale until the next count, if a cancellation came before it."""
    # With no lines named, a second report of a parcel also finds nothing left.
    is_first = why.reason is Refusal.NOTHING_LEFT and not order.others(key)
    if not (is_first or why.reason in (Refusal.CANCELLED, Refusal.MORE_THAN_IS_LEFT)):
        return order
    at = min(now, spec.left_at or now)
    return replace(
        order, record=entering.enter_refused(order.record, key, units_in(spec.lines), at)
    )


def retried(before: Shipment, order: Shippable, now: datetime) -> Shippable:
    """Retry a shipment. Check a withdrawn one's units again, as another parcel may have them."""
    if before.state is ShipmentState.CONFIRMED:
        raise ShipmentRefused(Refusal.ALREADY_SENT, f"Shipment {before.key} is confirmed.")
    _check_channel(order)
    since = before.since if before.state is ShipmentState.PENDING else now
    after = replace(before.begun(now), channel=order.channel.key, since=since)
    if before.state is ShipmentState.WITHDRAWN or before.can_be_superseded:
        _check_number(before, order)
        return _packed(after, order, None, now)
    return further_boxes.revived(order.having(after), now)


def withdrawn(before: Shipment, order: Shippable, now: datetime) -> Shippable:
    if before.sent:
        has = "has" if before.state is ShipmentState.CONFIRMED else "may have"
        raise ShipmentRefused(
            Refusal.ALREADY_SENT,
            f"The platform {has} shipment {before.key}. Only the seller can undo it.",
        )
    return order.having(before.ended(ShipmentState.WITHDRAWN, now))


def voided(before: Shipment, order: Shippable, now: datetime) -> Shippable:
    """Withdraw a shipment whose label was not used. A further box that waits takes its units."""
    left_at, order = order.left_at(before.key), withdrawn(before, order, now)
    boxes = [each for each in order.others(before.key) if each.extra and not each.sent]
    if before.extra or not boxes or further_boxes.first_boxes(order.shipments.values()):
        return order
    return _packed(
        replace(boxes[0].begun(now), extra=False, lines=before.lines), order, left_at, now
    )


def reject(
    key: str,
    spec: RejectionSpec,
    before: Rejection | None,
    order: Shippable,
    now: datetime,
    *,
    is_told: bool,
) -> Rejection:
    """Apply a rejection's PUT. `is_told` says whether its platform has a place for one."""
    asked = units_in(spec.lines)
    if before:
        is_same = (before.order_id, before.cause) == (order.id, spec.reason)
        if not is_same or asked not in ({}, before.lines):
            raise ShipmentRefused(
                Refusal.KEY_IN_USE, f"Rejection {key} says something else. Use another key."
            )
        is_stopped = (
            before.state is ShipmentState.FAILED or before.reason is ShipmentsReason.RESTORED
        )
        return before.begun(now) if is_stopped else before
    _check_imported(order.record)
    units = order.record.units
    # Where a line is requested in part, nobody could say which of its units a rejection meant.
    asked_for = units.left - units.unrequested
    left = Counter({**units.left, **asked_for})
    agreed = units.to_cancel if spec.reason is RejectionCause.OTHER else None
    usual = agreed or _offered(order.record) or left
    lines = _checked_lines(asked or _matched(order.record, usual), order, left, "")
    new = Rejection(
        **order.new_report(key, now), created_at=now, lines=lines, cause=spec.reason, note=spec.note
    )
    if is_told and order.channel.state is not State.CLOSED:
        return new
    return replace(new, state=ShipmentState.CONFIRMED, due_at=None)


def with_rejection(record: OrderRecord, rejection: Rejection) -> OrderRecord:
    return entering.enter(
        record,
        Source.REJECTION,
        rejection.key,
        {} if rejection.state is ShipmentState.WITHDRAWN else rejection.lines,
        rejection.created_at,
        # The shelf was emptier than its count.
        off_the_shelf=rejection.cause is RejectionCause.OUT_OF_STOCK,
    )


def _packed(
    shipment: Shipment, order: Shippable, left_at: datetime | None, now: datetime
) -> Shippable:
    """Give the shipment the units that are left, and beyond those the units of failed ones."""
    key, left_at = shipment.key, left_at or order.left_at(shipment.key)
    order = order.having(shipment.ended(ShipmentState.WITHDRAWN, now))
    if shipment.extra:
        return further_boxes.added(shipment, order, now)
    failed = [each for each in order.others(key) if each.can_be_superseded and not each.extra]
    record, asked = order.record, shipment.lines
    # The same number is the same parcel, whatever else is left.
    for same in [each for each in failed if shipment.number and each.number == shipment.number]:
        asked, left_at = asked or same.lines, left_at or order.left_at(same.key)
        order = order.having(same.ended(ShipmentState.WITHDRAWN, now, ShipmentsReason.SUPERSEDED))
        failed.remove(same)
    left = order.record.units.left
    spare = Counter() if record.status.closed else total(each.lines for each in failed)
    reopened = record.ledger.taken_back(record.order) if record.order else Counter()
    # What was picked is what is to ship, unless a hold has come since, or this repeats a parcel.
    usual = order.record.units.to_ship or _matched(record, _offered(order.record)) or spare
    lines = _checked_lines(asked or dict(usual), order, left + spare + reopened, key)
    lacking = Counter(lines) - left
    for each in failed:
        if taken := lacking & Counter(each.lines):
            lacking -= taken
            left_at = left_at or (order.left_at(each.key) if taken == Counter(lines) else None)
            rest = dict(Counter(each.lines) - taken)
            superseded = each.ended(ShipmentState.WITHDRAWN, now, ShipmentsReason.SUPERSEDED)
            order = order.having(replace(each, lines=rest) if rest else superseded)
    products = {id_: record.products[id_] for id_ in lines if id_ in record.products}
    # A parcel whose time is unknown counts as leaving now, which can only sell too little.
    order = order.having(replace(shipment, lines=lines, products=products), left_at or now)
    return further_boxes.revived(order, now)


def _redated(
    shipment: Shipment | None, spec: ShipmentSpec, order: Shippable, now: datetime
) -> Shippable:
    """Correct when a parcel left, for the stock and the bills. A sent one is not sent again."""
    given = spec.shipped_at
    if not (shipment and given) or shipment.state is ShipmentState.WITHDRAWN:
        return order
    at = _shipped_at(given, order, now)
    is_same_day = not spec.left_at and given <= shipment.shipped_at < given + timedelta(days=1)
    # A time ahead stands for now, which every repeat would move.
    if is_same_day or given > now:
        return order
    return order.having(replace(shipment, shipped_at=at), spec.left_at and at)


def _offered(record: OrderRecord) -> Counter[str]:
    """Return the units left that a parcel can have. Nobody has picked what was never requested."""
    units = record.units
    if not (record.order and units.unrequested):
        return units.left
    recalled = requested.last_offered(record.order, record.ledger, units.unrequested)
    return (units.left - units.unrequested) or recalled


def _is_alike(shipment: Shipment, spec: ShipmentSpec, url: str | None) -> bool:
    its = shipment.carrier.casefold(), shipment.number, shipment.tracking_url
    return its == (
        spec.carrier.casefold(),
        plain(spec.tracking_number or ""),
        url or shipment.tracking_url,
    )


def _check_channel(order: Shippable) -> None:
    channel, record = order.channel, order.record
    if channel.mode is Mode.SHADOW:
        raise ShipmentRefused(
            Refusal.SHADOW, f"Channel {channel.key} is in shadow mode, which writes nothing."
        )
    _check_imported(record)
    if channel.state is State.CLOSED:
        raise ShipmentRefused(Refusal.CHANNEL_CLOSED, f"Channel {channel.key} is closed.")


def _check_imported(record: OrderRecord) -> None:
    if not record.imported:
        raise ShipmentRefused(
            Refusal.NOT_IMPORTED,
            f"The order was not imported ({record.skip_reason}), so it is not yours to ship.",
        )


def _check_number(shipment: Shipment, order: Shippable) -> None:
    """Refuse a tracking number that is in use, since it identifies a parcel on the platform."""
    for other in order.others(shipment.key) if shipment.number else ():
        if shipment.number in other.numbers and not other.can_be_superseded:
            raise ShipmentRefused(
                Refusal.NUMBER_IN_USE, f"Shipment {other.key} of this order has that number."
            )


def _shipped_at(given: datetime, order: Shippable, now: datetime) -> datetime:
    """Clamp the time between the order and now. A platform refuses a midnight before the order."""
    if given > now + _FURTHEST_AHEAD:
        raise ShipmentRefused(Refusal.BAD_DATE, f"shipped_at is in the future: {given:%Y-%m-%d}.")
    return min(now, max(given, order.record.order.placed_at if order.record.order else given))


def _correction(before: Shipment, after: Shipment, most: int | None) -> Shipment:
    sent = f"Shipment {before.key} has been sent"
    if (after.lines, after.extra) != (before.lines, before.extra):
        raise ShipmentRefused(Refusal.ALREADY_SENT, f"{sent}, so its lines are fixed.")
    if not (before.number or after.number):
        return replace(before, carrier=after.carrier, tracking_url=after.tracking_url)
    if not (before.number and after.number):
        how = "with a number" if before.number else "as untracked. Give the number as an extra one"
        raise ShipmentRefused(Refusal.CANNOT_CORRECT, f"{sent} {how}.")
    if not may_correct(before, most):
        limit = (
            "takes no further correction" if most else "lets no program change a tracking number"
        )
        raise ShipmentRefused(
            Refusal.CANNOT_CORRECT,
            f"{sent}, and its platform {limit}. Give the right number as an extra shipment, or "
            "have the seller change it on the platform's own site.",
        )
    kept = {name: getattr(before, name) for name in ("products", "carrier_sent", "corrections")}
    return replace(after, sent=True, replaces=tuple(sorted(before.numbers)), **kept)


def may_correct(shipment: Shipment, most: int | None) -> bool:
    return most is None or shipment.corrections < most


def _matched(record: OrderRecord, units: Counter[str]) -> dict[str, int]:
    """Leave out a line that fits two products, unless the channel takes every line."""
    return {
        id_: n for id_, n in units.items() if id_ in record.products or not record.portfolio_only
    }


def _checked_lines(
    asked: dict[str, int], order: Shippable, left: Counter[str], key: str
) -> dict[str, int]:
    record, others = order.record, order.others(key)
    if record.status is Status.CANCELLED:
        raise ShipmentRefused(Refusal.CANCELLED, "The order is cancelled. Try to stop any parcel.")
    known = {line.line_id for line in record.order.lines} if record.order else set()
    why = f" See shipment {others[0].key}." if others else f" The order is {record.status}."
    if rejected := [e.key for e in record.ledger.entries if e.source is Source.REJECTION]:
        why += f" See rejection {rejected[0]}."
    for line_id, units in asked.items():
        if line_id not in known:
            raise ShipmentRefused(Refusal.UNKNOWN_LINE, f"The order has no line {line_id}.")
        # A line that fits two of the user's products is theirs too, if they say that they sent it.
        if not record.is_ours(line_id):
            raise ShipmentRefused(
                Refusal.ANOTHERS_LINE,
                f"Line {line_id} is not in the portfolio, so it is another's.",
            )
        if units > left[line_id]:
            raise ShipmentRefused(
                Refusal.MORE_THAN_IS_LEFT,
                f"Line {line_id} has {left[line_id]} left to ship, and not {units}.{why}",
            )
    if asked:
        return asked
    raise ShipmentRefused(Refusal.NOTHING_LEFT, f"Nothing of yours is left to ship.{why}")
