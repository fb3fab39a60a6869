"""Follow each imported order until the user's system has taken it. The table is `handovers`."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, and_, exists, func, literal_column, select, text, update

from db.database import Transaction
from db.outbox.events import about_orders
from db.statements import among, as_arrays, insert_unnested
from db.tables import deliveries, endpoints, events, feed, handovers, of_orders
from domain.events import EventType
from domain.order_records import OrderRecord
from domain.outbox.handovers import Handover, HandoverFate

# A literal, so that a prepared statement can use the partial index.
_OPEN = handovers.c.fate.in_([literal_column("'in_flight'"), literal_column("'undeliverable'")])
NOT_DELIVERED = handovers.c.fate != literal_column("'delivered'")
UNTAKEN = and_(text(of_orders.UNTAKEN))
_BEGIN = insert_unnested(handovers, "key", "first_seen_at", "imported_at", "fate", "at")


async def begin(tx: Transaction, imported: Sequence[OrderRecord], now: datetime) -> None:
    begun = {"imported_at": now, "fate": HandoverFate.IN_FLIGHT, "at": now}
    rows = [{"key": r.key, "first_seen_at": r.first_seen_at, **begun} for r in imported]
    if rows:
        await tx.execute(_BEGIN, as_arrays(rows))


async def follow(tx: Transaction, records: Sequence[OrderRecord]) -> None:
    """Record that these imported orders have just ended, or are open again."""
    if records:
        still_open = among(handovers.c.key, (r.key for r in records if not r.status.closed))
        theirs = among(handovers.c.key, (r.key for r in records)) & NOT_DELIVERED
        await tx.execute(update(handovers).where(theirs).values(is_open=still_open))


async def place(tx: Transaction, after: int) -> None:
    """Copy the positions of the newly numbered import events to their receipts."""
    imports = (events.c.position > after) & (events.c.type == EventType.ORDER_IMPORTED)
    its = handovers.c.key == events.c.key
    await tx.execute(update(handovers).where(imports, its).values(position=events.c.position))


async def delivered(tx: Transaction, positions: Iterable[int], to: str, now: datetime) -> None:
    await _end(tx, among(handovers.c.position, positions), HandoverFate.DELIVERED, now, to)


async def read_through(tx: Transaction, position: int, now: datetime) -> None:
    """Mark receipts up to here as delivered: a reader who asks for later events has these."""
    await _end(tx, handovers.c.position <= position, HandoverFate.DELIVERED, now)
    await tx.execute(
        update(feed).where(feed.c.read_through < position).values(read_through=position)
    )


async def review(tx: Transaction, positions: Sequence[int], now: datetime) -> None:
    """Mark these failed or replayed events' receipts by whether any endpoint is still trying."""
    # If two endpoints give up at once, the lock lets the second see what the first did.
    named = among(handovers.c.position, positions)
    await tx.execute(select(handovers.c.key).where(_locked(named)))
    pending = select(deliveries.c.position).where(
        among(deliveries.c.position, positions), deliveries.c.failed_at.is_(None)
    )
    tried = handovers.c.position.in_(pending)
    await _end(tx, named & tried, HandoverFate.IN_FLIGHT, now)
    await _end(tx, named & ~tried, HandoverFate.UNDELIVERABLE, now)


async def dismiss(tx: Transaction, position: int, now: datetime) -> None:
    given_up = (handovers.c.position == position) & (handovers.c.fate == HandoverFate.UNDELIVERABLE)
    await tx.execute(update(handovers).where(_locked(given_up)).values(dismissed_at=now))


async def expire(tx: Transaction, through: int, now: datetime) -> None:
    await _end(tx, handovers.c.position <= through, HandoverFate.EXPIRED, now)


async def find(tx: Transaction, key: str) -> Handover | None:
    row = (await tx.execute(select(handovers).where(handovers.c.key == key))).mappings().first()
    return Handover(**row) if row else None


async def untaken_event(tx: Transaction, key: str, handover: Handover | None) -> EventType | None:
    """Return the order's latest event, if whoever took its import has not taken that."""
    if handover is None or handover.fate is not HandoverFate.DELIVERED:
        return None
    its = select(events.c.type, events.c.position).where(about_orders([key]))
    latest = (await tx.execute(its.order_by(events.c.id.desc()).limit(1))).first()
    if latest is None or latest.type == EventType.ORDER_IMPORTED:
        return None
    owed = (deliveries.c.endpoint == endpoints.c.key) & (deliveries.c.position == latest.position)
    was_sent = exists().where(
        endpoints.c.key == handover.endpoint,
        endpoints.c.types.is_(None) | (endpoints.c.types.any_() == latest.type),
        ~exists().where(owed, deliveries.c.dismissed_at.is_(None)),
    )
    is_taken = latest.position and await tx.scalar(
        select((feed.c.read_through >= latest.position) | was_sent)
    )
    return None if is_taken else EventType(latest.type)


async def untaken(tx: Transaction) -> tuple[int, datetime | None]:
    """Return how many open orders nobody has taken, and when the oldest was imported."""
    count, oldest = (
        await tx.execute(select(func.count(), func.min(handovers.c.imported_at)).where(UNTAKEN))
    ).one()
    return count, oldest


async def _end(
    tx: Transaction,
    which: ColumnElement[bool],
    fate: HandoverFate,
    now: datetime,
    endpoint: str | None = None,
) -> None:
    changed = update(handovers).where(_locked(which))
    if fate is not HandoverFate.EXPIRED:
        changed = changed.values(dismissed_at=None)
    await tx.execute(changed.values(fate=fate, at=now, endpoint=endpoint))


def _locked(which: ColumnElement[bool]) -> ColumnElement[bool]:
    """Lock open receipts in order of position, since endpoints and readers compete for them."""
    open_ = select(handovers.c.key).where(_OPEN, which).order_by(handovers.c.position)
    return handovers.c.key.in_(open_.with_for_update(key_share=True).correlate(None))
