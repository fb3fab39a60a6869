"""Store channels' own portfolios. Writers lock no channel, and call `rejudging.request` first."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import delete, func, select

from db.connections import shared_portfolio
from db.database import Transaction, plan_afresh
from db.statements import among, batches, filters, insert_unnested, searchable
from db.tables import portfolio_items as items
from db.tables import shared_items
from domain.connections.channels import Channel
from domain.connections.portfolio import (
    BadItem,
    Goods,
    Part,
    Portfolio,
    PortfolioItem,
    contents_after,
    distinct,
    parts_in,
    with_item,
)

_ROWS_AT_ONCE = 20_000
_COLUMNS = ("channel", "product", "sku", "listing_id", "contains")
_Row = tuple[str, str, str | None, str | None, tuple[Part, ...]]

_INSERT = insert_unnested(items, *_COLUMNS)

_SHARED_KIT = select(shared_items.c["contains"]).where(
    shared_items.c.product == items.c.product, shared_items.c["contains"].is_not(None)
)
# A shared kit keeps its parts under a shop's own SKU, unless that shop's item names others.
_WITH_KITS = select(
    *(items.c[name] for name in ("channel", "product", "sku", "listing_id")),
    func.coalesce(items.c["contains"], _SHARED_KIT.limit(1).scalar_subquery()).label("contains"),
)


async def covering(tx: Transaction, goods: Sequence[tuple[Channel, Goods]]) -> dict[str, Portfolio]:
    """Return, by channel, as much of its portfolios as could match its lines or listings."""
    skus = searchable(each.sku and each.sku.strip() for _, each in goods)
    listings = searchable(each.listing_id for _, each in goods)
    theirs = {channel.key: channel for channel, _ in goods}
    own = defaultdict(list)
    if skus or listings:
        wanted = among(items.c.sku, skus) | among(items.c.listing_id, listings)
        for row in await tx.execute(_WITH_KITS.where(among(items.c.channel, theirs), wanted)):
            own[row.channel].append(shared_portfolio.item_in(row))
    is_shared = any(channel.shared_portfolio for channel in theirs.values())
    shared = await shared_portfolio.listed(tx, skus) if is_shared else []
    shared_alone = Portfolio(shared=shared)
    found: dict[str, Portfolio] = defaultdict(Portfolio)
    for key, channel in theirs.items():
        if key in own or channel.excluded_skus:
            excluded = set(channel.excluded_skus)
            its = (each for each in shared if each.sku not in excluded)
            found[key] = Portfolio(own[key], its if channel.shared_portfolio else ())
        elif channel.shared_portfolio:
            found[key] = shared_alone
    return found


async def page(
    tx: Transaction, channel: str, after: int, limit: int | None
) -> list[tuple[int, PortfolioItem]]:
    query = select(items).where(items.c.channel == channel, items.c.id > after)
    return [
        (row.id, shared_portfolio.item_in(row))
        for row in await tx.execute(query.order_by(items.c.id).limit(limit))
    ]


async def products(tx: Transaction, channel: str) -> set[str]:
    return set(await tx.scalars(select(items.c.product).where(items.c.channel == channel)))


async def replace(tx: Transaction, channel: str, new: Sequence[PortfolioItem]) -> int:
    """Replace the channel's whole portfolio, and return how many items it now has."""
    return await write(tx, {channel: new}, whole=True)


async def add(tx: Transaction, channel: str, new: PortfolioItem) -> None:
    """Give a product one more item."""
    its = select(items).where(items.c.channel == channel, items.c.product == new.product)
    stored = map(shared_portfolio.item_in, await tx.execute(its.order_by(items.c.id)))
    await write(tx, {channel: with_item(stored, new)}, whole=False)


async def write(
    tx: Transaction, by_channel: Mapping[str, Collection[PortfolioItem]], *, whole: bool
) -> int:
    """Replace whole portfolios, or only the products that are named. Return the item count."""
    kits: dict[str, dict[str, tuple[Part, ...]]] = defaultdict(dict)
    theirs = select(items.c.channel, items.c.product, contains := items.c["contains"])
    for key, product, parts in await tx.execute(
        theirs.where(among(items.c.channel, by_channel), contains.is_not(None))
    ):
        kits[key][product] = parts_in(parts)
    rows = [row for key, new in by_channel.items() for row in await _rows(key, new, kits[key])]
    if whole:
        await tx.execute(delete(items).where(among(items.c.channel, by_channel)))
    for batch in batches(rows if whole else await _delete_outdated(tx, rows), _ROWS_AT_ONCE):
        arrays = {f"all_{name}": [row[at] for row in batch] for at, name in enumerate(_COLUMNS)}
        await tx.execute(
            _INSERT, arrays | {"all_contains": [shared_portfolio.stored(row[4]) for row in batch]}
        )
    await shared_portfolio.refuse_nesting(tx, list(by_channel))
    return len(rows)


async def remove(tx: Transaction, channel: str, product: str, **equal: str | None) -> None:
    """Remove a product's items, or only those with this `sku` or `listing_id`."""
    its = items.c.channel == channel, items.c.product == product
    await tx.execute(delete(items).where(*its, *filters(items, equal)))


async def _rows(
    channel: str, new: Collection[PortfolioItem], kits: Mapping[str, tuple[Part, ...]]
) -> list[_Row]:
    def rows() -> list[_Row]:
        contents = contents_after(new, kits)
        return [
            (channel, item.product, item.sku, item.listing_id, contents.get(item.product, ()))
            for item in distinct(new)
        ]

    try:
        return await asyncio.to_thread(rows) if len(new) > _ROWS_AT_ONCE else rows()
    except BadItem as error:
        error.channel = channel
        raise


async def _delete_outdated(tx: Transaction, rows: Sequence[_Row]) -> list[_Row]:
    """Delete the other items of these rows' products. Return the rows that are not yet stored."""
    keys, products, skus, listings = (
        searchable(column) for column in list(zip(*rows, strict=True))[:4] or [()] * 4
    )
    touched = among(items.c.product, products) | among(items.c.sku, skus)
    query = select(items.c.id, *(items.c[name] for name in _COLUMNS)).where(
        among(items.c.channel, keys), touched | among(items.c.listing_id, listings)
    )
    await plan_afresh(tx)
    stored = (await tx.execute(query)).all()
    # Otherwise the foreign key's check would be planned anew for each inserted row.
    await plan_afresh(tx, always=False)
    named = {row[:2] for row in rows}
    missing = {(row[0], row[2], row[3]): row for row in rows}
    outdated = []
    for id_, channel, product, sku, listing_id, contains in stored:
        rival = missing.get(place := (channel, sku, listing_id))
        if rival and (rival[1], rival[4]) == (product, parts_in(contains)):
            del missing[place]
        elif (channel, product) in named:
            outdated.append(id_)
        elif rival:
            item = PortfolioItem(product=rival[1], sku=sku, listing_id=listing_id)
            error = BadItem.ambiguous(item, product)
            error.channel = channel
            raise error
    if outdated:
        await tx.execute(delete(items).where(among(items.c.id, outdated)))
    return list(missing.values())
