"""The stand-in Shopify over HTTP. A shop's domain is the first part of the path."""

import asyncio
import re
import time
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.shopify import admin, by_hand
from simulator.shopify.market import Call, Shopify
from simulator.shopify.nodes import Root
from simulator.shopify.shop import Shop


def create_app(shopify: Shopify) -> Starlette:
    async def token(request: Request) -> Response:
        shop = shopify.shop(request.path_params["shop"])
        form = dict(parse_qsl((await request.body()).decode()))
        call = Call(shop.domain, form.get("grant_type", ""), {})
        if shop.shut_with:
            return await _sent(shopify, call, JSONResponse({"errors": "Shut."}, shop.shut_with))
        return await _sent(shopify, call, _grant(shopify, shop, form))

    async def query(request: Request) -> Response:
        shop, asked = shopify.shop(request.path_params["shop"]), await request.json()
        name = re.search(r"(?:query|mutation) (\w+)", asked["query"])
        call = Call(shop.domain, name[1] if name else "", asked.get("variables") or {})
        fault = shop.faults.popleft() if shop.faults else shop.shut_with
        if shop.tokens.get(request.headers.get("x-shopify-access-token", ""), 0) < time.time():
            fault = 401
        if isinstance(fault, int):
            return await _sent(shopify, call, JSONResponse({"errors": "Not served."}, fault))
        debug = "shopify-search-query-debug" in request.headers
        body = fault or admin.answer(
            Root(shop, shopify.app_id), asked["query"], call.variables, debug=debug
        )
        call.errors = [e.get("extensions", {}).get("code", "") for e in body.get("errors", [])]
        return await _sent(shopify, call, JSONResponse(body))

    return Starlette(
        routes=[
            *by_hand.routes(shopify),
            Route("/{shop}/admin/oauth/access_token", token, methods=["POST"]),
            Route("/{shop}/admin/api/{version}/graphql.json", query, methods=["POST"]),
        ]
    )


def _grant(shopify: Shopify, shop: Shop, form: dict[str, str]) -> Response:
    if form.get("client_id") != shopify.client_id:
        return JSONResponse({"error": "invalid_client"}, 401)
    if form.get("client_secret") != shopify.client_secret:
        return _invalid_request("Missing or invalid client secret", 400)
    rotated = {}
    if form.get("grant_type") != "client_credentials":
        if not shop.refresh(form.get("refresh_token", "")):
            return _invalid_request("This request requires an active refresh_token", 401)
        rotated = {"refresh_token": shop.refresh_token, "refresh_token_expires_in": 90 * 86_400}
    elif shop.refresh_token is None:
        return JSONResponse({"error": "app_not_installed"}, 400)
    lifetime = shopify.token_lifetime_seconds
    granted = {"access_token": shop.mint(lifetime), "expires_in": lifetime, "scope": "read_orders"}
    return JSONResponse(granted | rotated)


def _invalid_request(description: str, status: int) -> Response:
    return JSONResponse({"error": "invalid_request", "error_description": description}, status)


async def _sent(shopify: Shopify, call: Call, response: Response) -> Response:
    call.status = response.status_code
    shopify.calls.append(call)
    if shopify.before_reply:
        await shopify.before_reply(call)
    await asyncio.sleep(shopify.latency_seconds)
    return response
