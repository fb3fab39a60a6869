"""How soon a sell-out reaches its listings in a large fleet, alone and behind a backlog of rises.

python -m bench.inventory [--channels 2600] [--latency 0.2]
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import asyncpg
import typer
import uvloop

from bench import measure
from bench.pages import time_page
from cli.sandbox import Sandbox, sandbox
from db.tables.of_inventory import DUE
from simulator.resellers import KINDS, Reseller
from simulator.stand_ins import StandIns
from tests.rig import steer

PRODUCTS_A_CHANNEL = 60
CHANNELS_A_PRODUCT = 200
# Those without a daily quota, in their shares of the fleet.
_PLATFORMS = ("shopify", "woocommerce") * 2 + ("tiktok",)
_PENDING = f"SELECT count(*) FROM listings WHERE live AND {DUE}"


@dataclass
class Fleet:
    running: Sandbox
    db: asyncpg.Connection
    stand_ins: StandIns
    # By product, those who list it.
    stockists: dict[str, list[Reseller]]

    @property
    def calls(self) -> int:
        its = self.stand_ins
        return len(its.shopify.calls) + len(its.woocommerce.calls) + len(its.tiktok.calls)

    async def load(self, quantities: dict[str, int]) -> None:
        items = [{"product": product, "on_hand": n} for product, n in quantities.items()]
        counts = {"items": items, "counted_at": datetime.now(UTC).isoformat()}
        (await self.running.api.post("/v1/inventory", json=counts)).raise_for_status()

    async def until_none(self, query: str) -> None:
        while await self.db.fetchval(query):
            await asyncio.sleep(0.2)

    async def recounted(self) -> None:
        await self.until_none("SELECT count(*) FROM inventory_changes")

    async def settled(self) -> None:
        await self.recounted()
        await self.until_none(_PENDING)

    async def checked(self) -> None:
        """A recount starts the next few checks, as the paused sweep would have."""
        while await self.db.fetchval(
            "SELECT count(*) FROM inventory_channels WHERE checked_at IS NULL"
        ):
            await self.running.api.delete("/v1/inventory/none")
            await asyncio.sleep(2)

    async def sell_out(self, product: str) -> str:
        """Timed by the shops' own ledgers."""
        began, left = time.monotonic(), self.stockists[product]
        await self.load({product: 0})
        while left := [r for r in left if not any(w.sku == product for w in r.writes)]:
            await asyncio.sleep(0.5)
        last = max(w.at for r in self.stockists[product] for w in r.writes if w.sku == product)
        return f"{len(self.stockists[product])} listings in {last - began:.1f} s"

    @asynccontextmanager
    async def timed(self, what: str, listings: int) -> AsyncIterator[None]:
        began, calls = datetime.now(UTC), self.calls
        async with measure.usage_of(self.running) as usage:
            yield
        took, calls = (datetime.now(UTC) - began).total_seconds(), self.calls - calls
        actions = await measure.temporal_actions(self.running, began)
        print(
            f"{what}: {took:.1f} s, or {1000 * took / listings:.2f} ms a listing, "
            f"with {calls:,} calls and {actions:,} of Temporal's actions. "
            f"The worker had {usage.peak_megabytes['worker']:.0f} MB."
        )


def stock_up(stand_ins: StandIns, channels: int) -> dict[str, list[Reseller]]:
    stockists: dict[str, list[Reseller]] = {}
    for number in range(channels):
        reseller = KINDS[_PLATFORMS[number % len(_PLATFORMS)]](stand_ins, f"shop-{number}")
        range_ = min(number // CHANNELS_A_PRODUCT, max(0, channels // CHANNELS_A_PRODUCT - 1))
        for place in range(PRODUCTS_A_CHANNEL):
            reseller.put_on_sale(sku := f"SKU-{range_}-{place}", 5 if _is_low(sku) else 10)
            stockists.setdefault(sku, []).append(reseller)
    return stockists


async def connect(running: Sandbox, resellers: list[Reseller], products: list[str]) -> None:
    items = [{"product": sku, "sku": sku} for sku in products]
    (await running.api.put("/v1/portfolio", json={"items": items})).raise_for_status()
    columns = (
        "platform",
        "shop",
        "catalogue",
        "access_token",
        "refresh_token",
        "consumer_key",
        "consumer_secret",
        "webhook_secret",
    )
    rows = [",".join(("key,customer,inventory_sync,shared_portfolio,portfolio_only", *columns))]
    for each in resellers:
        its = (channel := each.channel()) | channel["credentials"]
        rows.append(
            ",".join((f"{each.name},acme,live,true,true", *(its.get(c, "") for c in columns)))
        )
    (path := running.home.path / "channels.csv").write_text("\n".join(rows))
    await steer.command(running, "import", "channels", path)


async def run(channels: int, latency: float) -> None:
    stockists = stock_up(stand_ins := StandIns(), channels)
    resellers = list({each.name: each for some in stockists.values() for each in some}.values())
    listings = channels * PRODUCTS_A_CHANNEL
    print(f"{channels:,} channels and {listings:,} listings, on {measure.machine()}")
    async with sandbox(stand_ins, {}) as running, steer.database_of(running) as db:
        fleet = Fleet(running, db, stand_ins, stockists)
        # A new fleet's first polls and reconciliations are not what is measured.
        await steer.pause_schedules(running)
        await connect(running, resellers, list(stockists))
        async with fleet.timed("Finding the listings", listings):
            await fleet.recounted()
            await fleet.checked()
        for platform in (stand_ins.shopify, stand_ins.woocommerce, stand_ins.tiktok):
            platform.latency_seconds = latency
        low, plenty = ([sku for sku in stockists if _is_low(sku) is it] for it in (True, False))
        for what, quantity in (
            ("The first counts", 100),
            ("Counts that change nothing shown", 90),
        ):
            async with fleet.timed(what, listings):
                await fleet.load(dict.fromkeys(low, 5) | dict.fromkeys(plenty, quantity))
                await fleet.recounted()
                await fleet.until_none(_PENDING)
        async with fleet.timed("Until that was seen", len(stockists[plenty[0]])):
            print(f"A sell-out, alone: {await fleet.sell_out(plenty[0])}")
        async with fleet.timed("The rises", rises := sum(len(stockists[sku]) for sku in low)):
            await fleet.load(dict.fromkeys(low, 8))
            await fleet.recounted()
            pending, took = await db.fetchval(_PENDING), await fleet.sell_out(plenty[-1])
            print(f"A sell-out, behind {pending:,} of {rises:,} rises: {took}")
            await fleet.until_none(_PENDING)
        right = dict.fromkeys(low, 8) | {plenty[0]: 0, plenty[-1]: 0}
        if any(n != right.get(sku or "", 10) for r in resellers for sku, n in r.shows().items()):
            raise SystemExit("A listing shows the wrong number.")
        await running.api.post("/sign-in", data={"key": running.env["SOONER_API_KEY"]})
        for path in (
            "/",
            "/inventory",
            "/listings",
            "/listings?only=oversold",
            "/v1/reports/inventory",
        ):
            await time_page(running.api, path)


def _is_low(sku: str) -> bool:
    """A third of every channel's."""
    return int(sku.rpartition("-")[2]) % 3 == 1


def main(channels: int = 2600, latency: float = 0.2) -> None:
    uvloop.run(run(channels, latency))


if __name__ == "__main__":
    typer.run(main)
