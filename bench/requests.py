"""From a merchant's fulfillment request to the order's import, with webhooks.

python -m bench.requests [--orders 200] [--latency 0.2]
"""

import asyncio
import random
from datetime import UTC, datetime

import typer

from bench import measure
from cli.sandbox import sandbox
from simulator.shopify import requesting
from simulator.shopify.goods import Product, Variant
from simulator.shopify.market import Shopify
from simulator.shopify.webhooks import Courier
from simulator.stand_ins import StandIns
from tests.rig import steer

_SHOPS = 20
# A merchant requests an order some time after it is placed, or has Shopify do so at once.
WAYS = {"by hand": 5, "on payment": 0}


async def run(orders: int = 200, latency: float = 0.2) -> dict[str, list[float]]:
    """Two orders a second, at random. Return the waits of each way of requesting."""
    shopify, chance = Shopify(latency_seconds=latency), random.Random(orders)
    shops = [shopify.shop(f"shop-{number}") for number in range(_SHOPS)]
    requested: dict[str, tuple[str, datetime]] = {}

    async def buy() -> None:
        shop, way = chance.choice(shops), chance.choice(list(WAYS))
        shop.place(order := shop.order(Product(variants=[Variant(at_service=9, in_main=False)])))
        await asyncio.sleep(WAYS[way])
        requested[order.order_id] = way, datetime.now(UTC)
        requesting.request(shop, order)

    settings = {"SOONER_SHOPIFY__SUBSCRIBE_TO": "all"}
    async with sandbox(StandIns(shopify=shopify), settings) as running:
        shopify.courier = Courier(running.api, shopify.client_secret)
        for number, shop in enumerate(shops):
            its = {"shop": shop.domain, "credentials": {"access_token": shop.lasting_token}}
            channel = {"platform": "shopify", "customer": "acme", "portfolio_only": False}
            channel |= {"catalogue": "none", "fulfillment_service": "Sample Wholesale"}
            (await running.api.put(f"/v1/channels/{number}", json=channel | its)).raise_for_status()
        await steer.until(lambda: all(shop.own_service for shop in shops))
        await asyncio.sleep(10)
        async with asyncio.TaskGroup() as buyers:
            for _ in range(orders):
                await asyncio.sleep(chance.expovariate(2))
                buyers.create_task(buy())
        await asyncio.sleep(10)
        feed = (await running.api.get("/v1/events?limit=1000")).json()["items"]

    found = [event["data"] for event in feed if event["type"] == "order.imported"]
    if sorted(order["platform_order_id"] for order in found) != sorted(requested):
        raise SystemExit("An order is missing, or was imported twice.")
    waits: dict[str, list[float]] = {way: [] for way in WAYS}
    for order in found:
        way, at = requested[order["platform_order_id"]]
        waits[way].append((datetime.fromisoformat(order["created_at"]) - at).total_seconds())
    print(f"{orders} orders in {_SHOPS} shops, {latency:g} s a call, on {measure.machine()}")
    for way, its_waits in waits.items():
        print(f"  requested {way}: {measure.spread(its_waits)}")
    return waits


def main(orders: int = 200, latency: float = 0.2) -> None:
    asyncio.run(run(orders, latency))


if __name__ == "__main__":
    typer.run(main)
