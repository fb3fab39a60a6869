"""Handle a TikTok shop's routes, once a call has been authenticated."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from simulator.tiktok.errors import INVALID, ApiError
from simulator.tiktok.market import EU, OWN_PACKAGES, Shop
from simulator.tiktok.orders import DELIVERY_OPTION, PROVIDERS, WAREHOUSE, Order, Unit, now
from simulator.tiktok.webhooks import TYPES

Json = dict[str, Any]

_LABEL = ("tracking_number", "shipping_provider_id")
_FILTERS: dict[str, Callable[[Order, Any], bool]] = {
    "update_time_ge": lambda order, at: order.updated_at >= at,
    "update_time_lt": lambda order, at: order.updated_at < at,
    "create_time_ge": lambda order, at: order.created_at >= at,
    "create_time_lt": lambda order, at: order.created_at < at,
    "order_status": lambda order, status: order.status == status,
    "is_buyer_request_cancel": lambda order, asks: order.asks_to_cancel is asks,
}


@dataclass(frozen=True)
class Asked:
    shop: Shop
    # The id in the path, if it has one.
    id: str
    query: dict[str, str]
    body: Json


def search(asked: Asked) -> Json:
    """Search the orders. The page token is an offset, which is the worst case for a client."""
    query, size = asked.query, int(asked.query.get("page_size", 0))
    if not 1 <= size <= 100:
        raise ApiError(INVALID, "page_size is invalid", 400)
    found = [
        order
        for order in asked.shop.orders.values()
        if all(_FILTERS[name](order, value) for name, value in asked.body.items())
    ]
    by_update = query.get("sort_field") == "update_time"
    found.sort(
        key=lambda o: (o.updated_at if by_update else o.created_at, o.id),
        reverse=query.get("sort_order") != "ASC",
    )
    start = int(query.get("page_token", "at+0=")[3:-1])
    page = [order.body() for order in found[start : start + size]]
    token = f"at+{start + size}=" if start + size < len(found) else ""
    return {"next_page_token": token, "total_count": len(found)} | (
        {"orders": page} if page else {}
    )


def details(asked: Asked) -> Json:
    ids = asked.query.get("ids", "").split(",")
    return {"orders": [_order(asked.shop, id_).body() for id_ in ids]}


def subscriptions(asked: Asked) -> Json:
    hooks = [
        {"event_type": topic, "address": url} for topic, url in asked.shop.subscriptions.items()
    ]
    return {"total_count": len(hooks)} | ({"webhooks": hooks} if hooks else {})


def subscribe(asked: Asked) -> Json:
    # The real TikTok makes no exception for this machine.
    address, topic = asked.body["address"], asked.body["event_type"]
    is_allowed = re.match(r"https://[a-z][^:/]*/|http://127\.0\.0\.1:", address)
    if topic not in TYPES or not is_allowed or len(address) > 255:
        raise ApiError(36009011, "The address or the event type is invalid")
    asked.shop.subscriptions[topic] = address
    return {}


def providers(asked: Asked) -> Json:
    if asked.id != DELIVERY_OPTION:
        raise ApiError(INVALID, "delivery_option_id is invalid")
    if asked.shop.region in EU and not {"warehouse_region", "buyer_region"} <= asked.query.keys():
        raise ApiError(21001001)
    return {"shipping_providers": [{"id": id_, "name": name} for id_, name in PROVIDERS.items()]}


def warehouses(asked: Asked) -> Json:
    return {"warehouses": [{"id": WAREHOUSE, "address": {"region_code": asked.shop.region}}]}


def packages(asked: Asked) -> Json:
    ids = {unit.package_id for order in asked.shop.orders.values() for unit in order.units}
    listed = sorted(filter(None, ids))[: int(asked.query["page_size"])]
    return {"packages": [{"id": id_} for id_ in listed], "total_count": len(ids - {None})}


def ship_units(asked: Asked) -> Json:
    return _ship_units(asked, asked.body.get("order_line_item_ids"), asked.body)


def ship_lines(asked: Asked) -> Json:
    """Serve version 202610, which takes a bundle only by the ids of its parts."""
    ids = [line["order_line_id"] for line in asked.body.get("order_line_list", ())]
    if any(unit.parts and unit.id in ids for unit in _order(asked.shop, asked.id).units):
        raise ApiError(21001001)
    return _ship_units(asked, ids, _sole_label(asked))


def _ship_units(asked: Asked, ids: list[str] | None, label: Json) -> Json:
    if asked.shop.region not in OWN_PACKAGES:
        raise ApiError(21008106)
    order = _order(asked.shop, asked.id)
    # Without ids, every waiting unit is shipped, whoever supplies it.
    ids = ids or [unit.id for unit in order.waiting()]
    if len(units := [unit for unit in order.units if unit.id in ids]) < len(ids):
        raise ApiError(21001001)
    _ship(asked.shop, order, units, label)
    made = {"order_id": order.id, "order_line_item_ids": ids, "package_id": units[0].package_id}
    is_of_ups = label["tracking_number"].startswith("1Z")
    if is_of_ups and PROVIDERS[label["shipping_provider_id"]] != "UPS":
        return made | {"warning": {"message": "match other provider"}}
    return made


def _sole_label(asked: Asked) -> Json:
    labels: list[Json] = asked.body.get("shipping_info_list", [])
    if len(labels) != 1 or labels[0].keys() != set(_LABEL):
        raise ApiError(21001001)
    return labels[0]


def ship_package(asked: Asked) -> Json:
    if asked.shop.region in OWN_PACKAGES:
        raise ApiError(21008106)
    if asked.body["self_shipment"].keys() != set(_LABEL):
        raise ApiError(INVALID, "self_shipment is invalid", 400)
    for order, units in _package(asked):
        _ship(asked.shop, order, units, asked.body["self_shipment"])
    return {}


def correct_order(asked: Asked) -> Json:
    order = _order(asked.shop, asked.id)
    if len({unit.package_id for unit in order.units if unit.status != "CANCELLED"}) > 1:
        raise ApiError(21011030)
    return _correct(asked.shop, order, [u for u in order.units if u.tracking_number], asked.body)


def correct_package(asked: Asked) -> Json:
    for order, units in _package(asked):
        _correct(asked.shop, order, units, _sole_label(asked))
    return {}


def package(asked: Asked) -> Json:
    return {"package_id": asked.id, "orders": [{"id": order.id} for order, _ in _package(asked)]}


def _ship(shop: Shop, order: Order, units: list[Unit], label: Json) -> None:
    refusals = {
        21008025: order.fulfillment_type != "FULFILLMENT_BY_SELLER"
        or order.shipping_type != "SELLER",
        21011041: any(unit.status == "CANCELLED" for unit in units),
        21011020: any(unit.status for unit in units),
        21011007: order.asks_to_cancel
        or order.status not in ("AWAITING_SHIPMENT", "PARTIALLY_SHIPPING"),
    }
    for code in (code for code, applies in refusals.items() if applies):
        raise ApiError(code)
    shop.ship(order, units, *_checked(shop, order, label))


def _correct(shop: Shop, order: Order, units: list[Unit], given: Json) -> Json:
    if now() - (order.shipped_at or 0) > 72 * 3600:
        raise ApiError(21011050)
    if units[0].package_id in order.corrected:
        raise ApiError(21011051)
    label = _checked(shop, order, given)
    order.corrected.add(units[0].package_id)
    for unit in units:
        unit.tracking_number, unit.provider_id = label
    shop.change(order)
    return {}


def _checked(shop: Shop, order: Order, label: Json) -> tuple[str, str]:
    number, provider = (label.get(name, "") for name in _LABEL)
    if provider not in PROVIDERS or not re.fullmatch(r"[A-Z0-9]{3,40}", number):
        raise ApiError(21011022)
    # A seller puts the same number on each of the orders that it has combined.
    others = [other for other in shop.orders.values() if other is not order]
    others = [o for o in others if not order.combined_as or o.combined_as != order.combined_as]
    if any(unit.tracking_number == number for other in others for unit in other.units):
        raise ApiError(21011025)
    return number, provider


def _order(shop: Shop, id_: str) -> Order:
    if (order := shop.orders.get(id_)) is None:
        raise ApiError(21008111)
    return order


def _package(asked: Asked) -> list[tuple[Order, list[Unit]]]:
    """Return the package's units by order. It has several orders if they were combined."""
    found = [
        (order, units)
        for order in asked.shop.orders.values()
        if (
            units := [
                u for u in order.units if u.package_id == asked.id and u.status != "CANCELLED"
            ]
        )
    ]
    if not found:
        raise ApiError(21011001)
    return found


AUTHORIZATION, _READING = "seller.authorization.info", "seller.order.info"
_SHIPPING, _LOGISTICS = "seller.fulfillment.basic", "seller.logistics"
# Each route has its scope, and the names that it takes in the query and the body.
ROUTES = (
    (
        "POST",
        "/order/202309/orders/search",
        search,
        _READING,
        ("page_size", "page_token", "sort_field", "sort_order", *_FILTERS),
    ),
    ("GET", "/order/202507/orders", details, _READING, ("ids",)),
    ("GET", "/event/202309/webhooks", subscriptions, AUTHORIZATION, ()),
    ("PUT", "/event/202309/webhooks", subscribe, AUTHORIZATION, ("address", "event_type")),
    (
        "GET",
        "/logistics/202309/delivery_options/{delivery_option_id}/shipping_providers",
        providers,
        _LOGISTICS,
        ("warehouse_region", "buyer_region"),
    ),
    ("GET", "/logistics/202309/warehouses", warehouses, _LOGISTICS, ()),
    ("GET", "/fulfillment/202309/packages/{package_id}", package, _SHIPPING, ()),
    ("POST", "/fulfillment/202309/packages/search", packages, _SHIPPING, ("page_size",)),
    (
        "POST",
        "/fulfillment/202610/orders/{order_id}/packages",
        ship_lines,
        _SHIPPING,
        ("order_line_list", "shipping_info_list"),
    ),
    (
        "POST",
        "/fulfillment/202309/orders/{order_id}/packages",
        ship_units,
        _SHIPPING,
        (*_LABEL, "order_line_item_ids"),
    ),
    (
        "POST",
        "/fulfillment/202309/packages/{package_id}/ship",
        ship_package,
        _SHIPPING,
        ("self_shipment",),
    ),
    (
        "POST",
        "/fulfillment/202309/orders/{order_id}/shipping_info/update",
        correct_order,
        _LOGISTICS,
        _LABEL,
    ),
    (
        "POST",
        "/fulfillment/202610/packages/{package_id}/shipping_info/update",
        correct_package,
        _SHIPPING,
        ("shipping_info_list",),
    ),
)
