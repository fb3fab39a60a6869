"""What both queues do with a product's webhook: check it at the door, then two writes.

With an endpoint, a second task then signs the event and sends it.
They keep no inbox and merge no variants, so they do less for each webhook than Sooner does.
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


def signed(event: str) -> dict[str, str]:
    """The headers of its delivery."""
    id_, now = f"evt_{zlib.crc32(event.encode())}", datetime.now(UTC)
    return {
        "Content-Type": "application/json",
        "webhook-id": id_,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(os.environ["PEER_ENDPOINT_SECRET"]).sign(id_, now, event),
    }
