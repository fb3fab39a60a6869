from pydantic import Field

from db.limits import BULK
from db.outbox import feed, receipts
from db.pagination import Page, page_of
from db.sales import order_rows, untaken
from db.tables import orders
from domain.order_records import OrderView
from domain.sales.order_filters import OrderFilter
from domain.shipping.records import OrderKey
from domain.values import Record, Submitted
from web.access import api_router
from web.context import DEFAULT_LIMIT, Limit, Now, NumberCursor, Sooner

router = api_router("events")


class Which(Submitted):
    orders: list[OrderKey] | None = Field(None, max_length=10_000, description="Else all of them.")


class Counted(Record):
    orders: int


@router.get("/untaken")
async def list_untaken(
    sooner: Sooner, after: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[OrderView]:
    """List the open orders that were imported, and that your system has not taken."""
    theirs = orders.c.id.in_(untaken.orders_with(receipts.UNTAKEN))
    async with sooner.db.transaction() as tx:
        found = await order_rows.filtered(tx, OrderFilter(), after, limit + 1, theirs)
    return page_of([(cursor, record.view()) for cursor, record in found], limit)


@router.post("/untaken/send", status_code=202)
async def send_untaken(sooner: Sooner, now: Now, which: Which | None = None) -> Counted:
    """Send untaken orders to your endpoints. One whose event was pruned re-enters the feed too."""
    await feed.sequence_all(sooner.db)
    async with sooner.db.transaction(BULK) as tx:
        return Counted(orders=await untaken.send(tx, which.orders if which else None, now))


@router.post("/untaken/dismiss")
async def dismiss_untaken(sooner: Sooner, now: Now, which: Which | None = None) -> Counted:
    """End the alert for untaken orders that you have dealt with. A named one can still be sent."""
    async with sooner.db.transaction(BULK) as tx:
        named = which.orders if which else None
        return Counted(orders=await untaken.dismiss(tx, named, now))
