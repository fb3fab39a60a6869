"""Simulate the Inventory API, which knows only the listings that were made through it."""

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

    async def offers(request: Request, seller: str | None) -> Response:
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
            ("GET", "offer", offers),
            ("POST", "bulk_update_price_quantity", update),
        )
    ]


def _managed(store: Store) -> list[tuple[Listing, Variation]]:
    return [(listing, each) for listing, each in store.each() if listing.managed]


def _update(store: Store, asked: dict[str, Any]) -> list[dict[str, Any]]:
    """Set the offers' quantities. Each has its own, so the item's changes nothing on sale."""
    its = {
        each.offer_id: (listing, each)
        for listing, each in _managed(store)
        if each.sku == asked["sku"]
    }
    responses = [{"statusCode": 200, "sku": asked["sku"]}] * ("shipToLocationAvailability" in asked)
    for offer in asked.get("offers", ()):
        store.writes.append(StockWrite(asked["sku"], quantity := offer["availableQuantity"]))
        is_set = offer["offerId"] in its and store.revise(*its[offer["offerId"]], quantity)
        failed = {} if is_set else {"statusCode": 400, "errors": [{"errorId": 25002}]}
        responses.append(
            {"statusCode": 200, "sku": asked["sku"], "offerId": offer["offerId"]} | failed
        )
    return responses
