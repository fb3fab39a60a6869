"""Read and set the stock of a Shopify shop's variants at the channel's location."""

import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from domain.errors import PlatformUnavailable
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.platforms import Access
from domain.values import OptionalText, Text
from marketplaces.fields import at
from marketplaces.shopify import queries
from marketplaces.shopify.admin import Admin, unexpected
from marketplaces.shopify.pages import Node, each_page, every_node, shaped
from marketplaces.shopify.shapes import Id, Word, global_id
from marketplaces.shopify.tokens import CALL_BUDGET

_NO_CHOICE = "Default Title"
_ON_SALE = ("active", "unlisted")
_REASONS = {
    "CHANGE_FROM_QUANTITY_STALE": InventoryReason.JUST_CHANGED,
    "INVALID_INVENTORY_ITEM": InventoryReason.REPLACED,
    "INVALID_LOCATION": InventoryReason.REPLACED,
    "NON_MUTABLE_INVENTORY_ITEM": InventoryReason.NOT_SETTABLE,
}


class _Location(BaseModel):
    id: Id
    name: Text


class _Variant(BaseModel):
    id: Id
    title: Text
    sku: OptionalText = None
    policy: Word = at("inventoryPolicy")
    is_bundle: bool = at("requiresComponents")
    product_id: Id = at("product.id")
    product_title: Text = at("product.title")
    status: Word = at("product.status")
    item_id: Id = at("inventoryItem.id")
    tracked: bool = at("inventoryItem.tracked")
    available: int | None = at("inventoryItem.inventoryLevel.quantities.0.quantity", default=None)

    @property
    def obstacle(self) -> InventoryReason | None:
        if self.is_bundle:
            return InventoryReason.NOT_SETTABLE
        if not self.tracked:
            return InventoryReason.UNTRACKED
        # Shopify would take the write, and still not sell from there.
        return InventoryReason.NOT_STOCKED if self.available is None else None


class _Error(BaseModel):
    code: Annotated[str, StringConstraints(pattern=r"^\w{1,60}$")] | None = None
    # The entry's index in a path such as ["input", "quantities", "2", "locationId"].
    place: int | None = at("field.2", default=None)


class _Outcome(BaseModel):
    errors: list[_Error] = at("userErrors")


class ShopifyInventory:
    revisions = None

    def __init__(self, admin: Admin, timeout_seconds: float) -> None:
        self._admin, self.timeout_seconds = admin, timeout_seconds
        # A mutation takes 250, but reading as many would cost more than a query may.
        self.batch_sizes = {CALL_BUDGET: 50}

    async def listings(self, access: Access) -> AsyncIterator[ShopListing]:
        nodes = await every_node(self._admin, access, queries.LOCATIONS)
        if not (locations := [shaped(_Location, node) for node in nodes or ()]):
            raise unexpected()
        fitting = _fitting(locations, access.channel.inventory_location)
        location = global_id("Location", (fitting or locations)[0].id)
        unplaced = (
            {} if len(fitting) == 1 else {"shows": None, "obstacle": InventoryReason.NO_LOCATION}
        )
        async for nodes in each_page(self._admin, access, queries.ALL_LEVELS, location=location):
            for found in _on_sale(nodes or (), location):
                yield found.model_copy(update=unplaced)

    async def read(self, access: Access, batch: Sequence[ShopListing]) -> list[ShopListing]:
        ids = [global_id("ProductVariant", found.variation_id or "") for found in batch]
        location = batch[0].ref["location"]
        nodes = (await self._admin.ask(access, queries.LEVELS, ids=ids, location=location)).root
        if not isinstance(nodes, list) or len(nodes) != len(ids):
            raise unexpected()
        return list(_on_sale([node for node in nodes if node is not None], location))

    async def write(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        quantities = [
            {
                "inventoryItemId": found.ref["item"],
                "locationId": found.ref["location"],
                "quantity": quantity,
                # A sale since the read makes any number but 0 too high, so only 0 skips the check.
                "changeFromQuantity": found.shows if quantity else None,
            }
            for found, quantity in batch
        ]
        asked = {"name": "available", "reason": "correction", "quantities": quantities}
        # The key is random: one derived from the numbers would drop the second 5 of 5, 3, 5.
        answer = await self._admin.ask(
            access, queries.SET_LEVELS, input=asked, key=str(uuid.uuid4())
        )
        if not (errors := shaped(_Outcome, answer.root).errors):
            return {found.id: Result(quantity) for found, quantity in batch}
        # One bad entry is taken to fail the others, which are read again.
        blamed = {error.place: error.code or "" for error in errors}
        results = {
            found.id: Result(
                None, _REASONS.get(code, InventoryReason.REFUSED), f"Shopify said {code}."
            )
            for place, (found, _) in enumerate(batch)
            if (code := blamed.get(place)) is not None
        }
        if not results:
            raise PlatformUnavailable(f"Shopify refused the quantities: {sorted(blamed.values())}.")
        return results


def _fitting(locations: list[_Location], named: str | None) -> list[_Location]:
    return [
        each
        for each in locations
        if named is None
        or named.casefold()
        in (each.id, global_id("Location", each.id).casefold(), each.name.casefold())
    ]


def _on_sale(nodes: Sequence[Node], location: str) -> Iterator[ShopListing]:
    for each in (shaped(_Variant, node) for node in nodes):
        if each.status in _ON_SALE:
            is_sole = each.title == _NO_CHOICE
            yield ShopListing(
                listing_id=each.product_id,
                variation_id=each.id,
                sole_variation=is_sole,
                sku=each.sku,
                title=each.product_title if is_sole else f"{each.product_title} / {each.title}",
                shows=None if each.obstacle else each.available,
                budget=CALL_BUDGET,
                ref={"item": global_id("InventoryItem", each.item_id), "location": location},
                obstacle=each.obstacle,
                sells_past_zero=each.tracked and each.policy == "continue",
            )
