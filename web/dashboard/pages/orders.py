"""Show the list of orders, its download, and one order."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from db.outbox import endpoints, feed
from db.reporting import listings, why
from db.sales import exporting, order_rows, order_search
from db.shipping import shipments
from domain.errors import InvalidInput
from domain.order_records import SkipReason
from domain.orders import Status
from domain.sales.order_filters import Only, OrderSearch
from domain.values import Key, Name, RowId
from network.urls import order_path
from web.context import Now, Sooner
from web.dashboard.parameters import PageNumber, filters_of
from web.dashboard.rendering import HEADERS, go_to, page_router, render

router = page_router()

MOST_DOWNLOADED = 100_000
# Few, since this process also answers webhooks.
_DOWNLOADED_AT_ONCE = 100


async def _search(request: Request) -> OrderSearch:
    given = {
        name: value
        for name, value in request.query_params.items()
        if name in OrderSearch.model_fields and value.strip()
    }
    try:
        return OrderSearch.model_validate(given)
    except ValidationError as error:
        raise InvalidInput.of(error) from None


Search = Annotated[OrderSearch, Depends(_search)]


@router.get("/orders")
async def order_list(
    request: Request, search: Search, sooner: Sooner, now: Now, page: PageNumber = 1
) -> Response:
    async with sooner.db.transaction() as tx:
        wanted = await filters_of(request, tx).orders(
            search, sooner.platforms, sooner.checkup.shipping, now
        )
        if search.only is Only.UNSHIPPED:
            listed, due = await listings.of_due_orders(tx, wanted, page, sooner.checkup.shipping)
        else:
            listed, due = await listings.of_orders(tx, wanted, page), None
        return render(
            request,
            "orders",
            listed=listed,
            due=due,
            unsearched=await order_search.count_termless(tx) if search.q else 0,
            narrowed=search.model_fields_set - {"only"},
            reasons=list(SkipReason),
            statuses=list(Status),
            most_downloaded=MOST_DOWNLOADED,
        )


@router.get("/orders.csv")
async def download(request: Request, search: Search, sooner: Sooner, now: Now) -> Response:
    async with sooner.db.transaction() as tx:
        wanted = await filters_of(request, tx).orders(
            search, sooner.platforms, sooner.checkup.shipping, now
        )
        if why := getattr(request.state, "why_empty", None):
            raise InvalidInput(why)
        if (total := (await listings.of_orders(tx, wanted, 1, 1)).total) > MOST_DOWNLOADED:
            raise InvalidInput(
                f"That is {total:,} orders, and a download holds {MOST_DOWNLOADED:,}. "
                "Narrow the filters, or run: sooner export orders"
            )

    async def sheet() -> AsyncIterator[str]:
        # Without the byte order mark, Excel does not read UTF-8.
        yield "\ufeff"
        async for piece in exporting.pieces(sooner.db, OrderSearch(), _DOWNLOADED_AT_ONCE, wanted):
            yield piece.text

    saved_as = {"Content-Disposition": f'attachment; filename="orders-{now:%Y-%m-%d}.csv"'}
    return StreamingResponse(sheet(), headers=HEADERS | saved_as, media_type="text/csv")


@router.get("/orders/{row_id}")
async def order_by_row(row_id: RowId, sooner: Sooner) -> Response:
    """Redirect a link from Temporal, where a shipment's run knows its order only by its row id."""
    async with sooner.db.transaction() as tx:
        record = await order_rows.get(tx, row_id)
    return go_to(order_path(record.channel, record.platform_order_id))


@router.get("/channels/{key}/order")
async def order(
    key: Key, id_: Annotated[Name, Query(alias="id")], request: Request, sooner: Sooner, now: Now
) -> Response:
    await feed.sequence(sooner.db)
    async with sooner.db.transaction() as tx:
        story = await why.explain(tx, id_, key, sooner.polling, now)
        assert story.channel, "it was named"
        healths = await sooner.checkup.healths(tx, now)
        [(_, health)] = (await listings.of_channels(tx, healths, 1, key=story.channel.key)).items
        parcels = await shipments.get_many(tx, (each.key for each in story.shipments))
        placed_at = story.order and story.order.platform_order_created_at
        is_early = story.order and story.order.skip_reason is SkipReason.BEFORE_IMPORT_FROM
        return render(
            request,
            "order",
            story=story,
            asked=key,
            health=health,
            parcels=[(parcel, story.order and story.order.number) for parcel in parcels.values()],
            too_early=await listings.too_early(tx, story.channel.key, placed_at)
            if is_early and placed_at
            else None,
            disabled=await endpoints.disabled(tx),
        )
