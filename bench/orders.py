"""Bursts of order webhooks until they are in the feed, beside products and beside Celery.

python -m bench.orders [--orders 10000] [--shops 200] [--rounds 3] [--no-peer]
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Sequence

import asyncpg
import httpx
import typer
import uvloop

from bench import contenders, inventory, measure, shops
from bench.arrivals import Arrivals
from cli.sandbox import sandbox
from simulator.receiver import Receiver
from simulator.resellers import OnShopify, OnWooCommerce
from simulator.shopify import bodies
from simulator.shopify.webhooks import Webhook
from simulator.stand_ins import StandIns
from simulator.woocommerce import goods as woo
from tests.rig import sending, steer

PRODUCTS, SHOPIFY, WOOCOMMERCE, CELERY = "Products", "Shopify", "WooCommerce", "Celery, at Shopify"
DELIVERED = "Shopify, to a new endpoint"
SKUS = [f"SKU-{number}" for number in range(30)]
CONNECTIONS = 64

_chance = random.Random(1)
_IMPORTED = "SELECT count(*) FROM events WHERE type = 'order.imported'"


def shopify_order(reseller: OnShopify) -> bytes:
    """Each order has one to three lines."""
    shop = reseller.shop
    order = shop.order(*_chance.sample(list(shop.products.values()), _chance.randint(1, 3)))
    webhook = Webhook(shop.domain, "orders/create", bodies.encode(bodies.order(order)))
    return sending.request(webhook, reseller.stand_ins.shopify.client_secret)


def woocommerce_order(reseller: OnWooCommerce) -> bytes:
    shop = reseller.shop
    goods = _chance.sample(list(shop.products.values()), _chance.randint(1, 3))
    order = woo.Order([woo.Line(product) for product in goods], paid_at=woo.now())
    secret = shop.credentials()["webhook_secret"]
    webhook = shop.emit("order.created", order.body())
    return sending.request(webhook, secret, f"woocommerce/{reseller.name}")


async def time_burst(
    api: httpx.AsyncClient, db: asyncpg.Connection, requests: Sequence[bytes]
) -> float:
    began = time.perf_counter()
    await sending.send_all(api.base_url, requests, CONNECTIONS)
    while await shops.any_pending(db):
        await asyncio.sleep(0.05)
    # Where no endpoint waits, it is a reader's request that numbers the events.
    while await db.fetchval("SELECT EXISTS (SELECT FROM events WHERE position IS NULL)"):
        await api.get("/v1/events?limit=1")
    return len(requests) / (time.perf_counter() - began)


async def time_delivery(api: httpx.AsyncClient, receiver: Receiver, requests: list[bytes]) -> float:
    """The installation's first endpoint is made just before the burst."""
    taken = Arrivals(receiver)
    receiver.answer = taken.note
    (await api.put("/v1/endpoints/erp", json=receiver.endpoint())).raise_for_status()
    began = time.monotonic()
    await sending.send_all(api.base_url, requests, CONNECTIONS)
    await taken.until_there_are(len(requests))
    if taken.faults:
        raise SystemExit("An event was badly signed, doubled or out of order.")
    return len(requests) / (taken.products[-1][0] - began)


async def of_sooner(
    stand_ins: StandIns, shop_count: int, sizes: Sequence[int]
) -> dict[str, list[float]]:
    """The three kinds take turns, after a round to warm up.

    Each shop lists every product, and its stock is live.
    """
    catalogues = [stand_ins.shopify.shop(f"catalogue-{n}") for n in range(shop_count)]
    stores = [OnShopify(stand_ins, f"store-{n}") for n in range(shop_count)]
    sites = [OnWooCommerce(stand_ins, f"site-{n}") for n in range(shop_count)]
    for reseller in (*stores, *sites):
        for sku in SKUS:
            reseller.put_on_sale(sku, 10)
    rates, secret = defaultdict(list), stand_ins.shopify.client_secret
    async with sandbox(stand_ins, {}) as running, steer.database_of(running) as db:
        await shops.connect(running, catalogues)
        await steer.pause_schedules(running)
        fleet = inventory.Fleet(running, db, stand_ins, {})
        await inventory.connect(running, [*stores, *sites], SKUS)
        await fleet.recounted()
        await fleet.checked()
        await fleet.load(dict.fromkeys(SKUS, 10**6))
        for size in sizes:
            for kind, make in {
                PRODUCTS: lambda n: [
                    sending.request(w, secret) for w in shops.burst(catalogues, n, 10)
                ],
                SHOPIFY: lambda n: [shopify_order(stores[i % shop_count]) for i in range(n)],
                WOOCOMMERCE: lambda n: [woocommerce_order(sites[i % shop_count]) for i in range(n)],
            }.items():
                await fleet.settled()
                requests = await asyncio.to_thread(make, size)
                async with measure.usage_of(running) as usage:
                    rates[kind].append(await time_burst(running.api, db, requests))
                print(f"  {kind}: {rates[kind][-1]:,.0f} a second; {usage.each(size)}")
        await fleet.settled()
        requests = [shopify_order(stores[n % shop_count]) for n in range(sizes[-1])]
        delivered = await time_delivery(running.api, stand_ins.receiver, requests)
        if await db.fetchval(_IMPORTED) != 2 * sum(sizes) + sizes[-1]:
            raise SystemExit("An order is missing, or was imported twice.")
    return {kind: its[1:] for kind, its in rates.items()} | {DELIVERED: [delivered]}


async def of_celery(stand_ins: StandIns, shop_count: int, sizes: Sequence[int]) -> list[float]:
    stores, rates = [OnShopify(stand_ins, f"store-{n}") for n in range(shop_count)], []
    async with contenders.celery(stand_ins.shopify.client_secret, guarded=True) as celery:
        await celery.db.executemany("INSERT INTO portfolio VALUES ($1, $1)", zip(SKUS, strict=True))
        for size in sizes:
            requests = [shopify_order(stores[n % shop_count]) for n in range(size)]
            began = time.perf_counter()
            await sending.send_all(celery.url, requests, CONNECTIONS)
            await celery.until_done()
            rates.append(size / (time.perf_counter() - began))
        if await celery.db.fetchval(_IMPORTED) != sum(sizes):
            raise SystemExit("Celery did not import each order once.")
    return rates[1:]


async def run(
    orders: int = 10_000, shop_count: int = 200, rounds: int = 3, *, peer: bool = True
) -> dict[str, float]:
    """Returns each kind's median rate."""
    print(f"{orders:,} webhooks over {shop_count} shops, on {measure.machine()}")
    sizes, stand_ins = [1000, *[orders] * rounds], StandIns()
    rates = await of_sooner(stand_ins, shop_count, sizes)
    if peer:
        rates[CELERY] = await of_celery(stand_ins, shop_count, sizes)
    medians = {kind: measure.median_rate(kind, its) for kind, its in rates.items()}
    for kind in (SHOPIFY, WOOCOMMERCE):
        print(f"  {kind}: {medians[kind] / medians[PRODUCTS]:.2f} of the rate of products")
    print(f"  {DELIVERED}: {medians[DELIVERED] / medians[SHOPIFY]:.0%} of the rate without one")
    if peer:
        print(f"  {SHOPIFY}: {medians[SHOPIFY] / medians[CELERY]:.1f} times Celery's rate")
    return medians


def main(orders: int = 10_000, shops: int = 200, rounds: int = 3, peer: bool = True) -> None:
    uvloop.run(run(orders, shops, rounds, peer=peer))


if __name__ == "__main__":
    typer.run(main)
