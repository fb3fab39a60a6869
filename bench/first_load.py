"""How fast a Shopify shop's open orders are read when it connects, against its cost points.

python -m bench.first_load [--orders 500] [--latency 0.2]
"""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import typer

from bench import measure
from cli.sandbox import sandbox
from simulator.resellers import OnShopify
from simulator.shopify.shop import Bucket
from simulator.stand_ins import StandIns
from tests.rig import steer

# Points a second, by the shop's plan. A bucket holds 20 seconds' worth.
PLANS = {"Standard": 100, "Advanced": 200, "Plus": 1000}


async def run(orders: int = 500, latency: float = 0.2) -> dict[str, float]:
    """Returns the rate as a share of what the points allow, by plan. They run side by side."""
    print(f"{orders:,} open orders, {latency:g} s a call, on {measure.machine()}")
    stand_ins = StandIns()
    stand_ins.shopify.latency_seconds = latency
    async with sandbox(stand_ins, {}) as running:

        async def load(plan: str, refill: int) -> float:
            reseller = OnShopify(stand_ins, plan.lower())
            bucket = reseller.shop.bucket = Bucket(20 * refill, refill)
            for number in range(orders):
                at = datetime.now(UTC) - timedelta(days=30 * (1 - number / orders))
                reseller.shop.place(reseller.shop.order(created_at=at, updated_at=at))
            channel = reseller.channel() | {"customer": plan, "import_from": steer.IMPORT_FROM}
            (await running.api.put(f"/v1/channels/{plan}", json=channel)).raise_for_status()
            imported = "SELECT count(*) FROM orders WHERE channel = $1 AND imported_at IS NOT NULL"
            async with steer.database_of(running) as db:
                while not (first := await db.fetchval(imported, plan)):
                    await asyncio.sleep(0.05)
                began, spent = time.monotonic(), bucket.total
                while await db.fetchval(imported, plan) < orders:
                    await asyncio.sleep(0.2)
            rate = (orders - first) / (time.monotonic() - began)
            points = (bucket.total - spent) / (orders - first)
            print(f"  {plan}: {rate:.1f} a second. At {points:.0f} points each, ", end="")
            print(f"its refill allows {refill / points:.1f}")
            return float(rate * points / refill)

        shares = await asyncio.gather(*(load(*plan) for plan in PLANS.items()))
    return dict(zip(PLANS, shares, strict=True))


def main(orders: int = 500, latency: float = 0.2) -> None:
    asyncio.run(run(orders, latency))


if __name__ == "__main__":
    typer.run(main)
