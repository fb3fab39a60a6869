"""Simulate the demo's Shopify shops, whose webhooks are as unreliable as Shopify warns."""

import asyncio
import random

import httpx

from simulator.couriers import Chaos
from simulator.shopify.goods import Product, Variant
from simulator.shopify.market import Shopify
from simulator.shopify.shop import Shop
from simulator.shopify.webhooks import Courier

SHOPS = 4

_GOODS = {"Enamel mug": "12.50", "Linen tea towel": "8.00", "Brass desk lamp": "46.90"}


async def connect(api: httpx.AsyncClient, shopify: Shopify) -> None:
    for number in range(SHOPS):
        shop = shopify.shop(key := f"shop-{number}")
        for title, price in _GOODS.items():
            sku = title.upper().replace(" ", "-")
            shop.add(Product(title, variants=[Variant(sku=sku, price=price, quantity=3)]))
        channel = {
            "platform": "shopify",
            "customer": f"owner-of-{key}",
            "shop": shop.domain,
            "portfolio_only": False,
            "catalogue": "listings" if number % 2 else "products",
            "credentials": {"refresh_token": shop.refresh_token},
        }
        (await api.put(f"/v1/channels/{key}", json=channel)).raise_for_status()


async def trade(shopify: Shopify) -> None:
    chance = random.Random(2)
    async with httpx.AsyncClient(trust_env=False) as http:
        chaos = Chaos(dropped=0.25, duplicated=0.2, late=0.3)
        shopify.courier = Courier(http, shopify.client_secret, chaos=chaos)
        try:
            while True:
                await asyncio.sleep(chance.uniform(0.5, 2.0))
                _sell_or_restock(shopify.shop(f"shop-{chance.randrange(SHOPS)}"), chance)
        finally:
            shopify.courier.stop()
            shopify.courier = None


def _sell_or_restock(shop: Shop, chance: random.Random) -> None:
    product = chance.choice(list(shop.products.values()))
    if left := product.variants[0].quantity:
        shop.place(shop.order(product))
    shop.set_stock(product, left - 1 if left else 5)
