"""Show the listings and the open orders' lines that fit no product."""

from typing import Literal

from fastapi import Request, Response

from db.connections import channels
from db.inventory import checks
from db.reporting import matching
from domain.values import OptionalName
from web.context import Sooner
from web.dashboard.parameters import PageNumber, filters_of
from web.dashboard.rendering import page_router, render

router = page_router()

# With more channels than this in view, the page does not list each one's last reading.
_MOST_CHANNELS = 20


@router.get("/unmatched")
async def unmatched(
    request: Request,
    sooner: Sooner,
    of: Literal["orders", "listings"] = "orders",
    customer: OptionalName = None,
    channel: OptionalName = None,
    page: PageNumber = 1,
) -> Response:
    async with sooner.db.transaction() as tx:
        keys = await filters_of(request, tx).channels(customer, channel)
        listed = await (matching.lines if of == "orders" else matching.of_listings)(tx, keys, page)
        few = keys if keys and len(keys) <= _MOST_CHANNELS else []
        theirs = await channels.get_many(tx, {*few, *(each.channel for each in listed.items)})
        return render(
            request,
            "unmatched",
            of=of,
            listed=listed,
            suggester=await matching.suggester(tx, listed.items),
            channels=theirs,
            shops=[theirs[key] for key in sorted(few) if theirs[key].running],
            readings=await checks.latest(tx, few),
        )
