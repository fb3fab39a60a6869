"""Set quantities, enforcing the two rules that the schema does not show."""

from typing import Any

from graphql import GraphQLError, get_directive_values

from simulator.shopify.goods import ANNEX, MAIN, Product, Variant
from simulator.shopify.shop import Shop
from simulator.stock_writes import StockWrite

Json = dict[str, Any]

_MOST_ENTRIES = 250


def available(shop: Shop, variant: Variant, location_id: str) -> int | None:
    """Return the stock at a location, or None if the variant is not stocked there."""
    name = _location(shop, location_id)
    if name == MAIN:
        return variant.quantity if variant.in_main else None
    if name and name == shop.own_service:
        return variant.at_service
    return variant.in_annex if name == ANNEX else None


def activate(shop: Shop, info: Any, asked: Json) -> Json:
    """Stock a variant at the app's service. The simulator has no use for any other location."""
    if not _idempotency_key(info):
        raise GraphQLError("@idempotent is required.", extensions={"code": "BAD_REQUEST"})
    item = _items(shop).get(asked["inventoryItemId"].rpartition("/")[2])
    if item is None or _location(shop, asked["locationId"]) != shop.own_service:
        return {"userErrors": [{"field": ["locationId"], "message": "It could not be stocked."}]}
    item[1].at_service = item[1].at_service or 0
    return {"inventoryLevel": {"id": "gid://shopify/InventoryLevel/1"}, "userErrors": []}


def set_quantities(shop: Shop, info: Any, asked: Json) -> Json:
    key = _idempotency_key(info)
    if not key or any("changeFromQuantity" not in entry for entry in asked["quantities"]):
        message = "@idempotent and changeFromQuantity are required."
        raise GraphQLError(message, extensions={"code": "BAD_REQUEST"})
    if len(asked["quantities"]) > _MOST_ENTRIES:
        raise GraphQLError(
            "The input array is too long.", extensions={"code": "MAX_INPUT_SIZE_EXCEEDED"}
        )
    if key not in shop.answered:
        shop.answered[key] = asked, _set(shop, asked)
    first, errors = shop.answered[key]
    return {
        "userErrors": errors if first == asked else [_error("IDEMPOTENCY_KEY_PARAMETER_MISMATCH")]
    }


def _idempotency_key(info: Any) -> str | None:
    [directive] = (each for each in info.schema.directives if each.name == "idempotent")
    given = get_directive_values(directive, info.field_nodes[0], info.variable_values)
    return given["key"] if given else None


def _items(shop: Shop) -> dict[str, tuple[Product, Variant]]:
    return {str(v.inventory_item_id): (p, v) for p in shop.products.values() for v in p.variants}


def _set(shop: Shop, asked: Json) -> list[Json]:
    """Set all of the quantities or none, and return the errors."""
    if (asked["name"], asked["reason"]) != ("available", "correction"):
        return [_error("INVALID_NAME", "name")]
    items = _items(shop)
    entries = [
        (entry, items.get(entry["inventoryItemId"].rpartition("/")[2]))
        for entry in asked["quantities"]
    ]
    errors = [
        _error(code, "quantities", str(place), "quantity")
        for place, (entry, item) in enumerate(entries)
        if (code := _fault(shop, entry, item))
    ]
    for entry, item in entries:
        if item and not errors:
            shop.stock_writes.append(StockWrite(item[1].sku, entry["quantity"]))
            if _location(shop, entry["locationId"]) == MAIN:
                shop.set_stock(item[0], entry["quantity"], item[1])
            elif _location(shop, entry["locationId"]) == shop.own_service:
                # Shopify takes a write to where it is not stocked, and sells none from there.
                item[1].at_service = None if item[1].at_service is None else entry["quantity"]
            else:
                item[1].in_annex = entry["quantity"]
    return errors


def _fault(shop: Shop, entry: Json, item: tuple[Product, Variant] | None) -> str | None:
    if item is None:
        return "INVALID_INVENTORY_ITEM"
    has = available(shop, item[1], entry["locationId"]) or 0
    faults = {
        "INVALID_LOCATION": not _location(shop, entry["locationId"]),
        "INVALID_QUANTITY_NEGATIVE": entry["quantity"] < 0,
        "NON_MUTABLE_INVENTORY_ITEM": item[1].is_bundle,
        "CHANGE_FROM_QUANTITY_STALE": entry["changeFromQuantity"] not in (None, has),
    }
    return next((code for code, applies in faults.items() if applies), None)


def _location(shop: Shop, gid: str) -> str | None:
    return next(
        (name for name, id_ in shop.locations.items() if gid == f"gid://shopify/Location/{id_}"),
        None,
    )


def _error(code: str, *path: str) -> Json:
    return {"code": code, "field": ["input", *path], "message": "It was not set."}
