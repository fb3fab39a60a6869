from fastapi import Request, Response

from db.reporting import listings
from domain.shipping.records import ShipmentsReason, ShipmentState
from domain.values import DateOrTime, OptionalName
from web.context import Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber, filters_of
from web.dashboard.rendering import page_router, render

router = page_router()


@router.get("/shipments")
async def shipment_list(
    request: Request,
    sooner: Sooner,
    now: Now,
    trouble: bool = False,
    state: OrBlank[ShipmentState] = None,
    reason: OrBlank[ShipmentsReason] = None,
    platform: OptionalName = None,
    customer: OptionalName = None,
    channel: OptionalName = None,
    since: OrBlank[DateOrTime] = None,
    page: PageNumber = 1,
) -> Response:
    async with sooner.db.transaction() as tx:
        listed = await listings.of_shipments(
            tx,
            page,
            stuck_by=(sooner.checkup.shipping, now) if trouble else None,
            since=since,
            state=state,
            reason=reason,
            platform=platform,
            channel=await filters_of(request, tx).channels(customer, channel),
        )
    return render(
        request,
        "shipments",
        listed=listed,
        trouble=trouble,
        states=list(ShipmentState),
        reasons=list(ShipmentsReason),
    )
