"""Gather what explains a product's listings: the stock of its parts, and each shop's settings."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import exists

from db.database import Transaction
from db.inventory import listings as listing_rows
from db.inventory import stock
from db.pagination import Listed
from db.reporting import listings as lists
from db.sales import order_rows
from db.tables import channels, inventory_channels, listings, portfolio_items, shared_items
from domain.connections.channels import State
from domain.inventory.counts import OrderShare
from domain.inventory.explaining import ZEROED, explain
from domain.inventory.records import ListingView
from domain.order_records import OrderRecord

_ORDERS_SHOWN = 25
_ITS, _CHANNEL, _OWN = listings.c, channels.c, portfolio_items.c
_IS_SHARED = (
    _CHANNEL.shared_portfolio
    & (_CHANNEL.state != State.CLOSED)
    & exists().where(shared_items.c.sku == _ITS.sku, shared_items.c.product == _ITS.product)
    & ~exists().where(_OWN.channel == _ITS.channel, _OWN.product == _ITS.product)
)


@dataclass(frozen=True, slots=True)
class Explained:
    listing: ListingView
    reckoning: str
    read_at: datetime | None
    set_at: datetime | None
    # The shared SKU by which it matches, if it does so.
    shared_sku: str | None


async def listings_of(tx: Transaction, product: str, page: int) -> Listed[Explained]:
    shop = (_CHANNEL.key == _ITS.channel) & (inventory_channels.c.channel == _ITS.channel)
    shown = listing_rows.shown(shop, products=[product]).add_columns(
        *(_CHANNEL.inventory_buffer, _CHANNEL.inventory_cap, _CHANNEL.zeroing_since),
        *(inventory_channels.c.checked_at, _IS_SHARED.label("is_shared")),
    )
    listed = await lists.paged(tx, shown, page)
    views = [listing_rows.view(row) for row in listed.items]
    parts = [{p.product: p.quantity for p in it.contains} or {it.product or "": 1} for it in views]
    units = await stock.available(tx, {name for each in parts for name in each})
    untrusted = await stock.untrusted(tx, units)
    return listed.holding(
        [
            Explained(
                view,
                ZEROED
                if row.zeroing_since
                else explain(
                    its, units, untrusted, buffer=row.inventory_buffer, cap=row.inventory_cap
                ),
                row.checked_at,
                row.shown_at,
                row.sku if row.is_shared else None,
            )
            for row, view, its in zip(listed.items, views, parts, strict=True)
        ]
    )


async def orders_behind(
    tx: Transaction, product: str
) -> Listed[tuple[OrderShare, OrderRecord | None]]:
    """Return the latest orders that are taken off the product's count. One may be erased."""
    shares = Listed.of(await stock.orders_behind(tx, product), 1, _ORDERS_SHOWN)
    keys = [share.order for share in shares.items if share.order]
    records = {r.key: r for r in await order_rows.read(tx, order_rows.with_keys(keys))}
    return shares.holding([(share, records.get(share.order or "")) for share in shares.items])
