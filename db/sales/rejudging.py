"""Judge a channel's open orders again after a portfolio that it uses has changed.

The change is written without the channel's lock, however large it is. Whoever has that lock
meanwhile may judge by the old portfolio, and is done by the time that it is taken here.
"""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy import select

from db import jobs, recounts
from db.connections import channels, shared_portfolio
from db.database import Database, Transaction
from db.jobs import Job, JobKind
from db.sales import order_rows, orders
from db.statements import among, batches, filters
from db.tables import channels as channel_rows
from db.tables import orders as order_table
from domain.connections.portfolio import Portfolio
from domain.errors import Busy
from domain.work import wakeups
from domain.work.wakeups import Wakeup

# Locked channels hold up their polls and webhooks, so a batch is limited in size and time.
_CHANNELS_AT_ONCE = 100
_HELD_SECONDS = 0.3

_KEY, _OWN = channel_rows.c.key, "own"
_DUE = select(_KEY, jobs.HAS_REASON.label(_OWN)).where(JobKind.REJUDGE.of(_KEY))
_DUE = _DUE.order_by(_KEY)


async def request(tx: Transaction, keys: Collection[str], now: datetime) -> set[str]:
    """Request rejudging before these channels' portfolios change. Return the keys that exist.

    The job rows stay locked, which keeps out other writers of the same portfolios.
    """
    await recounts.for_channels(tx, recounts.Trigger.SETTINGS, keys)
    known = set(await tx.scalars(select(_KEY).where(among(_KEY, keys))))
    await jobs.request(tx, (Job(JobKind.REJUDGE, key) for key in known), now, _OWN)
    return known


async def catch_up(db: Database, seconds: float) -> int:
    """Rejudge the due channels, skipping busy ones, and return how many orders were imported."""
    imported, deadline = 0, time.monotonic() + seconds
    free = _DUE.limit(_CHANNELS_AT_ONCE).with_for_update(key_share=True, skip_locked=True)
    while time.monotonic() < deadline:
        async with db.transaction() as tx:
            if not (due := {row.key: row.own for row in await tx.execute(free)}):
                break
            imported += await _serve(tx, due)
    return imported


async def of_channel(db: Database, key: str) -> None:
    """Rejudge one channel. If it stays locked for too long, leave it to the next sweep."""
    with suppress(Busy):
        async with db.transaction() as tx:
            await channels.get(tx, key, lock=True)
            its = _DUE.where(channel_rows.c.key == key)
            found = await tx.execute(its.with_for_update(key_share=True, skip_locked=True))
            await _serve(tx, {row.key: row.own for row in found})


async def fetches(db: Database, key: str | None = None) -> list[Wakeup]:
    """Return the jobs that fetch the orders which were let in. A sweep starts any others."""
    async with db.transaction() as tx:
        its, now = filters(channel_rows, {"key": key}), datetime.now(UTC)
        due = await jobs.due_channels(tx, JobKind.REFETCH, now, _CHANNELS_AT_ONCE, *its)
    return [wakeups.refetch(channel) for channel in due]


async def rehearse(tx: Transaction, keys: Sequence[str]) -> int:
    """Count the orders that would be imported. Rolling back each savepoint unlocks its channel."""
    imported = 0
    for batch in batches(keys, _CHANNELS_AT_ONCE):
        for key in sorted(await _affected(tx, dict.fromkeys(batch, True))):
            async with tx.begin_nested() as savepoint:
                imported += await _judge(tx, key)
                await savepoint.rollback()
    return imported


async def _serve(tx: Transaction, due: dict[str, bool]) -> int:
    imported, until = 0, time.monotonic() + _HELD_SECONDS
    left = sorted(await _affected(tx, due), reverse=True)
    while left:
        imported += await _judge(tx, left.pop())
        if time.monotonic() > until:
            break
    await jobs.forget(tx, JobKind.REJUDGE, due.keys() - left)
    return imported


async def _judge(tx: Transaction, key: str) -> int:
    return await orders.judge_again(tx, await channels.get(tx, key, lock=True), datetime.now(UTC))


async def _affected(tx: Transaction, due: dict[str, bool]) -> set[str]:
    """Return the channels with an open order whose match may have changed. Most have none."""
    own, sharing = ([key for key in due if due[key] is is_own] for is_own in (True, False))
    query = select(order_table.c.seen_by).where(orders.open_at(own)).distinct()
    affected = {key for keys in await tx.scalars(query) for key in keys if key in own}
    waiting = await order_rows.read(tx, orders.open_at(sharing))
    lines = [(record, line) for record in waiting if record.order for line in record.order.lines]
    skus = (line.sku and line.sku.strip() for _, line in lines)
    shared = Portfolio(shared=await shared_portfolio.listed(tx, skus))
    return affected | {
        key
        for record, line in lines
        if (match := shared.match(line)).product != record.products.get(line.line_id)
        or match.contains != record.contains.get(line.line_id, ())
        for key in record.seen_by
        if key in due
    }
