"""Notice that the database was restored from a backup, and hold back what it may get wrong.

A restore loses some orders, stock counts and withdrawals. So every channel is read again, no
listing rises until its product is counted anew, and each unsent shipment waits for the user.

A move to another server by a dump counts as a restore. These go unnoticed, and need
`sooner restored`: a disk snapshot that is put back, a failover to a replica that lags, and a
recovery that is running again within _LONGEST_FAILOVER of the point that it went back to.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog
from sqlalchemy import ColumnElement, exists, func, literal_column, select, text, update
from sqlalchemy.exc import DBAPIError

from db import recounts
from db.connections.channels import POLLED, RUNNING
from db.database import Database, Transaction
from db.inventory import stock
from db.limits import BULK
from db.locks import Lock, lock
from db.shipping import shipments
from db.shops import reconciliations
from db.statements import upsert
from db.tables import channels, listings, restores, stock_counts
from db.tables import reconciliations as reconciliation_rows
from domain.reporting.status import Restore
from domain.shops.reconciliation import Cause

# A failover starts a new timeline too, but goes on at once from where the database was.
_LONGEST_FAILOVER = timedelta(minutes=5)
# A channel that keeps failing must not hold every listing down.
_LONGEST_CATCHING_UP = timedelta(hours=1)

# A dump is restored into new tables, which have other ids.
_PLACE: ColumnElement[str] = literal_column(
    "(SELECT oid || ':' || 'restores'::regclass::oid FROM pg_database "
    "WHERE datname = current_database())"
)
_IS_IN_PLACE = select(exists().where(restores.c.place == _PLACE))
# A copy of the files that is rolled forward keeps those ids, and starts a new timeline.
_TIMELINE = text("""
    SELECT system_identifier || ':' || greatest(timeline_id, min_recovery_end_timeline)
    FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()
""")


async def notice(db: Database) -> None:
    """Check for a restore before a write to a platform. This usually takes one statement."""
    async with db.one_statement() as tx:
        if await tx.scalar(_IS_IN_PLACE):
            return
    await check(db)


async def check(db: Database, *, restored: bool = False) -> None:
    """Check for a restore, at startup and each tick. `restored` means that the user reports one."""
    async with db.transaction(BULK) as tx:
        await lock(tx, Lock.RESTORES)
        now, was = datetime.now(UTC), (await tx.execute(select(restores))).first()
        here = {"place": await tx.scalar(select(_PLACE)), "timeline": await _timeline(tx)}
        row: dict[str, Any] = {"is_the_one": True, "restored_at": None, "catching_up": False}
        row |= (was._asdict() if was else {}) | here | {"seen_at": now}
        if restored or (was and _has_gone_back(was, here, now)):
            structlog.get_logger().warning("database.restored")
            await _hold_back(tx, now)
            row |= {"restored_at": now, "catching_up": True}
        elif was and was.catching_up and await _has_caught_up(tx, now - was.restored_at):
            products = await tx.scalars(select(stock_counts.c.product))
            await recounts.for_products(
                tx, [(recounts.Trigger.COUNT, p, None) for p in products], now
            )
            row |= {"catching_up": False}
        await tx.execute(upsert(restores), row)


async def latest(tx: Transaction) -> Restore | None:
    row = (await tx.execute(select(restores).where(restores.c.restored_at.is_not(None)))).first()
    if row is None:
        return None
    live = exists().where(listings.c.live)
    is_listed = live.where(listings.c.product == stock_counts.c.product) | live.where(
        listings.c["contains"].has_key(stock_counts.c.product)
    )
    uncounted = select(stock_counts.c.product).where(stock.FROM_BEFORE_RESTORE, is_listed)
    return Restore(
        at=row.restored_at,
        catching_up=row.catching_up,
        uncounted=list(await tx.scalars(uncounted.order_by(stock_counts.c.product))),
        waiting=await shipments.count_held(tx),
    )


async def _timeline(tx: Transaction) -> str | None:
    # Some hosts withhold these functions.
    with suppress(DBAPIError):
        async with tx.begin_nested():
            return str(await tx.scalar(_TIMELINE))
    return None


def _has_gone_back(was: Any, here: dict[str, Any], now: datetime) -> bool:
    has_forked = here["timeline"] != was.timeline and now - was.seen_at > _LONGEST_FAILOVER
    return bool(here["place"] != was.place or has_forked)


async def _has_caught_up(tx: Transaction, after: timedelta) -> bool:
    behind = select(exists().where(RUNNING, channels.c.catching_up))
    return after > _LONGEST_CATCHING_UP or not await tx.scalar(behind)


async def _hold_back(tx: Transaction, now: datetime) -> None:
    await lock(tx, Lock.LISTINGS)
    every = select(channels.c.key).order_by(channels.c.key).with_for_update(key_share=True)
    keys = (await tx.scalars(every)).all()
    await tx.execute(update(channels).values(catching_up=True, claim=channels.c.claim + 1))
    due = func.least(channels.c.next_poll_at, now)
    await tx.execute(update(channels).where(POLLED).values(next_poll_at=due))
    if shops := (await tx.scalars(select(reconciliation_rows.c.channel))).all():
        await reconciliations.start_over(tx, shops, Cause.OUTAGE, now)
    await shipments.hold_all(tx, now)
    # Any of these may have been sold out since. Only a reading of its shop can show that.
    its = listings.c
    unknown = {"unsure": True, "should_show": None, "since": None}
    await tx.execute(update(listings).where(its.should_show > 0).values(unknown))
    await tx.execute(update(listings).where(its.shows > 0).values(unsure=True))
    await recounts.for_channels(tx, recounts.Trigger.CHECK, keys)
