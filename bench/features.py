"""Stock counts, kits, rejections and `refresh`, at a usual size and at ten times that.

python -m bench.features [--products 10000]
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

import typer
import uvloop

from bench import inventory, measure
from cli.sandbox import sandbox
from simulator.resellers import OnWooCommerce
from simulator.stand_ins import StandIns
from simulator.woocommerce import goods as woo
from tests.rig import steer

_SHOPS, _CALLERS, _SINGLE_COUNTS = 20, 8, 300
# There is a kit, and an order, for each so many products.
_PRODUCTS_A_KIT, _PRODUCTS_AN_ORDER = 10, 100


class Trial:
    """It has the milliseconds that one item of each kind of work took."""

    def __init__(self, fleet: inventory.Fleet, products: int) -> None:
        self.fleet, self.api, self.took = fleet, fleet.running.api, dict[str, float]()
        self.products = [f"SKU-{number}" for number in range(products)]
        self.plain = self.products[: products // _PRODUCTS_A_KIT]
        self.shops = [OnWooCommerce(fleet.stand_ins, f"site-{n}") for n in range(_SHOPS)]

    @asynccontextmanager
    async def timed(self, what: str, items: int) -> AsyncIterator[None]:
        began = time.monotonic()
        yield
        self.took[what] = 1000 * (time.monotonic() - began) / items
        print(f"  {what}: {self.took[what]:.3f} ms each, of {items:,}")

    async def call(self, method: str, requests: Iterable[tuple[str, Any]]) -> None:
        left = iter(requests)

        async def caller() -> None:
            for path, body in left:
                (await self.api.request(method, path, json=body)).raise_for_status()

        await asyncio.gather(*(caller() for _ in range(_CALLERS)))

    async def open_shops(self) -> None:
        """Every kit holds a box and one other product, and has one listing."""
        for number, sku in enumerate(self.plain):
            for each in (sku, f"KIT-{sku}"):
                self.shops[number % _SHOPS].shop.add(woo.Product(each, each, quantity=1))
        await inventory.connect(self.fleet.running, [*self.shops], [])
        items: list[Any] = [{"product": sku, "sku": sku} for sku in self.products]
        for sku, other in zip(self.plain, reversed(self.products), strict=False):
            parts = [{"product": "box", "quantity": 1}, {"product": other, "quantity": 2}]
            items.append({"product": f"KIT-{sku}", "sku": f"KIT-{sku}", "contains": parts})
        async with self.timed("A portfolio's item, in one PUT", len(items)):
            await self.call("PUT", [("/v1/portfolio", {"items": items})])
        await self.fleet.recounted()
        await self.fleet.checked()

    async def count(self) -> None:
        fleet, unlisted = self.fleet, self.products[-_SINGLE_COUNTS:]
        await fleet.load(dict.fromkeys([*self.products, "box"], 100))
        await fleet.settled()
        async with self.timed("A count, in one POST", len(self.products)):
            await fleet.load(dict.fromkeys(self.products, 101))
            await fleet.settled()
        path = fleet.running.home.path / "counts.csv"
        path.write_text("\n".join(["product,on_hand", *(f"{sku},102" for sku in self.products)]))
        async with self.timed("A count, from a file", len(self.products)):
            await steer.command(fleet.running, "import", "inventory", path, "--counted-at=now")
            await fleet.settled()
        count = {"on_hand": 103, "counted_at": datetime.now(UTC).isoformat()}
        async with self.timed("A count, in a PUT of its own", len(unlisted)):
            await self.call("PUT", ((f"/v1/inventory/{sku}", count) for sku in unlisted))
        await fleet.settled()

    async def lower(self) -> None:
        for what, counts in {
            "A plain listing, until its shop has a lower count": dict.fromkeys(self.plain, 4),
            "A kit's listing, until its shop has the same": {"box": 4},
        }.items():
            async with self.timed(what, len(self.plain)):
                await self.fleet.load(counts)
                await self.fleet.settled()
        if {n for shop in self.shops for n in shop.shows().values()} != {4}:
            raise SystemExit("A listing shows a wrong number.")

    async def reject(self) -> None:
        count, db = len(self.products) // _PRODUCTS_AN_ORDER, self.fleet.db
        for number, sku in enumerate(self.plain[:count]):
            self.shops[number % _SHOPS].sell(sku)
        await self.call("POST", ((f"/v1/channels/{s.name}/poll", None) for s in self.shops))
        await self.fleet.until_none(f"SELECT {count} - count(imported_at) FROM orders")
        await self.fleet.settled()
        keys = [key for (key,) in await db.fetch("SELECT key FROM handovers")]
        async with self.timed("Reading an order", count):
            await self.call("GET", ((f"/v1/orders/{key}", None) for key in keys))
        async with self.timed("Refreshing an order", count):
            await self.call("POST", ((f"/v1/orders/{key}/refresh", None) for key in keys))
        bodies = ({"order": key, "reason": "out_of_stock"} for key in keys)
        async with self.timed("A rejection, until its shop has it", count):
            await self.call("PUT", ((f"/v1/rejections/{n}", it) for n, it in enumerate(bodies)))
            await self.fleet.until_none("SELECT count(due_at) FROM rejections")


async def _timed(products: int) -> dict[str, float]:
    print(f"{products:,} products, on {measure.machine()}")
    stand_ins = StandIns()
    async with sandbox(stand_ins, {}) as running, steer.database_of(running) as db:
        await steer.pause_schedules(running)
        trial = Trial(inventory.Fleet(running, db, stand_ins, {}), products)
        for work in (trial.open_shops, trial.count, trial.lower, trial.reject):
            await work()
    return trial.took


async def run(products: int = 10_000) -> dict[str, float]:
    """Returns the time an item takes at ten times the size, as a multiple of the usual."""
    usual, large = await _timed(products), await _timed(10 * products)
    return {what: large[what] / usual[what] for what in usual}


def main(products: int = 10_000) -> None:
    for what, growth in uvloop.run(run(products)).items():
        print(f"{what}: {growth:.2f} times as long at ten times the size")


if __name__ == "__main__":
    typer.run(main)
