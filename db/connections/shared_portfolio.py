"""Store the portfolio that many channels share. Its writers work inside `changing`."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from pydantic import RootModel
from sqlalchemy import ColumnElement, and_, delete, select, text, true

from db import jobs, recounts
from db.database import Transaction
from db.jobs import Job, JobKind
from db.locks import Lock, lock
from db.statements import among, as_arrays, batches, filters, insert_unnested, searchable
from db.tables import channels, portfolio_items
from db.tables import shared_items as items
from domain.connections.channels import State
from domain.connections.portfolio import (
    Part,
    PortfolioItem,
    contents_after,
    distinct,
    parts_in,
    with_item,
)
from domain.errors import InvalidInput

_INSERT = insert_unnested(items, "product", "sku", "contains")
# The shared portfolio's items have no channel, and are compared with every channel's.
# Without the ORDER BY, the planner hopes for an early row and tries every pair of kits.
_NESTED = text("""
    WITH kits AS (
        SELECT channel, product, contains FROM portfolio_items
        WHERE contains IS NOT NULL AND (CAST(:keys AS text[]) IS NULL OR channel = ANY(:keys))
        UNION ALL
        SELECT NULL, product, contains FROM shared_items WHERE contains IS NOT NULL
    )
    SELECT outer_kit.product AS kit, inner_kit.product AS part
    FROM kits outer_kit, json_array_elements(outer_kit.contains) part, kits inner_kit
    WHERE inner_kit.product = (part ->> 'product') COLLATE "C"
        AND (inner_kit.channel = outer_kit.channel) IS NOT FALSE
    ORDER BY kit, part
    LIMIT 1
""")


@asynccontextmanager
async def changing(tx: Transaction, now: datetime) -> AsyncIterator[None]:
    """Lock the shared portfolio. Its thousands of channels are not locked, but rejudged later."""
    await lock(tx, Lock.SHARED_PORTFOLIO)
    yield
    await refuse_nesting(tx, None)
    sharing = channels.c.shared_portfolio & (channels.c.state != State.CLOSED)
    keys = await tx.scalars(select(channels.c.key).where(sharing))
    # This also locks a job that already exists, so that nobody runs it before this commits.
    await jobs.request(tx, (Job(JobKind.REJUDGE, key) for key in keys), now)


async def hold_still(tx: Transaction) -> None:
    """Block changes while a channel starts sharing, since one under way would not rejudge it."""
    await lock(tx, Lock.SHARED_PORTFOLIO, shared=True)


async def listed(tx: Transaction, skus: Iterable[str | None]) -> list[PortfolioItem]:
    if not (wanted := searchable(skus)):
        return []
    return [
        item_in(row) for row in await tx.execute(select(items).where(among(items.c.sku, wanted)))
    ]


async def page(tx: Transaction, after: int, limit: int) -> list[tuple[int, PortfolioItem]]:
    query = select(items).where(items.c.id > after).order_by(items.c.id).limit(limit)
    return [(row.id, item_in(row)) for row in await tx.execute(query)]


async def products(tx: Transaction) -> set[str]:
    return set(await tx.scalars(select(items.c.product)))


async def replace(tx: Transaction, new: Sequence[PortfolioItem]) -> int:
    """Replace the whole shared portfolio, and return how many items it now has."""
    kept = await asyncio.to_thread(distinct, new)
    await _swap(tx, true(), kept)
    return len(kept)


async def put_products(tx: Transaction, new: Sequence[PortfolioItem]) -> None:
    """Replace the items of these products, and leave the others."""
    products = {item.product for item in new}
    others = await listed(tx, (item.sku for item in new))
    distinct([*(item for item in others if item.product not in products), *new])
    await _swap(tx, among(items.c.product, products), distinct(new))


async def add(tx: Transaction, new: PortfolioItem) -> None:
    """Give a product one more SKU."""
    its = select(items).where(items.c.product == new.product).order_by(items.c.id)
    await put_products(tx, with_item(map(item_in, await tx.execute(its)), new))


async def remove(tx: Transaction, product: str, sku: str | None) -> None:
    """Remove a product's SKUs, or only this one."""
    await _swap(tx, and_(*filters(items, {"product": product, "sku": sku})), [])


async def refuse_nesting(tx: Transaction, keys: list[str] | None) -> None:
    """Refuse a kit whose part is a kit too, at these channels or at any: it would take no stock."""
    if found := (await tx.execute(_NESTED, {"keys": keys})).first():
        raise InvalidInput(
            f"{found.kit!r} contains {found.part!r}, which is itself a pack or a kit. "
            "Name only products that you count.",
            field="contains",
        )


def item_in(row: Any) -> PortfolioItem:
    its = row._mapping
    return PortfolioItem.model_construct(
        product=row.product,
        sku=row.sku,
        listing_id=its.get("listing_id"),
        contains=parts_in(its["contains"]),
    )


def stored(parts: tuple[Part, ...]) -> "_Parts | None":
    return _Parts(parts) if parts else None


class _Parts(RootModel[tuple[Part, ...]]):
    """This wraps a kit's parts, since a bare list would become a second dimension of an array."""


async def _swap(tx: Transaction, old: ColumnElement[bool], new: Sequence[PortfolioItem]) -> None:
    """Replace the `old` items, and request a recount only for the SKUs whose item changed."""
    gone = await tx.execute(
        delete(items).where(old).returning(items.c.sku, items.c.product, items.c["contains"])
    )
    before = {(sku, product, parts_in(parts)) for sku, product, parts in gone}
    contents = contents_after(new, {product: parts for _, product, parts in before if parts})
    after = [(item.sku, item.product, contents.get(item.product, ())) for item in new]
    for batch in batches(after, 5000):
        rows = [{"sku": sku, "product": p, "contains": stored(parts)} for sku, p, parts in batch]
        await tx.execute(_INSERT, as_arrays(rows))
    differing = before ^ set(after)
    await recounts.for_skus(tx, searchable(sku for sku, *_ in differing), now := datetime.now(UTC))
    if kits := {product for _, product, parts in differing if parts}:
        its = among(portfolio_items.c.product, kits)
        keys = set(await tx.scalars(select(portfolio_items.c.channel).where(its)))
        await recounts.for_channels(tx, recounts.Trigger.SETTINGS, keys)
        await jobs.request(tx, (Job(JobKind.REJUDGE, key) for key in keys), now)
