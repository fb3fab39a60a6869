"""Read and set the stock of a TikTok shop's SKUs at the channel's warehouse."""

import time
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from pydantic import BaseModel, Field

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.values import DAY_SECONDS, OptionalText, Text
from marketplaces.fields import Incidental, Incidentals, at
from marketplaces.paging import Pages
from marketplaces.quoting import quoted
from marketplaces.second_tries import with_second_try
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.replies import CALL_BUDGET, ApiError, Id, shaped

_MAX_PAGES = 2000
# The codes that are about a product. Any other is about the call.
_OF_PRODUCTS = range(12_002_000, 13_000_000)
_PLATFORM_WAREHOUSE, _IN_PROMOTION = 12052382, 12052393
# One search lists no more products than this.
_LARGEST_SEARCH = 10_000


class _Level(BaseModel):
    warehouse_id: Id
    quantity: int = at("quantity", "available_quantity", default=0)
    backorder_quantity: int | None = None


class _Sku(BaseModel):
    id: Id
    seller_sku: OptionalText = None
    status: Incidental[Text] = at("status_info.status", default=None)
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


class _Cause(BaseModel):
    code: int
    message: Incidental[Text] = None


class _Error(_Cause):
    sku_id: str | None = at("detail.sku_id", default=None)
    causes: Incidentals[_Cause] = at("detail.extra_errors", default_factory=list)

    @property
    def cause(self) -> _Cause:
        return next(iter(self.causes), self)

    @property
    def result(self) -> Result:
        if self.cause.code == _PLATFORM_WAREHOUSE:
            return Result(refusal=InventoryReason.NOT_SETTABLE)
        detail = f"TikTok gave code {self.cause.code}.{quoted(self.cause.message)}"
        return Result(refusal=InventoryReason.REFUSED, detail=detail)


class _Outcome(BaseModel):
    errors: list[_Error] | None = None


class TikTokInventory:
    revisions = None

    def __init__(self, api: Api) -> None:
        self._api, self.timeout_seconds = api, api.settings.timeout_seconds
        self.batch_sizes = {CALL_BUDGET: 100}

    async def listings(self, access: Access) -> AsyncIterator[ShopListing]:
        # A day ahead, in case TikTok's clock is.
        async for product in self._products(access, 0, int(time.time()) + DAY_SECONDS):
            for found in _skus(product, access.channel.inventory_location):
                yield found

    async def _products(self, access: Access, first: int, last: int) -> AsyncIterator[_Product]:
        """Yield the products made in that span of time, halving one that is too full to search."""
        seen, counted, query = set[str](), 0, {"page_size": "100"}
        wanted = {"status": "ACTIVATE", "create_time_ge": first, "create_time_le": last}
        pages = Pages("TikTok's list of products", _MAX_PAGES)
        while True:
            path = "/product/202502/products/search"
            page = shaped(_Page, (await self._api.ask(access, "POST", path, query, wanted)).data)
            if not seen and page.total_count >= _LARGEST_SEARCH and first < last:
                middle = (first + last) // 2
                for span in ((first, middle), (middle + 1, last)):
                    async for product in self._products(access, *span):
                        yield product
                return
            counted = max(counted, page.total_count)
            for product in page.products or ():
                seen.add(product.id)
                yield product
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
        """Set one product's stock at our warehouse alone, or if that is refused at all of them.

        TikTok's documents disagree on which it takes, and resending the others can undo a sale.
        """
        errors = await self._update(access, batch, with_others=False)
        again = [
            (found, quantity)
            for found, quantity in batch
            if (error := errors.get(found.id)) and found.ref["others"]
            if error.cause.code not in (_PLATFORM_WAREHOUSE, _IN_PROMOTION)
        ]

        async def write_all(some: NewLevels) -> dict[str, Result]:
            fresh = {each.id: each for each in await self.read(access, [it for it, _ in some])}
            # One whose own stock has moved is left unconfirmed, to be decided anew.
            writes = [
                (now, quantity)
                for was, quantity in some
                if (now := fresh.get(was.id)) and not now.obstacle
                if now.shows == was.shows or not quantity
            ]
            if not writes:
                return {}
            return _results(writes, await self._update(access, writes, with_others=True))

        return await with_second_try(_results(batch, errors), again, write_all)

    async def _update(
        self, access: Access, batch: NewLevels, *, with_others: bool
    ) -> dict[str, _Error]:
        """Make the call, and return the errors by listing id."""
        skus = []
        for found, quantity in batch:
            levels = {found.ref["warehouse"]: quantity} | (
                found.ref["others"] if with_others else {}
            )
            inventory = [{"warehouse_id": id_, "quantity": units} for id_, units in levels.items()]
            skus.append({"id": found.variation_id, "inventory": inventory})
        path = f"/product/202309/products/{batch[0][0].listing_id}/inventory/update"
        try:
            answer = await self._api.ask(access, "POST", path, body={"skus": skus}, writes=True)
            errors = shaped(_Outcome, answer.data).errors or []
        except ApiError as refusal:
            if refusal.code not in _OF_PRODUCTS:
                raise
            errors = [_Error(code=refusal.code, message=refusal.words)]
        ids = {found.variation_id for found, _ in batch}
        by_sku = {error.sku_id if error.sku_id in ids else None: error for error in errors}
        return {
            found.id: error
            for found, _ in batch
            if (error := by_sku.get(found.variation_id, by_sku.get(None)))
        }


def _results(batch: NewLevels, errors: dict[str, _Error]) -> dict[str, Result]:
    return {
        found.id: errors[found.id].result if found.id in errors else Result(quantity)
        for found, quantity in batch
    }


def _skus(product: _Product, warehouse: str | None) -> Iterator[ShopListing]:
    is_sole = len(product.skus) == 1
    for sku in (sku for sku in product.skus if sku.status != "DEACTIVATED"):
        state = sku.state(warehouse)
        elsewhere = state.get("ref", {}).get("others", {}).values()
        yield ShopListing(
            listing_id=product.id,
            variation_id=sku.id,
            sole_variation=is_sole,
            # The list does not name a product's choices.
            title=product.title if is_sole else f"{product.title} / {sku.id}",
            budget=CALL_BUDGET,
            batch=product.id,
            sells_past_zero=any(elsewhere) or any(each.backorder_quantity for each in sku.levels),
            **state,
        )
