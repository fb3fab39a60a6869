"""Serve the routes that place and change simulated eBay orders by hand."""

from decimal import Decimal

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.commands import Command, found, unknown
from simulator.ebay.market import Ebay
from simulator.ebay.orders import Item, Sale

KINDS = ("variation", "download", "pickup", "unloadable")
_INSTRUCTIONS = "fulfillmentStartInstructions"


def routes(ebay: Ebay) -> list[Route]:
    async def sell(request: Request) -> Response:
        asked = Command.of(request, KINDS)
        seller = request.path_params["name"]
        listed = {each.sku: its.id for its, each in ebay.stores[seller].each()}
        sale = ebay.sell(seller, *(_item(sku, listed.get(sku), asked) for sku in asked.ordered))
        if asked.kind in ("download", "pickup"):
            sale.need_no_parcel("DIGITAL" if asked.kind == "download" else "PREPARE_FOR_PICKUP")
        if asked.kind == "unloadable":
            ebay.unloadable.add(sale.order_id)
        return JSONResponse(sale.payload, 201)

    async def change(request: Request) -> Response:
        sales = {sale.order_id: sale for sale in ebay.sales[request.path_params["name"]]}
        sale = found(sales.get(request.path_params["id"]), "order")
        if request.method == "POST":
            _change(ebay, sale, request.path_params["change"], Command.of(request))
        return JSONResponse(sale.payload)

    return [
        Route("/stand-in/sellers/{name}/orders", sell, methods=["POST"]),
        Route("/stand-in/sellers/{name}/orders/{id}", change),
        Route("/stand-in/sellers/{name}/orders/{id}/{change}", change, methods=["POST"]),
    ]


def _item(sku: str, listed: str | None, asked: Command) -> Item:
    listing_id, quantity = asked.listing_id or listed or Item.listing_id, asked.quantity or 1
    if asked.kind == "variation":
        return Item(listing_id, sku, quantity=quantity, variation_id="2", aspects=(("Size", "L"),))
    return Item(listing_id, sku, quantity=quantity)


def _change(ebay: Ebay, sale: Sale, change: str, asked: Command) -> None:
    now, items = ebay.now(), sale.payload["lineItems"]
    places = [(item.get("sku"), place) for place, item in enumerate(items)]
    match change:
        case "edit" if asked.skus or "shippingStep" not in sale.payload[_INSTRUCTIONS][0]:
            raise HTTPException(400, "Of an eBay order, only the address can be edited.\n")
        case "edit":
            sale.readdress(now, asked.new_street or "")
        case "refund" if asked.amount:
            sale.refund(now, asked.amount, asked.chosen(places)[0] if asked.skus else None)
        case "refund":
            for place in asked.chosen(places):
                units, total = items[place]["quantity"], Decimal(items[place]["total"]["value"])
                sale.refund(now, total * min(units, asked.quantity or units) / units, place)
        case "hold":
            # A request to cancel is the only thing that holds an eBay order.
            sale.set_cancel_state(now, "IN_PROGRESS")
        case "release":
            ebay.unloadable.discard(sale.order_id)
            sale.set_cancel_state(now, "NONE_REQUESTED")
        case "ship":
            sale.ship(now, asked.chosen(places), asked.tracking_number)
        case "cancel":
            sale.cancel(now)
        case _:
            raise unknown(change)
