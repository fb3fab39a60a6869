"""How a copy of an order changes its record, and whether the order is ours to ship."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from domain.channels import Channel, Mode
from domain.events import EventType
from domain.order_records import OrderRecord, SkipReason, Step
from domain.orders import FoundBy, Order, Sighting, Status
from domain.portfolio import Portfolio
from domain.privacy import buyer_mark
from domain.tiers import Polling, Tier

_DORMANT_AFTER = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Discovery:
    """The circumstances in which orders were fetched."""

    found_by: FoundBy | None
    tier: Tier | None
    at: datetime
    # They were there before Sooner first looked, so their age is no measure of Sooner.
    backlog: bool = False
    # The same for each order placed before this, where a platform tells of orders of any age.
    backlog_before: datetime | None = None

    @classmethod
    def at_shop(cls, channel: Channel, by: FoundBy, polling: Polling, now: datetime) -> Self:
        return cls(by, channel.tier(polling, now), now, backlog_before=channel.added_at)


def is_stale(record: OrderRecord, sighting: Sighting) -> bool:
    if record.order is None or record.observed_at is None or sighting.removed:
        return False
    if sighting.undated and sighting.order and ties(record, sighting):
        # The platform will be asked. Until then the only safe change is one that ships nothing.
        return record.imported or sighting.order.shippable or not record.order.shippable
    # An unreadable copy has no version to trust, so only the time of its fetch counts.
    modified_at = (sighting.order or record.order).modified_at
    return (modified_at, sighting.observed_at) < (record.order.modified_at, record.observed_at)


def ties(record: OrderRecord, sighting: Sighting) -> bool:
    """Whether two different copies claim the same second."""
    known, offered = record.order, sighting.order
    if known is None or offered is None or known.modified_at != offered.modified_at:
        return False
    merged = offered.over(known)
    return (merged.without_buyer() if record.erased_at else merged) != known


def absorb(record: OrderRecord, sighting: Sighting, discovery: Discovery) -> OrderRecord:
    """Take in a copy that is not stale."""
    if not record.steps:
        record = replace(record, found_by=discovery.found_by, tier=discovery.tier)
    if sighting.removed:
        at = sighting.observed_at
        return replace(record, removed_at=max(at, record.removed_at or at))
    if sighting.order is None:
        return replace(
            record, problem=sighting.problem, buyer=record.buyer or buyer_mark(sighting.buyer_id)
        )
    known = record.order
    order = sighting.order.over(known) if known else sighting.order
    if known and sighting.blind_to_holds:
        order = _keeping_holds(order, known)
    record = replace(record, order=order, observed_at=sighting.observed_at, problem=None)
    record = replace(record, buyer=buyer_mark(order.buyer_id))
    if known is None:
        # A shop that was erased has come back. Its markers say what must stay erased.
        record = replace(record, erased_at=None)
    predates = not (known or sighting.just_placed) and _predates(order, discovery)
    age_at_change = order.modified_at - (order.paid_at or order.placed_at)
    if predates and age_at_change > _DORMANT_AFTER and not sighting.of_any_age:
        record = replace(record, dormant=True)
    if record.found_at or record.removed or not order.shippable:
        return record
    # An order that was seen held back has been waiting only since the change that freed it.
    wait = _since(order.modified_at, discovery.at) if known else _wait(order, discovery.at)
    return replace(
        record,
        found_by=discovery.found_by,
        tier=discovery.tier,
        found_at=discovery.at,
        wait_seconds=None if discovery.backlog or predates else wait,
    )


def hand_over(record: OrderRecord, imported_at: datetime) -> OrderRecord:
    """Note that another system imported the order, which rules out importing it here."""
    if record.imported or (order := record.order) is None:
        return record
    record = replace(record, imported_elsewhere_at=imported_at)
    if record.wait_counts and record.wait_seconds is not None:
        return record
    return replace(
        record,
        found_by=None,
        tier=None,
        found_at=imported_at,
        wait_seconds=_wait(order, imported_at),
        wait_counts=True,
    )


def judge(
    record: OrderRecord, channel: Channel, portfolio: Portfolio, now: datetime
) -> OrderRecord:
    """Give the verdict of `channel`. An import is never taken back."""
    if channel.key not in record.seen_by:
        record = replace(record, seen_by=(*record.seen_by, channel.key))
    if not record.imported:
        lines = record.order.lines if record.order else ()
        products = {line.line_id: p for line in lines if (p := portfolio.product_for(line))}
        reason = _skip_reason(record, channel, products)
        is_ours = reason in (None, SkipReason.SHADOW)
        if channel.key == record.channel or _takes_over(record, reason):
            record = replace(
                record,
                channel=channel.key,
                products=products,
                skip_reason=reason,
                imported_at=None if reason else now,
                wait_counts=record.wait_counts or is_ours,
            )
    last = record.steps[-1] if record.steps else None
    if last and (last.skip_reason, last.status) == (record.skip_reason, record.status):
        return record
    step = Step(at=now, skip_reason=record.skip_reason, status=record.status)
    return replace(record, steps=(*record.steps, step))


def announcement(before: OrderRecord, after: OrderRecord) -> EventType | None:
    """The user's system hears only of orders that it was told to ship."""
    if not after.imported:
        return None
    if not before.imported:
        return EventType.ORDER_IMPORTED
    if after.status is Status.CANCELLED and before.status is not Status.CANCELLED:
        return EventType.ORDER_CANCELLED
    return EventType.ORDER_UPDATED if after.view() != before.view() else None


def _skip_reason(
    record: OrderRecord, channel: Channel, products: dict[str, str]
) -> SkipReason | None:
    order = record.order
    if record.imported_elsewhere_at:
        return SkipReason.HANDLED_ELSEWHERE
    if record.removed:
        return SkipReason.CANCELLED
    if order is None or record.problem:
        return SkipReason.UNREADABLE
    too_early = order.placed_at < channel.import_from if channel.import_from else record.dormant
    if order.shipped_by_platform or too_early:
        return SkipReason.HANDLED_ELSEWHERE
    if order.test:
        return SkipReason.TEST
    if order.status in (Status.CANCELLED, Status.CANCEL_REQUESTED):
        return SkipReason.CANCELLED
    if order.status is Status.SHIPPED:
        return SkipReason.ALREADY_SHIPPED
    if not order.paid:
        return SkipReason.UNPAID
    ours = [line for line in order.lines if line.line_id in products or not channel.portfolio_only]
    if order.lines and not ours:
        return SkipReason.NOT_IN_PORTFOLIO
    if not any(line.quantity_to_ship for line in ours):
        return SkipReason.ALREADY_SHIPPED
    return SkipReason.SHADOW if channel.mode is Mode.SHADOW else None


_CHANNELS_OWN = (SkipReason.NOT_IN_PORTFOLIO, SkipReason.SHADOW, SkipReason.HANDLED_ELSEWHERE)


def _takes_over(record: OrderRecord, reason: SkipReason | None) -> bool:
    """Whether a second channel of the same account overrules the one that holds the order."""
    if record.skip_reason is SkipReason.HANDLED_ELSEWHERE:
        # Connecting an account again must not forget that another system ships this order.
        return False
    both_decline = reason in _CHANNELS_OWN and record.skip_reason in _CHANNELS_OWN
    return reason is not record.skip_reason and not both_decline


def _keeping_holds(order: Order, known: Order) -> Order:
    """While an order is unchanged, what an earlier copy told of its held lines still stands."""
    to_ship = {line.line_id: line.quantity_to_ship for line in known.lines}
    if order.modified_at != known.modified_at or not any(to_ship.values()):
        return order
    lines = tuple(
        line.model_copy(update={"quantity_to_ship": to_ship[line.line_id]})
        if to_ship.get(line.line_id, line.quantity_to_ship) < line.quantity_to_ship
        else line
        for line in order.lines
    )
    return order.model_copy(update={"lines": lines})


def _predates(order: Order, discovery: Discovery) -> bool:
    return discovery.backlog_before is not None and order.placed_at < discovery.backlog_before


def _wait(order: Order, until: datetime) -> float:
    """The time that a buyer takes to pay is not Sooner's."""
    if order.paid_at and order.placed_at < order.paid_at <= until:
        return _since(order.paid_at, until)
    return _since(order.placed_at, until)


def _since(start: datetime, end: datetime) -> float:
    # The platform's clock may be ahead of ours.
    return max(0.0, round((end - start).total_seconds(), 3))
