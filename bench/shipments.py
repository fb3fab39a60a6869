"""How soon a platform has a parcel, and how fast an evening's go, beside polls and visits.

python -m bench.shipments [--parcels 2000] [--channels 400] [--latency 0.8] [--platform NAME]...
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import typer
import uvloop

from bench import measure, polls
from cli.sandbox import Sandbox, sandbox
from simulator.ebay.market import Ebay
from simulator.resellers import KINDS
from simulator.stand_ins import StandIns
from simulator.woocommerce import goods as woo
from tests.rig import steer

PLATFORMS = ("ebay", "shopify", "woocommerce", "tiktok")
_ALONE = 15
_POLLED = 1000
_TIKTOK_SHIPPING = {"seller.fulfillment.basic", "seller.logistics"}
# One call, for the parcels that go alone.
_LATENCY_ALONE = 0.2


@dataclass(frozen=True)
class Evening:
    # Seconds from a PUT until the platform has the parcel, by platform.
    alone: dict[str, list[float]]
    parcels_a_second: dict[str, float]
    polls_a_second: float
    busy_visits: list[float]


async def run(
    parcels: int = 2000, channels: int = 400, latency: float = 0.8, platforms: Sequence[str] = ()
) -> Evening:
    polled = await polls.run(_POLLED, latency, rounds=1, peer=False)
    stand_ins = StandIns(ebay := Ebay(limits={"orders": 10**7, "token": 10**7}))
    rates, busy = {}, []
    async with sandbox(stand_ins, polls.SETTINGS) as running:
        alone = await _one_at_a_time(running, stand_ins)
        await steer.pause_schedules(running)
        await steer.load_fleet(running, ebay, polls.VISITORS)
        print(f"{parcels:,} parcels of {channels:,} channels from a file, {latency:g} s a call")
        for platform in platforms or PLATFORMS:
            market = getattr(stand_ins, platform)
            market.latency_seconds = 0
            keys = await _sell(running, stand_ins, platform, parcels, channels)
            market.latency_seconds = latency
            visiting = asyncio.create_task(
                polls.visits_until(running, ebay, done := asyncio.Event())
            )
            async with measure.usage_of(running) as usage:
                rate = rates[platform] = await _ship(running, platform, keys)
            done.set()
            busy += await visiting
            share = rate / polled.polls_a_second
            print(f"  {platform}: {rate:.1f} a second, {share:.2f} of polls; {usage.each(parcels)}")
        report = (await running.api.get("/v1/reports/shipments")).json()
    print(f"  visit to eBay call, meanwhile ({len(busy)}): {measure.spread(busy)}")
    if report["confirmed"] != report["total"]:
        raise SystemExit("A parcel was not confirmed.")
    return Evening(alone, rates, polled.polls_a_second, busy)


async def _sell(
    running: Sandbox, stand_ins: StandIns, platform: str, parcels: int, channels: int
) -> list[str]:
    """Returns the orders' keys, once they are imported."""
    resellers = [KINDS[platform](stand_ins, f"{platform}-{number}") for number in range(channels)]
    for number, reseller in enumerate(resellers):
        reseller.put_on_sale("MUG", parcels)
        for _ in range(number, parcels, channels):
            reseller.sell("MUG")
        if platform == "tiktok":
            stand_ins.tiktok.shop(reseller.name).seller.scopes |= _TIKTOK_SHIPPING
        channel = reseller.channel() | {"customer": platform, "import_from": steer.IMPORT_FROM}
        (await running.api.put(f"/v1/channels/{reseller.name}", json=channel)).raise_for_status()
    imported = "SELECT key FROM events WHERE type = 'order.imported' AND channel LIKE $1"
    async with steer.database_of(running) as db:
        while len(rows := await db.fetch(imported, f"{platform}-%")) < parcels:
            await asyncio.sleep(1)
    await steer.until_closed(await steer.temporal_of(running), "WorkflowType = 'ReconcileWorkflow'")
    return [row["key"] for row in rows]


async def _ship(running: Sandbox, platform: str, keys: list[str]) -> float:
    rows = [f"{key},ups,1Z{platform[0].upper()}{number:015}" for number, key in enumerate(keys)]
    (path := running.home.path / "parcels.csv").write_text(
        "\n".join(["order,carrier,tracking", *rows])
    )
    began = time.monotonic()
    await steer.command(running, "import", "shipments", path)
    async with steer.database_of(running) as db:
        while await db.fetchval("SELECT EXISTS (SELECT FROM shipments WHERE due_at IS NOT NULL)"):
            await asyncio.sleep(0.3)
    return len(keys) / (time.monotonic() - began)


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


def main(
    parcels: int = 2000,
    channels: int = 400,
    latency: float = 0.8,
    platform: list[str] | None = None,
) -> None:
    uvloop.run(run(parcels, channels, latency, platform or ()))


if __name__ == "__main__":
    typer.run(main)
