"""What became of each shipment, and which need somebody."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, func, select, text
from sqlalchemy.dialects.postgresql import distinct_on

from db.database import Transaction
from db.shipping.shipments import PENDING, UNCONFIRMED
from db.statements import in_seconds
from db.tables import channels, orders, rejections, shipments
from db.tables.of_orders import TO_SHIP_BY
from domain.channels import State
from domain.reports import ShipmentsReport
from domain.shipments.records import Reason, ShipmentState, Shipping
from domain.status import Stuck, Unshipped

_WEEK = timedelta(days=7)
# One that the platform has in part cannot be withdrawn, and must not alert for good.
_FAILURE_TOLD_FOR = timedelta(days=3)
# By then it has been dealt with in some other way.
_UNSHIPPED_TOLD_FOR = timedelta(days=14)
_STATE, _REASON = shipments.c.state, shipments.c.reason


async def report(
    tx: Transaction, now: datetime, *, since: datetime | None = None
) -> ShipmentsReport:
    since = since or now - _WEEK
    took = in_seconds(shipments.c.since - shipments.c.created_at)
    quantiles = (func.percentile_cont(share).within_group(took) for share in (0.5, 0.9))
    query = select(_STATE, _REASON, func.count(), *quantiles).group_by(_STATE, _REASON)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    p50 = p90 = None
    for state, reason, count, *times in await tx.execute(query.where(counts_since(since))):
        counts[state][reason or "sending"] = count
        if state == ShipmentState.CONFIRMED:
            p50, p90 = times
    return ShipmentsReport(
        since=since,
        total=sum(reasons.total() for reasons in counts.values()),
        **{state.value: counts[state].total() for state in ShipmentState},
        pending_by_reason=dict(sorted(counts[ShipmentState.PENDING].items())),
        failed_by_reason=dict(sorted(counts[ShipmentState.FAILED].items())),
        p50_seconds=p50,
        p90_seconds=p90,
    )


def is_stuck(shipping: Shipping, now: datetime) -> ColumnElement[bool]:
    """It has lately failed, or has long been pending."""
    is_news = (shipments.c.since > now - _FAILURE_TOLD_FOR) | (_REASON == Reason.PERMISSION_MISSING)
    waited = shipments.c.since < now - timedelta(seconds=shipping.waiting_seconds)
    return UNCONFIRMED & (((_STATE == ShipmentState.FAILED) & is_news) | (PENDING & waited))


def is_unshipped(shipping: Shipping, now: datetime) -> ColumnElement[bool]:
    """Of an order that is near or past `ship_by`, and has units to ship."""
    closed = select(channels.c.key).where(channels.c.state == State.CLOSED)
    near = now + timedelta(seconds=shipping.near_ship_by_seconds)
    due = orders.c.ship_by.between(now - _UNSHIPPED_TOLD_FOR, near)
    return and_(text(TO_SHIP_BY), due, orders.c.channel.not_in(closed))


def counts_since(since: datetime) -> ColumnElement[bool]:
    return (shipments.c.created_at >= since) | PENDING


async def are_used(tx: Transaction) -> bool:
    return bool(await tx.scalar(select(exists().select_from(shipments))))


async def stuck(tx: Transaction, shipping: Shipping, now: datetime) -> list[Stuck]:
    groups = (shipments.c.channel, _STATE, _REASON)
    query = select(*groups, func.count(), func.min(shipments.c.key)).where(is_stuck(shipping, now))
    return [
        Stuck(channel, ShipmentState(state), reason and Reason(reason), count, example)
        for channel, state, reason, count, example in await tx.execute(
            query.group_by(*groups).order_by(*groups)
        )
    ]


async def untold_rejections(tx: Transaction, now: datetime) -> list[Stuck]:
    """Return those that have lately failed, so that the seller does not know of them."""
    its = rejections.c
    failed = (its.state == ShipmentState.FAILED) & (its.since > now - _FAILURE_TOLD_FOR)
    query = select(its.channel, its.reason, func.count(), func.min(its.key)).where(failed)
    rows = await tx.execute(
        query.group_by(its.channel, its.reason).order_by(its.channel, its.reason)
    )
    return [
        Stuck(key, ShipmentState.FAILED, Reason(why), count, one) for key, why, count, one in rows
    ]


async def unshipped(tx: Transaction, shipping: Shipping, now: datetime) -> list[Unshipped]:
    """None at all where the user's system tells the platforms itself."""
    if not await are_used(tx):
        return []
    count = func.count().over(partition_by=orders.c.platform)
    query = select(orders.c.platform, count, orders.c.platform_order_id, orders.c.ship_by).where(
        is_unshipped(shipping, now)
    )
    first = query.ext(distinct_on(orders.c.platform)).order_by(orders.c.platform, orders.c.ship_by)
    return [Unshipped(*row) for row in await tx.execute(first)]
