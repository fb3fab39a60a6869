"""A live run with short intervals, against what `sooner simulate` makes of the same orders.

python -m bench.prediction [--seconds 150] [--calls-per-day 170000] [--scale 1] [--no-tiers]

At scale 1, a large quota brings intervals down to 2 s, and the live run then makes fewer calls than
predicted. The likely cause is that a poll over half an interval late also serves the next slot. A
larger scale tells that apart from the effect of load.
"""

import asyncio
import json
import random
import statistics
from datetime import UTC, datetime

import typer

from bench import measure
from cli.sandbox import sandbox
from simulator.ebay.market import Ebay
from simulator.stand_ins import StandIns
from tests.rig import steer
from tests.rig.steer import load_fleet

# The scale multiplies both, so that longer intervals still keep the machine busy.
CHANNELS = 60
SECONDS = {
    "TICK": 2,
    "FASTEST_EVERY": 2,
    "SLOWEST_EVERY": 40,
    "REPLAN_EVERY": 30,
    "ACTIVE_EVERY": 6,
    "QUIET_DAY_EVERY": 30,
    "QUIET_NIGHT_EVERY": 30,
}


async def trade(ebay: Ebay, sellers: list[str], seconds: int) -> None:
    """An order a second, on the second, since eBay's times have no fractions."""
    chance, shares = random.Random(1), [1 / rank**2 for rank in range(1, len(sellers) + 1)]
    for _ in range(seconds):
        await asyncio.sleep(1 - datetime.now(UTC).microsecond / 1e6 + 0.005)
        ebay.sell(chance.choices(sellers, shares)[0])


async def run(policy: str, seconds: int, calls_per_day: int, scale: int) -> None:
    sellers = [f"seller-{number}" for number in range(CHANNELS * scale)]
    settings = {f"SOONER_POLLING__{name}_SECONDS": str(s * scale) for name, s in SECONDS.items()}
    ebay = Ebay(limits={"orders": calls_per_day, "token": 10**7})
    async with sandbox(StandIns(ebay), settings | {"SOONER_POLLING__POLICY": policy}) as running:
        await load_fleet(running, ebay, sellers)
        await steer.until(lambda: len({call.seller for call in ebay.asked()}) == len(sellers))
        await trade(ebay, sellers, SECONDS["REPLAN_EVERY"] * scale)
        start = datetime.now(UTC)
        await trade(ebay, sellers, seconds)
        end = datetime.now(UTC)
        # Time for the slowest interval to come round.
        await asyncio.sleep(SECONDS["SLOWEST_EVERY"] * scale + 5)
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


def main(
    seconds: int = 150, calls_per_day: int = 170_000, scale: int = 1, tiers: bool = True
) -> None:
    print(f"{CHANNELS * scale} channels for {seconds} s, on {measure.machine()}")
    asyncio.run(run("adaptive", seconds, calls_per_day, scale))
    if tiers:
        asyncio.run(run("tiers", seconds, 10**7, scale))


if __name__ == "__main__":
    typer.run(main)
