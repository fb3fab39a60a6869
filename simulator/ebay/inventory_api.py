"""Simulate the Inventory API, which knows only the listings that were made through it."""

import re
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.ebay.exchanges import answered
from simulator.ebay.listings import Listing, Store, Variation
from simulator.ebay.market import Ebay
from simulator.ebay.search import ApiError
from simulator.stock_writes import StockWrite

_ROOT = "/sell/inventory/v1"
_DOMAIN = "API_INVENTORY"
_VALID_SKU = re.compile(r"[\w .-]{1,50}", re.ASCII)
_USER_ERROR = {"errorId": 25002, "message": "A user error has occurred."}


def routes(ebay: Ebay) -> list[Route]:
    async def items(request: Request, seller: str | None) -> Response:
        skus = sorted({each.sku or "" for _, each in _managed(ebay.stores[seller or ""])})
        size = min(int(request.query_params.get("limit", 25)), ebay.largest_page)
        page = int(request.query_params.get("offset", 0))
        listed = [{"sku": sku} for sku in skus[page * size : (page + 1) * size]]
        body: dict[str, Any] = {"total": len(skus), "size": len(listed), "limit": size}
        if (page + 1) * size < len(skus):
            body["next"] = f"{_ROOT}/inventory_item?offset={page + 1}&limit={size}"
        return JSONResponse(body | ({"inventoryItems": listed} if listed else {}))

    async def item(request: Request, seller: str | None) -> Response:
        store, sku = ebay.stores[seller or ""], request.path_params["sku"]
        if not (its := [each.available for _, each in _managed(store) if each.sku == sku]):
            raise ApiError(404, 25710, "We didn't find the entity you are requesting.", _DOMAIN)
        level = {"quantity": store.item_quantities.get(sku, sum(its))}
        return JSONResponse({"sku": sku, "availability": {"shipToLocationAvailability": level}})

    async def offers(request: Request, seller: str | None) -> Response:
        if not _VALID_SKU.fullmatch(request.query_params.get("sku", "")):
            raise ApiError(400, 25707, "This is an invalid value for a SKU.", _DOMAIN)
        found = [
            {
                "offerId": each.offer_id,
                "sku": each.sku,
                "availableQuantity": each.available,
                "status": "PUBLISHED",
                "listing": {"listingId": listing.id, "listingStatus": "ACTIVE"},
            }
            for listing, each in _managed(ebay.stores[seller or ""])
            if each.sku == request.query_params.get("sku")
        ]
        if not found:
            raise ApiError(404, 25713, "This Offer is not available.")
        return JSONResponse({"total": len(found), "offers": found})

    async def update(request: Request, seller: str | None) -> Response:
        requests = (await request.json())["requests"]
        if not 1 <= len(requests) <= ebay.skus_per_update:
            raise ApiError(400, 25709, "Invalid value for requests.")
        responses = [one for each in requests for one in _update(ebay.stores[seller or ""], each)]
        if ebay.lost_replies:
            ebay.lost_replies -= 1
            return Response(status_code=504)
        all_well = all(each["statusCode"] == 200 for each in responses)
        return JSONResponse({"responses": responses}, 200 if all_well else 207)

    return [
        Route(
            f"{_ROOT}/{path}",
            answered(ebay, "inventory", handler, {"sell.inventory"}),
            methods=[method],
        )
        for method, path, handler in (
            ("GET", "inventory_item", items),
            ("GET", "inventory_item/{sku}", item),
            ("GET", "offer", offers),
            ("POST", "bulk_update_price_quantity", update),
        )
    ]


def _managed(store: Store) -> list[tuple[Listing, Variation]]:
    return [(listing, each) for listing, each in store.each() if listing.managed]


def _update(store: Store, asked: dict[str, Any]) -> list[dict[str, Any]]:
    """Set the quantities of an item and its offers."""
    sku, offers = asked["sku"], asked.get("offers", ())
    its = {each.offer_id: (listing, each) for listing, each in _managed(store) if each.sku == sku}
    refused, responses = {"statusCode": 400, "errors": [_USER_ERROR]}, []
    if level := asked.get("shipToLocationAvailability"):
        if offers and not level["quantity"]:
            return [{"sku": sku, "offerId": offer["offerId"]} | refused for offer in offers]
        store.item_quantities[sku] = level["quantity"]
        responses.append({"statusCode": 200, "sku": sku})
    for offer in offers:
        store.writes.append(StockWrite(sku, quantity := offer["availableQuantity"]))
        found = its.get(offer["offerId"])
        is_set = (
            found
            and (quantity or not store.refuses_zero(*found))
            and store.revise(*found, quantity)
        )
        outcome = {"statusCode": 200} if is_set else refused
        responses.append({"sku": sku, "offerId": offer["offerId"]} | outcome)
    return responses
