"""From the end of a TikTok order's hold to its import, with webhooks.

python -m bench.tiktok [--orders 200] [--latency 0.2]
"""

import asyncio
import random
from collections import Counter
from datetime import UTC, datetime

import typer

from bench import measure
from cli.sandbox import sandbox
from simulator.stand_ins import StandIns
from simulator.tiktok.market import TikTok
from simulator.tiktok.orders import Order
from simulator.tiktok.webhooks import Courier
from tests.rig import steer

_SHOPS = 20
_HOLD_SECONDS = 5


async def run(orders: int = 200, latency: float = 0.2) -> list[float]:
    """Two orders a second, at random."""
    tiktok, chance = TikTok(latency_seconds=latency), random.Random(orders)
    shops, released = [tiktok.shop(f"shop-{number}") for number in range(_SHOPS)], {}

    async def buy() -> None:
        (shop := chance.choice(shops)).place(order := Order())
        await asyncio.sleep(_HOLD_SECONDS)
        released[order.id] = datetime.now(UTC)
        shop.release(order)

    async with sandbox(StandIns(tiktok=tiktok), {}) as running:
        tiktok.courier = Courier(running.api)
        for shop in shops:
            its = {"shop": shop.id, "credentials": {"refresh_token": shop.refresh_token}}
            channel = {"platform": "tiktok", "customer": shop.name, "portfolio_only": False}
            (
                await running.api.put(f"/v1/channels/{shop.name}", json=channel | its)
            ).raise_for_status()
        await steer.until(lambda: all(shop.subscriptions for shop in shops))
        await asyncio.sleep(10)
        async with asyncio.TaskGroup() as buyers:
            for _ in range(orders):
                await asyncio.sleep(chance.expovariate(2))
                buyers.create_task(buy())
        await asyncio.sleep(10)
        feed = (await running.api.get("/v1/events?limit=1000")).json()["items"]

    found = [event["data"] for event in feed if event["type"] == "order.imported"]
    waits = [
        (datetime.fromisoformat(o["created_at"]) - released[o["platform_order_id"]]).total_seconds()
        for o in found
    ]
    if sorted(order["platform_order_id"] for order in found) != sorted(released) or min(waits) < 0:
        raise SystemExit("An order is missing, or was imported twice or too soon.")
    print(f"{orders} orders in {_SHOPS} shops, {latency:g} s a call, on {measure.machine()}")
    print(f"  found by {dict(Counter(o['found_by'] for o in found))}: {measure.spread(waits)}")
    return waits


def main(orders: int = 200, latency: float = 0.2) -> None:
    asyncio.run(run(orders, latency))


if __name__ == "__main__":
    typer.run(main)
