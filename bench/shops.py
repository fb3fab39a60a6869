"""Shops and their webhooks, for the benchmarks that need a load of them."""

import asyncio
import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import count

import asyncpg

from cli.sandbox import Sandbox
from simulator.shopify import bodies
from simulator.shopify.goods import Product, Variant
from simulator.shopify.shop import Shop
from simulator.shopify.webhooks import Webhook
from tests.rig import steer

BODY_BYTES = 4000

_WORDS = "enamel linen brass handmade small batch dishwasher safe gift boxed oak wool stoneware"
_seconds = count()
_START = datetime.now(UTC) - timedelta(days=30)


def new_product(number: int) -> Product:
    variants = [Variant(size, f"SKU-{number}-{size}") for size in ("S", "M", "L")]
    product = Product(f"Product {number}", variants=variants)
    words = _WORDS.split()
    missing = BODY_BYTES - len(bodies.encode(bodies.product(product)))
    product.description += " ".join(random.choices(words, k=missing // 4))[:missing]
    return product


def restock(shop: Shop, product: Product) -> Webhook:
    """Each is a second newer than the last, and changes its product."""
    product.variants[0].quantity += 1
    product.updated_at = _START + timedelta(seconds=next(_seconds))
    return Webhook(shop.domain, "products/update", bodies.encode(bodies.product(product)))


def burst(shops: Sequence[Shop], size: int, products_a_shop: int) -> list[Webhook]:
    stock = [(shop, new_product(n)) for n in range(products_a_shop) for shop in shops]
    return [restock(*stock[number % len(stock)]) for number in range(size)]


async def any_pending(db: asyncpg.Connection) -> bool:
    return bool(await db.fetchval("SELECT EXISTS (SELECT FROM inbox WHERE state = 'pending')"))


async def product_events(db: asyncpg.Connection) -> int:
    return int(await db.fetchval("SELECT count(*) FROM events WHERE type = 'product.updated'"))


async def connect(running: Sandbox, shops: list[Shop]) -> None:
    rows = [f"{s.domain},shopify,acme,{s.domain},products,{s.lasting_token},no" for s in shops]
    path = running.home.path / "channels.csv"
    header = "key,platform,customer,shop,catalogue,access_token,portfolio_only"
    path.write_text("\n".join([header, *rows]))
    await steer.command(running, "import", "channels", path)
    for shop in shops:
        await running.api.post(f"/v1/channels/{shop.domain}/reconcile")
    while True:
        report = (await running.api.get("/v1/reports/drift")).json()
        if all(c["last"] and not c["running"] for c in report["channels"]):
            return
        await asyncio.sleep(1)
