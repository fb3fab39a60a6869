"""Report the listings' states, how long they waited, and which need attention."""

import math
from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Integer, case, cast, func, select
from sqlalchemy.dialects.postgresql import distinct_on

from db.connections.channels import REACHES_LISTINGS
from db.database import Transaction
from db.inventory import listings, missing, stock
from db.inventory.listings import HOW_URGENT, IS_ON_SALE_SOLD_OUT, IS_TO_SEND, REASON, STATE
from db.jobs import JobKind
from db.quotas import budgets
from db.statements import in_seconds
from db.tables import channels, inventory_channels, inventory_waits
from db.tables import jobs as job_rows
from db.tables import listings as rows
from domain.connections.channels import InventorySync
from domain.inventory.counts import ProductWithListings
from domain.inventory.levels import Urgency
from domain.inventory.records import (
    InventoryReason,
    InventorySettings,
    ListingState,
)
from domain.platforms import Platforms, inventory_quotas
from domain.polling.polls import QUICK_TRIES
from domain.reporting.reports import InventoryReport, InventoryWaits, QuotaShortfall
from domain.reporting.status import OnSale, Troubled

_DAY = timedelta(days=1)
_SHOP = inventory_channels.c
_STOCK = stock.STOCK.subquery("stock")
_UNLIMITED = rows.c.sells_past_zero | rows.c.shows.is_(None)


def _is_beyond(available: ColumnElement[int]) -> ColumnElement[bool]:
    return ((rows.c.shows > 0) & (rows.c.shows > available)) | (_UNLIMITED & (available <= 0))


_SHOWS_MORE = (rows.c.shows > rows.c.should_show) | (_UNLIMITED & (rows.c.should_show == 0))
_PARTS = func.jsonb_each_text(
    func.coalesce(rows.c["contains"], func.jsonb_build_object(rows.c.product, 1))
).table_valued("key", "value")
_ITS_STOCK = stock.STOCK.subquery("its_stock")
_ITS_AVAILABLE = select(
    func.min(_ITS_STOCK.c.available // cast(_PARTS.c.value, Integer))
).select_from(_PARTS.join(_ITS_STOCK, _ITS_STOCK.c.product == _PARTS.c.key))
# No listing should show more than is available, so few need their products looked up.
IS_OVERSOLD = case((_SHOWS_MORE, _is_beyond(_ITS_AVAILABLE.scalar_subquery())), else_=False)


async def report(
    tx: Transaction, platforms: Platforms, now: datetime, *, since: datetime | None = None
) -> InventoryReport:
    since = since or now - _DAY
    groups = (STATE.label("state"), REASON.label("reason"), HOW_URGENT)
    counted = select(*groups, func.count(), func.count().filter(IS_OVERSOLD))
    states, reasons, pending, oversold = Counter[str](), Counter[str](), Counter[str](), 0
    for state, reason, urgency, count, beyond in await tx.execute(
        counted.where(rows.c.product.is_not(None)).group_by(*groups)
    ):
        states[state] += count
        reasons[reason] += count * bool(reason)
        pending[Urgency(urgency).name.lower()] += count * (state == ListingState.PENDING)
        oversold += beyond
    products, sold_out = (
        await tx.execute(select(func.count(), func.count().filter(_STOCK.c.available <= 0)))
    ).one()
    return InventoryReport(
        since=since,
        products=products,
        sold_out=sold_out,
        listings={state: states[state] for state in ListingState if states[state]},
        pending=dict(+pending),
        reasons=dict(sorted((+reasons).items())),
        oversold=oversold,
        unchecked_channels=await tx.scalar(select(func.count()).where(_SHOP.checked_at.is_(None)))
        or 0,
        sell_outs=await _waits(tx, inventory_waits.c.sell_out, since, now),
        other_changes=await _waits(tx, ~inventory_waits.c.sell_out, since, now),
        short=await short_quotas(tx, platforms, now),
    )


async def of_product(tx: Transaction, product: str) -> ProductWithListings:
    counted, orders = await stock.get(tx, product), await stock.orders_behind(tx, product)
    found = await listings.page(tx, "", None, products=[product])
    found += await missing.page(tx, missing.shown([product]))
    return ProductWithListings(**dict(counted), orders=orders, listings=[it for _, it in found])


def is_left_on_sale(syncing: InventorySettings, now: datetime) -> ColumnElement[bool]:
    waited = rows.c.since < now - timedelta(seconds=syncing.on_sale_seconds)
    is_lasting = ~IS_TO_SEND & REASON.is_distinct_from(InventoryReason.JUST_CHANGED.value)
    return IS_ON_SALE_SOLD_OUT & (is_lasting | waited)


async def on_sale(tx: Transaction, syncing: InventorySettings, now: datetime) -> list[OnSale]:
    found = select(channels.c.platform, REASON.label("reason"), rows.c.channel, rows.c.product)
    each = found.join_from(rows, channels).where(is_left_on_sale(syncing, now)).subquery().c
    groups = (each.platform, each.reason)
    query = select(*groups, func.count().over(partition_by=groups), each.channel, each.product)
    first = query.ext(distinct_on(*groups)).order_by(*groups, each.channel, each.product)
    return [
        OnSale(platform, reason and InventoryReason(reason), count, channel, product)
        for platform, reason, count, channel, product in await tx.execute(first)
    ]


async def short_quotas(
    tx: Transaction, platforms: Platforms, now: datetime
) -> list[QuotaShortfall]:
    found = []
    for platform in platforms.values():
        sizes = platform.inventory.batch_sizes
        for limit in inventory_quotas(platform):
            waiting = (IS_TO_SEND, rows.c.budget == limit.budget, HOW_URGENT == 0)
            by_call = select(func.count()).where(*waiting).group_by(rows.c.channel, rows.c.batch)
            if counts := (await tx.scalars(by_call)).all():
                needed = sum(math.ceil(count / sizes[limit.budget]) for count in counts)
                if needed > (left := max(0, (await budgets.state_of(tx, limit, now)).left)):
                    found.append(
                        QuotaShortfall(
                            budget=limit.budget,
                            sell_outs=sum(counts),
                            calls_needed=needed,
                            calls_left=left,
                            limit=limit.calls,
                        )
                    )
    return found


async def unsynced(tx: Transaction) -> list[Troubled]:
    key, its = channels.c.key, job_rows.c
    theirs = JobKind.CHECK_LISTINGS.of(key) | JobKind.SEND_LEVELS.of(key)
    query = select(key, channels.c.platform, its.last_error).ext(distinct_on(key))
    syncs = REACHES_LISTINGS & (channels.c.inventory_sync != InventorySync.OFF)
    query = query.where(theirs, its.failures >= QUICK_TRIES, syncs).order_by(key, its.kind)
    return [Troubled(*row) for row in await tx.execute(query)]


async def _waits(
    tx: Transaction, which: ColumnElement[bool], since: datetime, now: datetime
) -> InventoryWaits:
    seconds, at = inventory_waits.c.seconds, inventory_waits.c.at
    summary = select(
        func.count(seconds).label("changes"),
        func.percentile_cont(0.5).within_group(seconds).label("p50_seconds"),
        func.percentile_cont(0.9).within_group(seconds).label("p90_seconds"),
        func.max(seconds).label("max_seconds"),
        func.count().filter(seconds.is_(None)).label("still_open"),
        in_seconds(now - func.min(at).filter(seconds.is_(None))).label("oldest_open_seconds"),
    )
    found = await tx.execute(summary.where(which, (at >= since) | seconds.is_(None)))
    return InventoryWaits(**found.mappings().one())
