"""Portfolio rows. Their writers lock no channel: they begin with `rejudging.note`."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import delete, select, union_all

from db import shared_portfolio
from db.database import Transaction, plan_afresh
from db.statements import among, batches, insert_unnested, searchable, unnested
from db.tables import portfolio_items as items
from domain.orders import Order
from domain.portfolio import AmbiguousItem, Portfolio, PortfolioItem, distinct

_ROWS_AT_ONCE = 20_000
_COLUMNS = ("channel", "product", "sku", "listing_id")
_Row = tuple[str, str, str | None, str | None]

_NEW = unnested(items, *_COLUMNS)
_INSERT = insert_unnested(items, *_COLUMNS)
_ITS_CHANNEL = items.c.channel == _NEW.c.channel
_REMOVE_PRODUCTS = delete(items).where(_ITS_CHANNEL, items.c.product == _NEW.c.product)
_SAME = select(_NEW, items.c.product.label("other")).where(
    _ITS_CHANNEL,
    items.c.sku.is_not_distinct_from(_NEW.c.sku),
    items.c.listing_id.is_not_distinct_from(_NEW.c.listing_id),
)
# Each half can use an index, which IS NOT DISTINCT FROM cannot.
_CLASHES = union_all(
    _SAME.where(items.c.sku == _NEW.c.sku),
    _SAME.where(_NEW.c.sku.is_(None), items.c.listing_id == _NEW.c.listing_id),
)


async def covering(
    tx: Transaction, channel: str, orders: Iterable[Order], *, shared: bool = False
) -> Portfolio:
    """The part of a channel's portfolio, and of the shared one, that could match these orders."""
    lines = [line for order in orders for line in order.lines]
    skus = [line.sku and line.sku.strip() for line in lines]
    own = await _listed(tx, channel, skus, (line.listing_id for line in lines))
    return Portfolio(own, await shared_portfolio.listed(tx, skus) if shared else ())


async def page(
    tx: Transaction, channel: str, after: int, limit: int | None
) -> list[tuple[int, PortfolioItem]]:
    query = select(items).where(items.c.channel == channel, items.c.id > after)
    return [
        (row.id, _item(row)) for row in await tx.execute(query.order_by(items.c.id).limit(limit))
    ]


async def replace(tx: Transaction, channel: str, new: Sequence[PortfolioItem]) -> int:
    """Returns how many items there are now."""
    return await write(tx, {channel: new}, whole=True)


async def put_products(tx: Transaction, channel: str, new: Sequence[PortfolioItem]) -> None:
    """Replace the items of these products, and leave the others."""
    await write(tx, {channel: new}, whole=False)


async def write(
    tx: Transaction, by_channel: Mapping[str, Collection[PortfolioItem]], *, whole: bool
) -> int:
    """Replace whole portfolios, or only the products that are named. Returns the items written."""
    await plan_afresh(tx)
    rows = [row for key, new in by_channel.items() for row in await _rows(key, new)]
    if whole:
        await tx.execute(delete(items).where(among(items.c.channel, by_channel)))
    else:
        for batch in batches(rows, _ROWS_AT_ONCE):
            await tx.execute(_REMOVE_PRODUCTS, _arrays(batch))
        for batch in batches(rows, _ROWS_AT_ONCE):
            await _refuse_clashes(tx, batch)
    for batch in batches(rows, _ROWS_AT_ONCE):
        await tx.execute(_INSERT, _arrays(batch))
    return len(rows)


async def remove_products(tx: Transaction, channel: str, products: Iterable[str]) -> None:
    await tx.execute(
        delete(items).where(items.c.channel == channel, among(items.c.product, products))
    )


async def _listed(
    tx: Transaction, channel: str, skus: Iterable[str | None], listings: Iterable[str | None]
) -> list[PortfolioItem]:
    sku_set, listing_set = searchable(skus), searchable(listings)
    if not (sku_set or listing_set):
        return []
    wanted = among(items.c.sku, sku_set) | among(items.c.listing_id, listing_set)
    return [
        _item(row)
        for row in await tx.execute(select(items).where(items.c.channel == channel, wanted))
    ]


async def _rows(channel: str, new: Collection[PortfolioItem]) -> list[_Row]:
    def rows() -> list[_Row]:
        return [(channel, item.product, item.sku, item.listing_id) for item in distinct(new)]

    try:
        return await asyncio.to_thread(rows) if len(new) > _ROWS_AT_ONCE else rows()
    except AmbiguousItem as error:
        error.channel = channel
        raise


async def _refuse_clashes(tx: Transaction, rows: Sequence[_Row]) -> None:
    if clash := (await tx.execute(_CLASHES, _arrays(rows))).first():
        error = AmbiguousItem(_item(clash), clash.other)
        error.channel = clash.channel
        raise error


def _arrays(rows: Sequence[_Row]) -> dict[str, list[str | None]]:
    return {f"all_{name}": [row[at] for row in rows] for at, name in enumerate(_COLUMNS)}


def _item(row: Any) -> PortfolioItem:
    return PortfolioItem.model_construct(
        product=row.product, sku=row.sku, listing_id=row.listing_id
    )
