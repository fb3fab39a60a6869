"""Number the events in one order, read them, and prune the oldest.

Ids are taken before the commit, so a reader who followed them would step over a slow transaction.
Instead one sequencer at a time numbers the events that have committed, and the feed reads by that
number. Events about one subject keep their order, since it is locked while each is written.
"""

from datetime import UTC, datetime

from sqlalchemy import delete, exists, func, literal_column, select, update

from db.database import Database, Transaction
from db.locks import Lock, lock
from db.outbox import deliveries, receipts
from db.outbox.events import from_row
from db.tables import events, feed, movements
from db.tables.of_inventory import UNNUMBERED
from domain.errors import CursorLost
from domain.events import Feed, position_of

_NUMBERED_AT_ONCE = 2000

_UNNUMBERED = events.c.position.is_(None)
_PRUNED_THROUGH = select(feed.c.pruned_through).scalar_subquery()
_HEAD = select(func.greatest(func.max(events.c.position), _PRUNED_THROUGH))

# A literal, so that a prepared statement can use the partial index.
_IS_UNNUMBERED = movements.c.position == literal_column(str(UNNUMBERED))


async def sequence(db: Database) -> bool:
    """Number a batch, and queue it for the endpoints. Return whether there may be more."""
    # This has its own transaction, so that a number is shown only once it is durable.
    async with db.transaction() as tx:
        if not await tx.scalar(select(exists().where(_UNNUMBERED))):
            return False
        await lock(tx, Lock.SEQUENCER)
        last = await head(tx)
        position = last + func.row_number().over(order_by=events.c.id)
        batch = (
            select(events.c.id, position.label("position"))
            .where(_UNNUMBERED)
            .order_by(events.c.id)
            .limit(_NUMBERED_AT_ONCE)
            .subquery()
        )
        numbered = await tx.execute(
            update(events).where(events.c.id == batch.c.id).values(position=batch.c.position)
        )
        await deliveries.queue(tx, last, datetime.now(UTC))
        await receipts.place(tx, last)
        await _place_movements(tx, last)
    return numbered.rowcount == _NUMBERED_AT_ONCE


async def sequence_all(db: Database) -> None:
    while await sequence(db):
        pass


async def read(db: Database, cursor: str, limit: int) -> Feed:
    """Return the events after the cursor. Raise `CursorLost` rather than skip any."""
    await sequence(db)
    return await read_numbered(db, cursor, limit)


async def head(tx: Transaction) -> int:
    return await tx.scalar(_HEAD) or 0


async def read_numbered(db: Database, cursor: str, limit: int) -> Feed:
    after = position_of(cursor)
    query = select(events).where(events.c.position > after).order_by(events.c.position)
    async with db.transaction() as tx:
        # Read before the check, or a prune between the two would go unnoticed.
        found = [from_row(row) for row in await tx.execute(query.limit(limit))]
        if cursor:
            await check(tx, cursor)
        elif not found:
            cursor = str(await tx.scalar(select(feed.c.pruned_through)))
    return Feed(items=found, next=found[-1].stamp if found else cursor)


async def prune(tx: Transaction, before: datetime, limit: int, now: datetime) -> int:
    """Delete only the oldest events, so that one number shows what a reader can have missed."""
    await lock(tx, Lock.SEQUENCER)
    numbered = select(events.c.position, events.c.occurred_at).where(~_UNNUMBERED)
    oldest = numbered.order_by(events.c.position).limit(limit).subquery()
    first_kept = func.min(oldest.c.position).filter(oldest.c.occurred_at >= before)
    through = await tx.scalar(select(func.coalesce(first_kept - 1, func.max(oldest.c.position))))
    if through is None:
        return 0
    await deliveries.expire(tx, through, now)
    await receipts.expire(tx, through, now)
    await tx.execute(update(feed).values(pruned_through=through))
    return (await tx.execute(delete(events).where(events.c.position <= through))).rowcount


async def check(tx: Transaction, cursor: str) -> None:
    """Raise `CursorLost` unless the feed can go on from the cursor."""
    position = position_of(cursor)
    row = (await tx.execute(select(events).where(events.c.position == position))).first()
    if row and cursor in (from_row(row).stamp, str(position)):
        return
    pruned = (await tx.execute(select(feed.c.pruned_through))).scalar_one()
    if position < pruned:
        raise CursorLost(
            f"The cursor is older than retention: events {position + 1} to {pruned} are pruned. "
            "Catch up from /v1/orders and /v1/products, and go on from `next`.",
            reason="pruned",
            resume=str(pruned),
        )
    if position > pruned:
        raise CursorLost(
            "The cursor is ahead of this database, which was restored or is another one. "
            "Read again from `next`, and pass over each order whose `key` you already have.",
            reason="restored",
            resume=str(pruned),
        )


async def _place_movements(tx: Transaction, after: int) -> None:
    """Copy the positions of the newly numbered events to their stock movements."""
    theirs = (events.c.position > after) & (movements.c.event_id == events.c.id)
    await tx.execute(
        update(movements).where(_IS_UNNUMBERED, theirs).values(position=events.c.position)
    )
