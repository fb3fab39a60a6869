"""Find the goods that fit no product, and the products that they may be."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import JSON, Text, cast, exists, func, null, select, union

from db.database import Transaction
from db.pagination import Listed
from db.reporting import listings as lists
from db.reporting import lookups
from db.statements import among, filters
from db.tables import channels as channel_rows
from db.tables import listings, orders, portfolio_items, shared_items, stock_counts
from domain.connections.channels import State
from domain.connections.portfolio import Part, parts_in
from domain.connections.suggestions import Suggester, words_of
from domain.errors import InvalidInput
from domain.order_records import OrderRecord
from domain.reporting.searching import folded

ROWS_A_PAGE = 25
# Beyond this many, the products whose names have a word of the page's goods are preferred.
_MOST_COMPARED = 10_000
_SHORTEST_WORD, _MOST_WORDS = 3, 200
_CLOSED = select(channel_rows.c.key).where(channel_rows.c.state == State.CLOSED)
_OWN, _SHARED = portfolio_items.c, shared_items.c
# PostgreSQL stores JSON that has an escaped NUL, and refuses to look inside it.
_TITLE = cast(func.replace(cast(listings.c.found, Text), "\\u0000", "\\u0020"), JSON)["title"]


@dataclass(frozen=True, slots=True)
class Unmatched:
    """This is a listing, or a line of `order`, that fits no product."""

    channel: str
    title: str
    sku: str | None
    listing_id: str | None
    # Without a SKU, an item could name only the whole listing, with its other variations.
    is_variation: bool
    order: OrderRecord | None = None


async def lines(tx: Transaction, channels: list[str] | None, page: int) -> Listed[Unmatched]:
    """Return the unmatched lines of a page of open orders. The total counts the orders."""
    wanted = [orders.c.has_unmatched, *filters(orders, {"channel": channels})]
    wanted.append(orders.c.channel.not_in(_CLOSED))
    listed = await lists.of_orders(tx, wanted, page, ROWS_A_PAGE)
    return listed.holding(
        [
            Unmatched(
                record.channel,
                line.title,
                line.sku,
                line.listing_id,
                line.variation_gone or (bool(line.variation_id) and not line.sole_variation),
                record,
            )
            for record in listed.items
            for line in record.unmatched_lines
        ]
    )


async def of_listings(tx: Transaction, channels: list[str] | None, page: int) -> Listed[Unmatched]:
    its = listings.c
    query = select(its.channel, its.found).where(its.product.is_(None), its.channel.not_in(_CLOSED))
    query = query.where(*filters(listings, {"channel": channels})).order_by(its.channel, its.id)
    listed = await lists.paged(tx, query, page, ROWS_A_PAGE)
    return listed.holding(
        [
            Unmatched(
                channel,
                found["title"],
                found["sku"],
                found["listing_id"],
                bool(found["variation_id"]) and not found["sole_variation"],
            )
            for channel, found in listed.items
        ]
    )


async def suggester(tx: Transaction, goods: Sequence[Unmatched]) -> Suggester:
    own = select(_OWN.product, _OWN.sku)
    known = union(
        select(stock_counts.c.product, cast(null(), Text).label("sku")),
        select(_SHARED.product, _SHARED.sku),
        own.where(among(_OWN.channel, {each.channel for each in goods})),
        own.limit(_MOST_COMPARED),
    ).subquery()
    words = words_of(*(text for each in goods for text in (each.sku, each.title)))
    rare = sorted((w for w in words if len(w) >= _SHORTEST_WORD), key=len)[-_MOST_WORDS:]
    name = func.concat(known.c.product, " ", known.c.sku).collate("default")
    has_word = name.regexp_match("|".join(map(re.escape, rare)), flags="i")
    some = select(known).order_by(has_word.desc()).limit(_MOST_COMPARED).subquery().c
    title = select(_TITLE.as_string()).where(listings.c.product == some.product).limit(1)
    rows = (
        await tx.execute(select(some.product, some.sku, title.scalar_subquery())) if goods else ()
    )
    return Suggester(tuple(row) for row in rows)


async def product_called(tx: Transaction, typed: str) -> str:
    """Return the known product of that name, in any letter case. An unknown one may be a slip."""
    sources = (select(each.product) for each in (stock_counts.c, _SHARED, _OWN))
    like = await lookups.names_like(tx, typed, *sources)
    if len(same := {name for name in like if folded(name) == folded(typed)}) != 1:
        hint = f" Did you mean {' or '.join(sorted(like)[:3])}?" if like else ""
        raise InvalidInput(f"There is no product {typed!r} in any portfolio or stock count.{hint}")
    return same.pop()


async def contents(tx: Transaction, product: str, channel: str) -> tuple[Part, ...] | None:
    """Return the parts to give the channel's new item, unless it has them without being told."""
    own = exists().where(_OWN.product == product, _OWN.channel == channel)
    if await tx.scalar(select(own | exists().where(_SHARED.product == product))):
        return None
    elsewhere = await tx.scalars(select(_OWN["contains"]).where(_OWN.product == product))
    if len(kinds := set(map(parts_in, elsewhere))) > 1:
        raise InvalidInput(
            f"Channels differ in what {product!r} contains. Map it by the API, with its parts."
        )
    return next(iter(kinds), None)
