"""Find, send and dismiss the open orders that the user's system has not taken."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Select, func, select, update

from db.database import Transaction
from db.outbox import deliveries, endpoints, events, receipts
from db.sales import order_rows
from db.statements import among, batches, searchable
from db.tables import deliveries as delivery_rows
from db.tables import endpoints as endpoint_rows
from db.tables import handovers, orders
from db.tables.of_orders import KEY
from domain.errors import Conflict
from domain.events import Announcement, EventType
from domain.outbox.handovers import HandoverFate

_HANDOVER = handovers.c
_IS_PRUNED = _HANDOVER.fate == HandoverFate.EXPIRED


def orders_with(*receipt: ColumnElement[bool]) -> Select[int]:
    """Return a query for the ids of the orders whose receipts meet these conditions."""
    same = (orders.c.platform_order_id == func.substring(_HANDOVER.key, "[^:]*$")) & (
        _HANDOVER.key == KEY
    )
    return select(orders.c.id).join(handovers, same).where(*receipt).correlate(None)


async def send(tx: Transaction, keys: Collection[str] | None, now: datetime) -> int:
    """Send these orders, or else all, to the endpoints. Return how many are on their way."""
    await deliveries.lock_endpoints(tx)
    takers = await _takers(tx)
    if not ((sent := await _send(tx, keys, takers, now)) or takers):
        raise Conflict("No endpoint takes order.imported. Add one, or read them from the feed.")
    return sent


async def replay(tx: Transaction, endpoint: str, ids: Sequence[int] | None, now: datetime) -> int:
    """Replay an endpoint's failed events. Without ids, also send it the untaken orders."""
    replayed = await endpoints.replay(tx, endpoint, ids, now)
    is_wanted = ids is None and endpoint in await _takers(tx)
    return replayed + (await _send(tx, None, [endpoint], now) if is_wanted else 0)


async def dismiss(tx: Transaction, keys: Collection[str] | None, now: datetime) -> int:
    """Dismiss these orders, or else all, since the user has dealt with them by other means."""
    await deliveries.lock_endpoints(tx)
    dismissed = update(handovers).where(await _named(tx, keys)).values(dismissed_at=now)
    positions = (await tx.scalars(dismissed.returning(_HANDOVER.position))).all()
    given_up = among(delivery_rows.c.position, filter(None, positions)) & deliveries.FAILED
    await tx.execute(update(delivery_rows).where(given_up).values(dismissed_at=now))
    return len(positions)


async def _named(tx: Transaction, keys: Collection[str] | None) -> ColumnElement[bool]:
    """Match these untaken orders, or else all. A dismissed one counts only if it is named."""
    if keys is None:
        return receipts.UNTAKEN
    named = among(_HANDOVER.key, searchable(keys))
    if unknown := set(keys) - set(await tx.scalars(select(_HANDOVER.key).where(named))):
        raise Conflict(f"No imported order has the key {min(unknown)!r}.")
    return named & receipts.NOT_DELIVERED & _HANDOVER.is_open


async def _announce_anew(tx: Transaction, ids: Sequence[int], now: datetime) -> int:
    records = await order_rows.lock(tx, among(orders.c.id, ids))
    anew = {"fate": HandoverFate.IN_FLIGHT, "at": now, "position": None, "dismissed_at": None}
    # Only one of two requests at once finds them still pruned.
    theirs = update(handovers).where(
        among(_HANDOVER.key, (r.key for r in records.values())), _IS_PRUNED
    )
    keys = set(await tx.scalars(theirs.values(anew).returning(_HANDOVER.key)))
    news = [
        Announcement(EventType.ORDER_IMPORTED, record.key, record.channel, record.view())
        for record in records.values()
        if record.key in keys
    ]
    return len(await events.append(tx, news, now))


async def _takers(tx: Transaction) -> Sequence[str]:
    its = endpoint_rows.c
    takes_orders = its.types.is_(None) | (its.types.any_() == EventType.ORDER_IMPORTED)
    return (await tx.scalars(select(its.key).where(takes_orders))).all()


async def _send(
    tx: Transaction, keys: Collection[str] | None, takers: Sequence[str], now: datetime
) -> int:
    """Queue the orders' events. A pruned one is announced anew, so the feed has it too."""
    which = await _named(tx, keys)
    kept = select(_HANDOVER.position).where(which, ~_IS_PRUNED, _HANDOVER.position.is_not(None))
    positions, sent = (await tx.scalars(kept)).all(), set[int]()
    for endpoint in takers:
        sent.update(await deliveries.send_earlier(tx, endpoint, positions, now))
    await endpoints.interrupt(tx, takers if sent else [])
    pruned = (await tx.scalars(orders_with(which, _IS_PRUNED).order_by(orders.c.id))).all()
    return len(sent) + sum([await _announce_anew(tx, ids, now) for ids in batches(pruned)])
