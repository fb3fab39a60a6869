"""Handle the routes of WooCommerce's REST API, version 3."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from starlette.responses import JSONResponse, Response

from simulator.woocommerce.goods import OFFSET, Post, Product
from simulator.woocommerce.shop import Shop
from simulator.woocommerce.webhooks import Subscription

P = TypeVar("P", bound=Post)
Query = Mapping[str, str]

_STATUSES = {"pending", "processing", "on-hold", "completed", "cancelled", "refunded", "failed"}
_ORDERINGS: dict[str, Callable[[Post], Any]] = {
    "id": lambda post: post.id,
    "date": lambda post: (post.created_at, post.id),
    "modified": lambda post: (post.modified_at, post.id),
}
_WORDS = {
    "rest_invalid_param": "Invalid parameter(s).",
    "rest_no_route": "No route was found matching the URL and request method.",
    "woocommerce_rest_cannot_view": "Sorry, you cannot list resources.",
    "woocommerce_rest_authentication_error": "The API key provided does not have that permission.",
    "woocommerce_fulfillment_invalid_items": "Invalid item.",
}


def error(status: int, code: str, **more: object) -> Response:
    data = {"status": status} | more
    return JSONResponse(
        {"code": code, "message": _WORDS.get(code, "Invalid ID."), "data": data}, status
    )


def read(shop: Shop, path: str, query: Query) -> Response:
    id_ = int(found[0]) if (found := re.search(r"\d+", path)) else 0
    order, product = shop.orders.get(id_), shop.products.get(id_)
    match path.split("/"):
        case ["orders"] if not _knows(shop, query.get("status", "any")):
            return error(400, "rest_invalid_param", params={"status": "status[0] is not one of"})
        case ["orders"]:
            return _page(_selected(shop, shop.orders.values(), query), query, lambda o: o.body())
        case ["orders", *_] if order is None:
            return error(404, "woocommerce_rest_shop_order_invalid_id")
        case ["orders", _] if order:
            return JSONResponse(order.body())
        case ["orders", _, "refunds"] if order:
            return _page(order.refunds(), query, dict)
        case ["products"]:
            parents = [each for each in shop.products.values() if not each.parent_id]
            return _page(_selected(shop, parents, query), query, Product.body)
        case ["products", _, "variations"]:
            variations = product.variations if product else []
            return _page(_selected(shop, variations, query), query, Product.as_variation)
        case ["products", _] if product:
            return JSONResponse(product.body())
        case ["products", _]:
            return error(404, "woocommerce_rest_product_invalid_id")
        case ["settings", "products", "woocommerce_manage_stock" as name]:
            return JSONResponse({"id": name, "value": "yes" if shop.manages_stock else "no"})
        case ["webhooks"]:
            return _page(list(shop.subscriptions.values()), query, Subscription.body)
    return error(404, "rest_no_route")


async def write(shop: Shop, path: str, fields: dict[str, str]) -> Response:
    match path.split("/"):
        case ["webhooks"]:
            made = Subscription(fields["topic"], fields["delivery_url"], fields["secret"])
            made.name, shop.subscriptions[made.id] = fields.get("name", ""), made
            if shop.host.courier:
                await shop.host.courier.ping(made)
            return JSONResponse(made.body(), 201)
        case ["webhooks", id_] if subscription := shop.subscriptions.get(int(id_)):
            vars(subscription).update(fields)
            return JSONResponse(subscription.body())
    return error(404, "rest_no_route")


def _knows(shop: Shop, statuses: str) -> bool:
    return set(statuses.split(",")) <= {"any", "trash", *_STATUSES, *shop.statuses}


def _selected(shop: Shop, posts: Iterable[P], query: Query) -> list[P]:
    statuses = query.get("status", "any").split(",")
    if "any" in statuses:
        found = [post for post in posts if post.status != "trash"]
    else:
        found = [post for post in posts if post.status in statuses]
    if "include" in query:
        found = [post for post in found if str(post.id) in query["include"].split(",")]
    if "modified_after" in query:
        found = [post for post in found if post.modified_at > _bound(shop, query, "after")]
    if "modified_before" in query:
        found = [post for post in found if post.modified_at < _bound(shop, query, "before")]
    ordering = _ORDERINGS[query.get("orderby", "date")]
    return sorted(found, key=ordering, reverse=query.get("order", "desc") == "desc")


def _bound(shop: Shop, query: Query, side: str) -> datetime:
    """Parse a bound as WordPress does: a time with a zone becomes local, whatever the column."""
    given = datetime.fromisoformat(query[f"modified_{side}"])
    # A time without a zone is read in the site's, so one that its clocks skip comes out later.
    local = given.replace(tzinfo=shop.zone).astimezone(UTC).astimezone(shop.zone)
    as_written = given + OFFSET if given.tzinfo else local.replace(tzinfo=UTC)
    return as_written if query.get("dates_are_gmt") == "true" else as_written - OFFSET


def _page(items: Sequence[Any], query: Query, body: Callable[[Any], Any]) -> Response:
    size, number = int(query.get("per_page", 10)), int(query.get("page", 1))
    if not 1 <= size <= 100 or number < 1:
        return error(400, "rest_invalid_param")
    totals = {"X-WP-Total": len(items), "X-WP-TotalPages": math.ceil(len(items) / size)}
    return JSONResponse(
        [body(item) for item in items[(number - 1) * size : number * size]],
        headers={name: str(total) for name, total in totals.items()},
    )
