"""What the stand-ins' ledgers say happened, beside what Sooner says."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import asyncpg
import httpx

from simulator.pager import Page
from tests.crash import leaks
from tests.crash.cluster import Cluster
from tests.crash.market import Order
from tests.crash.mishaps import Arrival, Mishaps
from tests.crash.service import Served, Service
from tests.crash.stalls import Stall
from tests.crash.stockroom import Stock, Stockroom
from tests.crash.warehouse import Shipped, Warehouse

Json = dict[str, Any]

# As `receipt` names them, since a body may have been dropped. WooCommerce's have no id.
_RECEIPTS = """
    SELECT CASE WHEN platform = 'woocommerce' AND topic !~ '(created|updated)$'
        THEN topic || ' ' || substring(resource, '[0-9]+$') ELSE delivery_id END
    FROM inbox
"""


@dataclass
class Ledgers:
    orders: list[Order]
    quantities: dict[tuple[str, str], int | None]
    shelves: dict[str, bool]
    acknowledged: set[str]
    calls: list[Arrival]
    # The events that the endpoint accepted, repeats included, and those that a reader was given.
    received: list[Json]
    read: list[Json]
    pages: list[Page]
    shipped: list[Shipped]
    stock: Stock
    served: list[Served]


@dataclass
class Told:
    orders: list[Json]
    products: list[Json]
    events: list[Json]
    channels: list[Json]
    monitors: list[Json]
    shipments: list[Json]
    endpoint: Json
    receipts: set[str]
    reports: dict[str, Json]


@dataclass
class Evidence:
    ledgers: Ledgers
    told: Told
    # When the kills and the mishaps had ended.
    calm_since: datetime
    private: re.Pattern[bytes]
    stalls: list[Stall] = field(default_factory=list)
    # They are large, so they are read once, at the end.
    places: dict[str, bytes] = field(default_factory=dict)


async def gather(
    cluster: Cluster,
    warehouse: Warehouse,
    stockroom: Stockroom,
    service: Service,
    mishaps: Mishaps,
    read: list[Json],
    calm_since: datetime,
) -> Evidence:
    """Sooner is asked last, so that it has had the chance to know all that a ledger holds."""
    market = warehouse.market
    ledgers = Ledgers(
        orders=list(market.orders),
        quantities=dict(market.quantities()),
        shelves=market.shelves(),
        acknowledged=set(filter(None, map(receipt, cluster.balancer.acknowledged))),
        calls=list(mishaps.arrivals),
        received=market.stand_ins.receiver.accepted(),
        read=list(read),
        pages=list(market.stand_ins.pager.pages),
        shipped=warehouse.shipped(),
        stock=stockroom.stock(),
        served=service.served(),
    )
    api, db = cluster.api, await asyncpg.connect(cluster.servers["postgres"].address)
    try:
        receipts = {row[0] for row in await db.fetch(_RECEIPTS)}
    finally:
        await db.close()
    names = ("orders", "products", "events", "channels", "monitors", "shipments")
    told = Told(
        **{name: await _listed(api, f"/v1/{name}") for name in names},
        endpoint=await _get(api, "/v1/endpoints/erp"),
        receipts=receipts,
        reports={
            name: await _get(api, f"/v1/reports/{name}")
            for name in ("inbox", "funnel", "calls", "drift")
        },
    )
    return Evidence(ledgers, told, calm_since, leaks.private_things(market.stand_ins, cluster))


def receipt(webhook: httpx.Request) -> str | None:
    """None for a challenge or a ping, which hold nothing to keep."""
    if "x-shopify-webhook-id" in webhook.headers:
        return webhook.headers["x-shopify-webhook-id"]
    if "x-ebay-signature" in webhook.headers:
        return str(json.loads(webhook.content)["notification"]["notificationId"])
    if "x-wc-webhook-signature" in webhook.headers:
        topic = webhook.headers["x-wc-webhook-topic"]
        if topic.endswith(("created", "updated")):
            return hashlib.sha256(f"{topic}  ".encode() + webhook.content).hexdigest()
        return f"{topic} {json.loads(webhook.content)['id']}"
    if webhook.url.path == "/webhooks/tiktok":
        return str(json.loads(webhook.content)["tts_notification_id"])
    return None


async def _listed(api: httpx.AsyncClient, path: str) -> list[Json]:
    page = await _get(api, path, limit=1000)
    items: list[Json] = list(page["items"])
    while page["items"] and page["next"]:
        page = await _get(api, path, limit=1000, after=page["next"])
        items += page["items"]
    return items


async def _get(api: httpx.AsyncClient, path: str, **query: str | int) -> Json:
    return dict((await api.get(path, params=query)).raise_for_status().json())
