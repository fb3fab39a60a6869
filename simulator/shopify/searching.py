"""Implement the part of Shopify's search syntax that concerns products and orders."""

import shlex
from datetime import datetime
from typing import Any

from simulator.shopify.goods import Order, Product

PRODUCT_FIELDS = ("id", "status", "published_status")
ORDER_FIELDS = ("updated_at", "status", "-fulfillment_status")


def read(query: str | None, known: tuple[str, ...]) -> tuple[dict[str, str], dict[str, Any]]:
    """Return a query's terms and debug entry. An unknown term is ignored, with a warning."""
    terms = dict(term.partition(":")[::2] for term in shlex.split(query or ""))
    unknown = [{"field": name, "message": "Invalid search field"} for name in terms.keys() - known]
    debug = {"query": query} | ({"warnings": unknown} if unknown else {})
    return {name: terms[name] for name in terms.keys() & known}, debug


def finds_product(terms: dict[str, str], product: Product, app_id: int) -> bool:
    ours = terms.get("published_status") == f"{app_id}-published"
    return (
        terms.get("id", str(product.id)) == str(product.id)
        and product.status in terms.get("status", "active").split(",")
        and ("published_status" not in terms or (ours and product.listed))
    )


def finds_order(terms: dict[str, str], order: Order) -> bool:
    changed = terms.get("updated_at", ">=1970-01-01T00:00:00Z")
    is_before = order.updated_at < datetime.fromisoformat(changed.lstrip("<>="))
    return (
        is_before == changed.startswith("<")
        and not (terms.get("status") == "open" and order.cancelled_at)
        and not (terms.get("-fulfillment_status") == "fulfilled" and order.is_fulfilled)
    )
