from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field

from db.limits import BULK
from db.outbox import deliveries, endpoints, feed
from db.pagination import Page, page_of
from db.sales import untaken
from domain.outbox.deliveries import DeliveryState, DeliveryView
from domain.outbox.endpoints import EndpointSpec, EndpointView, EndpointWithSecret
from domain.roles import Role
from domain.values import Key, OptionalName, RowId, Submitted
from domain.work import wakeups
from web.access import api_router
from web.api.inbox import Replayed
from web.context import DEFAULT_LIMIT, Limit, Now, NumberCursor, Sooner

router = api_router("endpoints")


async def _reader(request: Request) -> Role:
    return Role(request.state.role)


Reader = Annotated[Role, Depends(_reader)]


class ReplayEvents(Submitted):
    ids: list[RowId] | None = Field(None, max_length=10_000, description="Else all that failed.")


@router.put("/endpoints/{key}")
async def put_endpoint(
    key: Key, spec: EndpointSpec, sooner: Sooner, now: Now
) -> EndpointWithSecret:
    """Create, change or enable an endpoint. A new one is sent the events from now on."""
    await feed.sequence_all(sooner.db)
    async with sooner.db.transaction() as tx:
        secret = await endpoints.put(tx, sooner.cipher, key, spec, now)
        view = await endpoints.view(tx, sooner.cipher, key, now, Role.OPERATOR)
    if view.pending:
        sooner.signals.wake_soon([wakeups.deliver(key)])
    return EndpointWithSecret(**dict(view), secret=secret)


@router.get("/endpoints/{key}")
async def get_endpoint(key: Key, sooner: Sooner, now: Now, reader: Reader) -> EndpointView:
    """Get an endpoint."""
    await feed.sequence(sooner.db)
    async with sooner.db.transaction() as tx:
        return await endpoints.view(tx, sooner.cipher, key, now, reader)


@router.delete("/endpoints/{key}", status_code=204)
async def delete_endpoint(key: Key, sooner: Sooner, now: Now) -> None:
    """Delete an endpoint. Events that it has not accepted are dropped, and stay in the feed."""
    async with sooner.db.transaction() as tx:
        await endpoints.remove(tx, key, now)


@router.get("/endpoints")
async def list_endpoints(
    sooner: Sooner,
    now: Now,
    reader: Reader,
    after: OptionalName = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[EndpointView]:
    """List endpoints."""
    await feed.sequence(sooner.db)
    async with sooner.db.transaction() as tx:
        keys = await endpoints.keys(tx, after=after or "", limit=limit + 1)
        views = [(k, await endpoints.view(tx, sooner.cipher, k, now, reader)) for k in keys]
    return page_of(views, limit)


@router.get("/endpoints/{key}/deliveries")
async def list_deliveries(
    key: Key,
    sooner: Sooner,
    state: DeliveryState | None = None,
    after: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[DeliveryView]:
    """List the events that the endpoint has not accepted, oldest first."""
    await feed.sequence(sooner.db)
    async with sooner.db.transaction() as tx:
        await endpoints.get(tx, key)
        found = await deliveries.page(tx, state=state, after=after, limit=limit + 1, endpoint=key)
    return page_of([(delivery.id, delivery) for delivery in found], limit)


@router.post("/endpoints/{key}/replay", status_code=202)
async def replay_deliveries(
    key: Key, sooner: Sooner, now: Now, which: ReplayEvents | None = None
) -> Replayed:
    """Send failed events again. Without ids, also untaken orders and those awaiting a retry."""
    await feed.sequence_all(sooner.db)
    async with sooner.db.transaction(BULK) as tx:
        replayed = await untaken.replay(tx, key, which.ids if which else None, now)
    sooner.signals.wake_soon([wakeups.deliver(key)])
    return Replayed(replayed=replayed)


@router.delete("/endpoints/{key}/deliveries/{event_id}", status_code=204)
async def dismiss_delivery(key: Key, event_id: RowId, sooner: Sooner, now: Now) -> None:
    """Set aside a failed event that you have dealt with. A replay by its id still sends it."""
    async with sooner.db.transaction() as tx:
        await endpoints.get(tx, key, lock=True)
        await deliveries.dismiss(tx, key, event_id, now)
