"""Report what became of each shipment, and which need attention."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, case, exists, func, literal, select
from sqlalchemy.dialects.postgresql import distinct_on

from db.database import Transaction
from db.shipping.shipments import PENDING, UNCONFIRMED
from db.statements import filters, in_seconds
from db.tables import channels, orders, rejections, shipments
from domain.connections.channels import State
from domain.orders import Status
from domain.reporting.reports import ShipmentsReport
from domain.reporting.status import Stuck, Unshipped, Warned
from domain.shipping.records import ShipmentsReason, ShipmentState, Shipping

_WEEK = timedelta(days=7)
# A failure is reported only this long if its order has ended, since nothing can fix it then.
_ENDED_REPORTED_FOR = timedelta(days=3)
_CORRECTABLE_FOR = timedelta(hours=72)
_CLOSED_CHANNELS = select(channels.c.key).where(channels.c.state == State.CLOSED)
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
    """Match the shipments that have failed, or have been pending for too long."""
    its = shipments.c
    # A retry does not make it younger. A correction does, since the platform had the parcel.
    given_at = case((func.cardinality(its.replaces) > 0, its.since), else_=its.created_at)
    waited = given_at < now - timedelta(seconds=shipping.waiting_seconds)
    return UNCONFIRMED & (_has_failed(shipments, now) | (PENDING & waited))


def is_unshipped(shipping: Shipping, now: datetime) -> ColumnElement[bool]:
    """Match the orders that have units to ship, and are near or past their deadline."""
    near = now + timedelta(seconds=shipping.near_ship_by_seconds)
    is_open = orders.c.channel.not_in(_CLOSED_CHANNELS)
    return orders.c.has_units_to_ship & (due_at(shipping) <= near) & is_open


def due_at(shipping: Shipping) -> ColumnElement[datetime]:
    """Return `ship_by`, or else a deadline that runs from when the order could be shipped."""
    its = orders.c
    ready_at = its.found_at - its.wait_seconds * literal(timedelta(seconds=1))
    ready_at = func.least(its.imported_at, func.coalesce(ready_at, its.platform_order_created_at))
    return func.coalesce(its.ship_by, ready_at + timedelta(seconds=shipping.ship_within_seconds))


def _has_failed(reports: Table, now: datetime) -> ColumnElement[bool]:
    its = reports.c
    is_open = exists().where(
        orders.c.id == its.order_id, orders.c.status.in_([Status.OPEN, Status.CANCEL_REQUESTED])
    )
    matters = (its.since > now - _ENDED_REPORTED_FOR) | (
        its.reason == ShipmentsReason.PERMISSION_MISSING
    )
    matters |= is_open & its.channel.not_in(_CLOSED_CHANNELS)
    return (its.state == ShipmentState.FAILED) & matters


def counts_since(since: datetime) -> ColumnElement[bool]:
    return (shipments.c.created_at >= since) | PENDING


async def are_used(tx: Transaction, channel: str | None = None) -> bool:
    some = select(shipments.c.id).where(*filters(shipments, {"channel": channel}))
    return bool(await tx.scalar(select(some.exists())))


async def stuck(tx: Transaction, shipping: Shipping, now: datetime) -> list[Stuck]:
    groups = (shipments.c.channel, _STATE, _REASON)
    query = select(*groups, func.count(), func.min(shipments.c.key)).where(is_stuck(shipping, now))
    return [
        Stuck(channel, ShipmentState(state), reason and ShipmentsReason(reason), count, example)
        for channel, state, reason, count, example in await tx.execute(
            query.group_by(*groups).order_by(*groups)
        )
    ]


async def warned(tx: Transaction, now: datetime) -> list[Warned]:
    """Return the shipments that a platform warned of, while there is time to correct them."""
    its = shipments.c
    query = select(its.channel, func.count(), func.min(its.key)).group_by(its.channel)
    query = query.where(its.warning.is_not(None), its.sent, its.since > now - _CORRECTABLE_FOR)
    return [Warned(*row) for row in await tx.execute(query.order_by(its.channel))]


async def failed_rejections(tx: Transaction, now: datetime) -> list[Stuck]:
    """Return the rejections that have failed, so that the seller does not know of them."""
    its, failed = rejections.c, _has_failed(rejections, now)
    query = select(its.channel, its.reason, func.count(), func.min(its.key)).where(failed)
    rows = await tx.execute(
        query.group_by(its.channel, its.reason).order_by(its.channel, its.reason)
    )
    return [
        Stuck(key, ShipmentState.FAILED, ShipmentsReason(why), count, one)
        for key, why, count, one in rows
    ]


async def unshipped(tx: Transaction, shipping: Shipping, now: datetime) -> list[Unshipped]:
    """Return the late orders by platform, or none if no shipment is sent through Sooner."""
    if not await are_used(tx):
        return []
    count, due = func.count().over(partition_by=orders.c.platform), due_at(shipping).label("due")
    query = select(orders.c.platform, count, orders.c.platform_order_id, due)
    query = query.where(is_unshipped(shipping, now)).order_by(orders.c.platform, due)
    first = query.ext(distinct_on(orders.c.platform))
    return [Unshipped(*row) for row in await tx.execute(first)]
