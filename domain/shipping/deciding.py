"""Decide what to write next from what the platform has, since none takes an idempotency key."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from domain.order_records import OrderRecord
from domain.orders import Delivery, Order
from domain.sales.units import bundles
from domain.sales.units.ledger import total
from domain.shipping.records import Report, Shipment, ShipmentsReason, ShipmentState
from domain.shipping.rejections import Rejection
from domain.values import Record

# Shopify's limit for one call. The rest follow in another.
_MOST_LINES = 500
_NO_ROOM = "The platform has no place for this further number, so the buyer has not been told it."


class KnownParcel(Record):
    """The platform has this parcel or rejection. A rejection's number is its key."""

    # Normalized by `plain`. Empty if the parcel has no number.
    number: str
    # Units by line id. None if the platform does not say.
    lines: dict[str, int] | None = None
    # Only the platform's client interprets these two, for a correction.
    place: str = ""
    ref: str = ""
    # Its carrier and link are those of the shipment that was looked for.
    same_label: bool = True
    carrier: str | None = None


class Free(Record):
    """These units can be marked as shipped, or as rejected. One write covers one place."""

    line_id: str
    units: int
    place: str = ""
    ref: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Look:
    """A look is the current state of an order on its platform."""

    cancelled: bool = False
    # False if the merchant has asked that the buyer be sent no mail.
    notifies: bool = True
    parcels: Sequence[KnownParcel] = ()
    free: Sequence[Free] = ()
    # Units by line id.
    held: Mapping[str, int] = field(default_factory=dict)
    shipped: Mapping[str, int] = field(default_factory=dict)
    routed_away: Mapping[str, int] = field(default_factory=dict)
    # For a further box: where the platform could put its number, the best last.
    room: Sequence[KnownParcel] = ()
    # By the platform's order id, the units of other orders that would be shipped with `free`.
    combined: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    # The order itself, if it stays open until somebody completes it, and may be completed.
    to_complete: Order | None = field(default=None, repr=False)


class Action(StrEnum):
    TELL = "tell"
    ADD_NUMBER = "add_number"
    CORRECT = "correct"
    COMPLETE = "complete"
    REJECT = "reject"
    # The rest are a fulfillment service's, each for one request.
    SUBMIT = "submit"
    ACCEPT = "accept"
    DECLINE = "decline"
    CLOSE = "close"
    ACCEPT_CANCELLATION = "accept_cancellation"
    DECLINE_CANCELLATION = "decline_cancellation"


class Write(Record):
    action: Action
    free: tuple[Free, ...] = ()
    wrong: tuple[KnownParcel, ...] = ()
    # The parcel that gets a further number.
    beside: KnownParcel | None = None
    # The places that have a right copy already.
    right_in: tuple[str, ...] = ()
    # Only one of a parcel's writes mails the buyer.
    notifies: bool = False
    # The shipment's units that the platform has afterwards.
    covers: dict[str, int]
    is_last: bool = True
    # The id of the fulfillment request that it answers.
    request: str = ""


@dataclass(frozen=True, slots=True)
class Decision:
    """A decision is either a write to make, or the state that the shipment is in."""

    write: Write | None = None
    state: ShipmentState = ShipmentState.PENDING
    reason: ShipmentsReason | None = None
    warning: str | None = None


def untracked_units(look: Look | None) -> Counter[str]:
    return total(each.lines or {} for each in (look.parcels if look else ()) if not each.number)


def own_parcels(report: Report, look: Look | None) -> list[KnownParcel]:
    """Return the platform's copies of the report. Untracked post is known only by its units."""
    own = [parcel for parcel in (look.parcels if look else ()) if parcel.number in report.numbers]
    if not isinstance(report, Shipment) or report.number:
        return own
    units = (untracked_units(look) - Counter(report.untracked_before)) & Counter(report.lines)
    named = [parcel for parcel in own if parcel.lines is None]
    return named + [KnownParcel(number="", lines=units)] * bool(units and report.sent)


def decide(
    shipment: Shipment, look: Look | None, record: OrderRecord, others: Sequence[Shipment]
) -> Decision:
    """Decide the next step. `others` are sibling shipments. `look` is None if the order is gone."""
    if look is None:
        return _failed(ShipmentsReason.ORDER_GONE)
    shipment = shipment if look.notifies else replace(shipment, notify_buyer=False)
    own = own_parcels(shipment, look)
    covered = total(each.lines or shipment.lines for each in own) | Counter(shipment.acknowledged)
    covered &= Counter(shipment.lines)
    unreported = Counter(shipment.lines) - covered
    wrong = tuple(parcel for parcel in own if _is_wrong(parcel, shipment))
    completes = not shipment.extra and _all_has_gone(look, record, [shipment, *_confirmed(others)])

    if shipment.extra and not own:
        return _of_further_box(shipment, look, record, others)
    if not (unreported or wrong):
        if completes:
            return Decision(Write(action=Action.COMPLETE, covers=covered))
        return Decision(state=ShipmentState.CONFIRMED)
    if look.cancelled:
        return _failed(ShipmentsReason.CANCELLED)
    if wrong:
        is_news = any(parcel.number != shipment.number for parcel in wrong)
        correction = Write(
            action=Action.CORRECT,
            wrong=wrong,
            right_in=tuple(parcel.place for parcel in own if parcel not in wrong),
            notifies=shipment.notify_buyer and is_news and not unreported,
            covers=covered,
            is_last=not (unreported or completes),
        )
        return Decision(correction)

    # Report the whole parcel or nothing, since the buyer would take a part for the whole.
    unfree = unreported - total({each.line_id: each.units} for each in look.free)
    if missing := unfree - Counter(look.held):
        if missing & Counter(look.routed_away):
            return _failed(ShipmentsReason.ROUTED_AWAY)
        ours = covered + total(each.lines for each in _confirmed(others))
        by_seller = missing & (Counter(look.shipped) - ours)
        return _failed(
            ShipmentsReason.SHIPPED_BY_SELLER if by_seller else ShipmentsReason.LINES_CHANGED
        )
    if unfree:
        return Decision(reason=ShipmentsReason.ON_HOLD)
    free = _from_one_place(look.free, unreported)
    covered += total({each.line_id: each.units} for each in free)
    is_whole = covered == Counter(shipment.lines)
    write = Write(
        action=Action.TELL,
        free=free,
        notifies=shipment.notify_buyer and is_whole,
        covers=covered,
        is_last=is_whole and not completes,
    )
    return Decision(write)


def awaits_other_orders(
    look: Look, alike: Sequence[Shipment], records: Mapping[int, OrderRecord]
) -> bool:
    """Return whether the write would also ship units that no shipment of the same number has."""
    packed: dict[str, Counter[str]] = defaultdict(Counter)
    for each in alike:
        if each.state is not ShipmentState.WITHDRAWN and (order := records[each.order_id].order):
            packed[each.platform_order_id] += bundles.with_parts(order.lines, each.lines)
    return any(Counter(units) - packed[id_] for id_, units in look.combined.items())


def _of_further_box(
    box: Shipment, look: Look, record: OrderRecord, others: Sequence[Shipment]
) -> Decision:
    if look.cancelled:
        return _failed(ShipmentsReason.CANCELLED)
    ours = {line_id for line_id in record.ledger.shipped() if record.is_ours(line_id)}
    if not ours:
        return _failed(ShipmentsReason.FIRST_BOX_FAILED)
    # Never beside a parcel that has only another supplier's goods.
    room = [parcel for parcel in look.room if parcel.lines is None or parcel.lines.keys() & ours]
    if not (room and box.number):
        return Decision(state=ShipmentState.CONFIRMED, warning=_NO_ROOM if box.number else None)
    told = {each.number for each in others}
    beside = max(reversed(room), key=lambda parcel: parcel.number in told)
    return Decision(
        Write(action=Action.ADD_NUMBER, beside=beside, notifies=box.notify_buyer, covers={})
    )


def decide_rejection(
    rejection: Rejection, look: Look | None, record: OrderRecord, others: Sequence[Shipment]
) -> Decision:
    """Decide the next step. Units that the order has lost need no notice, so this seldom fails."""
    if look is None:
        return _failed(ShipmentsReason.ORDER_GONE)
    covered = total(parcel.lines or rejection.lines for parcel in look.parcels)
    covered |= Counter(rejection.acknowledged)
    # If the rejected units have been refunded already, a hold would fall on those that can be sent.
    unsent = [s for s in others if s.due_at and not (s.sent or s.writes_in_doubt)]
    needed = total([record.units.left, *(each.lines for each in unsent)])
    spare = total([look.held, *({each.line_id: each.units} for each in look.free)]) - needed
    unreported = Counter() if look.cancelled else (Counter(rejection.lines) - covered) & spare
    if free := [each for each in look.free if each.units and unreported[each.line_id]]:
        taken = _from_one_place(free, unreported)
        covered += total({each.line_id: each.units} for each in taken)
        is_last = covered >= Counter(rejection.lines)
        return Decision(Write(action=Action.REJECT, free=taken, covers=covered, is_last=is_last))
    if unreported & Counter(look.held):
        return Decision(reason=ShipmentsReason.ON_HOLD)
    return Decision(state=ShipmentState.CONFIRMED)


def _failed(reason: ShipmentsReason) -> Decision:
    return Decision(state=ShipmentState.FAILED, reason=reason)


def _confirmed(shipments: Sequence[Shipment]) -> list[Shipment]:
    return [each for each in shipments if each.state is ShipmentState.CONFIRMED]


def _is_wrong(parcel: KnownParcel, shipment: Shipment) -> bool:
    """Match only a parcel that the user asked to correct: the seller may have typed its number."""
    return parcel.number in shipment.replaces and not (
        parcel.number == shipment.number and parcel.same_label
    )


def _from_one_place(free: Sequence[Free], wanted: Counter[str]) -> tuple[Free, ...]:
    """Take the wanted units from the one place that has the most of them."""
    taken: dict[str, list[Free]] = defaultdict(list)
    still_wanted: dict[str, Counter[str]] = defaultdict(wanted.copy)
    for each in free:
        if units := min(each.units, still_wanted[each.place][each.line_id]):
            taken[each.place].append(each.model_copy(update={"units": units}))
            still_wanted[each.place][each.line_id] -= units
    best = min(taken, key=lambda place: still_wanted[place].total())
    return tuple(taken[best][:_MOST_LINES])


def _all_has_gone(look: Look, record: OrderRecord, ours: Sequence[Shipment]) -> bool:
    """Check that every line has gone, other suppliers' too. Their parcels must name lines.

    Where that cannot be seen, the order stays open for the seller to complete.
    """
    if look.to_complete is None or record.order is None:
        return False
    virtual = {
        (line.listing_id or "", line.variation_id or line.listing_id or "")
        for line in record.order.lines
        if line.requires_shipping is False
    }
    order = look.to_complete.with_virtual(virtual)
    if order.delivery is not Delivery.SHIP:
        return False
    # Not their sum: the platform may have one of our parcels under a number of the seller's.
    gone = total(each.lines for each in ours) | total(parcel.lines or {} for parcel in look.parcels)
    ordered = {
        line.line_id: line.kept for line in order.lines if line.requires_shipping is not False
    }
    return bundles.picks(order.lines, ordered, record.products) <= gone
