"""The crash proof's fulfillment service, in a shop that loses half of its webhooks.

Its warehouse knows only what Sooner says, and picks whatever is offered.
"""

import asyncio
import itertools
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from simulator.couriers import Chaos
from simulator.shopify import goods, requesting
from simulator.shopify.webhooks import Courier, Webhook
from tests.crash.market import Market, Order
from tests.rig import steer

CHANNEL, _NAME = "served-shop", "Sample Wholesale"
_OURS = {"MUG": 3, "JUG": 1}
# What the merchant does with an order, and what becomes of it.
_STORIES = {
    "requested": "shipped",
    "requested in parts": "shipped",
    "never requested": "open",
    "not ours": "open",
    "short": "open",
    "cancelled in time": "open",
    "cancelled too late": "shipped",
}


@dataclass
class Served:
    """An order as the simulator's ledger has it. Units are by line id."""

    name: str
    # For each of its fulfillment orders, what was asked and answered, in order.
    histories: list[list[str]]
    is_open: bool
    # The units that were picked beyond those that had been accepted by then.
    unrequested: Counter[int]
    picked: dict[str, Counter[int]]
    told: list[tuple[str, Counter[int]]]
    mails: list[str]


@dataclass
class _Sale:
    order: goods.Order
    story: str
    key: str
    picked: dict[str, Counter[int]] = field(default_factory=dict)
    unrequested: Counter[int] = field(default_factory=Counter)
    is_over: bool = False


@dataclass
class Service:
    market: Market
    _sales: list[_Sale] = field(default_factory=list)
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)
    _numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(500_000))

    async def open(self) -> None:
        market, shopify = self.market, self.market.stand_ins.shopify
        self._shop = shop = shopify.shop(CHANNEL)
        chaos = Chaos(dropped=0.5, duplicated=0.1, late=0.2, chance=market.chance)
        self._courier = courier = Courier(market.api, shopify.client_secret, chaos=chaos)

        def send(_: object, webhook: Webhook) -> None:
            topic = webhook.topic.upper().replace("/", "_")
            courier.send(webhook, [url for name, url in shop.subscriptions if name == topic])

        shop.on_webhook = send
        its = {"shop": shop.domain, "catalogue": "none", "portfolio_only": True}
        token = {"access_token": shop.lasting_token}
        await market.connect(CHANNEL, "shopify", token, fulfillment_service=_NAME, **its)
        items = {"items": [{"product": f"served-{sku}", "sku": sku} for sku in _OURS]}
        await market.put(f"/v1/channels/{CHANNEL}/portfolio", items)
        await steer.until(lambda: shop.own_service)

    def close(self) -> None:
        self._courier.stop()
        for task in self._tasks:
            task.cancel()

    async def trade(self, orders_a_second: float) -> None:
        """What has been ordered still runs its course once this is cancelled."""
        for story in itertools.cycle(_STORIES):
            basket = {"TEA": 2} if story == "not ours" else _OURS
            variants = (goods.Variant(sku=sku, at_service=99, in_main=False) for sku in basket)
            order = self._shop.order(*(goods.Product(variants=[each]) for each in variants))
            for line, units in zip(order.lines, basket.values(), strict=True):
                line.quantity = units
            self._shop.place(order)
            released_at = float("inf") if story in ("never requested", "not ours") else 0
            placed = Order("shopify", CHANNEL, order.order_id, {}, _STORIES[story], released_at)
            self.market.orders.append(placed)
            self._sales.append(
                sale := _Sale(order, story, f"order:shopify:{self._shop.domain}:{order.id}")
            )
            self._tasks.add(task := asyncio.create_task(self._play(sale)))
            task.add_done_callback(self._tasks.discard)
            await asyncio.sleep(self.market.chance.expovariate(orders_a_second))

    def served(self) -> list[Served]:
        open_ = (*requesting.ACCEPTED, *requesting.CANCELLABLE)
        return [
            Served(
                f"{sale.key} ({sale.story})",
                [[each[0] for each in part.history] for part in sale.order.assigned],
                not sale.is_over or bool(requesting.in_state(sale.order, open_)),
                Counter(sale.unrequested),
                dict(sale.picked),
                [
                    (parcel.tracking_number, _total({x.id: n} for x, n in parcel.lines))
                    for parcel in sale.order.parcels
                ],
                list(sale.order.mails),
            )
            for sale in self._sales
        ]

    async def _play(self, sale: _Sale) -> None:
        shop, order, story = self._shop, sale.order, sale.story
        await asyncio.sleep(self.market.chance.uniform(0, 3))
        if story == "requested in parts":
            requesting.request(shop, order, {order.lines[0].id: 1})
            await self._ship(sale, await self._offered(sale))
        if story != "never requested":
            requesting.request(shop, order)
        if story not in ("never requested", "not ours"):
            units = await self._offered(sale)
            if story.startswith("cancelled"):
                requesting.ask_to_cancel(shop, order)
            if story == "cancelled in time":
                await self._put(
                    "rejections", sale, await self._offered(sale, "to_cancel"), reason="other"
                )
            elif story == "short":
                short = Counter({order.lines[0].id: 1})
                await self._put("rejections", sale, short, reason="out_of_stock")
                await self._ship(sale, units - short)
            else:
                await self._ship(sale, units)
        sale.is_over = True
        # Nothing is left, so whatever is offered from now on is picked twice, or unrequested.
        while True:
            await self._ship(sale, await self._offered(sale, every_seconds=15))

    async def _offered(
        self, sale: _Sale, state: str = "to_ship", every_seconds: int = 2
    ) -> Counter[int]:
        while True:
            await asyncio.sleep(every_seconds)
            with suppress(httpx.HTTPError):
                reply = await self.market.api.get(f"/v1/orders/{sale.key}")
                lines = reply.raise_for_status().json()["lines"]
                if units := +Counter({int(x["line_id"]): x[f"quantity_{state}"] for x in lines}):
                    return units

    async def _ship(self, sale: _Sale, units: Counter[int]) -> None:
        parts = (p for p in sale.order.assigned if p.status == "IN_PROGRESS")
        shipped = _total({line.id: line.shipped} for line in sale.order.lines)
        accepted = shipped + _total(part.units for part in parts)
        sale.unrequested |= _total([*sale.picked.values(), units]) - accepted
        sale.picked[number := f"SERVED{next(self._numbers)}"] = units
        await self._put("shipments", sale, units, number, carrier="UPS", tracking_number=number)

    async def _put(
        self, kind: str, sale: _Sale, units: Counter[int], key: str = "", **more: Any
    ) -> None:
        lines = [{"line_id": str(id_), "quantity": n} for id_, n in units.items()]
        path, body = f"/v1/{kind}/{key or sale.order.id}", {"order": sale.key, "lines": lines}
        while True:
            with suppress(httpx.HTTPError):
                return await self.market.put(path, body | more)
            await asyncio.sleep(2)


def _total(parts: Iterable[dict[int, int]]) -> Counter[int]:
    return sum(map(Counter, parts), Counter[int]())
