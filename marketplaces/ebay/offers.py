"""Call the Inventory API, which alone can change the listings that were made through it."""

from collections import defaultdict
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import Field

from domain.connections.tokens import Access
from domain.errors import AccessDenied
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.values import OptionalText, Text
from marketplaces.ebay import budgets
from marketplaces.ebay.rest import Rest, S, Shape, error_id, lacks_scope, read
from marketplaces.fields import at
from marketplaces.http import Reply
from marketplaces.paging import Pages
from marketplaces.quoting import quoted

_MAX_PAGES = 2000
_BAD_SKU = 25707


class _Item(Shape):
    sku: Text
    quantity: int = at("availability.shipToLocationAvailability.quantity", default=0)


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
    words: OptionalText = at("errors.0.message", default=None)


class _Responses(Shape):
    responses: list[_Response]


class Offers:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    async def try_reading(self, access: Access) -> None:
        await self._get(access, "inventory_item", _Items, params={"limit": 1})

    async def skus(self, access: Access) -> set[str]:
        skus, query = set[str](), httpx.QueryParams(limit=200)
        pages = Pages("eBay's list of inventory items", _MAX_PAGES)
        while True:
            page = await self._get(access, "inventory_item", _Items, params=query)
            skus.update(item.sku for item in page.inventory_items)
            if not pages.go_on(page.next):
                return skus
            # Whether `offset` counts pages or items is not clear, so eBay's own is used.
            query = httpx.QueryParams(str(page.next).partition("?")[2])

    async def with_offer(self, access: Access, found: ShopListing) -> ShopListing:
        """Return the listing with its offer, if it has one, so that this API will set it."""
        reply = await self._call(access, "GET", "offer", params={"sku": found.sku})
        if error_id(reply) == _BAD_SKU:
            return found.model_copy(update={"obstacle": InventoryReason.BAD_SKU})
        if reply.status == 404 and error_id(reply):
            return found
        offers = read(reply, _Offers, may_quote=True).offers
        for offer in (each for each in offers if each.listing_id == found.listing_id):
            ref = found.ref | {"offer": offer.offer_id, "is_sole": len(offers) == 1}
            return found.model_copy(update={"budget": budgets.INVENTORY, "ref": ref})
        return found

    async def update(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        by_sku = defaultdict(list)
        for found, quantity in batch:
            by_sku[found.sku].append((found, quantity))
        requests = [await self._request(access, its) for its in by_sku.values()]
        reply = await self._call(
            access, "POST", "bulk_update_price_quantity", json={"requests": requests}
        )
        results = {}
        for found, quantity in batch:
            if result := _result(_responses(reply, found), quantity):
                results[found.id] = result
        return results

    async def _request(self, access: Access, of_one_sku: NewLevels) -> dict[str, Any]:
        """Build a request that sets the offers, and their item only where it must.

        A listing shows the lesser of its offer's and its item's quantity. The item's also caps the
        offers on other sites, and eBay can refuse a 0 for both at once.
        """
        first, most = of_one_sku[0][0], max(quantity for _, quantity in of_one_sku)
        offers = [{"offerId": it.ref["offer"], "availableQuantity": n} for it, n in of_one_sku]
        request = {"sku": first.sku, "offers": offers}
        if most and not first.ref.get("is_sole"):
            path = f"inventory_item/{quote(first.sku or '', safe='')}"
            reply = await self._call(access, "GET", path)
            if reply.status == 404 or read(reply, _Item, may_quote=True).quantity >= most:
                return request
        return request | ({"shipToLocationAvailability": {"quantity": most}} if most else {})

    async def _get(self, access: Access, path: str, shape: type[S], **options: Any) -> S:
        return read(await self._call(access, "GET", path, **options), shape, may_quote=True)

    async def _call(self, access: Access, method: str, path: str, **options: Any) -> Reply:
        url = self._rest.settings.url(f"/sell/inventory/v1/{path}")
        reply = await self._rest.as_seller(access, budgets.INVENTORY, method, url, **options)
        if lacks_scope(reply):
            raise AccessDenied("The grant lacks the scope sell.inventory (eBay error 1100).")
        return reply


def _responses(reply: Reply, found: ShopListing) -> list[_Response]:
    """Return the responses about the listing's offer or its inventory item."""
    if reply.status == 400 and error_id(reply):
        return [_Response.model_validate(reply.body | {"statusCode": 400})]
    parsed = read(replace(reply, status=200) if reply.status in (207, 400) else reply, _Responses)
    its = ((found.ref["offer"], None), (found.ref["offer"], found.sku), (None, found.sku))
    return [each for each in parsed.responses if (each.offer_id, each.sku) in its]


def _result(responses: list[_Response], quantity: int) -> Result | None:
    for each in responses:
        if each.status_code >= 500:
            return None
        if each.status_code != 200 or each.error:
            detail = f"eBay gave error {each.error}.{quoted(each.words)}"
            return Result(refusal=InventoryReason.REFUSED, detail=detail)
    return Result(quantity) if any(each.offer_id for each in responses) else None
