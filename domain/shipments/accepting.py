"""What a PUT may do. Whatever can be known to be wrong is refused here, before any call."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from domain import picking
from domain.channels import Channel, Mode, State
from domain.errors import ShipmentRefused
from domain.order_records import OrderRecord, SkipReason
from domain.orders import Status
from domain.shipments.records import Shipment, ShipmentSpec, ShipmentState, plain

# A label can be printed for the next working day. A later date has its day and month swapped.
_FURTHEST_AHEAD = timedelta(days=4)


class Refusal(StrEnum):
    UNKNOWN_ORDER = "unknown_order"
    NOT_IMPORTED = "not_imported"
    SHADOW = "shadow"
    CHANNEL_CLOSED = "channel_closed"
    CANCELLED = "cancelled"
    UNKNOWN_LINE = "unknown_line"
    ANOTHERS_LINE = "anothers_line"
    MORE_THAN_IS_LEFT = "more_than_is_left"
    NOTHING_LEFT = "nothing_left"
    BAD_NUMBER = "bad_number"
    BAD_DATE = "bad_date"
    NUMBER_IN_USE = "number_in_use"
    KEY_IN_USE = "key_in_use"
    ALREADY_SENT = "already_sent"
    CANNOT_CORRECT = "cannot_correct"


@dataclass(frozen=True, slots=True)
class Shippable:
    """An order, with all that bears on its next parcel."""

    id: int
    record: OrderRecord
    # The one that would tell the platform.
    channel: Channel
    shipments: dict[str, Shipment]

    def others(self, key: str) -> list[Shipment]:
        return [each for each in self.shipments.values() if each.key != key and each.holds_units]


def accept(
    key: str,
    spec: ShipmentSpec,
    before: Shipment | None,
    order: Shippable,
    now: datetime,
    *,
    corrects: bool,
) -> Shipment:
    """The shipment once `spec` is applied. Applying the same spec again changes nothing."""
    if before and before.order_id != order.id:
        if before.state is not ShipmentState.WITHDRAWN:
            raise ShipmentRefused(Refusal.KEY_IN_USE, f"Shipment {key} is of {before.order}.")
        before = None
    asked = _units(spec)
    url = str(spec.tracking_url) if spec.tracking_url else None
    if before and asked in (None, before.lines) and _is_alike(before, spec, url):
        # So a file that is loaded again revives nothing that has failed or was withdrawn.
        is_open = before.state is ShipmentState.PENDING and not before.sent
        return replace(before, notify_buyer=spec.notify_buyer) if is_open else before

    _check_channel(order)
    after = Shipment(
        key=key,
        order=order.record.key,
        order_id=order.id,
        channel=order.channel.key,
        platform=order.record.platform,
        platform_order_id=order.record.platform_order_id,
        ship_by=order.record.order.ship_by if order.record.order else None,
        carrier=spec.carrier,
        tracking_number=spec.tracking_number,
        tracking_url=url,
        shipped_at=_shipped_at(
            spec.shipped_at or (before.shipped_at if before else now), order, now
        ),
        notify_buyer=spec.notify_buyer,
        lines=asked or (before.lines if before else {}),
        created_at=before.created_at if before else now,
        since=now,
        due_at=now,
    )
    _check_number(after, order)
    if before and before.sent:
        return _correction(before, after, corrects=corrects)
    return replace(after, lines=_checked_lines(key, after.lines, order))


def retried(before: Shipment, order: Shippable, now: datetime) -> Shipment:
    """Its units may have gone into another parcel since."""
    if before.state is ShipmentState.CONFIRMED:
        raise ShipmentRefused(Refusal.ALREADY_SENT, f"Shipment {before.key} is confirmed.")
    _check_channel(order)
    if not before.holds_units:
        _check_number(before, order)
        _checked_lines(before.key, before.lines, order)
    return replace(before.begun(now), channel=order.channel.key)


def withdrawn(before: Shipment, now: datetime) -> Shipment:
    if before.sent:
        has = "has" if before.state is ShipmentState.CONFIRMED else "may have"
        raise ShipmentRefused(
            Refusal.ALREADY_SENT,
            f"The platform {has} shipment {before.key}. Only the seller can undo it.",
        )
    return before.ended(ShipmentState.WITHDRAWN, now)


def units_left(record: OrderRecord, shipments: Sequence[Shipment]) -> dict[str, int]:
    """By line id, whosever it is. Held units count, since a shipment waits through a hold."""
    if (order := record.order) is None or record.status.closed:
        return {}
    released = tuple(
        line.model_copy(
            update={"quantity_to_ship": line.quantity_to_ship + (line.quantity_held or 0)}
        )
        for line in order.lines
    )
    unheld = order.model_copy(update={"lines": released})
    waiting = picking.to_ship(unheld, record.products, record.elsewhere)
    listed = {plain(told.tracking_number) for told in order.shipments}
    ours, shown = Counter[str](), Counter[str]()
    for shipment in shipments:
        ours.update(shipment.lines)
        is_older = record.observed_at is not None and shipment.since < record.observed_at
        if shipment.numbers & listed or (shipment.state is ShipmentState.CONFIRMED and is_older):
            shown.update(shipment.lines)
    # Ours are taken off, unless the platform's copy has counted them as shipped already.
    return {
        line.line_id: max(0, units - ours[line.line_id] + counted)
        for line, units in zip(order.lines, waiting, strict=True)
        for counted in [min(shown[line.line_id], line.quantity_shipped or 0)]
    }


def _units(spec: ShipmentSpec) -> dict[str, int] | None:
    units = Counter[str]()
    for line in spec.lines or ():
        units[line.line_id] += line.quantity
    return dict(units) or None


def _is_alike(shipment: Shipment, spec: ShipmentSpec, url: str | None) -> bool:
    its = shipment.carrier.casefold(), shipment.number, shipment.tracking_url
    return its == (
        spec.carrier.casefold(),
        plain(spec.tracking_number),
        url or shipment.tracking_url,
    )


def _check_channel(order: Shippable) -> None:
    channel, record = order.channel, order.record
    if channel.mode is Mode.SHADOW:
        raise ShipmentRefused(
            Refusal.SHADOW, f"Channel {channel.key} is in shadow mode, which writes nothing."
        )
    if record.skip_reason is SkipReason.ALREADY_SHIPPED and not record.status.closed:
        raise ShipmentRefused(
            Refusal.NOT_IMPORTED,
            "The order is on hold, or has nothing to ship. Wait until it is imported.",
        )
    if not record.imported:
        raise ShipmentRefused(
            Refusal.NOT_IMPORTED,
            f"The order was not imported ({record.skip_reason}), so it is not yours to ship.",
        )
    if channel.state is State.CLOSED:
        raise ShipmentRefused(Refusal.CHANNEL_CLOSED, f"Channel {channel.key} is closed.")


def _check_number(shipment: Shipment, order: Shippable) -> None:
    """The number is how a parcel is found on the platform."""
    for other in order.others(shipment.key):
        if shipment.number in other.numbers:
            raise ShipmentRefused(
                Refusal.NUMBER_IN_USE, f"Shipment {other.key} of this order has that number."
            )


def _shipped_at(given: datetime, order: Shippable, now: datetime) -> datetime:
    """A bare date is its midnight, which can be before the order. A platform would refuse that."""
    if given > now + _FURTHEST_AHEAD:
        raise ShipmentRefused(Refusal.BAD_DATE, f"shipped_at is in the future: {given:%Y-%m-%d}.")
    return min(now, max(given, order.record.order.placed_at if order.record.order else given))


def _correction(before: Shipment, after: Shipment, *, corrects: bool) -> Shipment:
    if after.lines != before.lines:
        raise ShipmentRefused(
            Refusal.ALREADY_SENT, f"Shipment {before.key} has been sent, so its lines are fixed."
        )
    if not corrects:
        raise ShipmentRefused(
            Refusal.CANNOT_CORRECT,
            f"Shipment {before.key} has been sent, and its platform lets no program change a "
            "tracking number. The seller must change it on the platform's own site.",
        )
    return replace(after, sent=True, replaces=tuple(sorted(before.numbers)))


def _checked_lines(key: str, asked: dict[str, int], order: Shippable) -> dict[str, int]:
    record, others = order.record, order.others(key)
    if record.status is Status.CANCELLED:
        raise ShipmentRefused(Refusal.CANCELLED, "The order is cancelled. Try to stop the parcel.")
    left = units_left(record, others)
    known = {line.line_id for line in record.order.lines} if record.order else set()
    own = record.products.keys() if order.channel.portfolio_only else known
    why = f" See shipment {others[0].key}." if others else f" The order is {record.status}."
    for line_id, units in asked.items():
        if line_id not in known:
            raise ShipmentRefused(Refusal.UNKNOWN_LINE, f"The order has no line {line_id}.")
        # A line that fits two of the user's products is theirs too, if they say that they sent it.
        if line_id not in own and line_id not in record.rivals:
            raise ShipmentRefused(
                Refusal.ANOTHERS_LINE,
                f"Line {line_id} is not in the portfolio, so it is another's.",
            )
        if units > left.get(line_id, 0):
            raise ShipmentRefused(
                Refusal.MORE_THAN_IS_LEFT,
                f"Line {line_id} has {left.get(line_id, 0)} left to ship, and not {units}.{why}",
            )
    if lines := asked or {id_: units for id_, units in left.items() if units and id_ in own}:
        return lines
    raise ShipmentRefused(Refusal.NOTHING_LEFT, f"Nothing of yours is left to ship.{why}")
