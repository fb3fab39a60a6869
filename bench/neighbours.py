"""What one heavy or broken neighbour costs everybody else, on a real `sooner up`.

python -m bench.neighbours [SCENE]...
"""

import asyncio
import gzip
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import httpx
import typer
from starlette.responses import Response

from bench import measure, shops
from cli.sandbox import Sandbox, sandbox
from simulator.shopify.shop import Shop
from simulator.stand_ins import StandIns
from simulator.woocommerce.shop import Call
from tests.rig import steer

SETTINGS = {"SOONER_POLLING__VISIT_COOLDOWN_SECONDS": "0.001"}
_SELLERS = "key,platform,customer,refresh_token,portfolio_only"


@dataclass
class Scene:
    running: Sandbox
    stand_ins: StandIns
    shop: Shop = field(init=False)

    async def set_up(self) -> None:
        self.shop = self.stand_ins.shopify.shop("busy")
        await shops.connect(self.running, [self.shop])
        await self.load("channels", _SELLERS, self.seller("seller"))

    def seller(self, key: str) -> str:
        return f"{key},ebay,{key},{self.stand_ins.ebay.refresh_token(key)},false"

    async def load(self, what: str, *lines: str, options: tuple[str, ...] = ()) -> float:
        (path := self.running.home.path / "load.csv").write_text("\n".join(lines))
        began = time.monotonic()
        await steer.command(self.running, "import", what, path, *options)
        return time.monotonic() - began

    async def load_sites(self, keys: list[str]) -> None:
        sites = [self.stand_ins.woocommerce.shop(key) for key in keys]
        header = ["key,platform,customer,shop,portfolio_only", *sites[0].credentials()]
        rows = [
            [f"{s.name},woocommerce,{s.name},{s.url},no", *s.credentials().values()] for s in sites
        ]
        await self.load("channels", *map(",".join, (header, *rows)))

    @asynccontextmanager
    async def webhooks(self) -> AsyncIterator[None]:
        """Twenty a second, for as long as the block lasts."""
        product, statuses, waits = shops.new_product(0), Counter[int](), list[float]()

        async def send() -> None:
            webhook, began = shops.restock(self.shop, product), time.monotonic()
            headers = webhook.headers(self.stand_ins.shopify.client_secret)
            reply = await http.post("/webhooks/shopify", content=webhook.body, headers=headers)
            statuses[reply.status_code] += 1
            waits.append(time.monotonic() - began)

        async with self.client() as http, _repeating(send, 0.05):
            yield
        print(f"  webhook replies {dict(statuses)}: {measure.spread(waits)}")

    @asynccontextmanager
    async def orders(self, key: str = "seller") -> AsyncIterator[list[float]]:
        """One a second, each with a visit, and timed until Sooner has it."""
        api, waits = self.running.api, list[float]()

        async def sell() -> None:
            query = {"platform_order_id": self.stand_ins.ebay.sell(key).order_id}
            began = time.monotonic()
            await api.post("/v1/visits", json={"customer": key})
            while not (await api.get("/v1/orders", params=query)).json().get("items"):
                await asyncio.sleep(0.05)
            waits.append(time.monotonic() - began)

        async with _repeating(sell, 1.1):
            yield waits
        print(f"  {len(waits)} orders, from visit to record: {measure.spread(waits)}")

    def client(self) -> httpx.AsyncClient:
        api, limits = self.running.api, httpx.Limits(max_connections=None)
        return httpx.AsyncClient(
            base_url=api.base_url, headers=api.headers, limits=limits, timeout=90, trust_env=False
        )

    async def put_portfolio(self, body: bytes) -> None:
        began, headers = time.monotonic(), {"Content-Type": "application/json"}
        path = "/v1/channels/seller/portfolio"
        reply = await self.running.api.put(path, content=body, headers=headers)
        print(f"  {reply.status_code} after {time.monotonic() - began:.1f} s: {reply.text[:70]}")


@asynccontextmanager
async def _repeating(job: Callable[[], Awaitable[None]], every: float) -> AsyncIterator[None]:
    async def once() -> None:
        await job()

    async def repeat() -> None:
        while True:
            tasks.create_task(once())
            await asyncio.sleep(every)

    async with asyncio.TaskGroup() as tasks:
        repeating = tasks.create_task(repeat())
        await asyncio.sleep(2 * every)
        yield
        repeating.cancel()


async def portfolio_file(scene: Scene) -> None:
    """157,000 rows for 2,600 channels are loaded: a dry run, a load, and the same again."""
    keys = ["seller", *(f"seller-{number}" for number in range(2599))]
    await scene.load("channels", _SELLERS, *map(scene.seller, keys))
    rows = [f"{keys[n % 2600]},product-{n // 2600},SKU-{n // 2600},{n}" for n in range(157_000)]
    async with scene.orders():
        for options in (("--dry-run",), (), ()):
            took = await scene.load(
                "portfolio", "channel,product,sku,listing_id", *rows, options=options
            )
            print(f"  {' '.join(options) or 'load'}: {took:.1f} s")


async def portfolio_put(scene: Scene) -> None:
    """A portfolio of 250,000 items is PUT."""
    items = [{"product": f"p{n}", "sku": f"S{n}", "listing_id": str(n)} for n in range(250_000)]
    body = json.dumps({"items": items}).encode()
    async with scene.webhooks(), scene.orders():
        await scene.put_portfolio(body)


async def feed_readers(scene: Scene) -> None:
    """200 readers follow the feed with wait=60, for 30 s."""
    statuses = Counter[int]()

    async def follow() -> None:
        after = ""
        async with scene.client() as http:
            clients_made.release()
            while True:
                reply = await http.get("/v1/events", params={"after": after, "wait": 60})
                statuses[reply.status_code] += 1
                after = reply.json().get("next", after)

    clients_made = asyncio.Semaphore(0)
    readers = [asyncio.create_task(follow()) for _ in range(200)]
    for _ in readers:
        await clients_made.acquire()
    async with scene.webhooks():
        await asyncio.sleep(30)
    for reader in readers:
        reader.cancel()
    print(f"  the readers' replies: {dict(statuses)}")


async def locked_channel(scene: Scene) -> None:
    """One channel's row is locked for 15 s, and its customer visits 12 times."""
    await scene.load("channels", _SELLERS, scene.seller("locked"))
    async with steer.database_of(scene.running) as db, db.transaction():
        await db.execute("SELECT FROM channels WHERE key = 'locked' FOR UPDATE")
        async with scene.webhooks(), scene.orders():
            visit = {"customer": "locked"}
            visits = (scene.running.api.post("/v1/visits", json=visit) for _ in range(12))
            print(f"  the visits: {Counter(r.status_code for r in await asyncio.gather(*visits))}")
            await asyncio.sleep(15)


async def dead_shops(scene: Scene) -> None:
    """300 WooCommerce shops never answer, for 150 s."""
    host, dead = scene.stand_ins.woocommerce, [f"dead-{number}" for number in range(300)]
    over = asyncio.Event()

    async def hang(call: Call) -> None:
        if call.shop != "alive":
            await over.wait()

    host.before_reply = hang
    await scene.load_sites(["alive", *dead])
    async with scene.orders():
        await asyncio.sleep(120)
        channel = {"platform": "ebay", "customer": "new", "portfolio_only": False}
        token = {"refresh_token": scene.stand_ins.ebay.refresh_token("new")}
        await scene.running.api.put("/v1/channels/new", json=channel | {"credentials": token})
        print(f"  a new eBay channel was polled in {await _polled(scene, 'new', None):.1f} s")
        await asyncio.sleep(30)
        last = (await scene.running.api.get("/v1/channels/alive")).json()["last_polled_at"]
        await scene.running.api.post("/v1/visits", json={"customer": "alive"})
        print(f"  a shop that answers was polled in {await _polled(scene, 'alive', last):.1f} s")
    over.set()


async def huge_replies(scene: Scene) -> None:
    """Ten WooCommerce shops send replies that expand hugely, and are polled each second."""
    keys = [f"huge-{number}" for number in range(10)]
    await scene.load_sites(keys)
    long = gzip.compress(b'"' + b"a" * 2**30 + b'"', 1)
    nested = b'[{"id": 1, "meta_data": [' + b"{}," * 240_000 + b"{}]}]"
    replies = {
        "gzipped twice": ("gzip, gzip", gzip.compress(long)),
        "20 million values": ("gzip", gzip.compress(b"[" + b"{}," * 20_000_000 + b"{}]")),
        "a string of 1 GB": ("gzip", long),
        "just within the limits": ("gzip", gzip.compress(nested)),
    }

    async def poll() -> None:
        for key in keys:
            await scene.running.api.post(f"/v1/channels/{key}/poll")

    for name, (encoding, body) in replies.items():
        print(f"  {name}, in {len(body):,} bytes")
        for key in keys:
            headers = {"Content-Encoding": encoding, "X-WP-TotalPages": "1"}
            scene.stand_ins.woocommerce.shop(key).blocked["orders"] = Response(body, 200, headers)
        calls = len(scene.stand_ins.woocommerce.calls)
        async with (
            measure.usage_of(scene.running, 0.02) as usage,
            scene.orders(),
            _repeating(poll, 1),
        ):
            await asyncio.sleep(20)
        calls = len(scene.stand_ins.woocommerce.calls) - calls
        print(f"  {calls} replies; the worker had {usage.peak_megabytes['worker']:.0f} MB at most")


async def _polled(scene: Scene, key: str, last: str | None) -> float:
    began = time.monotonic()
    while (await scene.running.api.get(f"/v1/channels/{key}")).json()["last_polled_at"] == last:
        await asyncio.sleep(0.05)
    return time.monotonic() - began


async def uploads(scene: Scene) -> None:
    """50 unsigned uploads of 9 MB are left open. Then come bodies that are costly to refuse."""
    head = b"POST /webhooks/shopify HTTP/1.1\r\nHost: x\r\nContent-Length: 9500000\r\n\r\n"

    async def hold() -> str:
        reader, writer = await asyncio.open_connection("127.0.0.1", scene.running.api.base_url.port)
        try:
            writer.write(head + bytes(9_000_000))
            return (await reader.readline()).split()[1].decode()
        except (OSError, IndexError):
            return "closed"
        finally:
            writer.close()

    # A refused body is in memory for only a part of a second.
    async with measure.usage_of(scene.running, sample_seconds=0.02) as usage, scene.webhooks():
        began = time.monotonic()
        ends = Counter(await asyncio.gather(*(hold() for _ in range(50))))
        print(f"  the uploads, after {time.monotonic() - began:.0f} s: {dict(ends)}")
        for each, times in ((b"{}", 10**7), (b"{}", 990_000), (b'{"a":{}}', 660_000)):
            await scene.put_portfolio(b'{"items":[' + (each + b",") * times + b"{}]}")
    print(f"  the web process had {usage.peak_megabytes['web']:.0f} MB at most")


async def starved_start(scene: Scene) -> None:
    """`sooner up` starts beside 40 processes that spin."""
    await scene.running.up.stop()
    async with AsyncExitStack() as spinning:
        for _ in range(40):
            # Each in a session of its own, since Linux shares the processor out by session.
            spin = [sys.executable, "-c", "while True: pass"]
            spinner = await asyncio.to_thread(subprocess.Popen, spin, start_new_session=True)
            spinning.callback(spinner.wait)
            spinning.callback(spinner.kill)
        began, log = time.monotonic(), scene.running.up.log_path
        await scene.running.up.start()

        async def is_up() -> bool:
            return log.read_text().count("Sooner is up") == 2

        await scene.running.up.wait_until(is_up)
        print(f"  it was up after {time.monotonic() - began:.0f} s")


SCENES = {
    scene.__name__.replace("_", "-"): scene
    for scene in (
        *(locked_channel, portfolio_file, portfolio_put, feed_readers),
        *(dead_shops, huge_replies, uploads, starved_start),
    )
}


async def run(names: list[str]) -> None:
    print(f"On {measure.machine()}")
    for name in names:
        print(f"{name}: {SCENES[name].__doc__}")
        async with sandbox(stand_ins := StandIns(), SETTINGS) as running:
            await (scene := Scene(running, stand_ins)).set_up()
            await SCENES[name](scene)


def main(scenes: list[str] | None = typer.Argument(None)) -> None:  # noqa: B008
    if unknown := set(scenes or ()) - SCENES.keys():
        raise typer.BadParameter(f"{unknown.pop()} is none of {', '.join(SCENES)}.")
    asyncio.run(run(scenes or list(SCENES)))


if __name__ == "__main__":
    typer.run(main)
