"""The same webhooks through Sooner, Celery and Procrastinate, one after another.

python -m bench.race [--webhooks 10000] [--rounds 3]
"""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import httpx
import typer

from bench import contenders, measure
from bench.arrivals import Arrivals, until_sent
from bench.contenders import Contender
from bench.shops import burst, new_product, product_events, restock
from runtime.serving import serving
from simulator.receiver import Receiver, create_app
from simulator.shopify.market import Shopify
from simulator.shopify.shop import Shop
from simulator.shopify.webhooks import Webhook
from tests.rig import sending, steer

SHOPS, PRODUCTS_A_SHOP, CONNECTIONS = 200, 10, 64
PEERS = {"Celery": contenders.celery, "Procrastinate": contenders.procrastinate}
WARM_UP = 1000
# In the disorderly run: each product's changes, and the chances that befall each webhook.
CHANGES, LATE, FAILING = 10, 0.2, 0.05
FAILING_SECONDS = 5

_FAIL_FOR_A_WHILE = """
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'It fails.'; END$$;
    CREATE TRIGGER fail BEFORE INSERT ON events FOR EACH ROW
    WHEN (NEW.data ->> 'title' = 'Failing' AND clock_timestamp() < to_timestamp({until}))
    EXECUTE FUNCTION fail();
"""


@dataclass
class Results:
    """By contender. Rates are a second, and the median of the rounds."""

    applied: dict[str, float] = field(default_factory=dict)
    acknowledged: dict[str, float] = field(default_factory=dict)
    received: dict[str, float] = field(default_factory=dict)
    wrong: dict[str, int] = field(default_factory=dict)


@dataclass
class Race:
    shopify: Shopify
    webhooks: int
    rounds: int
    results: Results = field(default_factory=Results)

    @property
    def shops(self) -> list[Shop]:
        return list(self.shopify.shops.values())

    async def time_applying(self, name: str, contender: Contender) -> None:
        rates = []
        for size in [WARM_UP, *[self.webhooks] * self.rounds]:
            requests, before = self._burst(size), await product_events(contender.db)
            began = time.perf_counter()
            await sending.send_all(contender.url, requests, CONNECTIONS)
            await contender.until_done()
            rates.append(size / (time.perf_counter() - began))
            # One may be overtaken by its product's next, and so rightly be passed over.
            if not 0.99 * size <= await product_events(contender.db) - before <= size:
                raise SystemExit(f"{name} did not apply each webhook once.")
        self.results.applied[name] = measure.median_rate(f"{name}, applied", rates[1:])

    async def time_receiving(self, name: str, contender: Contender, receiver: Receiver) -> None:
        """Until the endpoint has every event. One round, since a peer takes minutes over it."""
        taken = Arrivals(receiver)
        receiver.answer = taken.note
        for size in (WARM_UP, self.webhooks):
            requests, before = self._burst(size), await product_events(contender.db) - len(taken)
            began = time.monotonic()
            await sending.send_all(contender.url, requests, CONNECTIONS)
            await contender.until_done()
            await taken.until_there_are(await product_events(contender.db) - before)
        rate = self.results.received[name] = self.webhooks / (taken.products[-1][0] - began)
        print(f"  {name}, received: {rate:,.0f} a second, {taken.faults} out of order or doubled")

    async def time_acknowledging(self, name: str, url: httpx.URL) -> None:
        rates = []
        for size in [WARM_UP, *[self.webhooks] * self.rounds]:
            requests, began = self._burst(size), time.perf_counter()
            await sending.send_all(url, requests, CONNECTIONS)
            rates.append(size / (time.perf_counter() - began))
        self.results.acknowledged[name] = measure.median_rate(f"{name}, acknowledged", rates[1:])

    async def count_wrong(self, name: str, contender: Contender) -> None:
        webhooks, truth = disorderly(self.shops)
        await contender.db.execute(_FAIL_FOR_A_WHILE.format(until=time.time() + FAILING_SECONDS))
        await sending.send_all(contender.url, self._signed(webhooks), CONNECTIONS)
        await contender.until_done()
        await contender.db.execute("DROP FUNCTION fail CASCADE")
        stored = await contender.quantities()
        wrong = self.results.wrong[name] = sum(stored.get(id_) != truth[id_] for id_ in truth)
        print(f"  {name}, in disorder: {wrong} of {len(truth)} products ended wrong")

    async def run_all(self, name: str, contender: Contender) -> None:
        await self.time_applying(name, contender)
        await self.count_wrong(name, contender)
        with steer.frozen(contender.worker):
            await self.time_acknowledging(name, contender.url)

    def _burst(self, size: int) -> list[bytes]:
        return self._signed(burst(self.shops, size, PRODUCTS_A_SHOP))

    def _signed(self, webhooks: Sequence[Webhook]) -> list[bytes]:
        return [sending.request(webhook, self.shopify.client_secret) for webhook in webhooks]


def disorderly(shops: Sequence[Shop]) -> tuple[list[Webhook], dict[int, int]]:
    """The webhooks in the order in which they come, and each product's last quantity."""
    chance, stock = random.Random(1), [(shop, new_product(0)) for shop in shops]
    timed = []
    for change in range(CHANGES):
        for shop, product in stock:
            product.title = "Failing" if chance.random() < FAILING else "Sound"
            lateness = chance.uniform(0, 3) * (chance.random() < LATE)
            timed.append((change + lateness, restock(shop, product)))
    timed.sort(key=lambda pair: pair[0])
    return [webhook for _, webhook in timed], {p.id: p.variants[0].quantity for _, p in stock}


async def run(webhooks: int = 10_000, rounds: int = 3) -> Results:
    shopify = Shopify()
    for number in range(SHOPS):
        shopify.shop(f"shop-{number}")
    race = Race(shopify, webhooks, rounds)
    print(f"{webhooks:,} webhooks on {CONNECTIONS} connections, on {measure.machine()}")
    receiver, secret = Receiver(), shopify.client_secret
    async with serving(create_app(receiver)) as receiver.address:
        endpoint = receiver.endpoint()
        async with contenders.sooner(shopify) as (sooner, running):
            async with contenders.storing_nothing(running) as url:
                await race.time_acknowledging("Nothing stored", url)
            await race.run_all("Sooner", sooner)
            await sooner.until_done()
            await until_sent(sooner.db)
            (await running.api.put("/v1/endpoints/erp", json=endpoint)).raise_for_status()
            await race.time_receiving("Sooner", sooner, receiver)
        for name, peer in PEERS.items():
            async with peer(secret, guarded=True) as contender:
                await race.run_all(name, contender)
            async with peer(secret, guarded=True, endpoint=endpoint) as contender:
                await race.time_receiving(name, contender, receiver)
            async with peer(secret, guarded=False) as contender:
                await race.count_wrong(f"{name} without a version guard", contender)
    return race.results


def main(webhooks: int = 10_000, rounds: int = 3) -> None:
    asyncio.run(run(webhooks, rounds))


if __name__ == "__main__":
    typer.run(main)
