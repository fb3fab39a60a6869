"""Portfolio rows. Their writers lock no channel: they begin with `rejudging.note`."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import delete, select

from db.connections import shared_portfolio
from db.database import Transaction, plan_afresh
from db.statements import among, batches, insert_unnested, searchable
from db.tables import portfolio_items as items
from domain.inventory.records import Found
from domain.orders import Line, Order
from domain.portfolio import AmbiguousItem, Portfolio, PortfolioItem, distinct

_ROWS_AT_ONCE = 20_000
_COLUMNS = ("channel", "product", "sku", "listing_id")
_Row = tuple[str, str, str | None, str | None]

_INSERT = insert_unnested(items, *_COLUMNS)


async def covering(
    tx: Transaction, channel: str, orders: Iterable[Order], *, shared: bool = False
) -> Portfolio:
    """The part of a channel's portfolio, and of the shared one, that could match these orders."""
    lines = [line for order in orders for line in order.lines]
    return await naming(tx, channel, lines, shared=shared)


async def naming(
    tx: Transaction, channel: str, lines: Sequence[Line | Found], *, shared: bool
) -> Portfolio:
    """Likewise for these lines, or these listings."""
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
    rows = [row for key, new in by_channel.items() for row in await _rows(key, new)]
    if whole:
        await tx.execute(delete(items).where(among(items.c.channel, by_channel)))
    for batch in batches(rows if whole else await _make_way(tx, rows), _ROWS_AT_ONCE):
        arrays = {f"all_{name}": [row[at] for row in batch] for at, name in enumerate(_COLUMNS)}
        await tx.execute(_INSERT, arrays)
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


async def _make_way(tx: Transaction, rows: Sequence[_Row]) -> list[_Row]:
    """Removes the other items of these rows' products. Returns the rows that are not yet there."""
    keys, products, skus, listings = (searchable(row[at] for row in rows) for at in range(4))
    touched = among(items.c.product, products) | among(items.c.sku, skus)
    query = select(items.c.id, *(items.c[name] for name in _COLUMNS)).where(
        among(items.c.channel, keys), touched | among(items.c.listing_id, listings)
    )
    await plan_afresh(tx)
    stored = (await tx.execute(query)).all()
    # Or the foreign key's check would be planned anew for each row that is inserted.
    await plan_afresh(tx, always=False)
    named = {row[:2] for row in rows}
    missing = {(row[0], *row[2:]): row for row in rows}
    outdated = []
    for id_, channel, product, sku, listing_id in stored:
        rival = missing.get(place := (channel, sku, listing_id))
        if rival and rival[1] == product:
            del missing[place]
        elif (channel, product) in named:
            outdated.append(id_)
        elif rival:
            item = PortfolioItem(product=rival[1], sku=sku, listing_id=listing_id)
            error = AmbiguousItem(item, product)
            error.channel = channel
            raise error
    if outdated:
        await tx.execute(delete(items).where(among(items.c.id, outdated)))
    return list(missing.values())


def _item(row: Any) -> PortfolioItem:
    return PortfolioItem.model_construct(
        product=row.product, sku=row.sku, listing_id=row.listing_id
    )
