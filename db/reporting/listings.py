"""Count and filter the dashboard's lists, and read them a page at a time."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, case, func, or_, select

from db import counters
from db.connections import channels as channel_rows
from db.database import Transaction, plan_afresh
from db.inventory import stock
from db.monitoring import detections as detection_rows
from db.outbox import deliveries as delivery_rows
from db.outbox import receipts
from db.pagination import PAGE_ROWS, Listed
from db.reporting import shipment_reports, status
from db.reporting.channel_health import Conditions
from db.sales import order_rows, order_search, untaken
from db.shipping import shipments as shipment_rows
from db.shops import inbox as inbox_rows
from db.statements import among, filters
from db.tables import (
    channels,
    deliveries,
    detections,
    handovers,
    inbox,
    orders,
    polls,
    shipments,
    stock_counts,
    tallies,
)
from domain.connections.channels import Channel
from domain.intake.inbox import InboxRow, RowState
from domain.monitoring.restocks import Detection, Drop
from domain.order_records import OrderRecord, SkipReason
from domain.orders import Status
from domain.outbox.deliveries import DeliveryState, DeliveryView
from domain.outbox.handovers import HandoverFate
from domain.reporting.status import ChannelHealth
from domain.sales.order_filters import Only, OrderSearch
from domain.shipping.records import Shipment, Shipping
from domain.values import LONG_AGO

_Rows = Listed[Row[*tuple[Any, ...]]]

# Fewer orders than this are found first and then sorted. Walking back through all could take long.
_SPARSE = 20_000
_DISMISSED = handovers.c.dismissed_at.is_not(None)
_FATE = handovers.c.fate
_RECEIPTS = {
    Only.WAITING: _FATE == HandoverFate.IN_FLIGHT,
    Only.UNTAKEN: receipts.UNTAKEN,
    Only.DROPPED: _FATE.in_([HandoverFate.UNDELIVERABLE, HandoverFate.EXPIRED]) & ~_DISMISSED,
    Only.DISMISSED: _DISMISSED,
}


async def of_orders(
    tx: Transaction, wanted: list[ColumnElement[bool]], page: int, size: int = PAGE_ROWS
) -> Listed[OrderRecord]:
    """Return a page of orders, the latest first. `wanted` comes from `order_conditions`."""
    found = select(orders.c.id).where(*wanted)
    await plan_afresh(tx)
    place = await _place(tx, found, page, size)
    id_ = (found.offset(0) if place.total < _SPARSE else found).subquery().c.id
    ids = await tx.scalars(select(id_).order_by(id_.desc()).offset(place.skipped).limit(size))
    return place.holding((await order_rows.read(tx, among(orders.c.id, ids)))[::-1])


async def of_due_orders(
    tx: Transaction, wanted: list[ColumnElement[bool]], page: int, shipping: Shipping
) -> tuple[Listed[OrderRecord], dict[str, datetime]]:
    """Return a page of orders, the first due first, and by key when each is due."""
    due_at = shipment_reports.due_at(shipping).label("due_at")
    await plan_afresh(tx)
    rows = await paged(
        tx, select(orders.c.id, due_at).where(*wanted).order_by(due_at, orders.c.id), page
    )
    records = await order_rows.by_id(tx, among(orders.c.id, (row.id for row in rows.items)))
    found = [(records[id_], at) for id_, at in rows.items if id_ in records]
    return rows.holding([record for record, _ in found]), {record.key: at for record, at in found}


async def too_early(
    tx: Transaction, channel: str, since: datetime = LONG_AGO
) -> tuple[int, datetime | None]:
    """Count the open orders from before the channel's `import_from`, and date the first."""
    placed_at = orders.c.platform_order_created_at
    its = {"channel": channel, "skip_reason": SkipReason.BEFORE_IMPORT_FROM, "status": Status.OPEN}
    query = select(func.count(), func.min(placed_at)).where(
        *filters(orders, its), placed_at >= since
    )
    count, first = (await tx.execute(query)).one()
    return count, first


def order_conditions(
    search: OrderSearch, shipping: Shipping, now: datetime
) -> list[ColumnElement[bool]]:
    wanted, since = order_rows.passing(search), search.seen_from
    if search.q:
        wanted.append(order_search.fitting(search.q))
    if since:
        wanted.append(orders.c.first_seen_at >= since)
    match search.only:
        case Only.UNSHIPPED:
            wanted.append(shipment_reports.is_unshipped(shipping, now))
        case Only.UNREADABLE:
            wanted.append(status.lately_unreadable(now))
        case Only.TAKEN:
            others = _with_receipt(receipts.NOT_DELIVERED, since)
            wanted += [orders.c.skip_reason.is_(None), orders.c.id.not_in(others)]
        case Only():
            wanted.append(orders.c.id.in_(_with_receipt(_RECEIPTS[search.only], since)))
    return wanted


def _with_receipt(which: ColumnElement[bool], since: datetime | None) -> Select[int]:
    return untaken.orders_with(which, *([handovers.c.first_seen_at >= since] if since else []))


async def of_channels(
    tx: Transaction,
    healths: Conditions,
    page: int,
    size: int = PAGE_ROWS,
    *,
    any_of: Collection[ChannelHealth] = (),
    keys: Collection[str] | None = None,
    also: Collection[ColumnElement[bool]] = (),
    **equal: object,
) -> Listed[tuple[Channel, ChannelHealth]]:
    wanted = [*filters(channels, equal), *also]
    if any_of:
        wanted.append(or_(*(healths[each] for each in any_of)))
    if keys is not None:
        wanted.append(among(channels.c.key, keys))
    health = case(*((holds, name) for name, holds in healths.items())).label("health")
    query = select(channels, health).where(*wanted).order_by(channels.c.key)
    rows = await paged(tx, query, page, size)
    return rows.holding([(channel_rows.from_row(r), ChannelHealth(r.health)) for r in rows.items])


async def of_polls(tx: Transaction, channel: str, page: int, size: int) -> _Rows:
    latest = select(polls).where(polls.c.channel == channel).order_by(polls.c.started_at.desc())
    return await paged(tx, latest, page, size)


async def of_inbox(
    tx: Transaction, state: RowState, page: int, size: int = PAGE_ROWS, **equal: object
) -> Listed[InboxRow]:
    wanted = [inbox_rows.in_state(state), *filters(inbox, equal)]
    query = select(*inbox_rows.SHOWN).where(*wanted).order_by(inbox.c.id)
    rows = await paged(tx, query, page, size)
    return rows.holding([InboxRow(**row._mapping) for row in rows.items])


async def of_refused_webhooks(tx: Transaction, since: datetime, page: int) -> tuple[_Rows, int]:
    """Return a page of hourly counts of bad signatures, the latest first, and their total."""
    theirs = (
        tallies.c.subject == counters.BAD_SIGNATURES,
        tallies.c.hour >= counters.hour_of(since),
    )
    query = select(tallies).where(*theirs).order_by(tallies.c.hour.desc(), tallies.c.label)
    webhooks = await tx.scalar(select(func.sum(tallies.c.total)).where(*theirs))
    return await paged(tx, query, page), int(webhooks or 0)


async def of_deliveries(
    tx: Transaction, state: DeliveryState, page: int, **equal: object
) -> Listed[DeliveryView]:
    query = select(deliveries).where(delivery_rows.IN_STATE[state], *filters(deliveries, equal))
    rows = await paged(tx, query.order_by(deliveries.c.position, deliveries.c.endpoint), page)
    return rows.holding([delivery_rows.view(row) for row in rows.items])


async def of_detections(
    tx: Transaction,
    page: int,
    size: int = PAGE_ROWS,
    *,
    since: datetime | None = None,
    unannounced_by: Collection[Drop] = (),
    **equal: object,
) -> Listed[Detection]:
    since = since or LONG_AGO
    wanted = [detections.c.detected_at >= since, *filters(detections, equal)]
    if unannounced_by:
        wanted.append(detections.c.id.in_(detection_rows.unannounced(since, unannounced_by)))
    query = select(detections).where(*wanted).order_by(detections.c.id.desc())
    rows = await paged(tx, query, page, size)
    return rows.holding(await detection_rows.views(tx, rows.items))


async def of_shipments(
    tx: Transaction,
    page: int,
    size: int = PAGE_ROWS,
    *,
    stuck_by: tuple[Shipping, datetime] | None = None,
    customer: str | None = None,
    since: datetime | None = None,
    **equal: object,
) -> Listed[tuple[Shipment, str | None]]:
    """Return a page of shipments, the latest first, each with its order's number."""
    wanted = filters(shipments, equal)
    if stuck_by:
        wanted.append(shipment_reports.is_stuck(*stuck_by))
    if since:
        wanted.append(shipment_reports.counts_since(since))
    if customer:
        theirs = select(channels.c.key).where(channels.c.customer == customer)
        wanted.append(shipments.c.channel.in_(theirs))
    await plan_afresh(tx)
    query = select(shipments).where(*wanted).order_by(shipments.c.id.desc())
    rows = await paged(tx, query, page, size)
    named = select(orders.c.id, orders.c.number)
    named = named.where(among(orders.c.id, (row.order_id for row in rows.items)))
    numbers = dict((await tx.execute(named)).all())
    return rows.holding([(shipment_rows.from_row(r), numbers.get(r.order_id)) for r in rows.items])


async def of_stock(tx: Transaction, page: int, part: str | None, sold_out: bool | None) -> _Rows:
    query = stock.STOCK.order_by(stock_counts.c.product)
    if part:
        query = query.where(
            stock_counts.c.product.collate("default").icontains(part, autoescape=True)
        )
    if sold_out is not None:
        query = query.where((stock.AVAILABLE <= 0) == sold_out)
    return await paged(tx, query, page)


async def paged(
    tx: Transaction, query: Select[*tuple[Any, ...]], page: int, size: int = PAGE_ROWS
) -> _Rows:
    place = await _place(tx, query, page, size)
    return place.holding((await tx.execute(query.offset(place.skipped).limit(size))).all())


async def _place(
    tx: Transaction, query: Select[*tuple[Any, ...]], page: int, size: int
) -> Listed[Any]:
    total = await tx.scalar(select(func.count()).select_from(query.order_by(None).subquery()))
    return Listed.at(page, total or 0, size)
