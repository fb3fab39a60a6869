"""Call the Inventory API, which alone can change the listings that were made through it."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import httpx
from pydantic import Field

from domain.errors import AccessDenied
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.platforms import Access
from domain.values import OptionalText, Text
from marketplaces.ebay import budgets
from marketplaces.ebay.rest import Rest, Shape, error_id, lacks_scope, read
from marketplaces.fields import at
from marketplaces.http import Reply
from marketplaces.paging import Pages

_MAX_PAGES = 2000


class _Item(Shape):
    sku: Text


class _Items(Shape):
    total: int
    inventory_items: list[_Item] = Field(default_factory=list)
    next: str | None = None


class _Offer(Shape):
    offer_id: Text
    listing_id: OptionalText = at("listing.listingId", default=None)


class _Offers(Shape):
    offers: list[_Offer] = Field(default_factory=list)


class _Response(Shape):
    status_code: int
    sku: OptionalText = None
    offer_id: OptionalText = None
    error: int | None = at("errors.0.errorId", default=None)


class _Responses(Shape):
    responses: list[_Response]


class Offers:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    async def skus(self, access: Access) -> set[str]:
        skus, query = set[str](), httpx.QueryParams(limit=200)
        pages = Pages("eBay's list of inventory items", _MAX_PAGES)
        while True:
            page = read(await self._call(access, "GET", "inventory_item", params=query), _Items)
            skus.update(item.sku for item in page.inventory_items)
            if not pages.go_on(page.next):
                return skus
            # Whether `offset` counts pages or items is not clear, so eBay's own is used.
            query = httpx.QueryParams(str(page.next).partition("?")[2])

    async def by_listing(self, access: Access, sku: str) -> dict[str | None, str]:
        reply = await self._call(access, "GET", "offer", params={"sku": sku})
        offers = [] if reply.status == 404 and error_id(reply) else read(reply, _Offers).offers
        return {offer.listing_id: offer.offer_id for offer in offers}

    async def update(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        """Set the quantity of both the offer and its item, since the offer's overrides."""
        offers = defaultdict(list)
        for found, quantity in batch:
            offers[found.sku].append({"offerId": found.ref["offer"], "availableQuantity": quantity})
        requests = [
            {
                "sku": sku,
                "shipToLocationAvailability": {
                    "quantity": max(o["availableQuantity"] for o in its)
                },
                "offers": its,
            }
            for sku, its in offers.items()
        ]
        reply = await self._call(
            access, "POST", "bulk_update_price_quantity", json={"requests": requests}
        )
        results = {}
        for found, quantity in batch:
            if result := _result(_responses(reply, found), quantity):
                results[found.id] = result
        return results

    async def _call(self, access: Access, method: str, path: str, **options: Any) -> Reply:
        url = self._rest.settings.url(f"/sell/inventory/v1/{path}")
        reply = await self._rest.as_seller(access, budgets.INVENTORY, method, url, **options)
        if lacks_scope(reply):
            raise AccessDenied("The grant lacks the scope sell.inventory (eBay error 1100).")
        return reply


def _responses(reply: Reply, found: ShopListing) -> list[_Response]:
    """Return the responses about the listing's offer or its inventory item."""
    if reply.status == 400 and error_id(reply):
        return [_Response.model_construct(status_code=400, error=error_id(reply))]
    parsed = read(replace(reply, status=200) if reply.status in (207, 400) else reply, _Responses)
    its = ((found.ref["offer"], None), (found.ref["offer"], found.sku), (None, found.sku))
    return [each for each in parsed.responses if (each.offer_id, each.sku) in its]


def _result(responses: list[_Response], quantity: int) -> Result | None:
    for each in responses:
        if each.status_code >= 500:
            return None
        if each.status_code != 200 or each.error:
            return Result(refusal=InventoryReason.REFUSED, detail=f"eBay gave error {each.error}.")
    return Result(quantity) if any(each.offer_id for each in responses) else None
