"""Handle the routes that report a parcel: notes, statuses, fulfillments and the extension.

None detects a repeat, and any order can be completed.
"""

import secrets
from collections import Counter
from typing import Any

from starlette.responses import JSONResponse, Response

from simulator.woocommerce.api import error
from simulator.woocommerce.goods import Order, new_id, now
from simulator.woocommerce.shop import Shop

Json = dict[str, Any]

_PROVIDERS = {
    "United States": {"UPS": "https://ups.example/%1$s", "Fedex": "https://fedex.example/%1$s"},
    "United Kingdom": {"Royal Mail": "https://royalmail.example/%1$s"},
}
_TRACKING_FIELDS = {
    *("tracking_number", "date_shipped", "tracking_provider"),
    *("custom_tracking_provider", "custom_tracking_link"),
}


def core(shop: Shop, method: str, path: str, query: dict[str, str], body: Json) -> Response | None:
    """Handle a core route for notes, fulfillments or a status. Return None for any other."""
    match method, path.split("/"):
        case _, ["orders", _, "fulfillments", *_] if not shop.has_fulfillments:
            return error(404, "rest_no_route")
        case (_, ["orders", id_, "notes" | "fulfillments", *_]) | ("POST" | "PUT", ["orders", id_]):
            if (order := shop.orders.get(int(id_))) is None:
                return error(
                    404 if method == "GET" else 400, "woocommerce_rest_shop_order_invalid_id"
                )
        case _:
            return None
    match method, path.split("/")[2:]:
        case "GET", ["notes"]:
            return JSONResponse(order.notes[::-1])
        case "GET", ["fulfillments"]:
            return JSONResponse(order.fulfillments)
        case _, ["notes"]:
            return _unknown(body, "note", "customer_note") or _add_note(order, body)
        case _, ["fulfillments", *which]:
            notify = query.get("notify_customer") == "true"
            refusal = _unknown(body, "status", "is_fulfilled", "meta_data")
            return refusal or save_fulfillment(shop, order, which, body, notify=notify)
    return _unknown(body, "status") or _set_status(shop, order, body["status"])


def extension(shop: Shop, method: str, path: str, body: Json) -> Response:
    match method, path.split("/"):
        case _ if not shop.has_tracking_extension:
            pass
        case "GET", ["shipment-trackings", "providers"]:
            return JSONResponse(_PROVIDERS)
        case _, ["orders", id_, *_] if int(id_) not in shop.orders:
            return error(404, "woocommerce_rest_order_shipment_tracking_invalid_order_id")
        case "GET", ["orders", id_, "shipment-trackings"]:
            return JSONResponse([_shown(each) for each in shop.orders[int(id_)].trackings])
        case "POST", ["orders", id_, "shipment-trackings"]:
            order, made = shop.orders[int(id_)], body | {"tracking_id": secrets.token_hex(16)}
            return _unknown(body, *_TRACKING_FIELDS) or _keep(
                order, [*order.trackings, made], made, 201
            )
        case "DELETE", ["orders", id_, "shipment-trackings", which]:
            order = shop.orders[int(id_)]
            for gone in (each for each in order.trackings if _shown(each)["tracking_id"] == which):
                return _keep(
                    order, [each for each in order.trackings if each is not gone], gone, 200
                )
    return error(404, "rest_no_route")


def _unknown(body: Json, *known: str) -> Response | None:
    """Refuse unknown fields. A real shop is less strict, and would ignore a misspelt one."""
    return error(400, "rest_invalid_param") if body.keys() - known else None


def _add_note(order: Order, body: Json) -> Response:
    order.notes.append(note := {"id": new_id(), "customer_note": False} | body)
    if note["customer_note"]:
        order.mails.append(body["note"])
    return JSONResponse(note, 201)


def _set_status(shop: Shop, order: Order, status: str) -> Response:
    if status != order.status:
        shop.edit(order, status=status, paid_at=order.paid_at or now())
        if status == "completed":
            order.mails.append(
                " ".join(["Completed", *(t["tracking_number"] for t in order.trackings)])
            )
    return JSONResponse(order.body())


def save_fulfillment(
    shop: Shop, order: Order, which: list[str], body: Json, *, notify: bool
) -> Response:
    """Create or update a fulfillment. An update drops any meta that it leaves out."""
    meta = {each["key"]: each["value"] for each in body.get("meta_data", ())}
    items = meta.get("_items") or [{}]
    if not all(type(item.get(name)) is int for item in items for name in ("item_id", "qty")):
        return error(400, "woocommerce_fulfillment_invalid_items")
    if which:
        [saved] = [each for each in order.fulfillments if str(each["id"]) == which[0]]
    else:
        order.fulfillments.append(saved := {"id": new_id(), "entity_id": order.order_id})
    saved |= body
    packed = Counter[str]()
    for _, units in order.told():
        packed.update(units or {})
    is_whole = all(packed[str(line.id)] >= line.quantity - line.refunded for line in order.lines)
    progress = "fulfilled" if is_whole else "partially_fulfilled"
    shop.edit(order, meta=order.meta | {"_fulfillment_status": progress})
    if notify and saved.get("is_fulfilled"):
        # The email prints these as they are.
        printed = ("_tracking_number", "_shipment_provider", "_tracking_url")
        order.mails.append(" ".join(meta.get(key, "") for key in printed))
    return JSONResponse(saved, 200 if which else 201)


def _keep(order: Order, trackings: list[Json], about: Json, status: int) -> Response:
    order.meta = order.meta | {"_wc_shipment_tracking_items": trackings}
    return JSONResponse(_shown(about), status)


def _shown(tracking: Json) -> Json:
    return {
        "tracking_id": tracking.get("tracking_id", "by-hand"),
        "tracking_number": tracking["tracking_number"],
        "tracking_provider": tracking.get("custom_tracking_provider")
        or tracking["tracking_provider"],
        "tracking_link": tracking.get("custom_tracking_link", "").replace("%%", "%"),
    }
