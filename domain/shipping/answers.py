"""Decide how a fulfillment service answers its shop, from the order's record alone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from domain.connections.channels import Channel, Mode
from domain.order_records import OrderRecord, SkipReason
from domain.orders import Order, Status
from domain.sales import skipping
from domain.sales.requests import WITH_US, FulfillmentRequest, RequestState, units_in
from domain.sales.units import requested
from domain.shipping.deciding import Action, Decision, KnownParcel, Look, Write
from domain.shipping.records import Report, ShipmentsReason, ShipmentState
from domain.shipping.rejections import Rejection

_NOT_OURS_TO_ANSWER = (SkipReason.HANDLED_ELSEWHERE, SkipReason.UNREADABLE)
# Each answer takes a request from one state to another.
_MOVES = {
    Action.SUBMIT: (RequestState.UNREQUESTED, RequestState.SUBMITTED),
    Action.ACCEPT: (RequestState.SUBMITTED, RequestState.ACCEPTED),
    Action.DECLINE: (RequestState.SUBMITTED, RequestState.RETURNED),
    Action.CLOSE: (RequestState.ACCEPTED, RequestState.RETURNED),
    Action.ACCEPT_CANCELLATION: (RequestState.CANCEL_REQUESTED, RequestState.RETURNED),
    Action.DECLINE_CANCELLATION: (RequestState.CANCEL_REQUESTED, RequestState.ACCEPTED),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingAnswer(Report):
    """An order has one of these while any of its requests may need an answer. It has no lines."""

    @property
    def name(self) -> str:
        return "The answer to the shop"


class Grounds(StrEnum):
    """These are why units will not come. The first three are the causes of a rejection."""

    OUT_OF_STOCK = "out_of_stock"
    BAD_ADDRESS = "bad_address"
    OTHER = "other"
    NOT_SUPPLIED = "not_supplied"
    UNPAID = "unpaid"


@dataclass(frozen=True, slots=True)
class Explanation:
    grounds: Grounds
    # The merchant reads this.
    message: str


_REJECTED = {
    Grounds.OUT_OF_STOCK: "These items are out of stock.",
    Grounds.BAD_ADDRESS: "We cannot deliver to this address.",
    Grounds.OTHER: "We will not send these items.",
}
_SENT_ALREADY = Explanation(
    Grounds.OTHER, "We have sent these items already. If they did not arrive, please contact us."
)
_SKIPPED = {
    SkipReason.TEST: Explanation(Grounds.OTHER, "This is a test order, so nothing is sent."),
    SkipReason.CANCELLED: Explanation(Grounds.OTHER, "The order is cancelled."),
    SkipReason.ALREADY_SHIPPED: Explanation(Grounds.OTHER, "The order is closed."),
    SkipReason.PICKUP: Explanation(Grounds.OTHER, "The buyer collects it, so we send nothing."),
    SkipReason.NOTHING_TO_SHIP: Explanation(Grounds.OTHER, "None of it needs shipping."),
    SkipReason.UNPAID: Explanation(Grounds.UNPAID, "The order's payment has failed."),
}


def next_write(record: OrderRecord, channel: Channel) -> Write | None:
    """Return the first answer that is due, if any."""
    order = record.order
    if not (order and order.requests and _is_ours_to_answer(record, channel)):
        return None
    due = [
        (request, _action(record, order, channel, request.state, bool(can_go), bool(has_left)))
        for request, can_go, has_left in _shares(record, order)
    ]
    due += [(each, Action.SUBMIT) for each in _to_submit(record, order, channel)]
    writes = (Write(action=action, request=each.id, covers={}) for each, action in due if action)
    return next(writes, None)


def decide(record: OrderRecord, channel: Channel) -> Decision:
    write = next_write(record, channel)
    return Decision(write) if write else Decision(state=ShipmentState.CONFIRMED)


def has_leftovers(record: OrderRecord) -> bool:
    """Return whether an accepted request is to be closed once the platform has its parcels."""
    return record.order is not None and any(
        each.state is RequestState.ACCEPTED and can_go == has_left != Counter(each.lines)
        for each, can_go, has_left in _shares(record, record.order)
    )


def after_writing(record: OrderRecord, write: Write, now: datetime) -> OrderRecord:
    """Apply an answer that the platform has taken, which saves the import a further fetch."""
    if (known := record.order) is None:
        return record
    before, after = _MOVES[write.action]
    requests = tuple(
        each.model_copy(update={"state": after})
        if (each.id, each.state) == (write.request, before)
        else each
        for each in known.requests
    )
    if requests == known.requests:
        return record
    once = known.once_requested | units_in(requests, *WITH_US).keys()
    order = known.model_copy(update={"requests": requests, "once_requested": once})
    ledger = requested.after_change(record.ledger, known, order)
    # A fetch that began before now may not show the answer, and so must count as stale.
    observed_at = max(now, record.observed_at or now)
    return replace(record, order=order, ledger=ledger, observed_at=observed_at)


def explain(record: OrderRecord, write: Write, rejections: Iterable[Rejection]) -> Explanation:
    """Say why a request's units will not come."""
    requests = record.order.requests if record.order else ()
    lines = {id_ for each in requests if each.id == write.request for id_ in each.lines}
    rejected = lines & record.ledger.net_rejected().keys()
    if its := [each for each in rejections if rejected & each.lines.keys()]:
        grounds = Grounds(its[-1].cause)
        return Explanation(grounds, " ".join(filter(None, (_REJECTED[grounds], its[-1].note))))
    if lines & record.ledger.unfulfilled_again.keys():
        return _SENT_ALREADY
    reason = SkipReason.CANCELLED if record.status is Status.CANCELLED else record.skip_reason
    usual = Explanation(Grounds.NOT_SUPPLIED, "We do not supply these items.")
    return _SKIPPED.get(reason, usual) if reason else usual


def decide_rejection(rejection: Rejection, record: OrderRecord) -> tuple[Look, Decision]:
    """Follow a rejection, which the shop learns of when its request is returned."""
    units, ledger = Counter(rejection.lines), record.ledger
    with_us = units_in(record.order.requests if record.order else (), *WITH_US)
    if units & ledger.net_rejected() & with_us and not record.status.closed:
        return Look(), Decision(reason=ShipmentsReason.REQUEST_OPEN)
    is_known = bool(units & Counter(ledger.rejected_then_refunded))
    look = Look(parcels=[KnownParcel(number=rejection.key)] * is_known)
    return look, Decision(state=ShipmentState.CONFIRMED)


def _is_ours_to_answer(record: OrderRecord, channel: Channel) -> bool:
    if not channel.service_location or channel.mode is Mode.SHADOW or record.void:
        return False
    is_others = record.skip_reason in _NOT_OURS_TO_ANSWER or skipping.is_too_early(record, channel)
    return record.imported or not is_others


def _shares(
    record: OrderRecord, order: Order
) -> Iterator[tuple[FulfillmentRequest, Counter[str], Counter[str]]]:
    """Yield each request with its units that go, and those of them that have left already."""
    has_left = requested.unreported(order, record.ledger)
    unrejected = units_in(order.requests, *WITH_US) - record.ledger.net_rejected()
    can_go = has_left + (record.units.left & (unrejected - has_left))
    for request in order.requested(*WITH_US):
        lines = Counter(request.lines)
        yield request, can_go & lines, has_left & lines
        can_go, has_left = can_go - lines, has_left - lines


def _action(
    record: OrderRecord,
    order: Order,
    channel: Channel,
    state: RequestState,
    can_go: bool,
    has_left: bool,
) -> Action | None:
    if state is RequestState.ACCEPTED:
        # A request that was never imported may be one that an earlier system is shipping.
        return Action.CLOSE if record.imported and not can_go else None
    if state is RequestState.CANCEL_REQUESTED:
        if has_left:
            return Action.DECLINE_CANCELLATION
        # Only the user knows whether a unit that was announced can still be stopped.
        return None if can_go and record.imported else Action.ACCEPT_CANCELLATION
    if not can_go or order.test or order.payment_failed:
        return Action.DECLINE
    # A request does not prove payment.
    return Action.ACCEPT if order.counts_as_paid(channel.ship_unpaid) else None


def _to_submit(record: OrderRecord, order: Order, channel: Channel) -> list[FulfillmentRequest]:
    if not (channel.request_fulfillment and order.paid) or order.test:
        return []
    # What the merchant has taken back looks unrequested too, so no line is requested twice.
    return [
        each
        for each in order.requested(RequestState.UNREQUESTED)
        if record.units.unrequested.keys() & each.lines and not order.once_requested & {*each.lines}
    ]
