"""Apply a copy of an order to its record, and decide whether the order is the user's to ship."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from domain.connections.channels import Channel, Mode
from domain.connections.portfolio import Portfolio
from domain.events import EventType
from domain.order_records import OrderRecord, SkipReason, Step
from domain.orders import FoundBy, Order, Sighting, Status, Unpaid
from domain.polling.polls import Backlog
from domain.polling.tiers import Polling, Tier
from domain.sales import skipping
from domain.sales.privacy import buyer_mark
from domain.sales.requests import WITH_US, RequestState, units_in
from domain.sales.units import entering, stock

_DORMANT_AFTER = timedelta(days=30)
_RECALLS = {
    SkipReason.CANCELLED: EventType.ORDER_CANCELLED,
    SkipReason.CANCEL_REQUESTED: EventType.ORDER_UPDATED,
    SkipReason.ON_HOLD: EventType.ORDER_UPDATED,
    SkipReason.ALREADY_SHIPPED: EventType.ORDER_UPDATED,
}
# What an order's view has that it lacked in the first edition.
_GAINED: dict[str, Any] = {
    **dict.fromkeys(("delivery", "cautions", "amounts", "shipments", "parent_order_id"), True),
    "ship_to": {"house_number", "district"},
    "lines": {
        "__all__": {
            *("options", "paid", "requires_shipping", "part_of", "exact_quantity"),
            *("quantity_shipped", "quantity_refunded", "quantity_held", "quantity_elsewhere"),
        }
    },
}


@dataclass(frozen=True, slots=True)
class Discovery:
    """A discovery says how and when orders were fetched."""

    found_by: FoundBy | None
    # The channel's tier before these orders made it active, since that is the one they waited in.
    tier: Tier | None
    at: datetime
    # They were there before Sooner first looked, so their age is no measure of Sooner.
    backlog: bool = False
    # Orders placed before this are backlog too, where a platform reports orders of any age.
    backlog_before: datetime | None = None

    @classmethod
    def at_shop(cls, channel: Channel, by: FoundBy, polling: Polling, now: datetime) -> Self:
        return cls(by, channel.tier(polling, now), now, backlog_before=channel.added_at)

    @classmethod
    def of_poll(
        cls,
        channel: Channel,
        by: FoundBy,
        tier: Tier,
        now: datetime,
        backlog: Backlog,
        *,
        is_first: bool,
    ) -> Self:
        if backlog is Backlog.PLACED_EARLIER:
            return cls(by, tier, now, backlog_before=channel.added_at)
        return cls(by, tier, now, backlog=is_first)


def is_stale(record: OrderRecord, sighting: Sighting) -> bool:
    if record.modified_at is None or record.observed_at is None or sighting.removed:
        return False
    offered, was_shippable = sighting.order, bool(record.order and record.order.shippable)
    if offered and sighting.undated and ties(record, sighting):
        # The platform will be asked. Until then the only safe change is one that ships nothing.
        return record.imported or record.void or offered.shippable or not was_shippable
    if offered and sighting.incomplete and record.status.closed and offered.status is record.status:
        # Nothing is urgent, and the whole copy will be asked for.
        return True
    # An unreadable copy may have no version to trust. Then only the time of its fetch counts.
    modified_at = offered.modified_at if offered else sighting.changed_at or record.modified_at
    return (modified_at, sighting.observed_at) < (record.modified_at, record.observed_at)


def ties(record: OrderRecord, sighting: Sighting) -> bool:
    """Return whether two different copies claim the same second."""
    known, offered = record.order, sighting.order
    if offered is None or offered.modified_at != record.modified_at:
        return False
    if known is None or record.cancelled_at:
        return offered.status is not Status.CANCELLED
    merged = record.but(order=offered.over(known))
    if record.erased_at or record.expired_at or record.buyer_dropped:
        return merged.dropping_buyer().order != record.dropping_buyer().order
    return merged.order != known


def absorb(
    record: OrderRecord,
    sighting: Sighting,
    discovery: Discovery,
    ship_unpaid: Collection[Unpaid],
    unsent: Mapping[str, int],
) -> OrderRecord:
    """Apply a copy that is not stale. `unsent` has the shipped units that it cannot show yet."""
    if not record.steps:
        record = record.but(found_by=discovery.found_by, tier=discovery.tier)
    if sighting.removed:
        at = sighting.observed_at
        return record.but(removed_at=max(at, record.removed_at or at))
    if sighting.order is None:
        return _with_unreadable(record, sighting)
    known = record.order
    record = _with_readable(record, sighting, sighting.order, discovery.at, unsent)
    order = record.order
    assert order, "it has just been given one"
    predates = not (known or sighting.just_placed) and _predates(order, discovery)
    if predates and order.placed_at + _DORMANT_AFTER < (discovery.backlog_before or discovery.at):
        record = record.but(dormant=True)
    if record.found_at or record.imported or record.removed or not order.is_ready(ship_unpaid):
        return record
    # An order that was seen held back has been waiting only since the change that freed it.
    wait = _since(order.modified_at, discovery.at) if known else _wait(order, discovery.at)
    if asked := [each.sent_at for each in order.requested(*WITH_US) if each.sent_at]:
        wait = min(wait, _since(min(asked), discovery.at))
    # A release that leaves the order's time as it was has no time, so the wait is unknown.
    is_undated = known and known.is_held and known.modified_at == order.modified_at and not asked
    return record.but(
        found_by=discovery.found_by,
        tier=discovery.tier,
        found_at=discovery.at,
        wait_seconds=None if discovery.backlog or predates or is_undated else wait,
    )


def _with_unreadable(record: OrderRecord, sighting: Sighting) -> OrderRecord:
    buyer = record.buyer or buyer_mark(sighting.buyer_id)
    record = record.but(problem=sighting.problem, buyer=buyer)
    if not sighting.cancels:
        return record
    changed_at = sighting.changed_at or record.modified_at or sighting.observed_at
    return record.but(cancelled_at=changed_at, observed_at=sighting.observed_at)


def _with_readable(
    record: OrderRecord,
    sighting: Sighting,
    order: Order,
    now: datetime,
    unsent: Mapping[str, int],
) -> OrderRecord:
    if (known := record.order) is None:
        # A shop that was erased has come back. Its markers say what must stay erased.
        record = record.but(erased_at=None)
    else:
        order = order.over(known)
        order = _keeping_holds(order, known) if sighting.blind_to_holds else order
        record = record.but(arrivals=record.arrivals | order.new_lines(known))
    return record.but(
        order=order,
        ledger=entering.after_copy(record, order, now, unsent),
        observed_at=sighting.observed_at,
        problem=None,
        cancelled_at=None,
        buyer=buyer_mark(order.buyer_id),
        buyer_dropped=None if record.buyer_dropped is None else False,
    )


def hand_over(record: OrderRecord, imported_at: datetime) -> OrderRecord:
    """Record that another system imported the order, which rules out importing it here."""
    if record.imported or (order := record.order) is None:
        return record
    record = record.but(imported_elsewhere_at=imported_at)
    if record.wait_counts and record.wait_seconds is not None:
        return record
    return record.but(
        found_by=None,
        tier=None,
        found_at=imported_at,
        wait_seconds=_wait(order, imported_at),
        wait_counts=True,
    )


def judge(
    record: OrderRecord, channel: Channel, portfolio: Portfolio, now: datetime
) -> OrderRecord:
    """Give the verdict of `channel`. An import is never taken back.

    For an order that is imported, `portfolio` is that of the channel which imported it.
    """
    if channel.key not in record.seen_by:
        record = record.but(seen_by=(*record.seen_by, channel.key))
    if record.imported:
        if channel.key == record.channel and channel.portfolio_only != record.portfolio_only:
            record = record.but(portfolio_only=channel.portfolio_only)
        record = _matched(record, portfolio) if needs_matching(record) else record
    else:
        matched = _matched(record.but(portfolio_only=channel.portfolio_only), portfolio)
        reason = skipping.reason(matched, channel)
        if channel.key == record.channel or _takes_over(record, matched, reason):
            record = matched.but(
                channel=channel.key,
                customer=channel.customer,
                skip_reason=reason,
                imported_at=None if reason else now,
                wait_counts=record.wait_counts or reason in (None, SkipReason.SHADOW),
            )
    record = _with_buyer_if_needed(stock.with_goods(record))
    record = record.but(arrivals=frozenset(), closed_at=_closed_at(record, now))
    if record.by_request or record.waiting_since:
        record = record.but(waiting_since=_waiting_since(record, now))
    step = Step(at=now, skip_reason=record.skip_reason, status=record.status)
    if record.steps and record.steps[-1].model_copy(update={"at": now, "change": None}) == step:
        return record
    return record.but(steps=(*record.steps, step))


def needs_matching(record: OrderRecord) -> bool:
    is_done = record.imported and record.status.closed and not record.arrivals
    return record.order is not None and not is_done


def announcement(before: OrderRecord, after: OrderRecord) -> EventType | None:
    """Return the event for this change, if any. Only imported orders have events."""
    if not after.imported:
        return None
    if not before.imported:
        return EventType.ORDER_IMPORTED
    if after.status is Status.CANCELLED and before.status is not Status.CANCELLED:
        return EventType.ORDER_CANCELLED
    return EventType.ORDER_UPDATED if has_changed(before, after) else None


def recall(before: OrderRecord, after: OrderRecord, channel: Channel) -> EventType | None:
    """Return the event that stops its parcel, in case its import was lost with a restore."""
    is_news = after.skip_reason is not before.skip_reason and after.order is not None
    is_ours = not (after.is_for_others or skipping.is_too_early(after, channel))
    if is_news and is_ours and after.skip_reason and channel.mode is not Mode.SHADOW:
        return _RECALLS.get(after.skip_reason)
    return None


def has_changed(before: OrderRecord, after: OrderRecord) -> bool:
    """Return whether the order's view differs, ignoring fields that an upgrade added."""
    was, now = before.view(), after.view()
    if not (before.order and after.order) or before.order.edition == after.order.edition:
        return was != now
    # A refund of money alone shows only in new fields.
    if now.amounts.refunded and after.order.modified_at > before.order.modified_at:
        return True
    return was.model_dump(exclude=_GAINED) != now.model_dump(exclude=_GAINED)


def _matched(record: OrderRecord, portfolio: Portfolio) -> OrderRecord:
    """Match lines to products. An imported line may have left, so only a swap changes its own."""
    products, contains = (
        (dict(record.products), dict(record.contains)) if record.imported else ({}, {})
    )
    rivals = {}
    for line in record.order.lines if record.order else ():
        id_, match = line.line_id, portfolio.match(line)
        if id_ in products and id_ not in record.arrivals and products[id_] != match.product:
            continue
        products.pop(id_, None)
        contains.pop(id_, None)
        if match.product:
            products[id_] = match.product
        elif match.products:
            rivals[id_] = list(match.products)
        if match.contains:
            contains[id_] = match.contains
    return record.but(products=products, contains=contains, rivals=rivals)


def _with_buyer_if_needed(record: OrderRecord) -> OrderRecord:
    is_idle = record.status.closed or record.skip_reason is SkipReason.UNPAID
    is_strangers = record.is_for_others and record.buyer_dropped is not None
    if is_strangers or (record.expired_at and is_idle):
        return record.dropping_buyer()
    return record.but(expired_at=None) if record.expired_at and not record.buyer_dropped else record


def _waiting_since(record: OrderRecord, now: datetime) -> datetime | None:
    if (order := record.order) is None:
        return None
    if record.skip_reason is SkipReason.UNPAID:
        # A shop that captures payments on fulfillment waits for the parcel.
        is_waiting = bool(order.requested(RequestState.SUBMITTED))
    else:
        forgotten = record.units.unrequested - units_in(order.requests, RequestState.ON_HOLD)
        is_waiting = bool(record.units.to_cancel or (forgotten and order.paid))
        is_waiting &= record.skip_reason in (None, SkipReason.NOT_REQUESTED)
    if not is_waiting:
        return None
    is_same_wait = record.steps and record.steps[-1].status is record.status
    return (record.waiting_since if is_same_wait else None) or now


def _closed_at(record: OrderRecord, now: datetime) -> datetime | None:
    if not record.status.closed:
        return None
    changed_at = record.removed_at if record.removed else record.modified_at
    return record.closed_at or min(now, changed_at or now)


_CHANNELS_OWN = (SkipReason.NOT_IN_PORTFOLIO, SkipReason.SHADOW, SkipReason.BEFORE_IMPORT_FROM)


def _takes_over(record: OrderRecord, matched: OrderRecord, reason: SkipReason | None) -> bool:
    """Return whether a second channel of the account overrules the one that holds the order."""
    if record.is_for_others != matched.is_for_others and not record.status.closed:
        return record.is_for_others
    if record.skip_reason is SkipReason.AMBIGUOUS_PRODUCT and reason in _CHANNELS_OWN:
        return False
    both_decline = reason in _CHANNELS_OWN and record.skip_reason in _CHANNELS_OWN
    return reason is not record.skip_reason and not both_decline


def _keeping_holds(order: Order, known: Order) -> Order:
    """Keep the held lines of an earlier copy, as long as the order is unchanged."""
    to_ship = {line.line_id: line.quantity_to_ship for line in known.lines}
    if order.modified_at != known.modified_at or not any(to_ship.values()):
        return order
    lines = []
    for line in order.lines:
        free = min(line.quantity_to_ship, to_ship.get(line.line_id, line.quantity))
        held = (line.quantity_held or 0) + line.quantity_to_ship - free
        lines.append(line.model_copy(update={"quantity_to_ship": free, "quantity_held": held}))
    return order.model_copy(update={"lines": tuple(lines)})


def _predates(order: Order, discovery: Discovery) -> bool:
    return discovery.backlog_before is not None and order.placed_at < discovery.backlog_before


def _wait(order: Order, until: datetime) -> float:
    """Return the seconds that the order waited, leaving out the time unpaid or on hold."""
    past = (at for at in (order.paid_at, order.release_at) if at and at <= until)
    return _since(max([order.placed_at, *past]), until)


def _since(start: datetime, end: datetime) -> float:
    # The platform's clock may be ahead of ours.
    return max(0.0, round((end - start).total_seconds(), 3))
