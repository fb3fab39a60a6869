"""Load the user's stock counts."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import case, delete, exists, func, select

from db import recounts
from db.database import Transaction
from db.inventory import listings, stock
from db.locks import Lock, lock
from db.outbox import feed
from db.statements import among, as_arrays, batches, insert_unnested
from db.tables import channels, events, portfolio_items, shared_items, stock_counts
from db.tables import listings as listing_rows
from domain.errors import Conflict, CursorLost, InvalidInput
from domain.events import position_of
from domain.inventory import levels
from domain.inventory.counts import (
    MOST_UNITS,
    OLDEST_COUNT,
    Counts,
    Effect,
    Item,
    Loaded,
    OlderCounts,
)
from domain.inventory.listing_rules import ListingRow
from domain.platforms import Platforms

_CLOCKS_DIFFER = timedelta(minutes=5)
_AT_ONCE = 20_000
_NEW = insert_unnested(stock_counts, *stock_counts.columns.keys())
_OLD, _GIVEN = stock_counts.c, _NEW.excluded
_UNITS = func.coalesce(_OLD.on_hand, _OLD.quantity)
_IS_REPEAT = (_OLD.position == _GIVEN.position) & (_OLD.quantity == _GIVEN.quantity)
_IS_REPEAT &= stock.FROM_BEFORE_RESTORE.is_not(True)
# A time in whole seconds may mean any moment of its second.
_IS_LATER = (_OLD.counted_at <= _GIVEN.counted_at) | (
    func.date_trunc("second", _OLD.counted_at) == _GIVEN.counted_at
)
_PUT = _NEW.on_conflict_do_update(
    index_elements=["product"],
    set_={name: _GIVEN[name] for name in ("on_hand", "quantity", "cursor", "position")}
    | {"counted_at": case((_IS_REPEAT, _OLD.counted_at), else_=_GIVEN.counted_at)},
    # Two cursors are compared with each other. Otherwise a stored net count is as old as its load.
    where=func.coalesce(_OLD.position <= _GIVEN.position, _IS_LATER),
).returning(_OLD.product, _UNITS)


class BadCount(InvalidInput):
    def __init__(self, place: int, name: str, problem: str) -> None:
        super().__init__(problem, field=f"items.{place}.{name}")
        self.place, self.name = place, name


async def put(
    tx: Transaction,
    given: Counts,
    now: datetime,
    is_spared: Callable[[str], bool] = lambda _: False,
) -> Loaded:
    """Store the counts. A complete load does not take a spared product for a missing one."""
    rows = _checked(given, now)
    await _place_cursors(tx, rows)
    # Two loads could deadlock, since they name their products in any order.
    await lock(tx, Lock.STOCK_COUNTS)
    named = {row["product"] for row in rows.values()}
    if given.complete:
        missing = sorted(name for name in await every_product(tx) - named if not is_spared(name))
        zero = await _zero(tx, given, rows, now)
        rows |= {-place: zero | {"product": name} for place, name in enumerate(missing, 1)}
    is_many = sum((row["on_hand"] or row["quantity"] or 0) <= 0 for row in rows.values()) > 1
    is_guarded = is_many and not given.sell_out
    known = dict((await tx.execute(select(_OLD.product, _UNITS))).all()) if is_guarded else {}
    taken: dict[str, int] = {}
    behind = await _behind_a_count_of_the_shelf(tx, rows.values())
    for batch in batches([row for row in rows.values() if row["product"] not in behind], _AT_ONCE):
        taken |= dict((await tx.execute(_PUT, as_arrays(batch))).all())
    # A missing product with a newer count has arrived since the load was made.
    older = [
        name for row in rows.values() if (name := row["product"]) in named and name not in taken
    ]
    if older and not given.skip_refused:
        raise OlderCounts(older)
    if is_guarded:
        its = listing_rows.c
        is_listed = exists().where(its.product == _OLD.product)
        listed = set(await tx.scalars(select(_OLD.product).where(is_listed)))
        # Resellers may list only a small part of the catalogue.
        for products in (listed, {*known, *taken}):
            _refuse_selling_out(products, known, taken)
    lowest_last = sorted(taken, key=lambda product: -taken[product])
    await recounts.for_products(tx, [(recounts.Trigger.COUNT, p, None) for p in lowest_last], now)
    left_out = sorted(taken.keys() - named)
    return Loaded(products=len(named), older=len(older), skipped=older, left_out=left_out)


async def remove(tx: Transaction, product: str, now: datetime) -> None:
    # This comes first, since no recount is recorded while there is neither a count nor a listing.
    await recounts.for_products(tx, [(recounts.Trigger.COUNT, product, None)], now)
    await tx.execute(delete(stock_counts).where(_OLD.product == product))


async def effect(tx: Transaction, platforms: Platforms, products: Sequence[str]) -> Effect:
    """Return what will follow from these products' counts as they now are."""
    its = listing_rows.c
    query = (
        select(its.channel, its.product, its.contains, its.budget, its.batch, its.live, its.shows)
        .add_columns(its.takes_zero, channels.c.inventory_cap, channels.c.inventory_buffer)
        .add_columns((~its.ambiguous & its.obstacle.is_(None)).label("is_settable"))
        .join_from(listing_rows, channels)
        .where(listings.drawing_on(products))
    )
    rows = [
        (row, ListingRow(row.channel, "", row.product, row._mapping["contains"]).parts)
        for row in await tx.execute(query)
    ]
    listed = {product for _, parts in rows for product in parts}
    units = await stock.available(tx, listed)
    sizes = {
        b: size for each in platforms.values() for b, size in each.inventory.batch_sizes.items()
    }
    by_call, shadows, sell_outs = Counter[tuple[str, str, str]](), 0, 0
    for row, parts in rows:
        should = levels.should_show(
            parts, units, buffer=row.inventory_buffer, cap=row.inventory_cap
        )
        least = 0 if row.takes_zero else 1
        if row.is_settable and should is not None and row.shows not in (should, max(least, should)):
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


def _checked(given: Counts, now: datetime) -> dict[int, dict[str, Any]]:
    """Return a row for each product, by the place of its first item."""
    rows: dict[int, dict[str, Any]] = {}
    places: dict[str, int] = {}
    seen: dict[tuple[str, str | None], dict[str, Any]] = {}
    for place, item in enumerate(given.items):
        at, cursor = item.counted_at or given.counted_at, item.cursor or given.cursor
        if item.on_hand is None:
            at = now
            if cursor is None:
                raise BadCount(place, "cursor", _NEEDS_CURSOR)
        elif at is None:
            raise BadCount(place, "counted_at", "is required with on_hand: when that was counted")
        elif at > now + _CLOCKS_DIFFER:
            raise BadCount(place, "counted_at", "is in the future. Check its time zone")
        elif at < now - OLDEST_COUNT:
            raise BadCount(place, "counted_at", f"is over {OLDEST_COUNT.days} days ago")
        row = {
            "product": item.product,
            "on_hand": item.on_hand,
            "quantity": item.quantity,
            "counted_at": min(at, now),
            "cursor": cursor if item.on_hand is None else None,
        }
        if (same := seen.setdefault((item.product, item.warehouse), row)) != row:
            raise BadCount(place, "product", "is given twice, with other values")
        if same is row:
            first = places.setdefault(item.product, place)
            if first != place and None in (item.warehouse, given.items[first].warehouse):
                raise BadCount(place, "product", "is given twice, once without a warehouse")
            rows[first] = row if first == place else _added_up(rows[first], row, place)
    return rows


def _added_up(row: dict[str, Any], more: dict[str, Any], place: int) -> dict[str, Any]:
    """Add another warehouse's count. The earlier time holds, which can only sell too little."""
    if row["cursor"] != more["cursor"]:
        raise BadCount(place, "product", "has another form or cursor in another warehouse")
    form = "quantity" if row["cursor"] else "on_hand"
    units = max(-MOST_UNITS, min(MOST_UNITS, row[form] + more[form]))
    return row | {form: units, "counted_at": min(row["counted_at"], more["counted_at"])}


async def every_product(tx: Transaction) -> set[str]:
    """Return the products that have a count or are in a portfolio."""
    return {*await tx.scalars(select(_OLD.product)), *await in_portfolios(tx)}


async def in_portfolios(tx: Transaction) -> set[str]:
    """Return the products that any portfolio names. A kit stands for its parts."""
    products = set[str]()
    for items in (portfolio_items, shared_items):
        parts = items.c["contains"]
        products.update(await tx.scalars(select(items.c.product).where(parts.is_(None)).distinct()))
        kits = await tx.scalars(select(parts).where(parts.is_not(None)))
        products.update(part["product"] for kit in kits for part in kit)
    return products


async def _zero(
    tx: Transaction, given: Counts, rows: Mapping[int, dict[str, Any]], now: datetime
) -> dict[str, Any]:
    """Return the row of a missing product, which is as old as the oldest count of the load."""
    if not rows:
        form = {"on_hand": 0} if given.counted_at else {"quantity": 0}
        alone = given.model_copy(update={"items": [Item.model_validate(form | {"product": "-"})]})
        await _place_cursors(tx, rows := _checked(alone, now))
    oldest = min(rows.values(), key=lambda row: (row["counted_at"], row["position"] or 0))
    return oldest | {"quantity" if oldest["cursor"] else "on_hand": 0}


_NEEDS_CURSOR = (
    "is required with quantity: the place in the feed that the number allows for. "
    "Or give on_hand with counted_at. See CHANGELOG.md, 0.3.0"
)


async def _place_cursors(tx: Transaction, rows: Mapping[int, dict[str, Any]]) -> None:
    positions: dict[str | None, int | None] = {None: None}
    for place, row in rows.items():
        if (cursor := row["cursor"]) not in positions:
            try:
                await feed.check(tx, cursor)
            except CursorLost as error:
                lost = {
                    "pruned": "older than the feed's oldest event",
                    "restored": "not of this feed",
                }
                raise BadCount(place, "cursor", f"is {lost[error.reason]}") from None
            except InvalidInput:
                raise BadCount(place, "cursor", "is neither a `next` nor an event's id") from None
            positions[cursor] = position_of(cursor)
        row["position"] = positions[cursor]


async def _behind_a_count_of_the_shelf(tx: Transaction, rows: Iterable[dict[str, Any]]) -> set[str]:
    """Return the products whose net count lacks an event from before their shelf was counted.

    Its reader may only be slow, but an old export that is sent again looks the same.
    """
    by_position = defaultdict(list)
    for row in (row for row in rows if row["position"] is not None):
        by_position[row["position"]].append(row["product"])
    behind: set[str] = set()
    for position, products in by_position.items():
        unread = select(events.c.occurred_at).where(events.c.position == position + 1)
        is_newer = _OLD.on_hand.is_not(None) & (_OLD.counted_at > unread.scalar_subquery())
        theirs = select(_OLD.product).where(among(_OLD.product, products), is_newer)
        behind.update(await tx.scalars(theirs))
    return behind


def _refuse_selling_out(
    products: set[str], known: Mapping[str, int], taken: Mapping[str, int]
) -> None:
    """Refuse a load that sells out most products. One without a count is taken to be in stock."""
    in_stock = {product for product in products if known.get(product, 1) > 0}
    going = sum(taken.get(product, 1) <= 0 for product in in_stock)
    if levels.sells_out_most(len(in_stock), going):
        raise Conflict(
            f"That would sell out {going:,} of the {len(in_stock):,} products in stock, so "
            "nothing was loaded. If it is meant to, say so: sell_out, or --sell-out."
        )
