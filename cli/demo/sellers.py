"""Simulate the demo's eBay sellers, and their buyers."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

import httpx

from simulator.ebay.market import Ebay
from simulator.ebay.orders import Item

ACTIVE_CHANNELS = 15
QUIET_CHANNELS = 85

_OUR_ITEMS = [
    Item("110000000001", "MUG-BLUE", "Enamel mug, blue", "12.50"),
    Item("110000000002", "TOWEL-LINEN", "Linen tea towel", "8.00", quantity=2),
    Item("110000000003", "LAMP-BRASS", "Brass desk lamp", "46.90"),
]
_SELLERS_OWN_ITEM = Item("110000000099", None, "Second-hand bicycle bell", "4.00")
_SELLERS = [f"seller-{number:03}" for number in range(ACTIVE_CHANNELS + QUIET_CHANNELS)]
_ALL = range(len(_SELLERS))


async def connect_and_trade(api: httpx.AsyncClient, ebay: Ebay) -> None:
    """Connect the active sellers, and let them sell while the quiet ones are being connected."""
    await connect(api, ebay, range(ACTIVE_CHANNELS))
    quiet = range(ACTIVE_CHANNELS, len(_SELLERS))
    await asyncio.gather(trade(api, ebay), connect(api, ebay, quiet, apart_seconds=0.5))


async def connect(
    api: httpx.AsyncClient, ebay: Ebay, which: range = _ALL, apart_seconds: float = 0
) -> None:
    now = datetime.now(UTC)
    items = [{"product": i.sku, "sku": i.sku, "listing_id": i.listing_id} for i in _OUR_ITEMS]
    for number in which:
        await asyncio.sleep(apart_seconds)
        seller = _SELLERS[number]
        channel = {
            "platform": "ebay",
            "customer": f"owner-of-{seller}",
            "credentials": {"refresh_token": ebay.refresh_token(seller)},
            "portfolio_only": True,
            "import_from": (now - timedelta(days=1)).isoformat(),
            "connected_at": (now - timedelta(days=365)).isoformat(),
            "last_order_at": now.isoformat() if number < ACTIVE_CHANNELS else None,
        }
        (await api.put(f"/v1/channels/{seller}", json=channel)).raise_for_status()
        (
            await api.put(f"/v1/channels/{seller}/portfolio", json={"items": items})
        ).raise_for_status()


async def trade(api: httpx.AsyncClient, ebay: Ebay) -> None:
    """Place orders, mostly with active sellers. Some sellers then come looking for the order."""
    chance = random.Random(1)
    while True:
        await asyncio.sleep(chance.uniform(0.2, 1.0))
        seller = chance.choice(_SELLERS[:ACTIVE_CHANNELS] if chance.random() < 0.9 else _SELLERS)
        earlier = ebay.sales[seller]
        if earlier and chance.random() < 0.15:
            earlier[-1].cancel(ebay.now())
            continue
        ebay.sell(seller, chance.choice(_OUR_ITEMS) if chance.random() < 0.9 else _SELLERS_OWN_ITEM)
        if chance.random() < 0.3:
            await api.post("/v1/visits", json={"customer": f"owner-of-{seller}"})
