"""Find where a product has no listing: the shop has none, or has yet to be read."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, Text, case, cast, exists, func, null, select, tuple_, union

from db.database import Transaction
from db.jobs import JobKind
from db.statements import among, filters
from db.tables import channels, inventory_channels, jobs, listings, portfolio_items, shared_items
from domain.inventory.records import SENTENCES, InventoryReason, ListingState, ListingView

_SHOP, _OWN = inventory_channels.c, portfolio_items.c
_IS_UNREAD = _SHOP.checked_at.is_(None)
_REASON = func.coalesce(_SHOP.check_refusal, case((~_IS_UNREAD, InventoryReason.NOT_LISTED.value)))


def is_asked_for(state: ListingState | None, reason: InventoryReason | None) -> bool:
    return state is ListingState.UNCHECKED or reason is InventoryReason.NOT_LISTED


def shown(
    products: Sequence[str] | None,
    channel: str | list[str] | None = None,
    state: ListingState | None = None,
    reason: InventoryReason | None = None,
) -> Select[*tuple[Any, ...]]:
    """Build a query with a row for each channel and product. See `view`."""
    is_listed = exists().where(
        listings.c.channel == _OWN.channel, listings.c.product == _OWN.product
    )
    own = select(_OWN.channel, _OWN.product).join(inventory_channels, _OWN.channel == _SHOP.channel)
    if products is None:
        own = own.where(~_IS_UNREAD)
        unread = select(_SHOP.channel, cast(null(), Text)).where(_IS_UNREAD)
    else:
        own = own.where(among(_OWN.product, products))
        # Shops sell only a part of the shared portfolio, so only one not yet read is reported.
        unread = select(_SHOP.channel, shared_items.c.product).join_from(
            inventory_channels, channels
        )
        unread = unread.join(shared_items, among(shared_items.c.product, products))
        unread = unread.where(_IS_UNREAD, channels.c.shared_portfolio)
    pair = union(own.where(~is_listed), unread).subquery("pair").c
    wanted = [pair.channel == _SHOP.channel, JobKind.CHECK_LISTINGS.of(_SHOP.channel)]
    wanted += filters(inventory_channels, {"channel": channel})
    wanted += [_REASON.is_(None)] * (state is ListingState.UNCHECKED)
    wanted += [_REASON.in_([reason])] if reason else []
    query = select(pair.channel, pair.product, _REASON.label("reason"), jobs.c.last_error)
    return query.where(*wanted).order_by(pair.channel, pair.product)


async def page(
    tx: Transaction, query: Select[*tuple[Any, ...]], after: str = "", limit: int | None = None
) -> list[tuple[str, ListingView]]:
    """Return the rows of `shown` with their cursors, `channel/product`."""
    its = query.selected_columns
    later = tuple_(its.channel, func.coalesce(its.product, "")) > after.partition("/")[::2]
    rows = await tx.execute(query.where(later).limit(limit))
    return [(f"{row.channel}/{row.product or ''}", view(row)) for row in rows]


def view(row: Any) -> ListingView:
    return ListingView(
        channel=row.channel,
        product=row.product,
        state=ListingState.BLOCKED if row.reason else ListingState.UNCHECKED,
        reason=row.reason,
        message=SENTENCES[row.reason] if row.reason else row.last_error,
    )
