"""How soon a change reaches an endpoint, and how many events a second one endpoint is sent.

python -m bench.deliveries [--events 10000] [--shops 200]
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import typer
import uvloop

from bench import measure, sending, steer
from bench.shops import burst, connect, new_product, restock
from cli.sandbox import Sandbox, sandbox
from simulator.receiver import Delivery, Receiver
from simulator.shopify.shop import Shop
from simulator.stand_ins import StandIns

HEALTHY, DEAD = "erp", "dead"
PRODUCTS_A_SHOP = 10
CONNECTIONS = 64


@dataclass
class Bench:
    running: Sandbox
    stand_ins: StandIns
    shops: Sequence[Shop]
    # What the healthy endpoint has accepted.
    taken: list[Delivery]

    async def put_endpoint(self, name: str) -> None:
        body = self.stand_ins.receiver.endpoint(name)
        (await self.running.api.put(f"/v1/endpoints/{name}", json=body)).raise_for_status()

    async def time_changes(self, changes: int, apart: float) -> str:
        """From each webhook's sending to its event's arrival. They are sent by the clock."""
        products = [new_product(number) for number in range(changes)]
        first, sent = len(self.taken), {}

        async def change(number: int) -> None:
            product = products[number]
            webhook = restock(self.shops[number % len(self.shops)], product)
            headers = webhook.headers(self.stand_ins.shopify.client_secret)
            await asyncio.sleep(number * apart)
            sent[str(product.id)] = time.monotonic()
            await self.running.api.post("/webhooks/shopify", content=webhook.body, headers=headers)

        await asyncio.gather(*map(change, range(changes)))
        await steer.until(lambda: len(self.taken) >= first + changes, timeout=120)
        return measure.spread(
            [d.at - sent[d.event["data"]["platform_product_id"]] for d in self.taken[first:]]
        )

    async def time_burst(self, size: int) -> None:
        secret, first = self.stand_ins.shopify.client_secret, len(self.taken)
        webhooks = burst(self.shops, size, PRODUCTS_A_SHOP)
        requests = [sending.request(webhook, secret) for webhook in webhooks]
        began = time.monotonic()
        async with measure.usage_of(self.running) as usage:
            await sending.send_all(self.running.api.base_url, requests, CONNECTIONS)
            await steer.until(lambda: len(self.taken) >= first + size, timeout=600)
        seconds = self.taken[-1].at - began
        print(f"A burst of {size:,}: {size / seconds:,.0f} events a second ({seconds:.1f} s)")
        usage.show()


def check(receiver: Receiver, taken: Sequence[Delivery]) -> None:
    ids = defaultdict(list)
    for delivery in taken:
        ids[delivery.event["key"]].append(int(delivery.event["id"]))
    if receiver.unverified or any(its != sorted(set(its)) for its in ids.values()):
        raise SystemExit("An event was badly signed, doubled or out of order.")


async def run(events: int, shop_count: int) -> None:
    stand_ins, taken = StandIns(), []
    shops = [stand_ins.shopify.shop(f"shop-{number}") for number in range(shop_count)]
    ended = asyncio.Event()

    async def answer(delivery: Delivery) -> None:
        if delivery.endpoint == DEAD:
            await ended.wait()
        else:
            taken.append(delivery)

    stand_ins.receiver.answer = answer
    async with sandbox(stand_ins, {}) as running:
        bench = Bench(running, stand_ins, shops, taken)
        await connect(running, shops)
        await bench.put_endpoint(HEALTHY)
        print(f"From Shopify's webhook to one endpoint, on {measure.machine()}")
        print(f"One change every 7 s (20): {await bench.time_changes(20, 7)}")
        print(f"50 changes a second (1,000): {await bench.time_changes(1000, 0.02)}")
        await bench.time_burst(events)
        await bench.put_endpoint(DEAD)
        beside = await bench.time_changes(1000, 0.02)
        print(f"50 a second, beside an endpoint that never answers (1,000): {beside}")
        ended.set()
    check(stand_ins.receiver, taken)


def main(events: int = 10_000, shops: int = 200) -> None:
    uvloop.run(run(events, shops))


if __name__ == "__main__":
    typer.run(main)
