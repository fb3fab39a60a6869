from typing import Any, Literal

from fastapi import Request, Response

from db.inventory import listings as listing_rows
from db.limits import BULK
from db.reporting import inventory_reports, listings
from domain.inventory.records import InventoryReason, ListingState
from domain.values import OptionalName
from web.context import Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber
from web.dashboard.rendering import page_router, render

router = page_router()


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
    also = narrowing[only]
    wanted = listing_rows.shown(*also, channel=channel, product=product, state=state, reason=reason)
    async with sooner.db.transaction() as tx:
        return render(
            request,
            "listings",
            listed=await listings.of_listings(tx, wanted, page),
            lacking=await inventory_reports.lacking(tx, product) if product and not channel else [],
            states=[each for each in ListingState if each is not ListingState.UNCHECKED],
            reasons=list(InventoryReason),
        )
