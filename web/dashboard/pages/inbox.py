from datetime import timedelta

from fastapi import Request, Response

from db.reporting import listings
from domain.intake.inbox import RowState
from domain.values import DateOrTime, OptionalName
from web.context import Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber, filters_of
from web.dashboard.rendering import page_router, render

router = page_router()


@router.get("/inbox")
async def set_aside(
    request: Request,
    sooner: Sooner,
    state: RowState = RowState.DEAD,
    platform: OptionalName = None,
    shop: OptionalName = None,
    page: PageNumber = 1,
) -> Response:
    async with sooner.db.transaction() as tx:
        shops = await filters_of(request, tx).shops(shop, state)
        listed = await listings.of_inbox(tx, state, page, platform=platform, shop=shops)
    return render(request, "inbox", state=state, listed=listed, filtered=platform or shop)


@router.get("/inbox/refused")
async def refused(
    request: Request,
    sooner: Sooner,
    now: Now,
    since: OrBlank[DateOrTime] = None,
    page: PageNumber = 1,
) -> Response:
    await sooner.intake.report_counts()
    since = since or now - timedelta(days=1)
    async with sooner.db.transaction() as tx:
        listed, webhooks = await listings.of_refused_webhooks(tx, since, page)
    return render(request, "refused", listed=listed, webhooks=webhooks, since=since)
