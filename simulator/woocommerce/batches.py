"""Update products in a batch, which answers 200 even if its entries fail."""

from typing import Any

from starlette.responses import JSONResponse, Response

from simulator.stock_writes import StockWrite
from simulator.woocommerce.api import error
from simulator.woocommerce.shop import Shop

Json = dict[str, Any]


def update(shop: Shop, path: str, body: Json) -> Response:
    if len(entries := body.get("update", [])) > 100:
        return error(413, "woocommerce_rest_request_entity_too_large")
    parent_id = 0 if path == "products/batch" else int(path.split("/")[1])
    done = []
    for entry in entries:
        if entry.get("id") in shop.crashes_on:
            return error(500, "internal_server_error")
        done.append(_update(shop, parent_id, entry))
    return JSONResponse({"update": done})


def _update(shop: Shop, parent_id: int, entry: Json) -> Json:
    product = shop.products.get(entry.get("id", 0))
    if product is None or product.parent_id != parent_id:
        of_simple = "invalid_product_id" if product else "product_invalid_id"
        code = f"woocommerce_rest_{'product_variation_invalid_id' if parent_id else of_simple}"
        return {"id": entry.get("id", 0), "error": {"code": code, "data": {"status": 400}}}
    quantity = given if isinstance(given := entry.get("stock_quantity"), int) else 0
    shop.stock_writes.append(StockWrite(product.sku, quantity))
    if not shop.manages_stock:
        product.quantity = None
    elif entry.get("manage_stock", product.quantity is not None and not product.shares_stock):
        shop.edit(product, quantity=quantity, shares_stock=False)
    return product.as_variation() if parent_id else product.body()
