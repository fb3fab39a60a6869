"""Read and set a WooCommerce shop's stock. A write that the shop ignores still gets a 200."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.values import OptionalText, Text
from marketplaces.fields import Incidental
from marketplaces.quoting import quoted
from marketplaces.woocommerce.rest import CALL_BUDGET, Rest, error_code, failure
from marketplaces.woocommerce.settings import WooCommerceSettings
from marketplaces.woocommerce.shapes import Entries, Id, Maybe, Title, as_list

_PUBLISHED = {"status": "publish"}


class _Choice(BaseModel):
    option: Title = ""


class _Stocked(BaseModel):
    id: Id
    type: Text = ""
    name: Title = ""
    sku: Maybe[OptionalText] = None
    manage_stock: bool | Text = False
    stock_quantity: Incidental[int] = None
    backorders: Incidental[Text] = None
    attributes: Entries[_Choice] = Field(default_factory=list)

    def obstacle(self, shop_counts: bool) -> InventoryReason | None:
        if shop_counts and self.manage_stock == "parent":
            return InventoryReason.SHARED_STOCK
        return None if shop_counts and self.manage_stock is True else InventoryReason.UNTRACKED

    def state(self, shop_counts: bool) -> dict[str, Any]:
        obstacle = self.obstacle(shop_counts)
        return {
            "sku": self.sku,
            "shows": None if obstacle else self.stock_quantity or 0,
            "obstacle": obstacle,
            "sells_past_zero": not obstacle and self.backorders in ("yes", "notify"),
        }


class WooCommerceInventory:
    revisions = None

    def __init__(self, rest: Rest, settings: WooCommerceSettings) -> None:
        self._rest, self.timeout_seconds = rest, settings.timeout_seconds
        self.batch_sizes = {CALL_BUDGET: settings.listings_per_call}

    async def listings(self, access: Access) -> AsyncIterator[ShopListing]:
        counts = await counts_stock(self._rest, access)
        async for item in self._rest.each(access, "products", **_PUBLISHED):
            product = _read(item)
            usual: dict[str, Any] = {"listing_id": str(product.id), "budget": CALL_BUDGET}
            if not product.type.startswith("variable"):
                yield ShopListing(
                    title=product.name, batch="products", **usual, **product.state(counts)
                )
                continue
            path = f"products/{product.id}/variations"
            for each in map(_read, await self._rest.every(access, path, **_PUBLISHED)):
                title = " / ".join((product.name, *(choice.option for choice in each.attributes)))
                yield ShopListing(
                    variation_id=str(each.id),
                    title=title,
                    batch=path,
                    **usual,
                    **each.state(counts),
                )

    async def read(self, access: Access, batch: Sequence[ShopListing]) -> list[ShopListing]:
        """Reread the batch and the shop's stock setting.

        A write while the whole shop counts no stock would switch the product's counting off.
        """
        counts, by_id = (
            await counts_stock(self._rest, access),
            {_post_id(found): found for found in batch},
        )
        wanted = ",".join(map(str, by_id))
        listed = await self._rest.every(access, batch[0].batch, include=wanted, **_PUBLISHED)
        return [
            by_id[each.id].model_copy(update=each.state(counts))
            for each in map(_read, listed)
            if each.id in by_id and not each.type.startswith("variable")
        ]

    async def write(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        # Never send `manage_stock`: only the seller may switch it.
        update = [{"id": _post_id(found), "stock_quantity": quantity} for found, quantity in batch]
        path = f"{batch[0][0].batch}/batch"
        reply = await self._rest.call(access, "POST", path, {}, json={"update": update})
        entries = as_list(reply.body.get("update"))
        if reply.status != 200 or not isinstance(entries, list):
            raise failure(reply, may_quote=True)
        by_id = {str(entry.get("id")): entry for entry in entries if isinstance(entry, dict)}
        return {
            found.id: _result(entry, quantity)
            for found, quantity in batch
            if (entry := by_id.get(str(_post_id(found))))
        }


async def counts_stock(rest: Rest, access: Access) -> bool:
    reply = await rest.call(access, "GET", "settings/products/woocommerce_manage_stock", {})
    if reply.status != 200 or reply.body.get("value") not in ("yes", "no"):
        raise failure(reply, may_quote=True)
    return bool(reply.body["value"] == "yes")


def _post_id(found: ShopListing) -> int:
    return int(found.variation_id or found.listing_id)


def _read(item: dict[str, Any]) -> _Stocked:
    try:
        return _Stocked.model_validate(item)
    except ValidationError:
        raise PlatformUnavailable("The shop sent a product that cannot be read.") from None


def _result(entry: dict[str, Any], quantity: int) -> Result:
    if "error" in entry:
        code = error_code(entry["error"])
        reason = (
            InventoryReason.REPLACED
            if "invalid" in code and code.endswith("_id")
            else InventoryReason.REFUSED
        )
        words = quoted(entry["error"].get("message")) if code else ""
        return Result(refusal=reason, detail=f"The shop answered {code or 'no'}.{words}")
    stocked = _read(entry)
    if obstacle := stocked.obstacle(shop_counts=True):
        return Result(refusal=obstacle)
    if stocked.stock_quantity != quantity:
        return Result(
            stocked.stock_quantity, InventoryReason.REFUSED, "The shop kept another number."
        )
    return Result(quantity)
