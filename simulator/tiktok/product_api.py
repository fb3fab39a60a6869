"""Handle the routes for a shop's products and their stock."""

from simulator.stock_writes import StockWrite
from simulator.tiktok.api import INVALID, Asked, Json
from simulator.tiktok.goods import Sku
from simulator.tiktok.market import ApiError, Shop


def search(asked: Asked) -> Json:
    if not 1 <= (size := int(asked.query.get("page_size", 0))) <= 100:
        raise ApiError(INVALID, "page_size is invalid", 400)
    found = [
        p for p in asked.shop.products.values() if asked.body.get("status", p.status) == p.status
    ]
    start = int(asked.query.get("page_token", 0))
    page = [product.listed() for product in found[start : start + size]]
    token = str(start + size) if start + size < len(found) else ""
    return {"next_page_token": token, "total_count": len(found)} | (
        {"products": page} if page else {}
    )


def inventory(asked: Asked) -> Json:
    wanted, products = set(asked.body["sku_ids"]), asked.shop.products.values()
    return {"inventory": [p.inventory() for p in products if wanted & {sku.id for sku in p.skus}]}


def update(asked: Asked) -> Json:
    if (product := asked.shop.products.get(asked.id)) is None:
        raise ApiError(12052032, "The product does not exist")
    skus = {sku.id: sku for sku in product.skus}
    errors = [
        {"code": code, "message": "Check failed", "detail": {"sku_id": entry["id"]}}
        for entry in asked.body["skus"]
        if (code := _update(asked.shop, skus.get(entry["id"]), entry["inventory"]))
    ]
    return {"errors": errors} if errors else {}


def _update(shop: Shop, sku: Sku | None, inventory: list[Json]) -> int | None:
    levels = {level["warehouse_id"]: level["quantity"] for level in inventory}
    if sku is None or levels.keys() != sku.levels.keys():
        return 12052990
    shop.stock_writes.append(StockWrite(sku.seller_sku, inventory[0]["quantity"]))
    if not all((not shop.takes_zero) <= units <= 99_999 for units in levels.values()):
        return 12052055
    if sku.in_promotion and sum(levels.values()) < sum(sku.levels.values()):
        return 12052393
    sku.levels = levels
    return None


_SCOPE = "seller.product.write"
ROUTES = (
    (
        "POST",
        "/product/202502/products/search",
        search,
        _SCOPE,
        ("page_size", "page_token", "status"),
    ),
    ("POST", "/product/202309/inventory/search", inventory, _SCOPE, ("sku_ids",)),
    ("POST", "/product/202309/products/{product_id}/inventory/update", update, _SCOPE, ("skus",)),
)
