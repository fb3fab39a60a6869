"""Queue, list and replay the events that each endpoint has yet to accept.

Whoever changes an endpoint's rows locks the endpoint first.

Only a key's first pending row has a due time. That keeps each key in order, and lets other keys
pass it. A row holds no data: the event is read as it is sent, so an erasure reaches what is queued.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, literal, select, text, update
from sqlalchemy.dialects.postgresql import insert

from db import counters
from db.database import Transaction, plan_afresh
from db.outbox import receipts
from db.statements import among, filters
from db.tables import deliveries, endpoints, events
from domain.errors import NotFound
from domain.outbox.deliveries import DeliveryState, DeliveryView

FAILED = deliveries.c.failed_at.is_not(None)
DISMISSED = deliveries.c.dismissed_at.is_not(None)
IN_STATE = {
    DeliveryState.PENDING: ~FAILED,
    DeliveryState.FAILED: FAILED & ~DISMISSED,
    DeliveryState.DISMISSED: DISMISSED,
    None: ~DISMISSED,
}

_COPIED = ("position", "type", "key", "occurred_at")

_QUEUE = text("""
    INSERT INTO deliveries (endpoint, position, type, key, occurred_at, due_at)
    SELECT taker.key, e.position, e.type, e.key, e.occurred_at,
        CASE WHEN ahead IS NULL AND row_number() OVER subject = 1 THEN CAST(:now AS timestamptz) END
    FROM events e
    JOIN endpoints taker ON taker.types IS NULL OR e.type = ANY(taker.types)
    LEFT JOIN LATERAL (
        SELECT position FROM deliveries
        WHERE endpoint = taker.key AND key = e.key AND failed_at IS NULL
        ORDER BY position LIMIT 1
    ) ahead ON true
    WHERE e.position > :after AND taker.key = ANY(:endpoints)
    WINDOW subject AS (PARTITION BY taker.key, e.key ORDER BY e.position)
""")

# They are added as failed, so that a replay puts each ahead of its key's later events.
_ADD_AS_FAILED = text("""
    INSERT INTO deliveries (endpoint, position, type, key, occurred_at, failed_at, overtaken_by)
    SELECT taker.key, e.position, e.type, e.key, e.occurred_at, :now, (
        SELECT max(later.position) FROM events later
        WHERE starts_with(later.key, 'order:') AND later.key = e.key AND later.position > e.position
            AND (taker.types IS NULL OR later.type = ANY(taker.types))
    )
    FROM events e
    JOIN endpoints taker ON taker.types IS NULL OR e.type = ANY(taker.types)
    WHERE taker.key = :endpoint AND e.position = ANY(:positions)
    ON CONFLICT DO NOTHING
""")

_LINE_UP = text("""
    UPDATE deliveries SET due_at = :now
    WHERE endpoint = :endpoint AND due_at IS NULL AND position = ANY(ARRAY(
        SELECT (
            SELECT position FROM deliveries
            WHERE endpoint = :endpoint AND key = subject AND failed_at IS NULL
            ORDER BY position LIMIT 1
        )
        FROM unnest(CAST(:keys AS text[])) subject
    ))
""")


async def queue(tx: Transaction, after: int, now: datetime) -> None:
    """Queue the events that have just been numbered, for each endpoint that takes their type."""
    if keys := await lock_endpoints(tx):
        await plan_afresh(tx)
        await tx.execute(_QUEUE, {"after": after, "now": now, "endpoints": keys})


async def line_up(tx: Transaction, endpoint: str, keys: Iterable[str], now: datetime) -> None:
    """Make due the first pending event of each of these subjects."""
    if subjects := list(set(keys)):
        await tx.execute(_LINE_UP, {"endpoint": endpoint, "keys": subjects, "now": now})


async def hurry(tx: Transaction, endpoint: str, at: datetime, *which: ColumnElement[bool]) -> None:
    later = (deliveries.c.endpoint == endpoint) & (deliveries.c.due_at > at)
    await tx.execute(update(deliveries).where(later, *which).values(due_at=at))


async def drop(
    tx: Transaction, endpoint: str, which: ColumnElement[bool], reason: str, now: datetime
) -> int:
    dropped = delete(deliveries).where(deliveries.c.endpoint == endpoint, which)
    rows = await tx.execute(dropped.returning(deliveries.c.key, DISMISSED))
    keys = [key for key, is_counted_already in rows if not is_counted_already]
    if keys:
        await line_up(tx, endpoint, keys, now)
        await counters.add(tx, counters.DELIVERIES, {reason: len(keys)}, now)
    return len(keys)


async def expire(tx: Transaction, through: int, now: datetime) -> None:
    for endpoint in await lock_endpoints(tx):
        await drop(tx, endpoint, deliveries.c.position <= through, "expired", now)


async def page(
    tx: Transaction,
    *,
    state: DeliveryState | None = None,
    after: int = 0,
    limit: int | None = None,
    **equal: object,
) -> list[DeliveryView]:
    wanted = [*filters(deliveries, equal), IN_STATE[state]]
    query = select(deliveries).where(deliveries.c.position > after, *wanted)
    return list(map(view, await tx.execute(query.order_by(deliveries.c.position).limit(limit))))


def view(row: Any) -> DeliveryView:
    ended = DeliveryState.DISMISSED if row.dismissed_at else DeliveryState.FAILED
    state = ended if row.failed_at else DeliveryState.PENDING
    return DeliveryView(**row._mapping, id=row.position, state=state)


async def about(tx: Transaction, key: str) -> list[DeliveryView]:
    """Return a few of one subject's deliveries for each endpoint and state."""
    return [
        delivery
        for endpoint in (await tx.scalars(select(endpoints.c.key).order_by(endpoints.c.key))).all()
        for state in DeliveryState
        for delivery in await page(tx, state=state, limit=5, endpoint=endpoint, key=key)
    ]


async def replay(tx: Transaction, endpoint: str, ids: Sequence[int] | None, now: datetime) -> int:
    """Queue these failed events again, or all. One that was overtaken is followed by the latest."""
    its = deliveries.c.endpoint == endpoint
    which = [its, FAILED, ~DISMISSED if ids is None else among(deliveries.c.position, ids)]
    found = await tx.execute(
        select(deliveries.c.position, deliveries.c.key, deliveries.c.overtaken_by).where(*which)
    )
    rows = found.all()
    if missing := set(ids or ()) - {row.position for row in rows}:
        raise NotFound(f"Event {min(missing)} is not among those that failed for {endpoint}.")
    if not rows:
        return 0

    fresh = dict.fromkeys(("failed_at", "dismissed_at", "first_tried_at", "overtaken_by")) | {
        "tries": 0
    }
    await tx.execute(update(deliveries).where(*which).values(fresh))
    latest = select(literal(endpoint), *(events.c[name] for name in _COPIED)).where(
        among(events.c.position, {row.overtaken_by for row in rows if row.overtaken_by})
    )
    again = insert(deliveries).from_select(["endpoint", *_COPIED], latest)
    await tx.execute(again.on_conflict_do_nothing())
    keys = {row.key for row in rows}
    in_line = (its, ~FAILED, among(deliveries.c.key, keys), deliveries.c.due_at.is_not(None))
    await tx.execute(update(deliveries).where(*in_line).values(due_at=None))
    await line_up(tx, endpoint, keys, now)
    await receipts.review(tx, [row.position for row in rows], now)
    return len(rows)


async def send_earlier(
    tx: Transaction, endpoint: str, positions: Sequence[int], now: datetime
) -> Sequence[int]:
    """Queue these events of orders, unless they are queued. Return those that were not."""
    await tx.execute(_ADD_AS_FAILED, {"endpoint": endpoint, "positions": positions, "now": now})
    its = deliveries.c.endpoint == endpoint, among(deliveries.c.position, positions)
    failed = (await tx.scalars(select(deliveries.c.position).where(*its, FAILED))).all()
    await replay(tx, endpoint, failed, now)
    return failed


async def dismiss(tx: Transaction, endpoint: str, event_id: int, now: datetime) -> None:
    """Stop reporting a failed event as a problem. It can still be replayed by its id."""
    its = (deliveries.c.endpoint == endpoint) & (deliveries.c.position == event_id)
    given_up = update(deliveries).where(its, IN_STATE[DeliveryState.FAILED])
    if not (await tx.execute(given_up.values(dismissed_at=now))).rowcount:
        raise NotFound(f"Event {event_id} is not among those that failed for {endpoint}.")
    await receipts.dismiss(tx, event_id, now)
    await counters.add(tx, counters.DELIVERIES, {"dismissed": 1}, now)


async def lock_endpoints(tx: Transaction) -> list[str]:
    query = select(endpoints.c.key).order_by(endpoints.c.key).with_for_update(key_share=True)
    return list(await tx.scalars(query))
