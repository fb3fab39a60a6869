from db.pagination import Page, page_of
from db.sales import submitting
from db.shipping import rejections, waiting_line
from domain.shipping.rejections import RejectionSpec, RejectionView
from domain.values import Key, OptionalName
from web.access import api_router
from web.context import DEFAULT_LIMIT, Limit, Now, NumberCursor, Sooner
from web.errors import Refused

router = api_router("rejections")


@router.put("/rejections/{key}", responses={409: {"model": Refused}})
async def put_rejection(key: Key, spec: RejectionSpec, sooner: Sooner, now: Now) -> RejectionView:
    """Say that you will not supply some units. Safe to repeat, which also retries a failed one."""
    async with sooner.db.transaction() as tx:
        rejection = await submitting.reject(tx, sooner.platforms, key, spec, now)
    sooner.signals.wake_soon(waiting_line.own_jobs([rejection] if rejection.due_at else [], now))
    return rejection.view()


@router.get("/rejections/{key}")
async def get_rejection(key: Key, sooner: Sooner) -> RejectionView:
    """Get a rejection."""
    async with sooner.db.transaction() as tx:
        return (await rejections.get(tx, key)).view()


@router.get("/rejections")
async def list_rejections(
    sooner: Sooner,
    order: str | None = None,
    channel: OptionalName = None,
    after: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[RejectionView]:
    """List rejections, oldest first. `order` is an order's key."""
    async with sooner.db.transaction() as tx:
        found = await rejections.page(
            tx, after=after, limit=limit + 1, order=order, channel=channel
        )
    return page_of([(cursor, rejection.view()) for cursor, rejection in found], limit)


@router.delete("/rejections/{key}", status_code=204)
async def delete_rejection(key: Key, sooner: Sooner, now: Now) -> None:
    """Withdraw a rejection, so its units are yours to ship again. The seller releases any hold."""
    async with sooner.db.transaction() as tx:
        before = await submitting.take_back(tx, key, now)
    # Wake its workflow, which would otherwise keep waiting.
    sooner.signals.wake_soon(waiting_line.own_jobs([before] if before.due_at else [], now))
