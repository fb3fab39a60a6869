"""The portfolio that many channels share. Its writers work inside `changing`."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import delete, literal, select
from sqlalchemy.dialects.postgresql import insert

from db.database import Lock, Transaction, lock
from db.inventory import changes
from db.statements import among, as_arrays, batches, insert_unnested, searchable
from db.tables import channels, rejudgings
from db.tables import shared_items as items
from domain.channels import State
from domain.portfolio import PortfolioItem, distinct

_INSERT = insert_unnested(items, "product", "sku")


@asynccontextmanager
async def changing(tx: Transaction, now: datetime) -> AsyncIterator[None]:
    """It locks no channel, since there are thousands. Each is noted for `rejudging` instead."""
    await lock(tx, Lock.SHARED_PORTFOLIO)
    yield
    await changes.note_shared_portfolio(tx)
    sharing = select(channels.c.key, literal(now, rejudgings.c.at.type)).where(
        channels.c.shared_portfolio, channels.c.state != State.CLOSED
    )
    noting = insert(rejudgings).from_select(["channel", "at"], sharing.order_by(channels.c.key))
    # An update locks a row that is already there, so that nobody serves it before this commits.
    await tx.execute(noting.on_conflict_do_update(index_elements=["channel"], set_={"at": now}))


async def hold_still(tx: Transaction) -> None:
    """For a channel that begins to share it, which a change under way would not note."""
    await lock(tx, Lock.SHARED_PORTFOLIO, shared=True)


async def listed(tx: Transaction, skus: Iterable[str | None]) -> list[PortfolioItem]:
    if not (wanted := searchable(skus)):
        return []
    return [_item(row) for row in await tx.execute(select(items).where(among(items.c.sku, wanted)))]


async def page(tx: Transaction, after: int, limit: int) -> list[tuple[int, PortfolioItem]]:
    query = select(items).where(items.c.id > after).order_by(items.c.id).limit(limit)
    return [(row.id, _item(row)) for row in await tx.execute(query)]


async def replace(tx: Transaction, new: Sequence[PortfolioItem]) -> int:
    """Returns how many items there are now."""
    kept = await asyncio.to_thread(distinct, new)
    await tx.execute(delete(items))
    await _insert(tx, kept)
    return len(kept)


async def put_products(tx: Transaction, new: Sequence[PortfolioItem]) -> None:
    """Replace the items of these products, and leave the others."""
    await remove_products(tx, {item.product for item in new})
    distinct([*await listed(tx, (item.sku for item in new)), *new])
    await _insert(tx, distinct(new))


async def remove_products(tx: Transaction, products: Iterable[str]) -> None:
    await tx.execute(delete(items).where(among(items.c.product, products)))


async def _insert(tx: Transaction, new: Sequence[PortfolioItem]) -> None:
    for batch in batches(new, 5000):
        await tx.execute(_INSERT, as_arrays([{"product": i.product, "sku": i.sku} for i in batch]))


def _item(row: Any) -> PortfolioItem:
    return PortfolioItem.model_construct(product=row.product, sku=row.sku)
