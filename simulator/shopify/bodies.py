"""Build webhook bodies in the shapes of Shopify's reference."""

import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

from simulator.shopify.goods import Line, Order, Parcel, Product, Variant

Body = dict[str, Any]

_SHOP_ZONE = timezone(timedelta(hours=-5))
_DETAILED_VARIANTS = 100
_ESCAPES = str.maketrans({"/": r"\/", "<": r"\u003c", ">": r"\u003e", "&": r"\u0026"})


def encode(body: Any) -> bytes:
    """Encode JSON as Shopify does, which no library's defaults reproduce."""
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


def inventory_level(variant: Variant, location_id: int, units: int, at: datetime) -> Body:
    """Report the stock at one location, which may be only a part of the variant's."""
    return {
        "inventory_item_id": variant.inventory_item_id,
        "location_id": location_id,
        "available": units,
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
        "presentment_currency": it.presentment_currency,
        "current_total_price": str(it.current_total),
        "total_tax": str(it.tax),
        "taxes_included": it.taxes_included,
        "financial_status": it.payment,
        "payment_gateway_names": [it.gateway],
        "source_name": "web",
        "fulfillment_status": _progress(it.is_fulfilled, bool(it.parcels)),
        "email": buyer.email,
        "contact_email": buyer.email,
        "note": it.note,
        "customer": {"id": buyer.id, "email": buyer.email},
        "billing_address": address,
        "shipping_address": address if it.has_address else None,
        "shipping_lines": [
            {
                "title": line.title,
                "code": line.title,
                "price": str(line.price),
                "discounted_price": str(line.price),
                "is_removed": line.is_removed,
            }
            for line in it.shipping_lines
        ],
        "line_items": [_line(it, line) for line in it.lines],
        "fulfillments": [_parcel(it, parcel) for parcel in it.parcels],
        "refunds": [_refund(it, amount) for amount in it.refunds],
    }


def part(id_: int, status: str) -> Body:
    """Build a fulfillment order's body, which does not name its order."""
    return {"fulfillment_order": {"id": f"gid://shopify/FulfillmentOrder/{id_}", "status": status}}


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
        "variant_title": it.variant_title,
        "properties": [{"name": name, "value": value} for name, value in it.properties.items()],
        "requires_shipping": it.requires_shipping,
        "gift_card": it.gift_card,
        "discount_allocations": [{"amount": str(it.discount)}] if it.discount else [],
        "tax_lines": [{"title": "VAT", "price": str(it.tax)}] if it.tax else [],
        "quantity": it.quantity,
        "current_quantity": of.current(it),
        "fulfillment_service": it.stocked_by,
        "fulfillable_quantity": of.fulfillable(it),
        "fulfillment_status": _progress(
            of.fulfilled or bool(it.shipped and not of.unfulfilled(it)), bool(it.shipped)
        ),
    }


def _progress(is_done: bool, is_begun: bool) -> str | None:
    return "fulfilled" if is_done else "partial" if is_begun else None


def _parcel(of: Order, it: Parcel) -> Body:
    return {
        "status": it.status,
        "tracking_company": it.carrier,
        "tracking_number": it.tracking_number or None,
        "tracking_numbers": it.numbers,
        "line_items": [_line(of, line) | {"quantity": units} for line, units in it.lines],
    }


def _refund(of: Order, amount: Decimal) -> Body:
    rate = 1 if of.presentment_currency == "USD" else 2
    paid_back = {"kind": "refund", "status": "success", "amount": str(amount * rate)}
    return {"transactions": [paid_back | {"currency": of.presentment_currency}]}
