"""Simulate the demo's TikTok shop, whose buyers have a few seconds to cancel instead of an hour."""

import asyncio
import random

import httpx

from simulator.couriers import Chaos
from simulator.tiktok.market import TikTok
from simulator.tiktok.orders import Order, Unit
from simulator.tiktok.webhooks import Courier

_KEY = "tiktok-shop"


async def connect(api: httpx.AsyncClient, tiktok: TikTok) -> None:
    shop = tiktok.shop(_KEY)
    channel = {
        "platform": "tiktok",
        "customer": f"owner-of-{_KEY}",
        "shop": shop.id,
        "portfolio_only": False,
        "credentials": {"refresh_token": shop.refresh_token},
    }
    (await api.put(f"/v1/channels/{_KEY}", json=channel)).raise_for_status()


async def trade(tiktok: TikTok) -> None:
    chance, shop = random.Random(5), tiktok.shop(_KEY)
    async with httpx.AsyncClient(trust_env=False) as http:
        tiktok.courier = Courier(http, chaos=Chaos(dropped=0.25, duplicated=0.2, late=0.3))
        try:
            while True:
                shop.place(order := Order([Unit() for _ in range(chance.randint(1, 3))]))
                await asyncio.sleep(chance.uniform(2, 4))
                (shop.cancel if chance.random() < 0.15 else shop.release)(order)
        finally:
            tiktok.courier.stop()
            tiktok.courier = None
