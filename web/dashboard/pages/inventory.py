"""Show the stock, the listings, and one product."""

from typing import Any, Literal

from fastapi import Request, Response

from db.inventory import listings as listing_rows
from db.inventory import missing, stock
from db.limits import BULK
from db.reporting import inventory_reports, listings, products
from domain.inventory.records import InventoryReason, ListingState
from domain.values import Name, OptionalName
from web.context import Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber, filters_of
from web.dashboard.rendering import go_to, page_router, render

router = page_router()

_MOST_UNLISTED = 25


@router.get("/inventory")
async def inventory(
    request: Request,
    sooner: Sooner,
    now: Now,
    q: OptionalName = None,
    sold_out: OrBlank[bool] = None,
    page: PageNumber = 1,
) -> Response:
    async with sooner.db.transaction(BULK) as tx:
        report = await inventory_reports.report(tx, sooner.platforms, now)
        listed = await listings.of_stock(tx, page, q, sold_out)
    return render(request, "inventory", report=report, listed=listed)


@router.get("/listings")
async def listing_list(
    request: Request,
    sooner: Sooner,
    now: Now,
    channel: OptionalName = None,
    product: OptionalName = None,
    state: OrBlank[ListingState] = None,
    reason: OrBlank[InventoryReason] = None,
    only: OrBlank[Literal["on_sale", "oversold"]] = None,
    page: PageNumber = 1,
) -> Response:
    narrowing: dict[str | None, list[Any]] = {
        None: [],
        "on_sale": [inventory_reports.is_left_on_sale(sooner.checkup.syncing, now)],
        "oversold": [inventory_reports.IS_OVERSOLD],
    }
    async with sooner.db.transaction() as tx:
        typed = filters_of(request, tx)
        keys, names = await typed.channels(None, channel), await typed.products(product)
        wanted: dict[str, Any] = {"channel": keys, "state": state, "reason": reason}
        if missing.is_asked_for(state, reason):
            query, view = missing.shown(names, **wanted), missing.view
        else:
            query = listing_rows.shown(*narrowing[only], products=names, **wanted)
            view = listing_rows.view
        rows = await listings.paged(tx, query, page)
    return render(
        request,
        "listings",
        listed=rows.holding([view(row) for row in rows.items]),
        states=list(ListingState),
        reasons=list(InventoryReason),
    )


@router.get("/product")
async def product_page(
    name: Name, request: Request, sooner: Sooner, page: PageNumber = 1
) -> Response:
    """Show a product. The name is not in the path, since it may have a slash."""
    async with sooner.db.transaction() as tx:
        if (like := await filters_of(request, tx).products(name) or []) != [name]:
            return (
                go_to("/product", name=like[0])
                if len(like) == 1
                else go_to("/listings", product=name)
            )
        counts = await stock.read(tx, [name])
        unlisted = await listings.paged(tx, missing.shown([name]), 1, _MOST_UNLISTED)
        return render(
            request,
            "product",
            name=name,
            stock=next(iter(counts), None),
            shares=await products.orders_behind(tx, name),
            listed=await products.listings_of(tx, name, page),
            unlisted=unlisted.holding([missing.view(row) for row in unlisted.items]),
        )
