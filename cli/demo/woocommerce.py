"""Simulate the demo's WooCommerce shop, which loses half of its webhooks and never resends one."""

import asyncio
import random

import httpx

from simulator.couriers import Chaos
from simulator.woocommerce.goods import Line, Order, Product, now
from simulator.woocommerce.shop import WooCommerce
from simulator.woocommerce.webhooks import Courier

_KEY = "woo-shop"


async def connect(api: httpx.AsyncClient, woocommerce: WooCommerce) -> None:
    shop = woocommerce.shop(_KEY)
    shop.add(Product("Beeswax candle", "CANDLE", "9.40", quantity=3))
    channel = {
        "platform": "woocommerce",
        "customer": f"owner-of-{_KEY}",
        "shop": shop.url,
        "portfolio_only": False,
        "credentials": shop.credentials(),
    }
    (await api.put(f"/v1/channels/{_KEY}", json=channel)).raise_for_status()


async def trade(woocommerce: WooCommerce) -> None:
    chance, shop = random.Random(3), woocommerce.shop(_KEY)
    [candle] = shop.products.values()
    async with httpx.AsyncClient(trust_env=False) as http:
        woocommerce.courier = Courier(http, chaos=Chaos(dropped=0.5, duplicated=0.2, late=0.3))
        try:
            while True:
                shop.place(order := Order([Line(candle)], paid_at=now()))
                shop.edit(candle, quantity=(candle.quantity or 6) - 1)
                await asyncio.sleep(chance.uniform(1.5, 4))
                if chance.random() < 0.15:
                    shop.trash(order)
        finally:
            woocommerce.courier.stop()
            woocommerce.courier = None
