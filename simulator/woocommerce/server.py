"""The stand-in shops over HTTP. Each is a WordPress site in a folder of its name."""

import asyncio
import base64
from email.utils import formatdate

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from simulator.woocommerce import api, auth, by_hand
from simulator.woocommerce.shop import Call, Shop, WooCommerce


def create_app(host: WooCommerce) -> Starlette:
    async def serve(request: Request) -> Response:
        shop, path = host.shop(request.path_params["shop"]), request.path_params["path"]
        call = Call(shop.name, request.method, path, dict(request.query_params))
        response = shop.faults.popleft() if shop.faults else shop.blocked.get(path)
        response = response or _refusal(shop, request)
        if response is None and request.method == "GET":
            response = api.read(shop, path, call.query)
        response = response or await api.write(shop, path, await request.json())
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
            Route("/{shop}/wp-json/wc/v3/{path:path}", serve, methods=["GET", "POST", "PUT"]),
        ]
    )


def _refusal(shop: Shop, request: Request) -> Response | None:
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
