"""Serve the Shopify simulator over HTTP. A shop's domain is the first part of the path."""

import asyncio
import re
import time
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.shopify import admin, by_hand, oauth
from simulator.shopify.market import Call, Shopify
from simulator.shopify.nodes import Root

_ERRORS = {
    401: "[API] Invalid API key or access token (unrecognized login or wrong password)",
    402: "Unavailable Shop",
    403: "Forbidden",
    404: "Not Found",
    423: "This shop is unavailable",
    429: "Exceeded 2 calls per second for api client.",
}


def create_app(shopify: Shopify) -> Starlette:
    async def token(request: Request) -> Response:
        shop = shopify.shop(request.path_params["shop"])
        form = dict(parse_qsl((await request.body()).decode()))
        call = Call(shop.domain, form.get("grant_type", "authorization_code"), {})
        if shop.shut_with:
            shut = JSONResponse({"errors": _ERRORS.get(shop.shut_with)}, shop.shut_with)
            return await _sent(shopify, call, shut)
        return await _sent(shopify, call, oauth.grant(shopify, shop, form))

    async def query(request: Request) -> Response:
        shop, asked = shopify.shop(request.path_params["shop"]), await request.json()
        name = re.search(r"(?:query|mutation) (\w+)", asked["query"])
        call = Call(shop.domain, name[1] if name else "", asked.get("variables") or {})
        fault = shop.faults.popleft() if shop.faults else shop.shut_with
        if shop.tokens.get(request.headers.get("x-shopify-access-token", ""), 0) < time.time():
            fault = 401
        if isinstance(fault, int):
            words = _ERRORS.get(fault, "Internal Server Error")
            return await _sent(shopify, call, JSONResponse({"errors": words}, fault))
        debug = "shopify-search-query-debug" in request.headers
        body = fault or admin.answer(
            Root(shop, shopify.app_id, shopify.declared_scopes),
            asked["query"],
            call.variables,
            debug=debug,
        )
        call.errors = [e.get("extensions", {}).get("code", "") for e in body.get("errors", [])]
        if shop.lost_replies and re.search(
            r"mutation.*(fulfillment|inventory)", asked["query"], re.DOTALL
        ):
            shop.lost_replies -= 1
            return await _sent(shopify, call, Response(status_code=502))
        version = max(request.path_params["version"], shopify.oldest_version)
        return await _sent(
            shopify, call, JSONResponse(body, 200, {"X-Shopify-API-Version": version})
        )

    return Starlette(
        routes=[
            *oauth.routes(shopify),
            *by_hand.routes(shopify),
            Route("/{shop}/admin/oauth/access_token", token, methods=["POST"]),
            Route("/{shop}/admin/api/{version}/graphql.json", query, methods=["POST"]),
        ]
    )


async def _sent(shopify: Shopify, call: Call, response: Response) -> Response:
    call.status = response.status_code
    shopify.calls.append(call)
    if shopify.before_reply:
        await shopify.before_reply(call)
    await asyncio.sleep(shopify.latency_seconds)
    return response
