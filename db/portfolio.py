"""Portfolio rows. A caller that changes them holds the channel's lock and judges again."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import delete, insert, select

from db import shared_portfolio
from db.database import Transaction
from db.statements import among, batches, searchable
from db.tables import portfolio_items as items
from domain.orders import Order
from domain.portfolio import Portfolio, PortfolioItem, distinct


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
    kept = distinct(new)
    await tx.execute(delete(items).where(items.c.channel == channel))
    await _insert(tx, channel, kept)
    return len(kept)


async def put_products(tx: Transaction, channel: str, new: Sequence[PortfolioItem]) -> None:
    """Replace the items of these products, and leave the others."""
    await remove_products(tx, channel, {item.product for item in new})
    others = await _listed(tx, channel, (i.sku for i in new), (i.listing_id for i in new))
    distinct([*others, *new])
    await _insert(tx, channel, distinct(new))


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


async def _insert(tx: Transaction, channel: str, new: Sequence[PortfolioItem]) -> None:
    for batch in batches(new, 5000):
        await tx.execute(insert(items), [{"channel": channel, **dict(item)} for item in batch])


def _item(row: Any) -> PortfolioItem:
    return PortfolioItem.model_construct(
        product=row.product, sku=row.sku, listing_id=row.listing_id
    )
