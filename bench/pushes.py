"""From an order at eBay to its import: with push, and with every push dropped.

python -m bench.pushes [--orders 200] [--latency 0.2]
"""

import asyncio
import random
from collections import Counter
from datetime import UTC, datetime

import typer

from bench import measure
from cli.sandbox import Sandbox, sandbox
from simulator.ebay.market import Ebay
from simulator.stand_ins import StandIns
from tests.rig import steer
from tests.rig.steer import load_fleet

SELLERS = [f"seller-{number}" for number in range(100)]
SETTINGS = {
    "SOONER_EBAY__VERIFICATION_TOKEN": "a-token-for-the-benchmark-and-no-other",
    "SOONER_POLLING__TICK_SECONDS": "10",
    "SOONER_POLLING__ACTIVE_EVERY_SECONDS": "60",
    "SOONER_POLLING__QUIET_DAY_EVERY_SECONDS": "60",
    "SOONER_POLLING__QUIET_NIGHT_EVERY_SECONDS": "60",
}


async def trade(running: Sandbox, ebay: Ebay, orders: int) -> None:
    """Two orders a second, at random."""
    chance, placed = random.Random(orders), {}
    for _ in range(orders):
        await asyncio.sleep(chance.expovariate(2))
        now = datetime.now(UTC)
        placed[ebay.sell(chance.choice(SELLERS)).order_id] = now

    # The slowest interval, a tick, and time for the polls.
    for _ in range(45):
        await asyncio.sleep(2)
        feed = (await running.api.get("/v1/events?limit=1000")).json()["items"]
        found = [e["data"] for e in feed if e["data"].get("platform_order_id") in placed]
        if len(found) >= orders:
            break
    if sorted(order["platform_order_id"] for order in found) != sorted(placed):
        raise SystemExit("An order is missing, or was imported twice.")
    waits = [
        (datetime.fromisoformat(o["created_at"]) - placed[o["platform_order_id"]]).total_seconds()
        for o in found
    ]
    finders = dict(Counter(order["found_by"] for order in found))
    print(f"  {orders} orders, each imported once, by {finders}: {measure.spread(waits)}")


async def run(orders: int, latency: float) -> None:
    ebay = Ebay(latency_seconds=latency, limits={"orders": 10**7, "token": 10**7})
    async with sandbox(StandIns(ebay), SETTINGS) as running:
        ebay.notifier.http = running.api
        await load_fleet(running, ebay, SELLERS)
        await steer.command(running, "subscribe", "--email", "ops@example.com")
        await steer.until(lambda: len({call.seller for call in ebay.asked()}) == len(SELLERS))
        await asyncio.sleep(10)
        print(f"With push, {latency:g} s a call, on {measure.machine()}")
        await trade(running, ebay, orders)
        ebay.notifier.drops_all = True
        print("With every push dropped")
        await trade(running, ebay, orders // 2)


def main(orders: int = 200, latency: float = 0.2) -> None:
    asyncio.run(run(orders, latency))


if __name__ == "__main__":
    typer.run(main)
