"""Handle the routes for a shop's products and their stock."""

from simulator.stock_writes import StockWrite
from simulator.tiktok.api import Asked, Json
from simulator.tiktok.errors import INVALID, ApiError
from simulator.tiktok.goods import Sku
from simulator.tiktok.market import Shop
from simulator.tiktok.orders import now


def search(asked: Asked) -> Json:
    if not 1 <= (size := int(asked.query.get("page_size", 0))) <= 100:
        raise ApiError(INVALID, "page_size is invalid", 400)
    first, last = asked.body.get("create_time_ge", 0), asked.body.get("create_time_le", now())
    found = [
        p
        for p in asked.shop.products.values()
        if asked.body.get("status", p.status) == p.status and first <= p.created_at <= last
    ]
    start = int(asked.query.get("page_token", 0))
    if start >= asked.shop.largest_search:
        raise ApiError(12052180)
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
        raise ApiError(12052032)
    skus = {sku.id: sku for sku in product.skus}
    errors = [
        ApiError(12052990).body()
        | {"detail": {"sku_id": entry["id"], "extra_errors": [ApiError(code).body()]}}
        for entry in asked.body["skus"]
        if (code := _update(asked.shop, skus.get(entry["id"]), entry["inventory"]))
    ]
    return {"errors": errors} if errors else {}


def _update(shop: Shop, sku: Sku | None, inventory: list[Json]) -> int | None:
    levels = {level["warehouse_id"]: level["quantity"] for level in inventory}
    if sku is None or sku.status != "NORMAL":
        return 12052032
    is_short = shop.wants_every_warehouse and levels.keys() != sku.levels.keys()
    if is_short or levels.keys() - sku.levels.keys():
        return 12052097
    if levels.keys() & shop.platform_warehouses:
        return 12052382
    shop.stock_writes.append(StockWrite(sku.seller_sku, inventory[0]["quantity"]))
    if not all((not shop.takes_zero) <= units <= 99_999 for units in levels.values()):
        return 12052055
    if sku.in_promotion and any(units < sku.levels[id_] for id_, units in levels.items()):
        return 12052393
    sku.levels |= levels
    return None


_READING, _WRITING = "seller.product.basic", "seller.product.write"
ROUTES = (
    (
        "POST",
        "/product/202502/products/search",
        search,
        _READING,
        ("page_size", "page_token", "status", "create_time_ge", "create_time_le"),
    ),
    ("POST", "/product/202309/inventory/search", inventory, _READING, ("sku_ids",)),
    ("POST", "/product/202309/products/{product_id}/inventory/update", update, _WRITING, ("skus",)),
)
