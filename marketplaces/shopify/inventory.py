"""Read and set the stock of a Shopify shop's variants at the channel's location."""

import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.values import OptionalText, Text
from marketplaces.fields import at
from marketplaces.shopify import stock_queries as queries
from marketplaces.shopify.admin import Admin, unexpected
from marketplaces.shopify.pages import Node, each_page, every_node, shaped
from marketplaces.shopify.shapes import Id, UserError, Word, global_id, level_id
from marketplaces.shopify.tokens import CALL_BUDGET

_NO_CHOICE = "Default Title"
_ON_SALE = ("active", "unlisted")
_UNPLACED = {"shows": None, "obstacle": InventoryReason.NO_LOCATION}
# Each takes a call of its own, and a write must be over within its deadline.
_ACTIVATED_A_WRITE = 10
_REASONS = {
    "CHANGE_FROM_QUANTITY_STALE": InventoryReason.JUST_CHANGED,
    "INVALID_INVENTORY_ITEM": InventoryReason.REPLACED,
    "INVALID_LOCATION": InventoryReason.REPLACED,
    "NON_MUTABLE_INVENTORY_ITEM": InventoryReason.NOT_SETTABLE,
}


class _Location(BaseModel):
    id: Id
    name: Text


class _Level(BaseModel):
    location: Id = at("location.id")
    available: int = at("quantities.0.quantity")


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
    # One query asks for the first of these, and the other for the rest.
    levels: list[_Level] = at("inventoryItem.inventoryLevels.nodes", default_factory=list)
    available: int | None = at("inventoryItem.inventoryLevel.quantities.0.quantity", default=None)
    everywhere: int | None = at("inventoryQuantity", default=None)

    def state(self, location: str | None, *, is_own: bool) -> dict[str, Any]:
        """Return its stock at the location or, if none is given, at the only one that it has."""
        available, obstacle = self.available, None
        if location is None and len(self.levels) == 1:
            location, available = self.levels[0].location, self.levels[0].available
        # A service's own location is stocked on the first write. Until then it sells nothing.
        is_new = is_own and available is None
        available = 0 if is_new else available
        if self.is_bundle:
            obstacle = InventoryReason.NOT_SETTABLE
        elif not self.tracked:
            obstacle = InventoryReason.UNTRACKED
        elif available is None:
            # Where it is not stocked, Shopify would take the write and still not sell from there.
            obstacle = InventoryReason.NO_LOCATION if self.levels else InventoryReason.NOT_STOCKED
        is_elsewhere = available is not None and (self.everywhere or 0) > max(0, available)
        return {
            "shows": None if obstacle else available,
            "obstacle": obstacle,
            "sells_past_zero": self.tracked and (self.policy == "continue" or is_elsewhere),
            "level_id": location and level_id(self.item_id, location),
            "ref": {
                "item": global_id("InventoryItem", self.item_id),
                "location": global_id("Location", location or ""),
                "is_new": is_new,
            },
        }


class _Error(BaseModel):
    code: Annotated[str, StringConstraints(pattern=r"^\w{1,60}$")] | None = None
    # The entry's index in a path such as ["input", "quantities", "2", "locationId"].
    place: int | None = at("field.2", default=None)


class _Outcome(BaseModel):
    errors: list[_Error] = at("userErrors")


class _Activated(BaseModel):
    errors: list[UserError] = at("userErrors")


class ShopifyInventory:
    revisions = None

    def __init__(self, admin: Admin, timeout_seconds: float) -> None:
        self._admin, self.timeout_seconds = admin, timeout_seconds
        # A mutation takes 250, but reading as many would cost more than a query may.
        self.batch_sizes = {CALL_BUDGET: 50}

    async def listings(self, access: Access) -> AsyncIterator[ShopListing]:
        location, unplaced = access.channel.service_location, {}
        if access.channel.service_from:
            unplaced = {} if location else _UNPLACED
        elif named := access.channel.inventory_location:
            nodes = await every_node(self._admin, access, queries.LOCATIONS)
            fitting = _fitting([shaped(_Location, node) for node in nodes or ()], named)
            if len(fitting) == 1:
                location = fitting[0].id
            else:
                unplaced = _UNPLACED
        query = queries.ALL_LEVELS_AT if location else queries.ALL_LEVELS
        async for nodes in each_page(self._admin, access, query, **_at(location)):
            for found in _on_sale(nodes or (), location, access):
                yield found.model_copy(update=unplaced)

    async def read(self, access: Access, batch: Sequence[ShopListing]) -> list[ShopListing]:
        ids = [global_id("ProductVariant", found.variation_id or "") for found in batch]
        is_named = access.channel.inventory_location or access.channel.service_location
        location = batch[0].ref["location"].rpartition("/")[2] if is_named else None
        query = queries.LEVELS_AT if location else queries.LEVELS
        nodes = (await self._admin.ask(access, query, ids=ids, **_at(location))).root
        if not isinstance(nodes, list) or len(nodes) != len(ids):
            raise unexpected()
        return list(_on_sale([node for node in nodes if node is not None], location, access))

    async def write(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        new = [found for found, _ in batch if found.ref.get("is_new")]
        refused = {
            found.id: Result(None, InventoryReason.REFUSED, str(error))
            for found in new[:_ACTIVATED_A_WRITE]
            if (error := await self._activate(access, found))
        }
        left_out = {*refused, *(found.id for found in new[_ACTIVATED_A_WRITE:])}
        rest = [each for each in batch if each[0].id not in left_out]
        return refused | (await self._set(access, rest) if rest else {})

    async def _activate(self, access: Access, found: ShopListing) -> UserError | None:
        """Stock a variant at the service's location, with none available."""
        its = {"item": found.ref["item"], "location": found.ref["location"]}
        answer = await self._admin.ask(access, queries.ACTIVATE, **its, key=str(uuid.uuid4()))
        return next(iter(shaped(_Activated, answer.root).errors), None)

    async def _set(self, access: Access, batch: NewLevels) -> dict[str, Result]:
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


def _fitting(locations: list[_Location], named: str) -> list[_Location]:
    return [
        each
        for each in locations
        if named.casefold()
        in (each.id, global_id("Location", each.id).casefold(), each.name.casefold())
    ]


def _at(location: str | None) -> dict[str, Any]:
    return {"location": global_id("Location", location)} if location else {}


def _on_sale(nodes: Sequence[Node], location: str | None, access: Access) -> Iterator[ShopListing]:
    is_own = location is not None and location == access.channel.service_location
    for each in (shaped(_Variant, node) for node in nodes):
        if each.status in _ON_SALE:
            is_sole = each.title == _NO_CHOICE
            yield ShopListing(
                listing_id=each.product_id,
                variation_id=each.id,
                sole_variation=is_sole,
                sku=each.sku,
                title=each.product_title if is_sole else f"{each.product_title} / {each.title}",
                budget=CALL_BUDGET,
                **each.state(location, is_own=is_own),
            )
