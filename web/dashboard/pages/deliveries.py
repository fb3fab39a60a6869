from fastapi import Request, Response

from db.outbox import endpoints, feed
from db.reporting import listings
from domain.outbox.deliveries import DeliveryState
from domain.values import Key, OptionalName
from web.context import Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber, filters_of
from web.dashboard.rendering import page_router, render

router = page_router()


@router.get("/endpoints/{key}")
async def endpoint(
    key: Key,
    request: Request,
    sooner: Sooner,
    now: Now,
    state: OrBlank[DeliveryState] = None,
    subject: OptionalName = None,
    page: PageNumber = 1,
) -> Response:
    await feed.sequence(sooner.db)
    async with sooner.db.transaction() as tx:
        found = await endpoints.state_of(tx, await endpoints.get(tx, key), now)
        state = state or (DeliveryState.FAILED if found.failed else DeliveryState.PENDING)
        keys = await filters_of(request, tx).subjects(subject, key)
        return render(
            request,
            "endpoint",
            endpoint=found,
            backlog_seconds=sooner.alerts.backlog_seconds,
            state=state,
            listed=await listings.of_deliveries(tx, state, page, endpoint=key, key=keys),
            disabled=await endpoints.disabled(tx),
        )
