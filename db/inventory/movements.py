"""Record what orders take from stock, in the transaction that changes them."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, select, tuple_

from db import recounts
from db.database import Transaction
from db.recounts import Trigger
from db.statements import among, as_arrays, insert_unnested
from db.tables import movements, open_units
from db.tables.of_inventory import UNNUMBERED
from domain.order_records import OrderRecord
from domain.orders import Status
from domain.sales.units import stock
from domain.sales.units.stock import Taken

_HOLD = insert_unnested(open_units, *open_units.columns.keys())
_MOVED = ("order_id", "product", "committed", "gone", "at", "event_id", "position")
_MOVE = insert_unnested(movements, *_MOVED)

# An anchor is an event's id and its position in the feed.
Anchor = tuple[int | None, int | None]


async def record(
    tx: Transaction,
    before: Mapping[int, OrderRecord],
    changed: Mapping[int, OrderRecord],
    announced: Mapping[int, int],
    now: datetime,
) -> bool:
    """Return whether stock is affected. `announced` has each order's event's id, if it has one."""
    account, moved = Movements(), set[tuple[Trigger, str, str | None]]()
    for id_, after in changed.items():
        was = before[id_]
        if not any(each.products or each.rivals or each.ledger.entries for each in (was, after)):
            continue
        anchor = (announced[id_], UNNUMBERED) if id_ in announced else (None, None)
        old, new = stock.taken(was, now), stock.taken(after, now)
        account.add(id_, old, new, now, anchor, anchor if was.imported else (None, None))
        if was.seen_by and after.seen_by != was.seen_by:
            # Its earlier channel may have given its stock up on closing.
            account.hold(id_, new)
        if kind := _change_in_shop(was, after):
            products = {*was.products.values(), *after.products.values()}
            moved |= {(kind, product, key) for product in products for key in after.seen_by}
    await account.save(tx)
    counted = [(Trigger.COUNT, product, None) for product in sorted(account.products)]
    await recounts.for_products(tx, [*counted, *sorted(moved)], now)
    return bool(counted or moved)


class Movements:
    def __init__(self) -> None:
        self.products: set[str] = set()
        self._open: dict[int, list[dict[str, Any]]] = {}
        self._moved: list[dict[str, Any]] = []

    def add(
        self, order_id: int, old: Taken, new: Taken, now: datetime, held_by: Anchor, gone_by: Anchor
    ) -> None:
        """Add a change. The anchors name any events that report its committed and gone units."""
        if (old.committed, old.reserved, old.lapses_at) != (
            new.committed,
            new.reserved,
            new.lapses_at,
        ):
            self.products |= {*old.committed, *old.reserved}
            self.hold(order_id, new)
        moves = [
            *(
                (p, n, 0, now, *held_by)
                for p, n in _difference(old.committed, new.committed).items()
            ),
            *((p, 0, n, at, *gone_by) for (p, at), n in _difference(old.gone, new.gone).items()),
        ]
        self.products |= {product for product, *_ in moves}
        self._moved += [dict(zip(_MOVED, (order_id, *move), strict=True)) for move in moves]

    def hold(self, order_id: int, taken: Taken) -> None:
        """Replace what the order holds of each product."""
        self.products |= {*taken.committed, *taken.reserved}
        self._open[order_id] = [
            {
                "order_id": order_id,
                "product": product,
                "committed": taken.committed[product],
                "reserved": taken.reserved[product],
                "lapses_at": taken.lapses_at,
            }
            for product in taken.committed + taken.reserved
        ]

    async def save(self, tx: Transaction) -> None:
        if self._open:
            await tx.execute(delete(open_units).where(among(open_units.c.order_id, self._open)))
        held = [row for rows in self._open.values() for row in rows]
        for statement, rows in ((_HOLD, held), (_MOVE, self._moved)):
            if rows:
                await tx.execute(statement, as_arrays(rows))


async def release(
    tx: Transaction, which: ColumnElement[bool], now: datetime, limit: int | None
) -> int:
    """End reservations whose order has not changed: they have lapsed, or it is being deleted."""
    key = open_units.primary_key
    ending = select(*key).where(which).limit(limit).with_for_update(skip_locked=True)
    deleted = delete(open_units).where(tuple_(*key).in_(ending)).returning(open_units.c.product)
    products = (await tx.scalars(deleted)).all()
    await recounts.for_products(tx, [(Trigger.COUNT, each, None) for each in set(products)], now)
    return len(products)


def _difference(old: Counter[Any], new: Counter[Any]) -> dict[Any, int]:
    return {key: new[key] - old[key] for key in {**old, **new} if new[key] != old[key]}


def _change_in_shop(was: OrderRecord, after: OrderRecord) -> Trigger | None:
    """Return why the platform may have changed its listings' numbers, if it may have."""
    if after.order is None:
        return None
    if was.order is None or len(after.seen_by) > len(was.seen_by):
        return Trigger.SALE
    return Trigger.EDIT if _as_stock_goes(was) != _as_stock_goes(after) else None


def _as_stock_goes(record: OrderRecord) -> object:
    order = record.order
    assert order, "only an order that was read has lines"
    lines = [
        (x.listing_id, x.variation_id, x.quantity, x.quantity_refunded or 0) for x in order.lines
    ]
    # WooCommerce takes the stock when an order is paid, or is put on hold for its payment.
    is_taken = order.paid or order.is_held
    return lines, is_taken, order.refunded_in_full, record.status is Status.CANCELLED
