"""Resolve the Admin API's fields for webhook subscriptions."""

from collections.abc import Callable
from typing import Any

from simulator.shopify.shop import ORDER_DATA, OWN_LOCATIONS, Shop
from simulator.shopify.values import Node, gid, paged

_TOPIC_SCOPES = {
    "PRODUCT_LISTINGS": "read_product_listings",
    "PRODUCTS": "read_products",
    "INVENTORY": "read_inventory",
    "ORDERS": "read_orders",
    "FULFILLMENT_ORDERS": OWN_LOCATIONS,
}


def listed(shop: Shop) -> Callable[..., Node]:
    return paged(list(enumerate(shop.subscriptions)), _subscription)


def create(shop: Shop, _: Any, **asked: Any) -> Node:
    wanted = asked["topic"], asked["webhookSubscription"]["uri"]
    scope = next((s for word, s in _TOPIC_SCOPES.items() if wanted[0].startswith(word)), None)
    if wanted in shop.subscriptions:
        return {"userErrors": [{"message": "The address for this topic is taken."}]}
    if scope and scope not in shop.granted:
        return {"userErrors": [{"message": "The app may not subscribe to this topic."}]}
    if scope == "read_orders" and ORDER_DATA not in shop.granted:
        message = "This app is not approved to subscribe to topics with protected customer data."
        return {"userErrors": [{"message": message}]}
    shop.subscriptions.append(wanted)
    made = _subscription((len(shop.subscriptions), wanted))
    return {"webhookSubscription": made, "userErrors": []}


def _subscription(numbered: tuple[int, tuple[str, str]]) -> Node:
    number, (topic, uri) = numbered
    return {"id": gid("WebhookSubscription", number), "topic": topic, "uri": uri}
