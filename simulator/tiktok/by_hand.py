"""Serve the routes that place and change simulated TikTok orders by hand."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.commands import Command, found, unknown
from simulator.tiktok.market import Shop, TikTok
from simulator.tiktok.orders import Order, Unit

KINDS = ("released", "sample", "bundle", "tiktok_label", "tiktok_fulfils", "masked", "download")


def routes(tiktok: TikTok) -> list[Route]:
    async def describe(request: Request) -> Response:
        shop = tiktok.shop(request.path_params["name"])
        return JSONResponse({"id": shop.id, "refresh_token": shop.refresh_token})

    async def deauthorize(request: Request) -> Response:
        tiktok.shop(request.path_params["name"]).deauthorize()
        return Response(status_code=204)

    async def sell(request: Request) -> Response:
        shop, asked = tiktok.shop(request.path_params["name"]), Command.of(request, KINDS)
        shop.place(order := _order(asked))
        return JSONResponse(order.body(), 201)

    async def change(request: Request) -> Response:
        shop = tiktok.shop(request.path_params["name"])
        order = found(shop.orders.get(request.path_params["id"]), "order")
        if request.method == "POST":
            _change(shop, order, request.path_params["change"], Command.of(request))
        return JSONResponse(order.body())

    return [
        Route("/stand-in/shops/{name}", describe),
        Route("/stand-in/shops/{name}/access", deauthorize, methods=["DELETE"]),
        Route("/stand-in/shops/{name}/orders", sell, methods=["POST"]),
        Route("/stand-in/shops/{name}/orders/{id}", change),
        Route("/stand-in/shops/{name}/orders/{id}/{change}", change, methods=["POST"]),
    ]


def _order(asked: Command) -> Order:
    """Build an order. One without a `kind` is on hold, and any other is already released."""
    kind, count = asked.kind, asked.quantity or 1
    units = [Unit(sku) for sku in asked.ordered for _ in range(count)]
    if kind == "bundle":
        units = [Unit("SET", parts=dict.fromkeys(asked.ordered, 1)) for _ in range(count)]
    return Order(
        units,
        status="AWAITING_SHIPMENT" if kind else "ON_HOLD",
        fulfillment_type=f"FULFILLMENT_BY_{'TIKTOK' if kind == 'tiktok_fulfils' else 'SELLER'}",
        shipping_type={"tiktok_label": "TIKTOK", "download": "TIKTOK_DIGITAL"}.get(
            kind or "", "SELLER"
        ),
        is_sample=kind == "sample",
        is_masked=kind == "masked",
    )


def _change(shop: Shop, order: Order, change: str, asked: Command) -> None:
    waiting = [(unit.sku, unit) for unit in order.waiting()]
    match change:
        case "edit":
            shop.readdress(order, asked.street or "7 New Road")
        case "refund" if asked.skus:
            shop.cancel(order, *asked.chosen(waiting)[: asked.quantity])
        case "refund":
            shop.change(order, status="COMPLETED")
        case "hold":
            shop.ask_to_cancel(order)
        case "release" if order.asks_to_cancel:
            shop.ask_to_cancel(order, pending=False)
        case "release":
            shop.release(order)
        case "ship":
            shop.ship(order, asked.chosen(waiting), asked.tracking_number)
        case "cancel":
            shop.cancel(order)
        case _:
            raise unknown(change)
