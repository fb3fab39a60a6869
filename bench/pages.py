"""How long each page and report takes in a large installation.

python -m bench.pages [--orders 1000000] [--sellers 26000] [--shops 2000]
"""

import asyncio
import statistics
import time
from datetime import UTC, datetime

import httpx
import typer

from bench import measure
from bench.fleet import SAMPLE_SELLER, SAMPLE_SHOP, Fleet
from bench.shops import connect
from cli.demo import shelves
from cli.sandbox import Sandbox, sandbox
from db.database import Database
from db.limits import BULK
from db.polling import gaps
from domain.polling.tiers import Polling
from simulator.ebay.market import Ebay
from simulator.stand_ins import StandIns
from tests.rig import steer
from tests.rig.steer import load_fleet

TRIES = 5
PAGES = (
    *(f"/?last={window}" for window in ("1h", "24h", "7d")),
    *(f"/search?q={words}" for words in ("order-500", "customer-77", "eller-99", "nothing")),
    *(f"/search?q={words}" for words in ("Sam+Smith77", "Sam", "buyer9@example.com", "1Z500")),
    "/orders",
    "/orders?page=9000",
    "/orders?q=Sam",
    "/orders?status=cancelled",
    "/orders?customer=customer-3",
    "/shipments",
    "/shipments?state=failed",
    "/customer?name=customer-3",
    "/orders?customer=Tomer-33",
    "/orders?only=unshipped",
    *(f"/unmatched?{query}" for query in ("", "customer=customer-3", "of=listings")),
    *(f"/listings?{query}" for query in ("", "product=Product-77", "reason=not_listed")),
    "/inventory",
    "/product?name=product-7",
    "/monitors",
    "/troubles",
    "/watches",
    "/restocks",
    "/inbox/refused",
    "/channels",
    "/channels?state=needs_attention",
    "/channels/seller-6",
    "/channels/shop-1",
    "/monitors/{monitor}",
    "/inbox",
    "/endpoints/erp",
    *(f"/v1/reports/{name}" for name in ("wait", "revisit", "calls", "inbox", "drift", "funnel")),
    "/v1/reports/revisit?limit=1000000",
    "/v1/reports/wait?split_at={today}",
    "/v1/why?platform_order_id=order-500",
    "/v1/orders?channel=seller-6",
    "/v1/orders?skip_reason=unreadable",
    "/v1/orders?status=cancelled",
    "/v1/events?limit=1000",
)


async def store_samples(running: Sandbox, stand_ins: StandIns) -> str:
    """One of each thing that is copied, and a monitor, whose key is returned."""
    api = running.api
    (await api.put("/v1/endpoints/erp", json=stand_ins.receiver.endpoint())).raise_for_status()
    sale = stand_ins.ebay.sell(SAMPLE_SELLER)
    await load_fleet(running, stand_ins.ebay, [SAMPLE_SELLER])
    await api.post(f"/v1/channels/{SAMPLE_SELLER}/poll")
    await connect(running, [stand_ins.shopify.shop(SAMPLE_SHOP.partition(".")[0])])
    await shelves.watch(api, stand_ins.rakuten, stand_ins.pager)
    while not (await api.get("/v1/reports/funnel")).json()["orders"]["delivered"]:
        await asyncio.sleep(0.5)
    parcel = {"order": f"order:ebay:{sale.order_id}", "carrier": "UPS", "tracking_number": "1Z"}
    (await api.put("/v1/shipments/sample", json=parcel)).raise_for_status()
    while (await api.get("/v1/shipments/sample")).json()["state"] != "confirmed":
        await asyncio.sleep(0.5)
    return str((await api.get("/v1/monitors")).json()["items"][0]["key"])


async def sum_polls(running: Sandbox) -> None:
    """As the hourly pruning would have."""
    db, more = Database(running.home.published()["database_url"]), True
    while more:
        async with db.transaction(BULK) as tx:
            more = await gaps.sum_hours(tx, Polling(), datetime.now(UTC))
    await db.close()


async def time_page(api: httpx.AsyncClient, path: str, tries: int = TRIES) -> float:
    seconds = []
    for _ in range(tries):
        began = time.monotonic()
        reply = (await api.get(path, follow_redirects=True)).raise_for_status()
        seconds.append(time.monotonic() - began)
        if reply.url.path == "/sign-in":
            raise SystemExit("The session has ended.")
    middle, size = statistics.median(seconds), len(reply.content) / 1000
    print(f"  {path:<42} median {middle:.2f} s, worst {max(seconds):.2f} s, {size:,.0f} kB")
    return max(seconds)


async def run(orders: int, sellers: int, shops: int) -> None:
    stand_ins = StandIns(Ebay(limits={"orders": 10**7, "token": 10**7}))
    async with sandbox(stand_ins, {}) as running, steer.database_of(running) as db:
        api = running.api
        monitor = await store_samples(running, stand_ins)
        # The copies have no credentials to be polled with.
        await steer.pause_schedules(running)
        fleet = Fleet(db, sellers, shops, orders)
        await fleet.fill()
        await fleet.ship()
        await fleet.list_goods()
        await sum_polls(running)
        polls = await db.fetchval("SELECT count(*) FROM polls")
        seen = (await api.get("/v1/reports/funnel?since=2000-01-01")).json()["orders"]["seen"]
        print(f"{seen:,} orders, {sellers:,} eBay channels, {shops:,} shops and {polls:,} polls,")
        print(f"on {measure.machine()}")

        await api.post("/sign-in", data={"key": running.env["SOONER_API_KEY"]})
        paths = [page.format(monitor=monitor, today=time.strftime("%F")) for page in PAGES]
        worst = [await time_page(api, path) for path in paths]
        # A second scrape would be given the first one's answer.
        worst.append(await time_page(api, "/metrics", tries=1))
        print("With every channel overdue")
        await fleet.fall_behind()
        worst += [await time_page(api, path) for path in ("/", "/v1/reports/revisit")]
        print(f"The worst of all: {max(worst):.2f} s")


def main(orders: int = 1_000_000, sellers: int = 26_000, shops: int = 2000) -> None:
    asyncio.run(run(orders, sellers, shops))


if __name__ == "__main__":
    typer.run(main)
