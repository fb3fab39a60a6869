"""The stand-in shops over HTTP. Each is a WordPress site in a folder of its name."""

import asyncio
import base64
from email.utils import formatdate

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.woocommerce import api
from simulator.woocommerce.goods import Line, Order, Product, now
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
        return response

    async def stock(request: Request) -> Response:
        """Not WooCommerce's: adds a product or sets its stock, for those who run this by hand."""
        shop = host.shop(request.path_params["shop"])
        product = _stocked(shop, request.path_params["sku"])
        shop.edit(product, quantity=int(request.query_params.get("quantity", 10)))
        return JSONResponse(product.body())

    async def sell(request: Request) -> Response:
        """Not WooCommerce's: places an order."""
        shop = host.shop(request.path_params["shop"])
        product = _stocked(shop, request.query_params.get("sku", "MUG-BLUE"))
        shop.place(order := Order([Line(product)], paid_at=now()))
        return JSONResponse(order.body(), 201)

    async def change(request: Request) -> Response:
        """Not WooCommerce's: sets an order's status."""
        shop, status = host.shop(request.path_params["shop"]), request.path_params["status"]
        if (order := shop.orders.get(request.path_params["id"])) is None:
            return Response(status_code=404)
        if status == "trash":
            shop.trash(order)
        else:
            shop.edit(order, status=status)
        return JSONResponse(order.body())

    return Starlette(
        routes=[
            Route("/stand-in/shops/{shop}/stock/{sku}", stock, methods=["POST"]),
            Route("/stand-in/shops/{shop}/orders", sell, methods=["POST"]),
            Route("/stand-in/shops/{shop}/orders/{id:int}/{status}", change, methods=["POST"]),
            Route("/{shop}/wp-json/wc/v3/{path:path}", serve, methods=["GET", "POST", "PUT"]),
        ]
    )


def _refusal(shop: Shop, request: Request) -> Response | None:
    query = request.query_params
    key, secret = query.get("consumer_key"), query.get("consumer_secret")
    if not (key or shop.drops_authorization):
        basic = request.headers.get("authorization", "").removeprefix("Basic ")
        key, _, secret = base64.b64decode(basic).decode().partition(":")
    if key != shop.keys[0]:
        return api.error(401, "woocommerce_rest_cannot_view")
    if secret != shop.keys[1] or not (shop.may_write or request.method == "GET"):
        return api.error(401, "woocommerce_rest_authentication_error")
    return None


def _stocked(shop: Shop, sku: str) -> Product:
    for product in shop.products.values():
        if product.sku == sku:
            return product
    shop.add(product := Product(sku=sku))
    return product
