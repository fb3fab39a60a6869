"""A live run with short intervals, against what `sooner simulate` makes of the same orders.

python -m bench.prediction [--seconds 150] [--calls-per-day 170000]
"""

import asyncio
import json
import random
import statistics
from datetime import UTC, datetime

import typer

from bench import measure, steer
from bench.polls import load_fleet
from cli.sandbox import sandbox
from simulator.ebay.market import Ebay
from simulator.stand_ins import StandIns

SELLERS = [f"seller-{number}" for number in range(60)]
SETTINGS = {
    "SOONER_POLLING__TICK_SECONDS": "2",
    "SOONER_POLLING__FASTEST_EVERY_SECONDS": "2",
    "SOONER_POLLING__SLOWEST_EVERY_SECONDS": "40",
    "SOONER_POLLING__REPLAN_EVERY_SECONDS": "30",
    "SOONER_POLLING__ACTIVE_EVERY_SECONDS": "6",
    "SOONER_POLLING__QUIET_DAY_EVERY_SECONDS": "30",
    "SOONER_POLLING__QUIET_NIGHT_EVERY_SECONDS": "30",
}


async def trade(ebay: Ebay, seconds: int) -> None:
    """An order a second, on the second, since eBay's times have no fractions."""
    chance, shares = random.Random(1), [1 / rank**2 for rank in range(1, len(SELLERS) + 1)]
    for _ in range(seconds):
        await asyncio.sleep(1 - datetime.now(UTC).microsecond / 1e6 + 0.005)
        ebay.sell(chance.choices(SELLERS, shares)[0])


async def run(policy: str, seconds: int, calls_per_day: int) -> None:
    ebay = Ebay(limits={"orders": calls_per_day, "token": 10**7})
    async with sandbox(StandIns(ebay), SETTINGS | {"SOONER_POLLING__POLICY": policy}) as running:
        await load_fleet(running, ebay, SELLERS)
        await steer.until(lambda: len({call.seller for call in ebay.asked()}) == len(SELLERS))
        await trade(ebay, 30)
        start = datetime.now(UTC)
        await trade(ebay, seconds)
        end = datetime.now(UTC)
        # Time for the slowest interval to come round.
        await asyncio.sleep(45)
        orders = (await running.api.get("/v1/orders?limit=1000")).json()["items"]
        span = ("--from", start.isoformat(), "--to", end.isoformat())
        told = await steer.command(running, "simulate", "--policy", policy, *span, "--json")

    score, made = json.loads(told), sum(start <= call.at < end for call in ebay.asked())
    predicted = score["calls_per_day"] * (end - start).total_seconds() / 86_400
    waits = [
        order["wait_seconds"]
        for order in orders
        if datetime.fromisoformat(order["platform_order_created_at"]) >= start
    ]
    print(
        f"{policy}: {made} calls against {predicted:.0f} predicted ({made / predicted - 1:+.1%}); "
        f"mean wait {statistics.mean(waits):.1f} s against {score['wait_seconds']['mean']:.1f} s"
    )
    if len(orders) != sum(map(len, ebay.sales.values())):
        raise SystemExit("An order is missing.")


def main(seconds: int = 150, calls_per_day: int = 170_000) -> None:
    print(f"{len(SELLERS)} channels for {seconds} s, on {measure.machine()}")
    asyncio.run(run("adaptive", seconds, calls_per_day))
    asyncio.run(run("tiers", seconds, 10**7))


if __name__ == "__main__":
    typer.run(main)
