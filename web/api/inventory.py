from typing import Annotated, Any

from fastapi import Query

from db import recounts
from db.connections import channels
from db.inventory import counts, listings, missing, stock
from db.limits import BULK
from db.pagination import Page, page_of
from db.reporting import inventory_reports
from domain.errors import Conflict, InvalidInput
from domain.inventory.counts import Count, Counts, Item, Loaded, ProductStock, ProductWithListings
from domain.inventory.records import InventoryReason, ListingState, ListingView
from domain.roles import Role
from domain.values import Key, Name, OptionalName
from domain.work import wakeups
from web.access import api_router, only_for
from web.context import DEFAULT_LIMIT, Limit, Now, Sooner
from web.errors import NewerCounts

router = api_router("inventory")


@router.put("/inventory/{product:path}", responses={409: {"model": NewerCounts}})
async def put_count(product: Name, count: Count, sooner: Sooner, now: Now) -> ProductStock:
    """Say how many you have. A count that is older than the stored one is refused."""
    async with sooner.db.transaction() as tx:
        try:
            await counts.put(tx, Counts(items=[Item(product=product, **dict(count))]), now)
        except counts.BadCount as error:
            raise InvalidInput(error.problem, field=error.name) from None
        found = await stock.get(tx, product)
    sooner.signals.wake_soon([wakeups.recount()])
    return found


@router.post("/inventory", responses={409: {"model": NewerCounts}})
async def load_counts(given: Counts, sooner: Sooner, now: Now) -> Loaded:
    """Set these products' counts, all or none. Leave the others, unless it is `complete`."""
    async with sooner.db.transaction(BULK) as tx:
        loaded = await counts.put(tx, given, now)
        if given.dry_run:
            products = [*(item.product for item in given.items), *loaded.left_out]
            effect = await counts.effect(tx, sooner.platforms, products)
            await tx.rollback()
            return loaded.model_copy(update={"effect": effect})
    sooner.signals.wake_soon([wakeups.recount()])
    return loaded


@router.get("/inventory")
async def list_stock(
    sooner: Sooner, after: OptionalName = None, limit: Limit = DEFAULT_LIMIT
) -> Page[ProductStock]:
    """List the products that have a count."""
    async with sooner.db.transaction() as tx:
        found = await stock.page(tx, after or "", limit + 1)
    return page_of([(each.product, each) for each in found], limit)


@router.get("/inventory/{product:path}")
async def get_stock(product: Name, sooner: Sooner) -> ProductWithListings:
    """Get how `available` is worked out, the orders in that sum, and the product's listings."""
    async with sooner.db.transaction() as tx:
        return await inventory_reports.of_product(tx, product)


@router.delete("/inventory/{product:path}", status_code=204)
async def delete_count(product: Name, sooner: Sooner, now: Now) -> None:
    """Delete a count. Its listings stay as they are, and are no longer set. To end sales, PUT 0."""
    async with sooner.db.transaction() as tx:
        await counts.remove(tx, product, now)
    sooner.signals.wake_soon([wakeups.recount()])


@router.get("/listings")
async def list_listings(
    sooner: Sooner,
    now: Now,
    channel: OptionalName = None,
    product: OptionalName = None,
    state: ListingState | None = None,
    reason: InventoryReason | None = None,
    matched: Annotated[bool, Query(description="False for those that fit no product.")] = True,
    on_sale: Annotated[bool, Query(description="Only those that an alert reports.")] = False,
    after: Annotated[str, Query(max_length=1000, pattern=r"^[^\x00]*$")] = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[ListingView]:
    """List the listings of your products, at the channels whose listings have been read."""
    also = [inventory_reports.is_left_on_sale(sooner.checkup.syncing, now)] if on_sale else []
    products = [product] if product else None
    wanted: dict[str, Any] = {"channel": channel, "state": state, "reason": reason}
    async with sooner.db.transaction() as tx:
        if missing.is_asked_for(state, reason):
            found = await missing.page(tx, missing.shown(products, **wanted), after, limit + 1)
        else:
            wanted |= {"products": products, "matched": matched}
            found = await listings.page(tx, after, limit + 1, *also, **wanted)
    return page_of(found, limit)


@router.post(
    "/channels/{key}/listings/check",
    status_code=202,
    openapi_extra=only_for(Role.OPERATOR, Role.SUPPORT),
)
async def check_listings(key: Key, sooner: Sooner) -> None:
    """Read the shop's listings now. With `inventory_sync` off, that is the only reading."""
    async with sooner.db.transaction() as tx:
        channel = await channels.get(tx, key)
        if why := not channel.reaches_listings and channel.why_stopped:
            raise Conflict(f"The listings of channel {key} are not read: {why}.")
        await recounts.for_channels(tx, recounts.Trigger.CHECK, [key], even_if_off=True)
    sooner.signals.wake_soon([wakeups.recount()])
