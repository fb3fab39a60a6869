"""Read and set the stock of a TikTok shop's SKUs at the channel's warehouse."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from pydantic import BaseModel, Field

from domain.errors import PlatformUnavailable
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.platforms import Access
from domain.values import OptionalText, Text
from marketplaces.fields import at
from marketplaces.paging import Pages
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.replies import CALL_BUDGET, ApiError, Id, shaped

_MAX_PAGES = 2000
# The codes that are about a product. Any other is about the call.
_OF_PRODUCTS = range(12_002_000, 13_000_000)


class _Level(BaseModel):
    warehouse_id: Id
    quantity: int = at("quantity", "available_quantity", default=0)
    backorder_quantity: int | None = None


class _Sku(BaseModel):
    id: Id
    seller_sku: OptionalText = None
    levels: list[_Level] = at("inventory", "warehouse_inventory", default_factory=list)

    def state(self, warehouse: str | None) -> dict[str, Any]:
        ours = [level for level in self.levels if warehouse in (None, level.warehouse_id)]
        if len(ours) != 1:
            obstacle = InventoryReason.NO_LOCATION if ours else InventoryReason.NOT_STOCKED
            return {"sku": self.seller_sku, "shows": None, "obstacle": obstacle}
        others = {each.warehouse_id: each.quantity for each in self.levels if each is not ours[0]}
        ref = {"warehouse": ours[0].warehouse_id, "others": others}
        return {"sku": self.seller_sku, "shows": ours[0].quantity, "ref": ref}


class _Product(BaseModel):
    id: Id = at("id", "product_id")
    title: Text = ""
    skus: list[_Sku] = Field(default_factory=list)


class _Page(BaseModel):
    products: list[_Product] | None = None
    next_page_token: str | None = None
    total_count: int


class _Inventory(BaseModel):
    inventory: list[_Product]


class _Error(BaseModel):
    code: int
    sku_id: str | None = at("detail.sku_id", default=None)


class _Outcome(BaseModel):
    errors: list[_Error] | None = None


class TikTokInventory:
    revisions = None

    def __init__(self, api: Api) -> None:
        self._api, self.timeout_seconds = api, api.settings.timeout_seconds
        self.batch_sizes = {CALL_BUDGET: 100}

    async def listings(self, access: Access) -> AsyncIterator[ShopListing]:
        seen, counted, query = set[str](), 0, {"page_size": "100"}
        pages = Pages("TikTok's list of products", _MAX_PAGES)
        while True:
            path = "/product/202502/products/search"
            answer = await self._api.ask(access, "POST", path, query, {"status": "ACTIVATE"})
            page = shaped(_Page, answer.data)
            counted = max(counted, page.total_count)
            for product in page.products or ():
                seen.add(product.id)
                for found in _skus(product, access.channel.inventory_location):
                    yield found
            if not pages.go_on(page.next_page_token):
                break
            query = query | {"page_token": page.next_page_token or ""}
        if len(seen) < counted:
            raise PlatformUnavailable(
                f"TikTok counted {counted:,} products, and listed {len(seen):,}."
            )

    async def read(self, access: Access, batch: Sequence[ShopListing]) -> list[ShopListing]:
        by_id = {found.variation_id: found for found in batch}
        path = "/product/202309/inventory/search"
        answer = await self._api.ask(access, "POST", path, body={"sku_ids": list(by_id)})
        return [
            by_id[sku.id].model_copy(update=sku.state(access.channel.inventory_location))
            for product in shaped(_Inventory, answer.data).inventory
            for sku in product.skus
            if sku.id in by_id
        ]

    async def write(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        """Set one product's stock. TikTok needs every warehouse, so the others are sent as read."""
        skus = [
            {
                "id": found.variation_id,
                "inventory": [
                    {"warehouse_id": id_, "quantity": units}
                    for id_, units in (
                        {found.ref["warehouse"]: quantity} | found.ref["others"]
                    ).items()
                ],
            }
            for found, quantity in batch
        ]
        path = f"/product/202309/products/{batch[0][0].listing_id}/inventory/update"
        try:
            answer = await self._api.ask(access, "POST", path, body={"skus": skus}, writes=True)
            errors = shaped(_Outcome, answer.data).errors or []
        except ApiError as refusal:
            if refusal.code not in _OF_PRODUCTS:
                raise
            errors = [_Error(code=refusal.code)]
        ids = {found.variation_id for found, _ in batch}
        codes = {error.sku_id if error.sku_id in ids else None: error.code for error in errors}
        return {
            found.id: Result(quantity)
            if (code := codes.get(found.variation_id, codes.get(None))) is None
            else Result(refusal=InventoryReason.REFUSED, detail=f"TikTok gave code {code}.")
            for found, quantity in batch
        }


def _skus(product: _Product, warehouse: str | None) -> Iterator[ShopListing]:
    is_sole = len(product.skus) == 1
    for sku in product.skus:
        yield ShopListing(
            listing_id=product.id,
            variation_id=sku.id,
            sole_variation=is_sole,
            # The list does not name a product's choices.
            title=product.title if is_sole else f"{product.title} / {sku.id}",
            budget=CALL_BUDGET,
            batch=product.id,
            sells_past_zero=any(level.backorder_quantity for level in sku.levels),
            **sku.state(warehouse),
        )
