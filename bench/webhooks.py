"""A burst of product webhooks, from the first sent to the last applied, and then lone ones.

python -m bench.webhooks [--webhooks 10000] [--kept 0] [--shops 200] [--connections 64] [--no-lone]
"""

import asyncio
import statistics
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import asyncpg
import typer
import uvloop

from bench import fleet, measure
from bench.measure import Usage
from bench.shops import any_pending, burst, connect, new_product, product_events, restock
from cli.sandbox import Sandbox, sandbox
from domain.intake.inbox import lane_of
from simulator.shopify.goods import Product
from simulator.shopify.market import Shopify
from simulator.shopify.shop import Shop
from simulator.shopify.webhooks import Webhook
from simulator.stand_ins import StandIns
from tests.rig import sending, steer

CHANGES_A_PRODUCT = 5
BACKLOG = 20_000
LONE_WEBHOOKS = 20


@dataclass(frozen=True)
class Burst:
    applied_a_second: float
    usage: Usage


async def pending(running: Sandbox) -> int:
    return int((await running.api.get("/v1/reports/inbox")).json()["pending"])


async def outcomes_of(running: Sandbox) -> Counter[str]:
    return Counter((await running.api.get("/v1/reports/inbox")).json()["outcomes"])


async def time_one(running: Sandbox, shopify: Shopify, shop: Shop, product: Product) -> float:
    """Seconds from sending one webhook until /v1/products shows it."""
    webhook, sent = restock(shop, product), time.perf_counter()
    headers = webhook.headers(shopify.client_secret)
    await running.api.post("/webhooks/shopify", content=webhook.body, headers=headers)
    query = {"channel": shop.domain, "platform_product_id": str(product.id)}
    while True:
        items = (await running.api.get("/v1/products", params=query)).json()["items"]
        if items and items[0]["variants"][0]["quantity"] == product.variants[0].quantity:
            return time.perf_counter() - sent
        await asyncio.sleep(0.01)


async def time_burst(
    running: Sandbox, db: asyncpg.Connection, secret: str, webhooks: list[Webhook], lines: int
) -> Burst:
    requests = [sending.request(webhook, secret) for webhook in webhooks]
    earlier, earlier_events = await outcomes_of(running), await product_events(db)
    began, clock = datetime.now(UTC), time.perf_counter()
    async with measure.usage_of(running) as usage:
        acknowledged = await sending.send_all(running.api.base_url, requests, lines)
        sent_in = time.perf_counter() - clock
        while await any_pending(db):
            await asyncio.sleep(0.05)
        applied_in = time.perf_counter() - clock
    actions = await measure.temporal_actions(running, began)
    outcomes = await outcomes_of(running) - earlier
    events, total = await product_events(db) - earlier_events, len(webhooks)
    cuts = statistics.quantiles(acknowledged, n=100)
    print(
        f"  acknowledged {total / sent_in:,.0f} a second: median {cuts[49] * 1000:.0f} ms, ", end=""
    )
    print(f"p99 {cuts[98] * 1000:.0f} ms, worst {max(acknowledged) * 1000:.0f} ms")
    print(f"  applied {total / applied_in:,.0f} a second, end to end ({applied_in:.1f} s)")
    print(f"  outcomes {dict(outcomes)}; {events:,} events")
    print(f"  {actions} Temporal actions: one for {total / actions:.0f} webhooks")
    usage.show()
    if outcomes.total() != total or events != outcomes["applied"] or events < 0.99 * total:
        raise SystemExit("A webhook or an event is missing.")
    return Burst(total / applied_in, usage)


async def time_lone(running: Sandbox, shopify: Shopify, shops: list[Shop], lines: int) -> None:
    busy, product = shops[0], new_product(0)
    # The hard case: both shops share a lane.
    quiet = next(shop for shop in shops[1:] if lane_of(shop.domain) == lane_of(busy.domain))
    idle = []
    for _ in range(LONE_WEBHOOKS):
        await asyncio.sleep(0.5)
        idle.append(await time_one(running, shopify, quiet, product))
    print(f"A lone webhook to /v1/products, idle ({len(idle)}): {measure.spread(idle)}")

    # More than the backlog, so that it still stands while the first lone ones are timed.
    backlog = burst([busy], BACKLOG + 5000, 1000)
    with steer.frozen(steer.worker_of(running)):
        requests = [sending.request(webhook, shopify.client_secret) for webhook in backlog]
        await sending.send_all(running.api.base_url, requests, lines)
    behind, waiting = [], []
    while left := await pending(running):
        waiting.append(left)
        behind.append(await time_one(running, shopify, quiet, product))
    deep = [seconds for seconds, left in zip(behind, waiting, strict=True) if left >= BACKLOG]
    print(f"The same behind another shop's backlog ({len(behind)}): {measure.spread(behind)}")
    print(f"  with {BACKLOG:,} or more waiting ({len(deep)}): worst {max(deep):.3f} s")


async def run(
    webhooks: int, kept: int = 0, shop_count: int = 200, connections: int = 64, *, lone: bool = True
) -> Burst:
    shopify = Shopify()
    shops = [shopify.shop(f"shop-{number}") for number in range(shop_count)]
    sent = burst(shops, webhooks, max(1, webhooks // CHANGES_A_PRODUCT // shop_count))
    async with (
        sandbox(StandIns(shopify=shopify), {}) as running,
        steer.database_of(running) as db,
    ):
        await connect(running, shops)
        await time_one(running, shopify, shops[0], new_product(0))
        if kept:
            await fleet.keep_webhooks(db, kept)
        print(
            f"{webhooks:,} webhooks of {len(sent[0].body):,} bytes over {shop_count} shops and "
            f"{kept:,} kept rows, on {connections} connections, on {measure.machine()}"
        )
        result = await time_burst(running, db, shopify.client_secret, sent, connections)
        if lone:
            await time_lone(running, shopify, shops, connections)
    return result


def main(
    webhooks: int = 10_000,
    kept: int = 0,
    shops: int = 200,
    connections: int = 64,
    lone: bool = True,
) -> None:
    uvloop.run(run(webhooks, kept, shops, connections, lone=lone))


if __name__ == "__main__":
    typer.run(main)
