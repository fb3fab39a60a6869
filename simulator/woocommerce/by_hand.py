"""Serve the routes that stock a simulated shop, and place and change its orders, by hand."""

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from simulator.commands import Command, found
from simulator.woocommerce.goods import Line, Order, Product, now
from simulator.woocommerce.shop import Shop, WooCommerce

KINDS = (
    *("engraved", "download", "pickup", "cash_on_delivery"),
    *("bundle", "split", "fraction", "billing_only", "house_number"),
)
_STATUSES = {"hold": "on-hold", "release": "processing", "cancel": "cancelled"}


def routes(host: WooCommerce) -> list[Route]:
    async def stock(request: Request) -> Response:
        shop = host.shop(request.path_params["shop"])
        product = _stocked(shop, request.path_params["sku"])
        shop.edit(product, quantity=int(request.query_params.get("quantity", 10)))
        return JSONResponse(product.body())

    async def sell(request: Request) -> Response:
        shop, asked = host.shop(request.path_params["shop"]), Command.of(request, KINDS)
        lines = [Line(_stocked(shop, sku), asked.quantity or 1) for sku in asked.ordered]
        order = Order(lines, paid_at=now())
        _make_odd(shop, order, asked.kind)
        shop.check_out(order)
        if asked.kind == "split":
            shop.split(order)
        return JSONResponse(order.body(), 201)

    async def change(request: Request) -> Response:
        shop = host.shop(request.path_params["shop"])
        order = found(shop.orders.get(request.path_params["id"]), "order")
        if request.method == "POST":
            _change(shop, order, request.path_params["change"], Command.of(request))
        return JSONResponse(order.body())

    async def mails(request: Request) -> Response:
        shop = host.shop(request.path_params["shop"])
        order = found(shop.orders.get(request.path_params["id"]), "order")
        return PlainTextResponse("".join(f"{mail}\n" for mail in order.mails))

    return [
        Route("/stand-in/shops/{shop}/orders/{id:int}/mails", mails),
        Route("/stand-in/shops/{shop}/stock/{sku}", stock, methods=["POST"]),
        Route("/stand-in/shops/{shop}/orders", sell, methods=["POST"]),
        Route("/stand-in/shops/{shop}/orders/{id:int}", change),
        Route("/stand-in/shops/{shop}/orders/{id:int}/{change}", change, methods=["POST"]),
    ]


def _make_odd(shop: Shop, order: Order, kind: str | None) -> None:
    first = order.lines[0]
    match kind:
        case "engraved":
            first.meta = {"Engraving": "For Sam", "_reduced_stock": "1"}
        case "download":
            order.lines.append(Line(_stocked(shop, "EBOOK", virtual=True)))
        case "pickup":
            order.shipping_method = "local_pickup"
        case "cash_on_delivery":
            order.payment_method, order.paid_at = "cod", None
        case "bundle":
            bundle = Line(_stocked(shop, "SET"), first.quantity)
            for line in order.lines:
                line.bundled_by = bundle
            order.lines.insert(0, bundle)
        case "fraction":
            first.quantity += 0.5
        case "billing_only":
            order.street = ""
        case "house_number":
            order.street = "Rua Exemplo"
            order.meta = {"_shipping_number": "4821", "_shipping_neighborhood": "Centro"}


def _change(shop: Shop, order: Order, change: str, asked: Command) -> None:
    """Apply a change to the order. An unknown change is taken as a status to set."""
    lines = [(line.product.sku, line) for line in order.lines]
    match change:
        case "edit":
            for sku in asked.skus:
                _set_quantity(shop, order, sku, 1 if asked.quantity is None else asked.quantity)
            shop.edit(order, street=asked.new_street or order.street)
        case "refund" if asked.amount:
            refunded = asked.chosen(lines)[0] if asked.skus else order
            refunded.refunded_money += asked.amount
            shop.edit(order)
        case "refund":
            for line in asked.chosen(lines):
                line.refunded = min(
                    line.quantity, line.refunded + (asked.quantity or line.quantity)
                )
            is_whole = all(line.refunded == line.quantity for line in order.lines)
            shop.edit(order, status="refunded" if is_whole and not order.postage else order.status)
        case "ship":
            label = {"tracking_provider": asked.carrier, "tracking_number": asked.tracking_number}
            meta = order.meta | {"_wc_shipment_tracking_items": [label]}
            shop.edit(order, status="completed", meta=meta)
        case "trash":
            shop.trash(order)
        case status:
            shop.edit(order, status=_STATUSES.get(status, status))


def _set_quantity(shop: Shop, order: Order, sku: str, quantity: int) -> None:
    line = next((line for line in order.lines if line.product.sku == sku), None)
    if line is None:
        order.lines.append(line := Line(_stocked(shop, sku)))
    line.quantity = quantity
    order.lines = [line for line in order.lines if line.quantity]


def _stocked(shop: Shop, sku: str, *, virtual: bool = False) -> Product:
    for product in shop.products.values():
        if product.sku == sku:
            return product
    shop.add(product := Product(sku=sku, virtual=virtual))
    return product
