"""Judge a channel's open orders again, and find those that need a fresh copy."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Select, func, or_, select, text

from db import limits
from db.connections import channels
from db.database import Database, Transaction, allow
from db.sales import judging, order_rows, storing
from db.statements import among, as_arrays, batches, update_unnested
from db.tables import channels as channel_rows
from db.tables import orders
from domain.connections.channels import Channel, IdScope
from domain.order_records import SkipReason
from domain.polling.tiers import Polling

_MANY = 1000
# A literal, so that a prepared statement can use the partial indexes.
_OPEN = orders.c.status == text("'open'")
_UNDECIDED = orders.c.imported_at.is_(None) & orders.c.imported_elsewhere_at.is_(None) & _OPEN
_PAST_TIERS = text("""
    SELECT id, wanted AS tier FROM (
        SELECT o.id, o.tier, o.found_by,
            CASE WHEN extract(epoch FROM o.platform_order_created_at
                    - lag(o.platform_order_created_at)
                    OVER (PARTITION BY o.channel ORDER BY o.platform_order_created_at)
                ) < :after_order
                OR extract(epoch FROM o.platform_order_created_at - c.connected_at)
                    BETWEEN 0 AND :after_connect
            THEN 'active' ELSE 'quiet' END AS wanted
        FROM orders o JOIN channels c ON c.key = o.channel
        WHERE o.channel = ANY(:channels)
    ) past
    WHERE found_by IS NULL AND tier IS DISTINCT FROM wanted
    ORDER BY id
""")
_SET_TIERS = update_unnested(orders, "id", "tier").where(orders.c.found_by.is_(None))


def open_at(keys: Sequence[str]) -> ColumnElement[bool]:
    """Match the open orders that these channels hold, or could still import."""
    return or_(among(orders.c.channel, keys) & _OPEN, orders.c.seen_by.overlap(keys) & _UNDECIDED)


async def judge_again(tx: Transaction, channel: Channel, now: datetime) -> int:
    """Match the channel's open orders anew, and return how many that lets in."""
    if channel.catching_up or not channel.running:
        # What is stored may be out of date. The poll that catches up calls this again.
        return 0
    theirs = select(orders.c.id).where(open_at([channel.key]))
    ids = (await tx.scalars(theirs.order_by(orders.c.id))).all()
    if ids and channel.id_scope is IdScope.SHOP:
        await judging.lock_shops(tx, [channel])
    if len(ids) > _MANY:
        await allow(tx, limits.BULK)
    total = 0
    for batch in batches(ids):
        records = await order_rows.lock(tx, among(orders.c.id, batch))
        judges = dict.fromkeys(records, channel)
        judged, imported = await judging.judge(tx, judges, records, records, now)
        total += len(imported) + await storing.fetch_whole(tx, judges, judged, now)
    return total


async def on_hold(
    tx: Transaction, channel: str, placed_since: datetime, unseen_since: datetime
) -> list[str]:
    """Return the open orders that may be on hold or routed away, or that lack their buyer."""
    may_be_held = orders.c.held.is_(None) & (orders.c.skip_reason == SkipReason.NOTHING_TO_SHIP)
    reasons = [SkipReason.BEING_FETCHED, SkipReason.ROUTED_AWAY, SkipReason.NOT_REQUESTED]
    awaited = among(orders.c.skip_reason, reasons)
    is_ours = orders.c.skip_reason.is_distinct_from(SkipReason.HANDLED_ELSEWHERE)
    recent = orders.c.imported_at.is_not(None) & (
        orders.c.platform_order_created_at >= placed_since
    )
    query = _open_in_shop(await channels.get(tx, channel), unseen_since)
    return list(
        await tx.scalars(query.where(is_ours, orders.c.held | may_be_held | recent | awaited))
    )


async def open_and_unseen(
    tx: Transaction, channel: Channel, since: datetime, first_seen_since: datetime
) -> list[str]:
    """Return the open orders, other than unpaid ones, of which no copy has come since then."""
    query = _open_in_shop(channel, since).where(
        orders.c.skip_reason.is_distinct_from(SkipReason.UNPAID),
        orders.c.first_seen_at >= first_seen_since,
    )
    return list(await tx.scalars(query))


def _open_in_shop(channel: Channel, unseen_since: datetime) -> Select[str]:
    # Any of a shop's channels may hold an order, and the index is by holder.
    holders = select(channel_rows.c.key).where(channel_rows.c.shop == channel.shop)
    query = select(orders.c.platform_order_id).where(
        orders.c.channel.in_(holders), order_rows.of_channel(channel), _OPEN
    )
    seen_at = func.coalesce(orders.c.observed_at, orders.c.first_seen_at)
    return query.where(seen_at < unseen_since)


async def assign_past_tiers(db: Database, keys: Iterable[str], polling: Polling) -> None:
    """Give orders loaded from history the tier that their channel would have been in."""
    settings = {
        "channels": list(keys),
        "after_order": polling.active_after_order_seconds,
        "after_connect": polling.active_after_connect_seconds,
    }
    async with db.transaction(limits.ATTENDED) as tx:
        wanted = (await tx.execute(_PAST_TIERS, settings)).all()
    for some in batches(wanted, _MANY):
        async with db.transaction(limits.ATTENDED) as tx:
            await tx.execute(_SET_TIERS, as_arrays([row._asdict() for row in some]))
