"""Write events in the same transaction as the change that they report."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, func, select, text

from db.database import Transaction
from db.outbox import listener
from db.statements import among, as_arrays, batches, insert_unnested, update_unnested
from db.tables import events
from domain.events import Announcement, Event

# A literal, so that a prepared statement can use the partial index.
NOT_ABOUT_ORDERS = ~func.starts_with(events.c.type, text("'order.'"))

_APPEND = insert_unnested(
    events, "type", "key", "channel", "occurred_at", "data", "expires_at"
).returning(events.c.key, events.c.id)
_REWRITE = update_unnested(events, "id", "data")


async def append(tx: Transaction, news: Sequence[Announcement], now: datetime) -> dict[str, int]:
    """Insert the events, and return their ids by key."""
    if not news:
        return {}
    rows = [
        {
            "type": n.type,
            "key": n.key,
            "channel": n.channel,
            "occurred_at": now,
            "data": n.data,
            "expires_at": n.expires_at,
        }
        for n in news
    ]
    ids: dict[str, int] = dict((await tx.execute(_APPEND, as_arrays(rows))).all())
    await listener.notify_on_commit(tx)
    return ids


async def rewrite(
    tx: Transaction, which: ColumnElement[bool], new_data: Callable[[str, dict[str, Any]], object]
) -> None:
    """Replace events' data. None is deleted, since a reader's cursor counts on the numbers."""
    for ids in batches((await tx.scalars(select(events.c.id).where(which))).all()):
        found = await tx.execute(select(events).where(among(events.c.id, ids)))
        if rows := [{"id": row.id, "data": new_data(row.key, row.data)} for row in found]:
            await tx.execute(_REWRITE, as_arrays(rows))


def about_orders(keys: Iterable[str]) -> ColumnElement[bool]:
    # A literal, so that a prepared statement can use the partial index.
    return func.starts_with(events.c.key, text("'order:'")) & among(events.c.key, keys)


def from_row(row: Any) -> Event:
    return Event(
        id=row.position, type=row.type, key=row.key, occurred_at=row.occurred_at, data=row.data
    )
