"""How soon a change reaches an endpoint, and how quickly a burst does.

python -m bench.deliveries [--events 10000] [--shops 200] [--rounds 3] [--no-lone]
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import typer
import uvloop

from bench import measure
from bench.arrivals import Arrivals, until_sent
from bench.shops import any_pending, burst, connect, new_product, product_events, restock
from cli.sandbox import Sandbox, sandbox
from domain.work import names
from simulator.receiver import Delivery
from simulator.shopify.shop import Shop
from simulator.stand_ins import StandIns
from tests.rig import sending, steer

HEALTHY, DEAD = "erp", "dead"
PRODUCTS_A_SHOP = 10
CONNECTIONS = 64
BATCH_SIZE = 100
APPLIED, SINGLY, IN_BATCHES = "No endpoint", "One event a request", f"Batches of {BATCH_SIZE}"


@dataclass
class Bench:
    running: Sandbox
    stand_ins: StandIns
    shops: Sequence[Shop]
    taken: Arrivals

    async def put_endpoint(self, name: str, **fields: int) -> None:
        body = self.stand_ins.receiver.endpoint(name) | fields
        (await self.running.api.put(f"/v1/endpoints/{name}", json=body)).raise_for_status()

    async def time_changes(self, changes: int, apart: float) -> str:
        """From each webhook's sending to its event's arrival. They are sent by the clock."""
        products = [new_product(number) for number in range(changes)]
        first, sent, began = len(self.taken), {}, datetime.now(UTC)

        async def change(number: int) -> None:
            product = products[number]
            webhook = restock(self.shops[number % len(self.shops)], product)
            headers = webhook.headers(self.stand_ins.shopify.client_secret)
            await asyncio.sleep(number * apart)
            sent[str(product.id)] = time.monotonic()
            await self.running.api.post("/webhooks/shopify", content=webhook.body, headers=headers)

        await asyncio.gather(*map(change, range(changes)))
        await self.taken.until_there_are(first + changes)
        waits = [at - sent[product] for at, product in self.taken.products[first:]]
        actions = await measure.temporal_actions(self.running, began, names.DELIVER_WORKFLOW)
        return f"{measure.spread(waits)}; {actions / changes:.2f} of Temporal's actions an event"

    async def time_bursts(self, size: int, rounds: int) -> dict[str, float]:
        """Events a second, by the way of sending. The ways take turns, after a round to warm up."""
        rates = defaultdict(list)
        for burst_size in [size // 10, *[size] * rounds]:
            rates[APPLIED].append(await self._time_burst(burst_size, delivered=False))
            for way, fields in ((SINGLY, {}), (IN_BATCHES, {"batch_size": BATCH_SIZE})):
                await self.put_endpoint(HEALTHY, **fields)
                rates[way].append(await self._time_burst(burst_size, delivered=True))
            await self.running.api.delete(f"/v1/endpoints/{HEALTHY}")
        medians = {way: measure.median_rate(way, its[1:]) for way, its in rates.items()}
        for way in (SINGLY, IN_BATCHES):
            print(f"  {way}: {medians[way] / medians[APPLIED]:.0%} of the rate without an endpoint")
        return medians

    async def _time_burst(self, size: int, *, delivered: bool) -> float:
        secret = self.stand_ins.shopify.client_secret
        requests = [sending.request(w, secret) for w in burst(self.shops, size, PRODUCTS_A_SHOP)]
        async with steer.database_of(self.running) as db:
            first, before = len(self.taken), await product_events(db)
            began = time.monotonic()
            await sending.send_all(self.running.api.base_url, requests, CONNECTIONS)
            while await any_pending(db):
                await asyncio.sleep(0.05)
            ended = time.monotonic()
            # One may be overtaken by its product's next, and so rightly be passed over.
            if (made := await product_events(db) - before) < 0.99 * size:
                raise SystemExit("Webhooks were not applied.")
            if delivered:
                await self.taken.until_there_are(first + made)
                ended = self.taken.products[-1][0]
            await until_sent(db)
        return size / (ended - began)


async def run(
    events: int = 10_000, shop_count: int = 200, rounds: int = 3, *, lone: bool = True
) -> dict[str, float]:
    stand_ins = StandIns()
    shops = [stand_ins.shopify.shop(f"shop-{number}") for number in range(shop_count)]
    taken, ended = Arrivals(stand_ins.receiver), asyncio.Event()

    async def answer(delivery: Delivery) -> None:
        await (ended.wait() if delivery.endpoint == DEAD else taken.note(delivery))

    stand_ins.receiver.answer = answer
    async with sandbox(stand_ins, {}) as running:
        bench = Bench(running, stand_ins, shops, taken)
        await connect(running, shops)
        print(f"From Shopify's webhook to one endpoint, on {measure.machine()}")
        rates = await bench.time_bursts(events, rounds)
        if lone:
            await bench.put_endpoint(HEALTHY)
            print(f"One change every 7 s (20): {await bench.time_changes(20, 7)}")
            print(f"50 changes a second (1,000): {await bench.time_changes(1000, 0.02)}")
            await bench.put_endpoint(DEAD)
            beside = await bench.time_changes(1000, 0.02)
            print(f"50 a second, beside an endpoint that never answers (1,000): {beside}")
            ended.set()
    if taken.faults:
        raise SystemExit("An event was badly signed, doubled or out of order.")
    return rates


def main(events: int = 10_000, shops: int = 200, rounds: int = 3, lone: bool = True) -> None:
    uvloop.run(run(events, shops, rounds, lone=lone))


if __name__ == "__main__":
    typer.run(main)
