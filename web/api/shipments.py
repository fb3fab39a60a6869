from db.pagination import Page, page_of
from db.sales import submitting
from db.shipping import shipments, waiting_line
from domain.shipping.records import ShipmentFilter, ShipmentSpec, ShipmentState, ShipmentView
from domain.values import DateOrTime, Key, OptionalName
from web.access import api_router
from web.context import DEFAULT_LIMIT, Limit, Now, NumberCursor, Sooner
from web.errors import Refused

router = api_router("shipments")


@router.put("/shipments/{key}", responses={409: {"model": Refused}})
async def put_shipment(key: Key, spec: ShipmentSpec, sooner: Sooner, now: Now) -> ShipmentView:
    """Report a parcel to its platform, or correct its number. Safe to repeat."""
    async with sooner.db.transaction() as tx:
        done = await submitting.put(tx, sooner.platforms, {key: spec}, now)
        is_news = key in done.accepted and key not in done.unchanged
        jobs = await waiting_line.jobs_for(tx, done.accepted.values(), now) if is_news else []
    if refusal := done.refused.get(key):
        raise refusal
    sooner.signals.wake_soon(jobs)
    return done.accepted[key].view()


@router.get("/shipments/{key}")
async def get_shipment(key: Key, sooner: Sooner) -> ShipmentView:
    """Get a shipment."""
    async with sooner.db.transaction() as tx:
        return (await shipments.get(tx, key)).view()


@router.get("/shipments")
async def list_shipments(
    sooner: Sooner,
    order: str | None = None,
    channel: OptionalName = None,
    customer: OptionalName = None,
    state: ShipmentState | None = None,
    shipped_from: DateOrTime | None = None,
    shipped_to: DateOrTime | None = None,
    after: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[ShipmentView]:
    """List shipments, oldest first. `order` is an order's key."""
    given = {name: value for name, value in locals().items() if name in ShipmentFilter.model_fields}
    (wanted := ShipmentFilter.model_construct(**given)).check()
    async with sooner.db.transaction() as tx:
        found = await shipments.page(tx, wanted, after=after, limit=limit + 1)
    return page_of([(cursor, shipment.view()) for cursor, shipment in found], limit)


@router.post("/shipments/{key}/retry", status_code=202, responses={409: {"model": Refused}})
async def retry_shipment(key: Key, sooner: Sooner, now: Now) -> ShipmentView:
    """Retry a shipment that has failed or was withdrawn, or hurry one that is waiting."""
    async with sooner.db.transaction() as tx:
        shipment = await submitting.retry(tx, key, now)
        jobs = await waiting_line.jobs_for(tx, [shipment], now)
    sooner.signals.wake_soon(jobs)
    return shipment.view()


@router.delete("/shipments/{key}", status_code=204, responses={409: {"model": Refused}})
async def withdraw_shipment(key: Key, sooner: Sooner, now: Now) -> None:
    """Withdraw a shipment that was not sent. Its units are free for another parcel."""
    async with sooner.db.transaction() as tx:
        before = await submitting.withdraw(tx, key, now)
        jobs = await waiting_line.jobs_for(tx, [before], now)
    # Wake its workflow, which would otherwise keep waiting.
    sooner.signals.wake_soon(jobs)
