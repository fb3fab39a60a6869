"""Work out which product each listing is, and what it should show."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import select

from db.connections import portfolio
from db.connections.channels import ZEROING
from db.database import Transaction
from db.inventory import stock
from db.statements import among
from db.tables import channels
from domain.connections.channels import Channel
from domain.inventory import levels, listing_rules
from domain.inventory.listing_rules import ListingRow
from domain.inventory.records import ShopListing


async def rematched(
    tx: Transaction, some: Sequence[tuple[ListingRow, ShopListing]], theirs: Mapping[str, Channel]
) -> list[ListingRow]:
    goods = [(theirs[it.channel], found) for it, found in some]
    portfolios = await portfolio.covering(tx, goods)
    return [
        listing_rules.matched(
            it, portfolios[it.channel].match(found), live=theirs[it.channel].sends_inventory
        )
        for it, found in some
    ]


async def recounted(
    tx: Transaction,
    some: Sequence[ListingRow],
    now: datetime,
    changed_at: Mapping[str, datetime] | None = None,
) -> list[ListingRow]:
    """Return the listings with the numbers that they should show now.

    `changed_at` says, by product, when the wait for a new number began.
    """
    if not some:
        return []
    units = await stock.available(tx, {product for it in some for product in it.parts})
    query = select(channels.c.key, channels.c.inventory_buffer, channels.c.inventory_cap)
    query = query.where(among(channels.c.key, {it.channel for it in some}), ~ZEROING)
    limits = {key: {"buffer": buffer, "cap": cap} for key, buffer, cap in await tx.execute(query)}
    untrusted = await stock.untrusted(tx, units)

    def should_show(it: ListingRow) -> int | None:
        if it.channel not in limits:
            # Its reseller has left, so none of the user's goods are for sale, counted or not.
            return 0 if it.product else None
        number = levels.should_show(it.parts, units, **limits[it.channel])
        return number if untrusted.isdisjoint(it.parts) else it.without_rising(number)

    return [
        listing_rules.counted(it, should_show(it), since_of(it, changed_at or {}, now))
        for it in some
    ]


def since_of(it: ListingRow, changed_at: Mapping[str, datetime], now: datetime) -> datetime:
    return min((changed_at[product] for product in it.parts if product in changed_at), default=now)
