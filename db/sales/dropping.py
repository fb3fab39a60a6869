"""Drop the buyers' details that the user does not need: others' buyers, and old ones.

Unlike an erasure, this leaves no marker. An order that comes to be shipped gets its details back.
"""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, Text, cast, exists, func, literal_column, select, text, update

from db.database import Transaction
from db.sales import erasures, order_rows
from db.sales.order_rows import Records
from db.shops.inbox import SET_ASIDE
from db.statements import among
from db.tables import channels, inbox, orders
from db.tables.columns import Instant
from db.tables.of_orders import CLOSED_SINCE, CLOSED_WITH_BUYER
from domain.intake.inbox import Outcome, RowState
from domain.intake.notices import Kind
from domain.order_records import SkipReason

_ORDER = Kind.ORDER.named("")
_HAS_BUYER = orders.c.buyer_dropped.is_not(True) & orders.c.erased_at.is_(None)
_OTHERS_BUYERS = select(orders.c.id).where(
    orders.c.skip_reason.is_not(None),
    orders.c.channel.in_(select(channels.c.key).where(channels.c.portfolio_only)),
    *(cast(column, Text) == "{}" for column in (orders.c.products, orders.c.rivals)),
    orders.c.platform_order_created_at.is_not(None),
    orders.c.expired_at.is_(None),
    _HAS_BUYER,
)
_IS_OF_DROPPED_ORDER = exists().where(
    inbox.c.resource.startswith(_ORDER),
    orders.c.platform_order_id == func.substr(inbox.c.resource, len(_ORDER) + 1),
    orders.c.platform == inbox.c.platform,
    orders.c.scope == inbox.c.shop,
    orders.c.buyer_dropped,
)
_IS_OF_RESELLER = exists().where(channels.c.shop == inbox.c.shop, channels.c.portfolio_only)


async def follow(tx: Transaction, before: Records, after: Records) -> None:
    """Drop buyers' details from the log, feed and inbox too, where a verdict just dropped them."""
    dropped = {id_: record for id_, record in after.items() if record.buyer_dropped}
    were_kept = {
        id_: r for id_, r in dropped.items() if before[id_].order and not before[id_].buyer_dropped
    }
    await _scrub(tx, were_kept)
    # A new order has no applied webhook, and set-aside rows are far quicker to search.
    were_unread = {
        id_: r for id_, r in dropped.items() if before[id_].problem or not before[id_].order
    }
    await _blank_rows(tx, were_unread, SET_ASIDE)


async def from_settled_rows(tx: Transaction, ids: list[int]) -> None:
    """Blank the bodies of these inbox rows, where they are spent and may name a dropped buyer."""
    is_done, is_unknown = inbox.c.state == RowState.DONE, inbox.c.outcome == Outcome.UNKNOWN_TOPIC
    only_asked = (inbox.c.outcome == Outcome.REFETCH) & inbox.c.resource.startswith(_ORDER)
    spent = (is_done & _IS_OF_DROPPED_ORDER) | ((is_unknown | only_asked) & _IS_OF_RESELLER)
    await tx.execute(
        update(inbox).where(among(inbox.c.id, ids), spent).values(body=b"", buyer=None)
    )


async def expire(tx: Transaction, before: datetime, limit: int, now: datetime) -> int:
    """Drop the buyers of orders that ended by `before`, or were placed by then and never paid."""
    ended = text(CLOSED_WITH_BUYER), before > literal_column(CLOSED_SINCE, Instant)
    unpaid = orders.c.skip_reason == SkipReason.UNPAID, orders.c.platform_order_created_at < before
    records: Records = {}
    for due in (ended, (*unpaid, _HAS_BUYER)):
        some = select(orders.c.id).where(*due).limit(limit - len(records))
        ids = await tx.scalars(some.with_for_update(key_share=True, skip_locked=True))
        records |= await order_rows.by_id(tx, among(orders.c.id, ids))
    await order_rows.save(tx, {id_: record.expired(now) for id_, record in records.items()})
    await _scrub(tx, {id_: r for id_, r in records.items() if not r.buyer_dropped})
    return len(records)


async def count_others(tx: Transaction) -> int:
    """Count the orders that have none of the user's goods, and still have their buyers' details."""
    return await tx.scalar(select(func.count()).select_from(_OTHERS_BUYERS.subquery())) or 0


async def erase_others(tx: Transaction, after: int, limit: int) -> list[int]:
    """Drop the buyers of the next orders that `count_others` counts, and return the orders' ids."""
    some = _OTHERS_BUYERS.where(orders.c.id > after).order_by(orders.c.id).limit(limit)
    ids = await tx.scalars(some.with_for_update(key_share=True))
    records = await order_rows.by_id(tx, among(orders.c.id, ids))
    await order_rows.save(
        tx, {id_: replace(r, portfolio_only=True).dropping_buyer() for id_, r in records.items()}
    )
    await _scrub(tx, records)
    return list(records)


async def _scrub(tx: Transaction, records: Records) -> None:
    if records:
        await erasures.scrub_log_and_feed(tx, records)
        await _blank_rows(tx, records)


async def _blank_rows(tx: Transaction, records: Records, *which: ColumnElement[bool]) -> None:
    # A row that has yet to be applied may be the one that makes its order the user's.
    spent = inbox.c.state.not_in([RowState.PENDING, RowState.WAITING])
    for platform, shop in {(r.platform, r.scope) for r in records.values() if r.scope}:
        ids = (r.platform_order_id for r in records.values() if r.scope == shop)
        theirs = (inbox.c.shop == shop) & (inbox.c.platform == platform)
        theirs &= among(inbox.c.resource, map(Kind.ORDER.named, ids))
        await tx.execute(update(inbox).where(theirs, spent, *which).values(erasures.BLANK_ROW))
