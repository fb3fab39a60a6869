"""What a huge shop, or a change to the shared portfolio, costs another shop's sell-outs.

python -m bench.big_shops [--channels 2600] [--listings 100000]
"""

import asyncio
import gc
import statistics
import time
from collections.abc import Awaitable, Iterator

import typer
import uvloop

from bench import measure
from bench.inventory import Fleet, connect, stock_up
from cli.sandbox import sandbox
from simulator.resellers import OnTikTok, OnWooCommerce, Reseller
from simulator.stand_ins import StandIns
from simulator.tiktok.goods import Product, Sku
from tests.rig import steer

_PROBES = [f"PROBE-{number}" for number in range(1000)]
_SKUS_A_PRODUCT = 20


async def beside(
    fleet: Fleet, neighbour: Reseller, probes: Iterator[str], what: str, job: Awaitable[object]
) -> None:
    """Sell out one of the neighbour's products after another, until the job has ended."""
    began, waits = time.monotonic(), list[float]()
    async with measure.usage_of(fleet.running) as usage:
        working = asyncio.ensure_future(job)
        while not waits or not working.done():
            loaded_at, written = time.monotonic(), len(neighbour.writes)
            await fleet.load({next(probes): 0})
            while len(neighbour.writes) == written:
                await asyncio.sleep(0.02)
            waits.append(neighbour.writes[-1].at - loaded_at)
            await asyncio.sleep(0.25)
        await working
    print(
        f"{what}: {time.monotonic() - began:.1f} s. Of {len(waits)} sell-outs beside it, the "
        f"median took {statistics.median(waits):.2f} s and the slowest {max(waits):.2f} s. "
        f"The worker had {usage.peak_megabytes['worker']:.0f} MB."
    )


async def run(channels: int, listings: int) -> None:
    stockists = stock_up(stand_ins := StandIns(), channels)
    resellers = list({each.name: each for some in stockists.values() for each in some}.values())
    neighbour, giant = OnWooCommerce(stand_ins, "neighbour"), OnTikTok(stand_ins, "giant")
    for sku in _PROBES:
        neighbour.put_on_sale(sku, 10)
    theirs = [f"BIG-{number}" for number in range(listings)]
    for first in range(0, listings, _SKUS_A_PRODUCT):
        giant.shop.add(Product([Sku(sku) for sku in theirs[first : first + _SKUS_A_PRODUCT]]))
    # Or the collector's walks through the stand-ins would be timed as Sooner's.
    gc.freeze()
    print(f"{channels:,} channels, and one of {listings:,} listings, on {measure.machine()}")
    async with sandbox(stand_ins, {}) as running, steer.database_of(running) as db:
        fleet, api, probes = Fleet(running, db, stand_ins, stockists), running.api, iter(_PROBES)
        await steer.pause_schedules(running)
        await connect(running, [*resellers, neighbour], [*stockists, *_PROBES, *theirs])
        await fleet.recounted()
        await fleet.checked()
        shown = {sku: its[0].shows()[sku] or 0 for sku, its in stockists.items()}
        await fleet.load(shown | dict.fromkeys([*_PROBES, *theirs], 10))
        await fleet.recounted()

        async def share_a_product() -> None:
            (await api.put("/v1/portfolio/new", json={"sku": "NEW"})).raise_for_status()
            await fleet.recounted()

        async def read_the_giant() -> None:
            its = {"customer": "acme", "inventory_sync": "live", "shared_portfolio": True}
            (await api.put("/v1/channels/giant", json=giant.channel() | its)).raise_for_status()
            await fleet.recounted()
            await fleet.checked()

        await beside(fleet, neighbour, probes, "Nothing else", asyncio.sleep(5))
        await beside(fleet, neighbour, probes, "Sharing one more product", share_a_product())
        await beside(fleet, neighbour, probes, "Reading the huge shop", read_the_giant())
        stored = "SELECT count(should_show) FROM listings WHERE channel = 'giant'"
        if await db.fetchval(stored) != listings:
            raise SystemExit("Some of the huge shop's listings were not stored.")


def main(channels: int = 2600, listings: int = 100_000) -> None:
    uvloop.run(run(channels, listings))


if __name__ == "__main__":
    typer.run(main)
