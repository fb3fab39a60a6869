"""Webhook bodies, in the shapes of Shopify's reference."""

import json
from datetime import datetime, timedelta, timezone
from typing import Any

from simulator.shopify.goods import Line, Order, Product, Variant

Body = dict[str, Any]

_SHOP_ZONE = timezone(timedelta(hours=-5))
_DETAILED_VARIANTS = 100
_ESCAPES = str.maketrans({"/": r"\/", "<": r"\u003c", ">": r"\u003e", "&": r"\u0026"})


def encode(body: Any) -> bytes:
    """As Shopify writes JSON, which no library's default writes back the same."""
    return json.dumps(body, separators=(",", ":"), ensure_ascii=False).translate(_ESCAPES).encode()


def local(instant: datetime | None) -> str | None:
    return instant.astimezone(_SHOP_ZONE).isoformat(timespec="seconds") if instant else None


def product(it: Product) -> Body:
    variants = [
        _variant(it, variant, place)
        | {
            "admin_graphql_api_id": f"gid://shopify/ProductVariant/{variant.id}",
            "product_id": it.id,
            "option1": variant.title,
            "inventory_item_id": variant.inventory_item_id,
            "old_inventory_quantity": variant.quantity,
        }
        for place, variant in enumerate(it.variants[:_DETAILED_VARIANTS], 1)
    ]
    changed = f"{it.updated_at:%Y-%m-%dT%H:%M:%S}.000Z"
    return _common(it) | {
        "id": it.id,
        "admin_graphql_api_id": f"gid://shopify/Product/{it.id}",
        "status": it.status,
        "published_scope": "web",
        "variants": variants,
        "variant_gids": [
            {"admin_graphql_api_id": f"gid://shopify/ProductVariant/{v.id}", "updated_at": changed}
            for v in it.variants
        ],
    }


def listing(it: Product) -> Body:
    variants = [
        _variant(it, variant, place)
        | {
            "available": variant.available,
            "inventory_management": "shopify" if variant.tracked else None,
            "formatted_price": f"${variant.price}",
        }
        for place, variant in enumerate(it.variants[:_DETAILED_VARIANTS], 1)
    ]
    available = any(variant.available for variant in it.variants)
    own = {"product_id": it.id, "available": available, "variants": variants}
    return {"product_listing": _common(it) | own}


def inventory_level(variant: Variant, at: datetime) -> Body:
    """The stock at one of the shop's locations, which is only a part of the variant's."""
    return {
        "inventory_item_id": variant.inventory_item_id,
        "location_id": 1,
        "available": variant.quantity // 2,
        "updated_at": local(at),
    }


def order(it: Order) -> Body:
    buyer = it.buyer
    address = {
        "name": buyer.name,
        "company": None,
        "address1": buyer.street,
        "address2": None,
        "city": "Springfield",
        "province_code": "OR",
        "zip": "97477",
        "country_code": "US",
        "phone": buyer.phone,
    }
    return {
        "id": it.id,
        "admin_graphql_api_id": f"gid://shopify/Order/{it.id}",
        "name": f"#{it.number}",
        "order_number": it.number,
        "test": it.test,
        "created_at": local(it.created_at),
        "processed_at": local(it.created_at),
        "updated_at": local(it.updated_at),
        "cancelled_at": local(it.cancelled_at),
        "closed_at": None,
        "currency": "USD",
        "total_price": str(it.total),
        "financial_status": it.payment,
        "fulfillment_status": "fulfilled" if it.fulfilled else None,
        "email": buyer.email,
        "contact_email": buyer.email,
        "note": it.note,
        "customer": {"id": buyer.id, "email": buyer.email},
        "billing_address": address,
        "shipping_address": address,
        "shipping_lines": [{"title": "Standard", "code": "Standard", "price": "0.00"}],
        "line_items": [_line(it, line) for line in it.lines],
    }


def _common(it: Product) -> Body:
    return {
        "title": it.title,
        "handle": it.title.lower().replace(" ", "-"),
        "body_html": it.description or None,
        "vendor": it.vendor,
        "product_type": "",
        "tags": ", ".join(it.tags),
        "created_at": local(it.created_at),
        "updated_at": local(it.updated_at),
        "published_at": local(it.created_at),
        "options": [{"name": "Title", "position": 1, "values": [v.title for v in it.variants]}],
        "images": [{"src": url, "position": place} for place, url in enumerate(it.images, 1)],
    }


def _variant(of: Product, it: Variant, place: int) -> Body:
    return {
        "id": it.id,
        "title": it.title,
        "sku": it.sku,
        "price": it.price,
        "compare_at_price": None,
        "barcode": None,
        "position": place,
        "taxable": True,
        "inventory_policy": it.policy,
        "inventory_quantity": it.quantity,
        "created_at": local(of.created_at),
        "updated_at": local(of.updated_at),
    }


def _line(of: Order, it: Line) -> Body:
    return {
        "id": it.id,
        "product_id": it.product.id,
        "variant_id": it.variant.id,
        "sku": it.sku,
        "title": it.title,
        "price": it.price,
        "quantity": it.quantity,
        "current_quantity": 0 if of.cancelled_at else it.quantity,
        "fulfillable_quantity": 0 if of.on_hold or of.with_a_service else of.unfulfilled(it),
        "fulfillment_status": "fulfilled" if of.fulfilled else None,
    }
