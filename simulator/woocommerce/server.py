"""Serve the simulated shops over HTTP. Each is a WordPress site in a folder of its name."""

import asyncio
import base64
from email.utils import formatdate

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from simulator.woocommerce import api, auth, batches, by_hand, shipping
from simulator.woocommerce.shop import Call, Shop, WooCommerce


def create_app(host: WooCommerce) -> Starlette:
    async def serve(request: Request) -> Response:
        shop, path = host.shop(request.path_params["shop"]), request.path_params["path"]
        call = Call(shop.name, request.method, path, dict(request.query_params))
        response = shop.faults.popleft() if shop.faults else shop.blocked.get(path)
        response = response or auth.unrouted(shop, request) or _auth_failure(shop, request)
        response = response or await _answer(shop, request, call)
        if shop.page_cache is not None and request.method == "GET":
            response = shop.page_cache.setdefault(str(request.url), response)
        call.status = response.status_code
        host.calls.append(call)
        if host.before_reply:
            await host.before_reply(call)
        await asyncio.sleep(host.latency_seconds)
        response.headers["Date"] = formatdate(usegmt=True)
        return _amid(shop.noise, response) if any(shop.noise) else response

    return Starlette(
        routes=[
            *auth.routes(host),
            *by_hand.routes(host),
            Route(
                "/{shop}/wp-json/{api}/v3/{path:path}",
                serve,
                methods=["GET", "POST", "PUT", "DELETE"],
            ),
        ]
    )


async def _answer(shop: Shop, request: Request, call: Call) -> Response:
    # WordPress lets a POST stand for any other method.
    method = call.query.get("_method", call.method) if call.method == "POST" else call.method
    body = await request.json() if await request.body() else {}
    if request.path_params["api"] == "wc-shipment-tracking":
        response = shipping.extension(shop, method, call.path, body)
    elif found := shipping.core(shop, method, call.path, call.query, body):
        response = found
    elif method != "GET" and call.path.endswith("/batch"):
        response = batches.update(shop, call.path, body)
    elif method == "GET":
        return api.read(shop, call.path, call.query)
    else:
        return await api.write(shop, call.path, body)
    if method != "GET" and shop.lost_replies:
        shop.lost_replies -= 1
        return Response(status_code=504)
    return response


def _auth_failure(shop: Shop, request: Request) -> Response | None:
    query = request.query_params
    key, secret = query.get("consumer_key"), query.get("consumer_secret")
    if not (key or shop.drops_authorization):
        basic = request.headers.get("authorization", "").removeprefix("Basic ")
        key, _, secret = base64.b64decode(basic).decode().partition(":")
    known = shop.approved | {
        shop.keys[0]: (shop.keys[1], "read_write" if shop.may_write else "read")
    }
    if key not in known:
        return api.error(401, "woocommerce_rest_cannot_view")
    its_secret, scope = known[key]
    if secret != its_secret or ("read" if request.method == "GET" else "write") not in scope:
        return api.error(401, "woocommerce_rest_authentication_error")
    return None


def _amid(noise: tuple[str, str], response: Response) -> Response:
    before, after = (text.encode() for text in noise)
    headers = {name: value for name, value in response.headers.items() if name != "content-length"}
    return Response(before + bytes(response.body) + after, response.status_code, headers)
