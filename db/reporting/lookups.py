"""Look up what is typed into the dashboard's search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, union

from db.connections import channels as channel_rows
from db.database import Transaction
from db.reporting import why
from db.tables import channels, endpoints, monitors, shared_items, stock_counts, watches
from domain.connections.channels import Channel
from domain.order_records import OrderRecord
from domain.reporting.searching import fitting, folded, is_address_of

MOST_CHANNELS = 100


@dataclass(frozen=True, slots=True)
class Matches:
    orders: list[OrderRecord]
    channels: list[Channel]
    monitors: Sequence[str]
    endpoints: Sequence[str]
    exact: bool
    # These fit in whole or in part. `channels` has only the first that fit in whole.
    channel_keys: Sequence[str]


async def search(tx: Transaction, words: str) -> Matches:
    """Find whatever has exactly this name, and the channels whose names contain it."""
    whole, partly = await channels_called(tx, words)
    orders = [record for _, record in await why.matching(tx, words)]
    found = await channel_rows.get_many(tx, whole[: MOST_CHANNELS + 1])
    watching = select(watches.c.monitor).where(watches.c.code == words)
    monitor_keys = [*await _called(tx, monitors.c.key, words), *await tx.scalars(watching)]
    endpoint_keys = await _called(tx, endpoints.c.key, words)
    exact = bool(orders or whole or monitor_keys or endpoint_keys)
    return Matches(
        orders,
        list(found.values()),
        sorted(set(monitor_keys)),
        endpoint_keys,
        exact,
        whole + partly,
    )


async def channels_called(tx: Transaction, words: str) -> tuple[list[str], list[str]]:
    """Return exact and partial matches. SQL is avoided: its locale decides what a letter is."""
    its = channels.c
    names = func.concat_ws("\n", its.key, its.customer, its.shop, its.account_name, its.account_id)
    typed, whole, partly = folded(words), [], []
    for key, shop, joined in await tx.execute(select(its.key, its.shop, names).order_by(its.key)):
        called = folded(joined)
        if f"\n{typed}\n" in f"\n{called}\n" or (shop and is_address_of(typed, folded(shop))):
            whole.append(key)
        elif typed in called:
            partly.append(key)
    return whole, partly


async def names_like(tx: Transaction, typed: str, *sources: Select[Any]) -> list[str]:
    """Return those of the queries' names that somebody who typed this may mean."""
    for source in sources:
        if await tx.scalar(select(source.where(source.selected_columns[0] == typed).exists())):
            return [typed]
    names = [name for source in sources for name in await tx.scalars(source.distinct())]
    return fitting(typed, filter(None, names))


async def products_called(tx: Transaction, words: str) -> list[str]:
    """Return the counted or shared products with this name or shared SKU, in any letter case."""
    counted, shared = stock_counts.c.product, shared_items.c
    queries = [
        select(product).where(func.lower(name.collate("default")) == func.lower(words))
        for product, name in (
            (counted, counted),
            (shared.product, shared.product),
            (shared.product, shared.sku),
        )
    ]
    return sorted(await tx.scalars(union(*queries)))


async def _called(tx: Transaction, key: ColumnElement[str], words: str) -> list[str]:
    return [name for name in await tx.scalars(select(key)) if folded(name) == folded(words)]
