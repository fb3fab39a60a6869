"""The crash proof's stock: figures, and resellers on every platform who sell the same products."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import httpx

from bench.crash.market import Market, Order
from simulator.resellers import KINDS, Reseller

# Enough that no listing comes near eBay's revisions for a day.
PRODUCTS = [f"STOCK-{number}" for number in range(8)]
THEIRS = "THEIR-OWN"
CAP = 6


@dataclass
class Stock:
    """As the ledgers have it."""

    # By product, with when it was true.
    figures: dict[str, tuple[int, datetime]]
    # Each sale's product and units.
    sales: list[tuple[Order, str, int]]
    # By live channel.
    shown: dict[str, dict[str | None, int | None]]
    # Each channel and SKU that was written to.
    written: set[tuple[str, str | None]]


@dataclass
class Stockroom:
    market: Market
    _live: list[Reseller] = field(default_factory=list)
    _all: list[Reseller] = field(default_factory=list)
    _figures: dict[str, tuple[int, datetime]] = field(default_factory=dict)
    _sales: list[tuple[Order, str, int]] = field(default_factory=list)
    _stating: set[asyncio.Task[None]] = field(default_factory=set)

    async def open(self) -> None:
        market = self.market
        self._live = [make(market.stand_ins, f"stockist-{kind}") for kind, make in KINDS.items()]
        self._all = [*self._live, KINDS["shopify"](market.stand_ins, "stockist-in-shadow")]
        for each in self._all:
            for sku in (*PRODUCTS, THEIRS):
                each.put_on_sale(sku, 10)
            sync = "live" if each in self._live else "shadow"
            await market.connect(
                each.name, **each.channel(), inventory_sync=sync, inventory_cap=CAP
            )
            items = [{"product": sku, "sku": sku} for sku in PRODUCTS]
            await market.put(f"/v1/channels/{each.name}/portfolio", {"items": items})
        for product in PRODUCTS:
            await self._state(product, 8)

    def close(self) -> None:
        for task in self._stating:
            task.cancel()

    async def trade(self, changes_a_second: float) -> None:
        """Its orders are cancelled by the market, like any other."""
        chance = self.market.chance
        while True:
            product = chance.choice(PRODUCTS)
            if chance.random() < 0.3:
                stating = asyncio.create_task(self._state(product, chance.choice([0, 2, 5, 9, 50])))
                self._stating.add(stating)
                stating.add_done_callback(self._stating.discard)
            else:
                self._sell(chance.choice(self._all), product, chance.randint(1, 2))
            await asyncio.sleep(chance.expovariate(changes_a_second))

    def stock(self) -> Stock:
        return Stock(
            dict(self._figures),
            list(self._sales),
            {each.name: each.shows() for each in self._live},
            {(each.name, write.sku) for each in self._all for write in each.writes},
        )

    def _sell(self, reseller: Reseller, product: str, units: int) -> None:
        sale = reseller.sell(product, units)
        ends = {"cancelled": lambda: reseller.cancel(sale)}
        id_ = getattr(sale, "order_id", None) or sale.id
        self.market.orders.append(
            order := Order(reseller.channel()["platform"], reseller.name, id_, dict(ends))
        )
        self._sales.append((order, product, units))

    async def _state(self, product: str, quantity: int) -> None:
        """It is PUT until it is taken, and so may come after a newer one."""
        self._figures[product] = quantity, (as_of := datetime.now(UTC))
        figure = {"quantity": quantity, "as_of": as_of.isoformat()}
        while True:
            with suppress(httpx.HTTPError):
                return await self.market.put(f"/v1/inventory/{product}", figure)
            await asyncio.sleep(2)
