"""Serve the eBay simulator over HTTP."""

from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.ebay import (
    by_hand,
    fulfillments,
    inventory_api,
    notification_api,
    oauth,
    search,
    trading,
)
from simulator.ebay.exchanges import answered
from simulator.ebay.market import Ebay

_ORDER_SCOPES = {"sell.fulfillment", "sell.fulfillment.readonly"}


def create_app(ebay: Ebay) -> Starlette:
    async def get_orders(request: Request, seller: str | None) -> Response:
        return JSONResponse(_page(ebay, request, seller or ""))

    # These two routes are not eBay's. They are for driving the simulator by hand.
    async def withdraw(request: Request) -> Response:
        ebay.withdraw_access(request.path_params["name"])
        return Response(status_code=204)

    async def delete(request: Request) -> Response:
        ebay.delete_account(request.path_params["name"])
        return Response(status_code=204)

    return Starlette(
        routes=[
            Route(
                "/sell/fulfillment/v1/order", answered(ebay, "orders", get_orders, _ORDER_SCOPES)
            ),
            *fulfillments.routes(ebay),
            *trading.routes(ebay),
            *inventory_api.routes(ebay),
            *oauth.routes(ebay),
            *notification_api.routes(ebay),
            *by_hand.routes(ebay),
            Route("/stand-in/sellers/{name}/access", withdraw, methods=["DELETE"]),
            Route("/stand-in/users/{name}", delete, methods=["DELETE"]),
        ]
    )


def _page(ebay: Ebay, request: Request, seller: str) -> dict[str, Any]:
    offset, limit = search.window(request.query_params)
    limit = min(limit, ebay.largest_page)
    listed = [sale for sale in ebay.sales.get(seller, []) if sale.order_id not in ebay.unlisted]
    found = search.matching(listed, request.query_params, ebay.now())
    found.sort(key=ebay.sort_key)

    def link(to: int) -> str:
        return str(request.url.include_query_params(offset=to, limit=limit))

    page = {"href": link(offset), "total": len(found), "limit": limit, "offset": offset}
    if offset + limit < len(found):
        page["next"] = link(offset + limit)
    if offset:
        page["prev"] = link(max(0, offset - limit))
    groups = request.query_params.get("fieldGroups")
    loaded = [s for s in found[offset : offset + limit] if s.order_id not in ebay.unloadable]
    return page | {"orders": [sale.listed(groups) for sale in loaded]}
