"""The sellers, shops and shelves of the crash proof, and what happens in them.

Stock only ever rises, and an order's life has one end. So any step back is Sooner's.
"""

import asyncio
import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx

from simulator.couriers import Chaos
from simulator.ebay.market import Ebay
from simulator.ebay.orders import Sale
from simulator.shopify import goods as shopify
from simulator.shopify.market import Shopify
from simulator.shopify.shop import Shop
from simulator.shopify.webhooks import Courier as ShopifyCourier
from simulator.stand_ins import StandIns
from simulator.tiktok import orders as tiktok
from simulator.tiktok.market import TikTok
from simulator.tiktok.webhooks import Courier as TikTokCourier
from simulator.woocommerce import goods as woo
from simulator.woocommerce.webhooks import Courier as WooCourier

SELLERS = [f"seller-{number}" for number in range(12)]
SHOPS = [f"shop-{number}" for number in range(4)]
# Each refresh replaces these shops' refresh tokens.
ROTATING = SHOPS[:2]
WOO_SHOPS = ["woo-0", "woo-1"]
# Of one seller, so they share a grant.
TIKTOK_SHOPS = ["tiktok-0", "tiktok-1"]
MONITORS = {
    "rakuten_ichiba": [f"cardshop:{number}" for number in range(3)],
    "rakuten_books": ["9784000000000"],
    "amazon": ["B000000001", "B000000002"],
}
# Another program of the user's keeps asking for these, so that one daily limit is reached.
IDENTITY_CALLS = 40

SETTINGS = {
    "SOONER_LOG_LEVEL": "debug",
    "SOONER_POLLING__TICK_SECONDS": "5",
    "SOONER_POLLING__ACTIVE_EVERY_SECONDS": "15",
    "SOONER_POLLING__VISIT_COOLDOWN_SECONDS": "5",
    "SOONER_RECONCILE__EVERY_SECONDS": "30",
    "SOONER_SHOPIFY__SUBSCRIBE_TO": "all",
    "SOONER_EBAY__VERIFICATION_TOKEN": "the-verification-token-of-the-crash-proof",
    "SOONER_EBAY__IDENTITY_CALLS_PER_DAY": str(IDENTITY_CALLS),
    "SOONER_AMAZON__CALL_GAP_SECONDS": "1.5",
    "SOONER_AMAZON__CALLS_PER_DAY": "1000000",
    "SOONER_ALERTS__FLAP_WINDOW_SECONDS": "1",
    "SOONER_SHIPMENTS__SEND_WITHIN_SECONDS": "10",
    "SOONER_SHIPMENTS__SETTLE_SECONDS": "2",
    "SOONER_SHIPMENTS__FIRST_RETRY_SECONDS": "0.2",
    "SOONER_INVENTORY__SETTLE_SECONDS": "2",
    "SOONER_INVENTORY__FIRST_RETRY_SECONDS": "0.2",
    "SOONER_DELIVERY__FIRST_RETRY_SECONDS": "0.2",
    **{
        f"SOONER_{part}__TIMEOUT_SECONDS": "8"
        for part in (
            "EBAY",
            "SHOPIFY",
            "WOOCOMMERCE",
            "TIKTOK",
            "RAKUTEN",
            "AMAZON",
            "ALERTS",
            "DELIVERY",
        )
    },
}


@dataclass
class Order:
    platform: str
    channel: str
    id: str
    # What can happen to it, by the status that it then has.
    ends: dict[str, Callable[[], object]]
    status: str = "open"
    # When it could first be shipped, in Unix seconds. Infinite while it is on hold.
    released_at: float = 0


def new_stand_ins() -> StandIns:
    stand_ins = StandIns(
        Ebay(
            latency_seconds=0.1,
            token_lifetime_seconds=120,
            limits={"orders": 10**7, "token": 10**7},
        ),
        Shopify(latency_seconds=0.1, token_lifetime_seconds=20),
    )
    stand_ins.tiktok = TikTok(latency_seconds=0.1, token_lifetime_seconds=60)
    stand_ins.amazon.calls_per_day = 10**6
    return stand_ins


@dataclass
class Market:
    stand_ins: StandIns
    api: httpx.AsyncClient
    chance: random.Random
    orders: list[Order] = field(default_factory=list)
    chaos: Chaos = field(init=False)

    async def open(self, batch_size: int | None = None) -> None:
        stand_ins, ebay = self.stand_ins, self.stand_ins.ebay
        self.chaos = chaos = Chaos(dropped=0.05, duplicated=0.1, late=0.2, chance=self.chance)
        ebay.notifier.http = self.api
        secret = stand_ins.shopify.client_secret
        stand_ins.shopify.courier = ShopifyCourier(self.api, secret, chaos=chaos)
        stand_ins.woocommerce.courier = WooCourier(self.api, chaos=chaos)
        stand_ins.tiktok.courier = TikTokCourier(self.api, chaos=chaos)
        await self.put(
            "/v1/endpoints/erp", {**stand_ins.receiver.endpoint(), "batch_size": batch_size}
        )
        # The first account is connected twice.
        for key, seller in (("twin", SELLERS[0]), *zip(SELLERS, SELLERS, strict=True)):
            token = {"refresh_token": ebay.refresh_token(seller)}
            await self.connect(key, "ebay", token)
        for key in SHOPS:
            for number in range(5):
                stand_ins.shopify.shop(key).add(shopify.Product(f"Product {number}"))
            await self.connect_shop(key)
        for key in WOO_SHOPS:
            shop = stand_ins.woocommerce.shop(key)
            for number in range(5):
                shop.add(woo.Product(f"Product {number}"))
            await self.connect(key, "woocommerce", shop.credentials(), shop=shop.url)
        for key in TIKTOK_SHOPS:
            await self.connect_tiktok(key, "tiktok-seller", portfolio_only=False)
        for source, codes in MONITORS.items():
            await self._watch(source, codes)

    def close(self) -> None:
        stand_ins = self.stand_ins
        for courier in (
            stand_ins.shopify.courier,
            stand_ins.woocommerce.courier,
            stand_ins.tiktok.courier,
        ):
            if courier:
                courier.stop()

    async def connect_shop(self, key: str) -> None:
        shop = self.stand_ins.shopify.shop(key)
        token = {"access_token": shop.lasting_token}
        if key in ROTATING:
            token = {"refresh_token": shop.refresh_token or ""}
        await self.connect(key, "shopify", token, shop=shop.domain, catalogue="products")

    async def connect_tiktok(self, key: str, seller: str, *, portfolio_only: bool) -> None:
        shop = self.stand_ins.tiktok.shop(key, seller=seller)
        its = {"customer": seller, "shop": shop.id, "portfolio_only": portfolio_only}
        await self.connect(key, "tiktok", {"refresh_token": shop.refresh_token}, **its)

    async def trade(self, changes_a_second: float) -> None:
        happenings: dict[Callable[[], None], int] = {
            self._sell_on_ebay: 15,
            self._sell_in_shop: 15,
            self._sell_in_woo_shop: 10,
            self._sell_on_tiktok: 10,
            self._end_an_order: 20,
            self._restock_shop: 25,
            self._restock_woo_shop: 10,
            self._change_a_shelf: 3,
        }
        while True:
            await asyncio.sleep(self.chance.expovariate(changes_a_second))
            self.chance.choices(list(happenings), list(happenings.values()))[0]()

    async def call_in(self, stand_ins_url: str) -> None:
        """The user's own programs: page visits, and one that shares a daily budget."""
        async with httpx.AsyncClient(base_url=stand_ins_url, timeout=1, trust_env=False) as ebay:
            while True:
                await asyncio.sleep(0.5)
                with suppress(httpx.HTTPError):
                    visit = {"customer": self.chance.choice(SELLERS)}
                    await self.api.post("/v1/visits", json=visit)
                    asking = {"job": "crawler", "priority": "urgent"}
                    turn = await self.api.post("/v1/budgets/ebay_identity/acquire", json=asking)
                    if turn.is_success:
                        await ebay.get("/commerce/identity/v1/user/")

    def quantities(self) -> Iterator[tuple[tuple[str, str], int | None]]:
        """By channel and product id."""
        for key in SHOPS:
            for product in self.stand_ins.shopify.shop(key).products.values():
                yield (key, str(product.id)), product.variants[0].quantity
        for key in WOO_SHOPS:
            for post in self.stand_ins.woocommerce.shop(key).products.values():
                yield (key, str(post.id)), post.quantity

    def shelves(self) -> dict[str, bool]:
        listings = self.stand_ins.rakuten.listings | self.stand_ins.amazon.listings
        return {code: listing.in_stock for code, listing in listings.items()}

    def sell(self, key: str) -> str:
        """An order that stays open. Returns its id."""
        if key in SELLERS:
            self._sell_on_ebay(key)
        else:
            (self._sell_in_shop if key in SHOPS else self._sell_in_woo_shop)(key)
        self.orders[-1].ends.clear()
        return self.orders[-1].id

    def _sell_on_ebay(self, key: str | None = None) -> None:
        ebay = self.stand_ins.ebay
        sale: Sale = ebay.sell(key or self.chance.choice(SELLERS))
        ends = {
            "cancelled": lambda: sale.cancel(ebay.now()),
            "shipped": lambda: sale.ship(ebay.now()),
        }
        self.orders.append(Order("ebay", sale.seller, sale.order_id, dict(ends)))

    def _sell_in_shop(self, key: str | None = None) -> None:
        key, shop, product = self._in_a_shop(key)
        shop.place(order := shop.order(product))
        ends = {
            "cancelled": lambda: shop.update(order, cancelled_at=datetime.now(UTC)),
            "shipped": lambda: shop.update(order, fulfilled=True),
        }
        self.orders.append(Order("shopify", key, order.order_id, dict(ends)))

    def _sell_in_woo_shop(self, key: str | None = None) -> None:
        shop = self.stand_ins.woocommerce.shop(key or self.chance.choice(WOO_SHOPS))
        shop.place(order := woo.Order(paid_at=woo.now()))
        ends = {
            "cancelled": lambda: shop.edit(order, status="cancelled"),
            "shipped": lambda: shop.edit(order, status="completed"),
        }
        self.orders.append(Order("woocommerce", shop.name, order.order_id, dict(ends)))

    def _sell_on_tiktok(self) -> None:
        shop = self.stand_ins.tiktok.shop(self.chance.choice(TIKTOK_SHOPS))
        shop.place(placed := tiktok.Order())
        ends = {"cancelled": lambda: shop.cancel(placed)}
        self.orders.append(
            order := Order("tiktok", shop.name, placed.id, dict(ends), released_at=math.inf)
        )

        def release() -> None:
            if order.status == "open":
                order.released_at = time.time()
                order.ends["shipped"] = lambda: shop.ship(placed, placed.units, f"OWN{placed.id}")
                shop.release(placed)

        asyncio.get_running_loop().call_later(self.chance.uniform(1, 10), release)

    def _end_an_order(self) -> None:
        if recent := [
            order for order in self.orders[-100:] if order.status == "open" and order.ends
        ]:
            order = self.chance.choice(recent)
            order.status = self.chance.choice(list(order.ends))
            order.ends[order.status]()

    def _restock_shop(self) -> None:
        _, shop, product = self._in_a_shop()
        shop.set_stock(product, product.variants[0].quantity + 1)

    def _restock_woo_shop(self) -> None:
        shop = self.stand_ins.woocommerce.shop(self.chance.choice(WOO_SHOPS))
        product = self.chance.choice(list(shop.products.values()))
        shop.edit(product, quantity=(product.quantity or 0) + 1)

    def _change_a_shelf(self) -> None:
        listings = self.stand_ins.rakuten.listings | self.stand_ins.amazon.listings
        listing = self.chance.choice(list(listings.values()))
        listing.in_stock = not listing.in_stock

    def _in_a_shop(self, key: str | None = None) -> tuple[str, Shop, shopify.Product]:
        shop = self.stand_ins.shopify.shop(key := key or self.chance.choice(SHOPS))
        return key, shop, self.chance.choice(list(shop.products.values()))

    async def _watch(self, source: str, codes: list[str]) -> None:
        shelves = self.stand_ins.amazon if source == "amazon" else self.stand_ins.rakuten
        for code in codes:
            shelves.stock(code, title=f"{code} BOX", in_stock=code == codes[0])
        monitor = {
            "source": source,
            "priority": "urgent",
            "every_seconds": 5,
            "notify": [self.stand_ins.pager.url("restocks")],
            "watches": [{"code": code} for code in codes],
        }
        await self.put(f"/v1/monitors/{source}", monitor)

    async def connect(self, key: str, platform: str, credentials: Any, **fields: object) -> None:
        channel = {"platform": platform, "customer": key, "credentials": credentials}
        await self.put(f"/v1/channels/{key}", channel | {"portfolio_only": False} | fields)

    async def put(self, path: str, body: object) -> None:
        (await self.api.put(path, json=body)).raise_for_status()
