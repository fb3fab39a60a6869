"""How soon a platform has a parcel, and how fast an evening's go, beside polls and visits.

python -m bench.shipments [--parcels 5000] [--channels 2637] [--latency 0.8]
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import typer
import uvloop

from bench import measure, polls
from cli.sandbox import Sandbox, sandbox
from simulator.ebay.market import Ebay
from simulator.stand_ins import StandIns
from simulator.woocommerce import goods as woo
from tests.rig import steer

_ALONE = 30
# One call, for the parcels that go alone.
_LATENCY_ALONE = 0.2


@dataclass(frozen=True)
class Evening:
    # Seconds from a PUT until the platform has the parcel, by platform.
    alone: dict[str, list[float]]
    parcels_a_second: float
    polls_a_second: float
    busy_visits: list[float]


async def run(parcels: int = 5000, channels: int = 2637, latency: float = 0.8) -> Evening:
    polled = await polls.run(channels, latency, peer=False)
    ebay = Ebay(limits={"orders": 10**7, "token": 10**7})
    stand_ins, fleet = StandIns(ebay), [f"seller-{number}" for number in range(channels)]
    async with sandbox(stand_ins, polls.SETTINGS) as running:
        alone = await _one_at_a_time(running, stand_ins)
        sales = [ebay.sell(fleet[number % channels]) for number in range(parcels)]
        ebay.latency_seconds = 0
        await steer.load_fleet(running, ebay, [*fleet, *polls.VISITORS])
        await polls.until_polled(running, ebay, [*fleet, *polls.VISITORS], 0)

        ebay.latency_seconds, ebay.shipping_requests = latency, []
        rows = [f"{sale.order_id},ups,1Z{number:016}" for number, sale in enumerate(sales)]
        (path := running.home.path / "parcels.csv").write_text(
            "\n".join(["order_id,carrier,tracking", *rows])
        )
        done = asyncio.Event()
        visiting = asyncio.create_task(polls.visits_until(running, ebay, done))
        async with measure.usage_of(running) as usage, steer.database_of(running) as db:
            began = time.monotonic()
            await steer.command(running, "import", "shipments", path)
            loaded = time.monotonic() - began
            await steer.until(lambda: len(ebay.shipping_requests) >= parcels)
            while await db.fetchval("SELECT count(*) FROM shipments WHERE due_at IS NOT NULL"):
                await asyncio.sleep(0.2)
            seconds = time.monotonic() - began
        done.set()
        busy = await visiting
        report = (await running.api.get("/v1/reports/shipments")).json()

    rate = parcels / seconds
    print(f"{parcels:,} eBay parcels of {channels:,} channels from a file, {latency:g} s a call")
    print(f"  {rate:.1f} a second ({seconds:.0f} s, of which the command ran for {loaded:.0f} s)")
    print(f"  {rate / polled.polls_a_second:.2f} times the rate of polls")
    usage.show()
    print(f"  visit to eBay call, meanwhile ({len(busy)}): {measure.spread(busy)}")
    if report["confirmed"] != report["total"] or any(len(sale.parcels) != 1 for sale in sales):
        raise SystemExit("A parcel was not told exactly once.")
    return Evening(alone, rate, polled.polls_a_second, busy)


async def _one_at_a_time(running: Sandbox, stand_ins: StandIns) -> dict[str, list[float]]:
    ebay, shop, site = (
        stand_ins.ebay,
        stand_ins.shopify.shop("alone"),
        stand_ins.woocommerce.shop("alone"),
    )
    has_it: dict[str, Callable[[], Any]] = {}
    for _ in range(_ALONE):
        sale, order, post = ebay.sell("alone"), shop.order(), woo.Order(paid_at=woo.now())
        shop.place(order)
        site.place(post)
        has_it |= {
            sale.order_id: sale.parcels.copy,
            order.order_id: order.parcels.copy,
            post.order_id: post.told,
        }
    channels: dict[str, dict[str, Any]] = {
        "ebay": {"credentials": {"refresh_token": "alone"}},
        "shopify": {"credentials": {"access_token": shop.lasting_token}, "shop": shop.domain},
        "woocommerce": {"credentials": site.credentials(), "shop": site.url},
    }
    for platform, its in channels.items():
        usual = {
            "platform": platform,
            "customer": "acme",
            "portfolio_only": False,
            "import_from": steer.IMPORT_FROM,
            "catalogue": "none",
        }
        (await running.api.put(f"/v1/channels/{platform}", json=usual | its)).raise_for_status()
    orders: list[Any] = []
    while len(orders) < len(has_it):
        await asyncio.sleep(1)
        orders = (await running.api.get("/v1/orders?imported=true")).json()["items"]

    ebay.latency_seconds = stand_ins.shopify.latency_seconds = _LATENCY_ALONE
    stand_ins.woocommerce.latency_seconds = _LATENCY_ALONE
    seconds: dict[str, list[float]] = {platform: [] for platform in channels}
    for number, each in enumerate(orders):
        parcel = {"order": each["key"], "carrier": "ups", "tracking_number": f"ALONE{number:06}"}
        began = time.monotonic()
        (await running.api.put(f"/v1/shipments/alone-{number}", json=parcel)).raise_for_status()
        await steer.until(has_it[each["platform_order_id"]], timeout=120)
        seconds[each["platform"]].append(time.monotonic() - began)
        await asyncio.sleep(0.3)
    print(f"From a PUT until the platform has the parcel, {_LATENCY_ALONE:g} s a call")
    for platform, took in seconds.items():
        print(f"  {platform} ({len(took)}): {measure.spread(took)}")
    return seconds


def main(parcels: int = 5000, channels: int = 2637, latency: float = 0.8) -> None:
    uvloop.run(run(parcels, channels, latency))


if __name__ == "__main__":
    typer.run(main)
