from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field

from db.connections import channels
from db.lifecycle import closing, privacy
from db.lifecycle.channel_setup import ChannelChange
from db.limits import BULK
from db.pagination import Page, page_of
from db.polling import poll_requests
from db.sales import rejudging
from db.shops import reconciliations
from domain.connections.channels import ChannelSpec, ChannelView, Mode, State
from domain.connections.leaving import Listings
from domain.intake.inbox import lane_of
from domain.orders import FoundBy
from domain.roles import Role
from domain.shops.reconciliation import Reconciliation
from domain.values import Key, Name, OptionalName, Record, Submitted
from domain.work import wakeups
from web.access import api_router, only_for
from web.context import DEFAULT_LIMIT, Backend, Limit, Now, Sooner

router = api_router("channels")


class Visit(Submitted):
    customer: Name


class PollsRequested(Record):
    polls_requested: int


class ReconcileRequested(Record):
    requested_at: datetime = Field(description="A run that started since then has served it.")


@router.put("/channels/{key}")
async def put_channel(key: Key, spec: ChannelSpec, sooner: Sooner, now: Now) -> ChannelView:
    """Create or change a channel. What is left out keeps its stored value. Safe to repeat."""
    async with sooner.db.transaction(BULK) as tx:
        [change] = await sooner.channel_setup.put(tx, {key: spec}, now)
    _catch_up(sooner, change)
    if change.before:
        sooner.signals.wake_soon(await rejudging.fetches(sooner.db, key))
    elif change.after.next_poll_at:
        sooner.signals.hurry_polls([change.after.ref])
    return change.after.view(sooner.polling, now)


@router.patch("/channels/{key}")
async def patch_channel(key: Key, spec: ChannelSpec, sooner: Sooner, now: Now) -> ChannelView:
    """Change a channel as PUT does, but never create one."""
    await get_channel(key, sooner, now)
    return await put_channel(key, spec, sooner, now)


@router.get("/channels/{key}")
async def get_channel(key: Key, sooner: Sooner, now: Now) -> ChannelView:
    """Get a channel's settings and state."""
    async with sooner.db.transaction() as tx:
        return (await channels.get(tx, key)).view(sooner.polling, now)


@router.delete("/channels/{key}", status_code=204)
async def close_channel(
    key: Key,
    sooner: Sooner,
    now: Now,
    listings: Annotated[
        Listings | None, Query(description="Required while `inventory_sync` is live.")
    ] = None,
    erase: Annotated[bool, Query(description="Erase its orders' contents and buyers.")] = False,
    force: Annotated[bool, Query(description="Close it though parcels are left.")] = False,
) -> None:
    """Close a channel. It gives 409 while units are left to ship, or a shipment is pending."""
    async with sooner.db.transaction(BULK) as tx:
        shop = (await channels.get(tx, key)).shop
        shops_channels = await channels.lock_concerned(tx, filter(None, [shop]))
        channel = await channels.get(tx, key, lock=True)
        await closing.leave(tx, channel, listings, now, force=force)
        if erase:
            await privacy.erase_closed(tx, channel, shops_channels, now)
    sooner.signals.wake_soon([wakeups.recount()])


@router.get("/channels")
async def list_channels(
    sooner: Sooner,
    now: Now,
    customer: OptionalName = None,
    platform: OptionalName = None,
    state: State | None = None,
    mode: Mode | None = None,
    after: OptionalName = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[ChannelView]:
    """List channels."""
    async with sooner.db.transaction() as tx:
        found = await channels.page(
            tx,
            after=after or "",
            limit=limit + 1,
            customer=customer,
            platform=platform,
            state=state,
            mode=mode,
        )
    return page_of([(channel.key, channel.view(sooner.polling, now)) for channel in found], limit)


@router.post(
    "/channels/{key}/poll", status_code=202, openapi_extra=only_for(Role.OPERATOR, Role.SUPPORT)
)
async def poll_channel(key: Key, sooner: Sooner, now: Now) -> PollsRequested:
    """Poll now. A channel that is paused, closed or in need of attention gives 409."""
    async with sooner.db.transaction() as tx:
        channel = await poll_requests.request(tx, key, FoundBy.MANUAL, now)
    sooner.signals.hurry_polls([channel])
    return PollsRequested(polls_requested=1)


@router.post(
    "/channels/{key}/reconcile",
    status_code=202,
    openapi_extra=only_for(Role.OPERATOR, Role.SUPPORT),
)
async def reconcile_channel(key: Key, sooner: Sooner, now: Now) -> ReconcileRequested:
    """Compare the channel with its platform now. One that is stopped gives 409."""
    async with sooner.db.transaction() as tx:
        wakeup = await poll_requests.request_reconciliation(tx, key, now)
    sooner.signals.wake_soon([wakeup])
    return ReconcileRequested(requested_at=now)


@router.get("/channels/{key}/reconciliation")
async def get_reconciliation(key: Key, sooner: Sooner) -> Reconciliation:
    """Get the run in progress, the drift that the last one found, and when the next is due."""
    async with sooner.db.transaction() as tx:
        return await reconciliations.get(tx, key)


@router.post("/visits", status_code=202)
async def visit(visit: Visit, sooner: Sooner, now: Now) -> PollsRequested:
    """Poll a customer's channels now, unless a recent visit has. Call it on every page view."""
    async with sooner.db.transaction() as tx:
        theirs = await poll_requests.visit(tx, visit.customer, sooner.polling, now)
    sooner.signals.hurry_polls(theirs)
    return PollsRequested(polls_requested=len(theirs))


def _catch_up(sooner: Backend, change: ChannelChange) -> None:
    if sooner.channel_setup.catches_up(change):
        lane = wakeups.lane(lane_of(change.after.inbox_shop))
        sooner.signals.wake_soon([lane, wakeups.reconcile(change.after.ref)])
