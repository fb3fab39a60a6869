"""What both queues do with a product's webhook: check it at the door, then two writes.

With an endpoint, a second task then signs the event and sends it.
They keep no inbox and merge no variants, so they do less for each webhook than Sooner does.

An order is one statement: it is matched, stored once with its payload, announced, and its units
are reserved. Nothing indexes it for a search, and no listing is recounted.
"""

import json
import os
import zlib
from datetime import UTC, datetime
from typing import Any

from fastapi import HTTPException, Request
from standardwebhooks import Webhook

from marketplaces.deliveries import is_signed

DATABASE_URL = os.environ.get("PEER_DATABASE_URL", "")
ENDPOINT = os.environ.get("PEER_ENDPOINT")
# Without the guard, the last write wins.
_GUARDED = os.environ.get("PEER_GUARD") != "off"
_SECRET = os.environ.get("PEER_SECRET", "").encode()

TABLES = """
    CREATE TABLE products (
        channel text, platform_product_id text, record json NOT NULL,
        updated_at timestamptz NOT NULL, triggered_at timestamptz NOT NULL,
        PRIMARY KEY (channel, platform_product_id)
    );
    CREATE TABLE events (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, type text NOT NULL, key text NOT NULL,
        channel text NOT NULL, occurred_at timestamptz NOT NULL, data json NOT NULL
    );
    CREATE TABLE portfolio (sku text PRIMARY KEY, product text NOT NULL);
    CREATE TABLE orders (
        channel text, platform_order_id text, record json NOT NULL, payload text NOT NULL,
        updated_at timestamptz NOT NULL, PRIMARY KEY (channel, platform_order_id)
    );
    CREATE TABLE reservations (
        channel text, platform_order_id text, product text, units integer NOT NULL,
        PRIMARY KEY (channel, platform_order_id, product)
    );
    CREATE INDEX ON reservations (product);
"""
STORE = f"""
    WITH stored AS (
        INSERT INTO products AS old
        VALUES (%(shop)s, %(id)s, %(record)s, %(updated_at)s, %(triggered_at)s)
        ON CONFLICT (channel, platform_product_id) DO UPDATE
        SET record = excluded.record, updated_at = excluded.updated_at,
            triggered_at = excluded.triggered_at
        WHERE {not _GUARDED}
            OR (old.updated_at, old.triggered_at) < (excluded.updated_at, excluded.triggered_at)
        RETURNING *
    )
    INSERT INTO events (type, key, channel, occurred_at, data)
    SELECT 'product.updated', concat_ws(':', 'product', channel, platform_product_id),
           channel, now(), record
    FROM stored
    RETURNING key, row_to_json(events)::text
"""
STORE_ORDER = """
    WITH ours AS (
        SELECT product, sum(units) AS units
        FROM unnest(%(skus)s::text[], %(units)s::int[]) line (sku, units) JOIN portfolio USING (sku)
        GROUP BY product
    ), stored AS (
        INSERT INTO orders AS old
        SELECT %(shop)s, %(id)s, %(record)s, %(payload)s, %(updated_at)s
        WHERE EXISTS (SELECT FROM ours)
        ON CONFLICT (channel, platform_order_id) DO UPDATE
        SET record = excluded.record, updated_at = excluded.updated_at
        WHERE old.updated_at < excluded.updated_at
        RETURNING *, xmax = 0 AS is_new
    ), reserved AS (
        INSERT INTO reservations SELECT channel, platform_order_id, product, units FROM stored, ours
        ON CONFLICT (channel, platform_order_id, product) DO UPDATE SET units = excluded.units
    )
    INSERT INTO events (type, key, channel, occurred_at, data)
    SELECT CASE WHEN is_new THEN 'order.imported' ELSE 'order.updated' END,
           concat_ws(':', 'order', channel, platform_order_id), channel, now(), record
    FROM stored
"""


async def checked(request: Request) -> dict[str, str]:
    """The job's arguments."""
    body, headers = await request.body(), request.headers
    if not is_signed(body, _SECRET, headers["x-shopify-hmac-sha256"]):
        raise HTTPException(401)
    return {
        "shop": headers["x-shopify-shop-domain"],
        "triggered_at": headers["x-shopify-triggered-at"],
        "body": body.decode(),
    }


def values(shop: str, triggered_at: str, body: str) -> dict[str, Any]:
    product = json.loads(body)
    record = {name: product[name] for name in ("title", "body_html", "vendor", "tags", "options")}
    record["images"] = [image["src"] for image in product["images"]]
    record["variants"] = [
        {name: variant[name] for name in ("id", "title", "sku", "price", "inventory_quantity")}
        for variant in product["variants"]
    ]
    return {
        "shop": shop,
        "id": str(product["id"]),
        "record": json.dumps(record),
        "updated_at": product["updated_at"],
        "triggered_at": triggered_at,
    }


def order_values(shop: str, body: str) -> dict[str, Any]:
    order = json.loads(body)
    names = ("name", "created_at", "financial_status", "total_price", "shipping_address")
    lines = [
        {name: line[name] for name in ("id", "sku", "title", "quantity", "price")}
        for line in order["line_items"]
    ]
    return {
        "shop": shop,
        "id": str(order["id"]),
        "record": json.dumps({name: order[name] for name in names} | {"lines": lines}),
        "payload": body,
        "updated_at": order["updated_at"],
        "skus": [line["sku"] for line in lines],
        "units": [line["quantity"] for line in lines],
    }


def signed(event: str) -> dict[str, str]:
    """The headers of its delivery."""
    id_, now = f"evt_{zlib.crc32(event.encode())}", datetime.now(UTC)
    return {
        "Content-Type": "application/json",
        "webhook-id": id_,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(os.environ["PEER_ENDPOINT_SECRET"]).sign(id_, now, event),
    }
