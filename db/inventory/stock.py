"""Work out what is available of each product: its count, less what orders have taken.

Both forms of count use the same movements. `on_hand` allows for what had left by a given time. A
net `quantity` allows for what the feed had reported by a cursor. It also allows for what no event
reports, such as another system's parcel, up to the time at which it was loaded.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    case,
    delete,
    exists,
    func,
    literal,
    select,
    true,
    union_all,
)

from db.database import Transaction
from db.outbox import events
from db.statements import among, as_arrays, insert_unnested
from db.tables import feed, movements, open_units, orders, oversold, restores, stock_counts
from db.tables.of_orders import KEY
from domain.errors import NotFound
from domain.events import Announcement, EventType
from domain.inventory.counts import MOST_ORDERS_SHOWN, OLDEST_COUNT, OrderShare, ProductStock

_COUNT, _MOVE, _OPEN = stock_counts.c, movements.c, open_units.c
_IS_NET = _COUNT.position.is_not(None)
_SAME_PRODUCT = _MOVE.product == _COUNT.product
# No movement meets both conditions. They are kept apart so that each is a range of one index.
_LATER = (
    (_MOVE.at > _COUNT.counted_at) & (~_IS_NET | _MOVE.position.is_(None)),
    _MOVE.position > _COUNT.position,
)


def _sums(*columns: Any, where: ColumnElement[bool]) -> Any:
    sums = (func.coalesce(func.sum(each), 0).cast(BigInteger).label(each.name) for each in columns)
    return select(*sums).where(where).lateral()


_HELD = _sums(_OPEN.committed, _OPEN.reserved, where=_OPEN.product == _COUNT.product)
_BY_TIME, _BY_FEED = (
    _sums(_MOVE.committed, _MOVE.gone, where=_SAME_PRODUCT & later) for later in _LATER
)
_COMMITTED_THEN = _HELD.c.committed - _BY_TIME.c.committed - _BY_FEED.c.committed
_ON_HAND = case((_IS_NET, _COUNT.quantity + _COMMITTED_THEN), else_=_COUNT.on_hand)
_GONE = _BY_TIME.c.gone + _BY_FEED.c.gone

AVAILABLE = _ON_HAND - _HELD.c.committed - _HELD.c.reserved - _GONE
STOCK = select(
    _COUNT.product,
    _ON_HAND.label("on_hand"),
    _HELD.c.committed,
    _HELD.c.reserved,
    _GONE.label("shipped_since"),
    AVAILABLE.label("available"),
    _COUNT.counted_at,
    _COUNT.quantity,
    _COUNT.cursor,
).select_from(stock_counts.join(_HELD, true()).join(_BY_TIME, true()).join(_BY_FEED, true()))

FROM_BEFORE_RESTORE = _COUNT.counted_at < select(restores.c.restored_at).scalar_subquery()
_MARK = insert_unnested(oversold, "product").on_conflict_do_nothing().returning(oversold.c.product)


async def get(tx: Transaction, product: str) -> ProductStock:
    if found := await _read(tx, _COUNT.product == product):
        return found[0]
    raise NotFound(
        f"There is no count for the product {product!r}. A pack or a kit has only its parts'."
    )


async def read(tx: Transaction, products: Iterable[str]) -> list[ProductStock]:
    return await _read(tx, among(_COUNT.product, products))


async def page(tx: Transaction, after: str, limit: int) -> list[ProductStock]:
    return await _read(tx, _COUNT.product > after, limit)


async def available(tx: Transaction, products: Iterable[str]) -> dict[str, int]:
    """Return the available units of each of these products that has a count."""
    if not (wanted := list(products)):
        return {}
    query = STOCK.with_only_columns(_COUNT.product, AVAILABLE).where(among(_COUNT.product, wanted))
    return dict((await tx.execute(query)).all())


async def untrusted(tx: Transaction, products: Iterable[str]) -> set[str]:
    """Return the products whose stock may be too high, since a backup has been restored."""
    query = select(_COUNT.product).where(
        among(_COUNT.product, products),
        FROM_BEFORE_RESTORE | select(restores.c.catching_up).scalar_subquery(),
        exists().where(restores.c.restored_at.is_not(None)),
    )
    return set(await tx.scalars(query))


async def orders_behind(tx: Transaction, product: str) -> list[OrderShare]:
    nothing = literal(0, BigInteger)
    held = select(_OPEN.order_id, _OPEN.committed, _OPEN.reserved, nothing.label("gone"))
    gone = select(_MOVE.order_id, nothing, nothing, _MOVE.gone).where(
        _SAME_PRODUCT, _COUNT.product == product
    )
    each = union_all(held.where(_OPEN.product == product), *map(gone.where, _LATER)).subquery().c
    sums = [func.sum(column) for column in (each.committed, each.reserved, each.gone)]
    key = select(KEY).where(orders.c.id == each.order_id).scalar_subquery()
    query = select(key, *sums).group_by(each.order_id).having(sum(map(func.abs, sums)) > literal(0))
    rows = await tx.execute(query.order_by(each.order_id.desc()).limit(MOST_ORDERS_SHOWN))
    return [
        OrderShare(order=order, committed=committed, reserved=reserved, shipped_since=shipped)
        for order, committed, reserved, shipped in rows
    ]


async def announce_oversold(tx: Transaction, products: set[str], now: datetime) -> None:
    """Announce each product once, until it has been at 0 or above again."""
    short = {product for product, units in (await available(tx, products)).items() if units < 0}
    await tx.execute(delete(oversold).where(among(oversold.c.product, products - short)))
    if short and (new := set(await tx.scalars(_MARK, as_arrays([{"product": p} for p in short])))):
        news = [
            Announcement(EventType.INVENTORY_OVERSOLD, f"inventory:{each.product}", "", each)
            for each in await read(tx, new)
        ]
        await events.append(tx, news, now)


def is_spent(now: datetime) -> ColumnElement[bool]:
    """Match the movements that no count, present or future, will have to allow for."""
    pruned = select(feed.c.pruned_through).scalar_subquery()
    is_old = (_MOVE.at < now - OLDEST_COUNT) & (func.coalesce(_MOVE.position, 0) <= pruned)
    return is_old & ~exists().where(_SAME_PRODUCT, _LATER[0] | _LATER[1])


async def _read(
    tx: Transaction, which: ColumnElement[bool], limit: int | None = None
) -> list[ProductStock]:
    rows = await tx.execute(STOCK.where(which).order_by(_COUNT.product).limit(limit))
    return [ProductStock(**row) for row in rows.mappings()]
