"""Judging the waiting orders of each channel again, after the shared portfolio has changed."""

import time
from datetime import UTC, datetime

from sqlalchemy import delete, select

from db import channels, order_rows, orders, shared_portfolio
from db.database import Database, Transaction
from db.statements import among
from db.tables import channels as channel_rows
from db.tables import orders as order_table
from db.tables import rejudgings
from domain.portfolio import Portfolio

# Their polls and webhooks wait meanwhile.
_CHANNELS_AT_ONCE = 50


async def catch_up(db: Database, seconds: float) -> int:
    """Returns how many orders were imported. A busy channel is left for the next call."""
    imported, deadline = 0, time.monotonic() + seconds
    while time.monotonic() < deadline:
        async with db.transaction() as tx:
            if not (keys := await _take(tx)):
                break
            for channel in (await channels.get_many(tx, await _affected(tx, keys))).values():
                imported += await orders.judge_again(tx, channel, datetime.now(UTC))
    return imported


async def _take(tx: Transaction) -> list[str]:
    """Whoever had a channel locked before may have judged by the old portfolio, and is now done."""
    due = (
        select(channel_rows).join(rejudgings).order_by(channel_rows.c.key).limit(_CHANNELS_AT_ONCE)
    )
    keys = [
        row.key for row in await tx.execute(due.with_for_update(key_share=True, skip_locked=True))
    ]
    if keys:
        await tx.execute(delete(rejudgings).where(among(rejudgings.c.channel, keys)))
    return keys


async def _affected(tx: Transaction, keys: list[str]) -> set[str]:
    """Most waiting orders are a reseller's own, which no change of the portfolio touches."""
    waiting = await order_rows.read(tx, order_table.c.seen_by.overlap(keys), orders.UNDECIDED)
    lines = [(record, line) for record in waiting if record.order for line in record.order.lines]
    skus = (line.sku and line.sku.strip() for _, line in lines)
    shared = Portfolio(shared=await shared_portfolio.listed(tx, skus))
    return set(keys) & {
        key
        for record, line in lines
        if shared.product_for(line) != record.products.get(line.line_id)
        for key in record.seen_by
    }
