"""Serve the routes that stock a simulated shop, and place and change its orders, by hand."""

from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.commands import Command, found, unknown
from simulator.shopify import bodies, requesting
from simulator.shopify.goods import Line, Order, Product, ShippingLine, Variant, now
from simulator.shopify.market import Shopify
from simulator.shopify.shop import Shop

KINDS = ("engraved", "download", "pickup", "cash_on_delivery", "authorized", "scheduled")


def routes(shopify: Shopify) -> list[Route]:
    async def stock(request: Request) -> Response:
        shop, sku = shopify.shop(request.path_params["shop"]), request.path_params["sku"]
        product = _stocked(shop, sku)
        shop.set_stock(product, int(request.query_params.get("quantity", 10)))
        return JSONResponse(bodies.product(product))

    async def sell(request: Request) -> Response:
        shop, asked = shopify.shop(request.path_params["shop"]), Command.of(request, KINDS)
        order = shop.order(*(_stocked(shop, sku) for sku in asked.ordered), **_details(asked.kind))
        for line in order.lines:
            line.quantity, line.requires_shipping = asked.quantity or 1, asked.kind != "download"
            if asked.kind == "engraved":
                line.properties = {"Engraving": "For Sam", "_bundle_key": "8f3a"}
        shop.check_out(order)
        return JSONResponse(bodies.order(order), 201)

    async def change(request: Request) -> Response:
        shop = shopify.shop(request.path_params["shop"])
        order = found(shop.orders.get(request.path_params["id"]), "order")
        if request.method == "POST":
            _change(shop, order, request.path_params["change"], Command.of(request))
        return JSONResponse(bodies.order(order))

    async def requests(request: Request) -> Response:
        shop = shopify.shop(request.path_params["shop"])
        order = found(shop.orders.get(request.path_params["id"]), "order")
        return JSONResponse(
            [
                {"status": a.status, "request_status": a.request, "history": a.history}
                for a in order.assigned
            ]
        )

    return [
        Route("/stand-in/shops/{shop}/stock/{sku}", stock, methods=["POST"]),
        Route("/stand-in/shops/{shop}/orders", sell, methods=["POST"]),
        Route("/stand-in/shops/{shop}/orders/{id:int}/requests", requests),
        Route("/stand-in/shops/{shop}/orders/{id:int}", change),
        Route("/stand-in/shops/{shop}/orders/{id:int}/{change}", change, methods=["POST"]),
    ]


def _details(kind: str | None) -> dict[str, Any]:
    details: dict[str | None, dict[str, Any]] = {
        "download": {"has_address": False, "shipping_lines": [], "method": "NONE"},
        "pickup": {
            "has_address": False,
            "shipping_lines": [ShippingLine("High Street")],
            "method": "PICK_UP",
        },
        "cash_on_delivery": {"payment": "pending", "gateway": "Cash on Delivery (COD)"},
        "authorized": {"payment": "authorized"},
        "scheduled": {"scheduled": True},
    }
    return details.get(kind, {})


def _change(shop: Shop, order: Order, change: str, asked: Command) -> None:
    lines = [(line.sku, line) for line in order.lines if order.unfulfilled(line)]

    def units(line: Line) -> int:
        return min(order.unfulfilled(line), asked.quantity or line.quantity)

    match change:
        case "edit":
            order.buyer.street = asked.new_street or order.buyer.street
            for sku in asked.skus:
                _set_quantity(shop, order, sku, 1 if asked.quantity is None else asked.quantity)
            shop.update(order)
        case "refund" if asked.amount:
            shop.refund(order, asked.amount)
        case "refund":
            for line in asked.chosen(lines):
                shop.refund(order, line=line, units=units(line))
        case "hold":
            shop.hold(order, *(asked.chosen(lines) if asked.skus else ()))
        case "release":
            shop.release(order)
        case "ship":
            packed = [(line, units(line)) for line in asked.chosen(lines)]
            shop.ship(order, packed, asked.carrier, asked.tracking_number)
        case "cancel":
            shop.update(order, cancelled_at=now())
        case "request" | "ask-to-cancel" | "cancel-request" | "move":
            some = {line.id: units(line) for line in asked.chosen(lines)} if asked.skus else None
            _of_service(shop, order, change, some)
        case _:
            raise unknown(change)


def _of_service(shop: Shop, order: Order, change: str, units: dict[int, int] | None) -> None:
    actions: dict[str, Callable[[Shop, Order], object]] = {
        "request": partial(requesting.request, units=units),
        "ask-to-cancel": requesting.ask_to_cancel,
        "cancel-request": requesting.cancel,
        "move": requesting.move_to_merchant,
    }
    try:
        actions[change](shop, order)
    except requesting.WrongState as error:
        raise HTTPException(409, str(error)) from None


def _set_quantity(shop: Shop, order: Order, sku: str, quantity: int) -> None:
    """Edit a line. Shopify never lowers `quantity`, but counts units as removed."""
    if line := next((line for line in order.lines if line.sku == sku), None):
        line.quantity = max(line.quantity, quantity)
        line.removed = line.quantity - quantity
    elif quantity:
        product = _stocked(shop, sku)
        order.lines.append(Line(product, product.variants[0], quantity))


def _stocked(shop: Shop, sku: str) -> Product:
    for product in shop.products.values():
        if product.variants[0].sku == sku:
            return product
    # Once the app has a service here, a new product is stocked only there.
    at_service: dict[str, Any] = {"at_service": 10, "in_main": False} if shop.own_service else {}
    shop.add(product := Product(variants=[Variant(sku=sku, **at_service)]))
    return product
