"""The crash proof's stock: counts, resellers on every platform who sell it, and a picker."""

import asyncio
import itertools
import math
import time
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx

from simulator.resellers import KINDS, Reseller
from simulator.stock_writes import StockWrite
from tests.crash.market import Market, Order

# Enough that no listing comes near eBay's revisions for a day.
PRODUCTS = [f"STOCK-{number}" for number in range(8)]
# The others are counted on the shelf.
_NET = PRODUCTS[1::2]
KITS = {"PACK": {"STOCK-0": 3}, "SET": {"STOCK-1": 2, "STOCK-2": 1}}
# By SKU, what one unit takes.
PARTS = {product: {product: 1} for product in PRODUCTS} | KITS
THEIRS = "THEIR-OWN"
CAP = 6


@dataclass
class Sale:
    order: Order
    sku: str
    units: int
    # The others stay on the shelf, until the market cancels them.
    is_for_picking: bool
    picked: int = 0
    # When the feed was first seen to tell of it.
    announced_at: float = math.inf
    at: float = field(default_factory=time.monotonic)


@dataclass
class Count:
    """It says that so many units were ever put on the shelf, whatever its form."""

    received: int
    at: float = field(default_factory=time.monotonic)
    loaded_at: float = math.inf


@dataclass
class Stock:
    """As the ledgers have it."""

    # By product, the oldest first.
    counts: dict[str, list[Count]]
    sales: list[Sale]
    # By live channel.
    shown: dict[str, dict[str | None, int | None]]
    # By channel.
    writes: dict[str, list[StockWrite]]


def units_of(product: str, sold: Iterable[tuple[str, int]]) -> int:
    return sum(PARTS[sku].get(product, 0) * units for sku, units in sold)


@dataclass
class Stockroom:
    market: Market
    # The header with the support key, whose reading of the feed counts as no receipt.
    reading: dict[str, str]
    _live: list[Reseller] = field(default_factory=list)
    _all: list[Reseller] = field(default_factory=list)
    _counts: dict[str, list[Count]] = field(default_factory=dict)
    # By channel and the platform's order id.
    _sales: dict[tuple[str, str], Sale] = field(default_factory=dict)
    # What the feed has said up to the cursor: by order, its SKU and the units that it takes.
    _read: dict[str, tuple[str, int]] = field(default_factory=dict)
    _cursor: str = "0"
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)
    _numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(500_000))

    async def open(self) -> None:
        market = self.market
        self._live = [make(market.stand_ins, f"stockist-{kind}") for kind, make in KINDS.items()]
        self._all = [*self._live, KINDS["shopify"](market.stand_ins, "stockist-in-shadow")]
        contents = {
            sku: [{"product": part, "quantity": n} for part, n in KITS.get(sku, {}).items()]
            for sku in PARTS
        }
        items = [{"product": sku, "sku": sku, "contains": its} for sku, its in contents.items()]
        for each in self._all:
            for sku in (*PARTS, THEIRS):
                each.put_on_sale(sku, 10)
            sync = "live" if each in self._live else "shadow"
            await market.connect(
                each.name, **each.channel(), inventory_sync=sync, inventory_cap=CAP
            )
            await market.put(f"/v1/channels/{each.name}/portfolio", {"items": items})
        for product in PRODUCTS:
            await self._count(product, 8)
        self._begin(self._pick())

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def trade(self, changes_a_second: float) -> None:
        chance = self.market.chance
        while True:
            if chance.random() < 0.3:
                self._begin(self._count(chance.choice(PRODUCTS), chance.choice([0, 2, 5, 9, 50])))
            else:
                self._sell(chance.choice(self._all), chance.choice([*PARTS, *KITS]))
            await asyncio.sleep(chance.expovariate(changes_a_second))

    def stock(self) -> Stock:
        return Stock(
            dict(self._counts),
            list(self._sales.values()),
            {each.name: each.shows() for each in self._live},
            {each.name: list(each.writes) for each in self._all},
        )

    def _begin(self, job: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(job))
        task.add_done_callback(self._tasks.discard)

    def _sell(self, reseller: Reseller, sku: str) -> None:
        chance = self.market.chance
        units, is_held, is_for_picking = chance.randint(1, 2), *chance.choices([True, False], k=2)
        placed = reseller.sell(sku, units, held=is_held)
        order = Order(reseller.channel()["platform"], reseller.name, placed.order_id, {})
        order.released_at = math.inf if is_held else 0
        self.market.orders.append(order)
        self._sales[order.channel, order.id] = Sale(order, sku, units, is_for_picking)

        def release() -> None:
            order.released_at = time.time()
            reseller.release(placed)

        if not is_for_picking:
            order.ends["cancelled"] = lambda: reseller.cancel(placed)
            return
        order.status = "shipped"
        if is_held:
            asyncio.get_running_loop().call_later(chance.uniform(1, 10), release)

    async def _count(self, product: str, spare: int) -> None:
        """It is PUT until it is answered, and so may come after a newer one."""
        sales = [sale for sale in self._sales.values() if sale.order.status != "cancelled"]
        count = Count(spare + units_of(product, ((sale.sku, sale.units) for sale in sales)))
        self._counts.setdefault(product, []).append(count)
        if product in _NET:
            net = count.received - units_of(product, self._read.values())
            body = {"quantity": net, "cursor": self._cursor}
        else:
            on_hand = count.received - units_of(product, ((x.sku, x.picked) for x in sales))
            body = {"on_hand": on_hand, "counted_at": datetime.now(UTC).isoformat()}
        await self._ask("PUT", f"/v1/inventory/{product}", json=body)
        count.loaded_at = time.monotonic()

    async def _pick(self) -> None:
        """Follow the feed a little late, and send one unit whenever an order has any to ship."""
        while True:
            await asyncio.sleep(self.market.chance.uniform(0, 3))
            page = await self._ask(
                "GET", "/v1/events", params={"after": self._cursor, "limit": 1000}
            )
            orders = [e["data"] for e in page["items"] if e["type"].startswith("order.")]
            ours = {o["key"]: o for o in orders if o["channel"].startswith("stockist")}
            for key, order in ours.items():
                [line] = order["lines"]
                self._read[key] = line["sku"], line["quantity_to_ship"] + line["quantity_shipped"]
            self._cursor = page["next"]
            for key, order in ours.items():
                sale = self._sales[order["channel"], order["platform_order_id"]]
                sale.announced_at = min(sale.announced_at, time.monotonic())
                if sale.is_for_picking and order["lines"][0]["quantity_to_ship"]:
                    await self._send_one(key, sale)

    async def _send_one(self, key: str, sale: Sale) -> None:
        [line] = (await self._ask("GET", f"/v1/orders/{key}"))["lines"]
        if line["quantity_to_ship"]:
            sale.picked, number = sale.picked + 1, f"TRACK{next(self._numbers)}"
            parcel = {
                "order": key,
                "carrier": "UPS",
                "tracking_number": number,
                "lines": [{"line_id": line["line_id"], "quantity": 1}],
                "shipped_at": datetime.now(UTC).isoformat(),
            }
            await self._ask("PUT", f"/v1/shipments/{number}", json=parcel)

    async def _ask(self, method: str, path: str, **options: Any) -> Any:
        """Repeat it until Sooner answers."""
        headers = self.reading if method == "GET" else {}
        while True:
            with suppress(httpx.HTTPError):
                reply = await self.market.api.request(method, path, headers=headers, **options)
                if not reply.is_server_error:
                    return reply.json()
            await asyncio.sleep(2)
