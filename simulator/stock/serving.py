"""Provide the HTTP helpers that the simulated stock sources share."""

import asyncio

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.stock.shelves import Call, Shelves


async def sent(shelves: Shelves, call: Call, response: Response) -> Response:
    call.status = response.status_code
    if shelves.before_reply:
        await shelves.before_reply(call)
    await asyncio.sleep(shelves.latency_seconds)
    return response


def stocking_route(shelves: Shelves) -> Route:
    """Return a route, not the platform's own, that lists or changes an item by hand."""

    async def stock(request: Request) -> Response:
        query, listing = request.query_params, shelves.stock(request.path_params["code"])
        listing.title = query.get("title", listing.title)
        listing.price = int(query.get("price", listing.price))
        listing.in_stock = query.get("in_stock", "true") == "true"
        return JSONResponse(vars(listing))

    return Route("/stand-in/items/{code}", stock, methods=["POST"])
