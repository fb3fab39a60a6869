"""The user's figures, and what is available by them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, select

from db.database import Lock, Transaction, lock
from db.inventory import changes
from db.statements import among, as_arrays, batches, insert_unnested
from db.tables import channels, figures, listings, units_sold
from domain.errors import Conflict, InvalidInput, NotFound
from domain.inventory import levels
from domain.inventory.records import OLDEST_FIGURE, Effect, Item, Loaded, ProductStock
from domain.platforms import Platforms

_SOLD_SINCE = select(func.coalesce(func.sum(units_sold.c.units), 0)).where(
    units_sold.c.product == figures.c.product, units_sold.c.imported_at > figures.c.as_of
)
AVAILABLE = figures.c.quantity - _SOLD_SINCE.scalar_subquery()
STOCK = select(figures, AVAILABLE.label("available"))

_CLOCKS_DIFFER = timedelta(minutes=5)
_AT_ONCE = 20_000
_NEW = insert_unnested(figures, "product", "quantity", "as_of")
_PUT = _NEW.on_conflict_do_update(
    index_elements=["product"],
    set_={"quantity": _NEW.excluded.quantity, "as_of": _NEW.excluded.as_of},
    where=figures.c.as_of <= _NEW.excluded.as_of,
).returning(figures.c.product, figures.c.quantity)


class BadFigure(InvalidInput):
    def __init__(self, place: int, name: str, problem: str) -> None:
        super().__init__(problem, field=f"items.{place}.{name}")
        self.place, self.name = place, name


async def put(
    tx: Transaction, items: Sequence[Item], as_of: datetime, now: datetime, *, sell_out: bool
) -> Loaded:
    rows = _checked(items, as_of, now)
    # Loads name their products in any order.
    await lock(tx, Lock.FIGURES)
    is_many = sum(not row["quantity"] for row in rows) > 1 and not sell_out
    known = (
        dict((await tx.execute(select(figures.c.product, figures.c.quantity))).all())
        if is_many
        else {}
    )
    taken: dict[str, int] = {}
    for batch in batches(rows, _AT_ONCE):
        taken |= dict((await tx.execute(_PUT, as_arrays(batch))).all())
    if is_many:
        is_listed = exists().where(listings.c.product == figures.c.product)
        listed = set(await tx.scalars(select(figures.c.product).where(is_listed)))
        # Resellers may list only a small part of the catalogue.
        for products in (listed, {*known, *taken}):
            _refuse_selling_out(products, known, taken)
    for some in batches(sorted(taken, key=lambda product: -taken[product]), _AT_ONCE):
        await changes.note_products(tx, changes.Kind.FIGURE, [(p, None) for p in some], now)
    return Loaded(products=len(rows), older=len(rows) - len(taken))


async def remove(tx: Transaction, product: str, now: datetime) -> None:
    await tx.execute(delete(figures).where(figures.c.product == product))
    await changes.note_products(tx, changes.Kind.FIGURE, [(product, None)], now)


async def get(tx: Transaction, product: str) -> ProductStock:
    if found := await _read(tx, figures.c.product == product, 1):
        return found[0]
    raise NotFound(f"There is no figure for the product {product!r}.")


async def page(tx: Transaction, after: str, limit: int) -> list[ProductStock]:
    return await _read(tx, figures.c.product > after, limit)


async def available(tx: Transaction, products: Iterable[str]) -> dict[str, int]:
    """Of those that have a figure."""
    query = select(figures.c.product, AVAILABLE).where(among(figures.c.product, products))
    return {product: int(units) for product, units in await tx.execute(query)}


async def effect(tx: Transaction, platforms: Platforms, products: Sequence[str]) -> Effect:
    """What will follow from these products' figures as they now are."""
    units, its = await available(tx, products), listings.c
    query = (
        select(its.channel, its.product, its.budget, its.batch, its.live, its.shows, its.takes_zero)
        .add_columns(channels.c.inventory_cap, channels.c.inventory_buffer)
        .add_columns((~its.ambiguous & its.obstacle.is_(None)).label("is_settable"))
        .join_from(listings, channels)
        .where(among(its.product, products))
    )
    sizes = {
        b: size for each in platforms.values() for b, size in each.inventory.batch_sizes.items()
    }
    by_call, shadows, sell_outs, listed = Counter[tuple[str, str, str]](), 0, 0, set()
    for row in await tx.execute(query):
        listed.add(row.product)
        should = levels.should_show(
            units[row.product], buffer=row.inventory_buffer, cap=row.inventory_cap
        )
        if row.is_settable and should != row.shows and (should or row.takes_zero):
            by_call[row.budget, row.channel, row.batch] += row.live
            shadows, sell_outs = shadows + (not row.live), sell_outs + (row.live and not should)
    calls = Counter[str]()
    for (budget, *_), count in by_call.items():
        calls[budget] += math.ceil(count / sizes[budget])
    return Effect(
        listings=by_call.total(),
        sell_outs=sell_outs,
        shadow_listings=shadows,
        calls=dict(sorted((+calls).items())),
        unlisted_products=len(set(products) - listed),
    )


def is_spent(now: datetime) -> ColumnElement[bool]:
    """Of a sale that no figure, now or to come, will have to allow for."""
    its = select(figures.c.as_of).where(figures.c.product == units_sold.c.product)
    return units_sold.c.imported_at <= func.coalesce(its.scalar_subquery(), now - OLDEST_FIGURE)


def _checked(items: Sequence[Item], as_of: datetime, now: datetime) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for place, item in enumerate(items):
        at = item.as_of or as_of
        if at > now + _CLOCKS_DIFFER:
            raise BadFigure(place, "as_of", "is in the future. Check its time zone")
        if at < now - OLDEST_FIGURE:
            raise BadFigure(place, "as_of", f"is over {OLDEST_FIGURE.days} days ago")
        row = {"product": item.product, "quantity": item.quantity, "as_of": min(at, now)}
        if rows.setdefault(item.product, row) != row:
            raise BadFigure(place, "product", "is given twice, with other values")
    return list(rows.values())


def _refuse_selling_out(
    products: set[str], known: Mapping[str, int], taken: Mapping[str, int]
) -> None:
    """A product that had no figure may be on sale, so it counts as in stock."""
    in_stock = {product for product in products if known.get(product, 1)}
    going = sum(not taken.get(product, 1) for product in in_stock)
    if levels.sells_out_most(len(in_stock), going):
        raise Conflict(
            f"That would sell out {going:,} of the {len(in_stock):,} products in stock, so "
            "nothing was loaded. If it is meant to, say so: sell_out, or --sell-out."
        )


async def _read(tx: Transaction, which: ColumnElement[bool], limit: int) -> list[ProductStock]:
    rows = await tx.execute(STOCK.where(which).order_by(figures.c.product).limit(limit))
    return [ProductStock(**row) for row in rows.mappings()]
