from typing import Annotated

from fastapi import Path

from db.pagination import Page, page_of
from db.reporting import why
from db.sales import order_rows
from domain.order_records import OrderView, SkipReason
from domain.orders import Status
from domain.reporting.story import Story
from domain.roles import Role
from domain.sales.order_filters import OrderFilter
from domain.values import DateOrTime, Name, OptionalName
from web.access import api_router, only_for
from web.api import refreshing
from web.context import DEFAULT_LIMIT, Limit, Now, NumberCursor, Sooner

router = api_router("orders")

OrderKey = Annotated[str, Path(max_length=1000)]


@router.get("/orders")
async def list_orders(
    sooner: Sooner,
    channel: OptionalName = None,
    platform_order_id: OptionalName = None,
    imported: bool | None = None,
    skip_reason: SkipReason | None = None,
    status: Status | None = None,
    after: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
    customer: OptionalName = None,
    platform: OptionalName = None,
    placed_from: DateOrTime | None = None,
    placed_to: DateOrTime | None = None,
    imported_from: DateOrTime | None = None,
    imported_to: DateOrTime | None = None,
) -> Page[OrderView]:
    """List every order seen, imported or not. To learn of new ones, follow /v1/events instead.

    A `from` time is included, and a `to` time is not.
    """
    wanted = OrderFilter(
        channel=channel,
        customer=customer,
        platform=platform,
        platform_order_id=platform_order_id,
        imported=imported,
        skip_reason=skip_reason,
        status=status,
        placed_from=placed_from,
        placed_to=placed_to,
        imported_from=imported_from,
        imported_to=imported_to,
    )
    wanted.check(sooner.platforms)
    async with sooner.db.transaction() as tx:
        found = await order_rows.filtered(tx, wanted, after, limit + 1)
    return page_of([(cursor, record.view()) for cursor, record in found], limit)


@router.get("/orders/{key:path}")
async def get_order(key: OrderKey, sooner: Sooner) -> OrderView:
    """Get the order as Sooner has it. Its key may be given as it is, slashes included."""
    async with sooner.db.transaction() as tx:
        return (await order_rows.with_key(tx, key)).view()


@router.post("/orders/{key:path}/refresh", openapi_extra=only_for(Role.OPERATOR, Role.SUPPORT))
async def refresh_order(key: OrderKey, sooner: Sooner) -> OrderView:
    """Fetch the order from its platform now. If that fails, the reply is 503, not an old copy."""
    return (await refreshing.refresh(sooner, key)).view()


@router.get("/why")
async def explain_order(
    platform_order_id: Name,
    sooner: Sooner,
    now: Now,
    channel: OptionalName = None,
    raw: bool = False,
) -> Story:
    """Get an order's story. For one never seen, name a `channel` to get its last and next poll."""
    async with sooner.db.transaction() as tx:
        return await why.explain(tx, platform_order_id, channel, sooner.polling, now, raw=raw)
