"""Records this version's histories and rows, which every later version must then take on.

python -m tests.upgrades.record NAME
"""

import asyncio
import json
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from temporalio.client import Client

from cli.embedded.postgres import postgres
from cli.embedded.temporal import temporal
from cli.sandbox import sandbox
from db.shipping import waiting_line
from db.tables import metadata
from domain import work
from domain.work import names
from runtime import settings
from runtime.home import Home
from scheduling.client import connect
from simulator.ebay.market import Fault
from simulator.shopify.goods import Product
from tests.crash import market
from tests.crash.service import Service
from tests.crash.stockroom import Stockroom
from tests.crash.warehouse import Warehouse
from tests.harness import Api, bearer, eventually
from tests.rig import steer
from tests.rig.steer import load_fleet
from tests.upgrades import recordings

SUPPORT_KEY = "the-support-key-of-the-recording"
SETTINGS = market.SETTINGS | {
    "SOONER_SUPPORT_KEY": SUPPORT_KEY,
    "SOONER_SECRET_KEY": recordings.SECRET_KEY,
    "SOONER_RETENTION__PRUNE_EVERY_SECONDS": "10",
    "SOONER_POLLING__POLICY": "adaptive",
    "SOONER_POLLING__FASTEST_EVERY_SECONDS": "10",
    "SOONER_POLLING__SLOWEST_EVERY_SECONDS": "20",
}
# So that a short run shows each workflow continuing as new.
SHORT_HISTORIES = ["--dynamic-config-value=limit.historyCount.suggestContinueAsNew=25"]
SHAPES_A_WORKFLOW = 6
# They name the machine, and a replay does not read them.
LOCAL = {"identity", "stackTrace", "workerVersion", "workerInstanceKey"}


async def live_a_little(running, stand_ins):
    sooner, shops = (
        Api(running.api, stand_ins),
        market.Market(stand_ins, running.api, random.Random(1)),
    )
    await shops.open()
    await sooner.set_portfolio({"product": "mug", "sku": "MUG-BLUE"}, key="seller-1")
    await sooner.call(
        "POST", "/v1/consents", {"platform": "ebay", "customer": "acme", "portfolio_only": False}
    )
    await steer.command(running, "subscribe", "--email=ops@example.com")
    stand_ins.ebay.faults["orders"].extend([Fault.SERVER_ERROR] * 40)
    stand_ins.rakuten.stock("cardshop:0", in_stock=True)
    await (warehouse := Warehouse(shops)).open()
    await (stockroom := Stockroom(shops, bearer(SUPPORT_KEY))).open()
    await (service := Service(shops)).open()
    stand_ins.ebay.lost_replies = 1
    trading = asyncio.gather(
        shops.trade(1), warehouse.trade(0.3), stockroom.trade(0.5), service.trade(0.7)
    )
    for seller in market.SELLERS * 3:
        await sooner.visit(seller)
        await asyncio.sleep(1)
    trading.cancel()
    await asyncio.gather(trading, return_exceptions=True)
    await stand_ins.shopify.courier.finish()
    warehouse.close()
    stockroom.close()
    service.close()
    shops.close()


async def rows_and_answers(running, stand_ins):
    """With the worker stopped, so that nothing moves, and some work is left pending."""
    sooner, up = Api(running.api, stand_ins), running.home.process("up")
    shop, worker = stand_ins.shopify.shop(market.SHOPS[-1]), running.home.process("worker")
    up.suspend()
    try:
        worker.terminate()
        await eventually(lambda: not running.home.process("worker"))
        stand_ins.shopify.courier = None
        await sooner.send(shop.add(Product("Pending")), shop.place(shop.order()))
        answers = [
            {"path": path, "item": item}
            for path in recordings.LISTS
            for item in (await sooner.get(path, limit=1000))["items"]
        ]
        async with steer.database_of(running) as db:
            rows = [{"revision": await db.fetchval("SELECT * FROM alembic_version")}]
            for name in (table.name for table in metadata.sorted_tables):
                found = await db.fetch(f"SELECT row_to_json(it) FROM {name} it")
                rows += [{"table": name, "row": json.loads(row)} for (row,) in found]
    finally:
        up.resume()
    return rows, answers


async def import_by_poll(running, channel, sales):
    async def is_there(sale):
        return (await running.api.get(f"/v1/orders/order:ebay:{sale.order_id}")).is_success

    await steer.command(running, "poll", channel)
    for sale in sales:
        await eventually(partial(is_there, sale), 300)


async def fill_the_line(running, ebay):
    sales = [ebay.sell("evening") for _ in range(2 * waiting_line.FRONT)]
    await load_fleet(running, ebay, ["evening"])
    await import_by_poll(running, "evening", sales)
    rows = [f"{sale.order_id},ups,1ZLINE{number}" for number, sale in enumerate(sales)]
    path = running.home.path / "parcels.csv"
    path.write_text("\n".join(["order_id,carrier,tracking", *rows]))
    await steer.command(running, "import", "shipments", path)
    await eventually(lambda: all(sale.parcels for sale in sales), 300)


async def report_too_late(running, stand_ins):
    """So that an order's ledger has a refused parcel."""
    sale, ebay = stand_ins.ebay.sell("seller-1"), stand_ins.ebay
    await import_by_poll(running, "seller-1", [sale])
    sale.cancel(ebay.now())
    key = f"order:ebay:{sale.order_id}"
    await running.api.post(f"/v1/orders/{key}/refresh")
    parcel = {"order": key, "carrier": "UPS", "tracking_number": "1ZLATE"}
    reply = await running.api.put("/v1/shipments/late", json=parcel)
    assert reply.json()["reason"] == "cancelled"


async def wait_for_a_slot(address, channel):
    """A poll has a timer of its own only where ticks are minutes apart."""
    poll = work.ChannelPoll(channel, datetime.now(UTC) + timedelta(seconds=2))
    client = await connect(address)
    await client.execute_workflow(
        names.POLL_WORKFLOW, poll, id="early", task_queue=names.POLL_QUEUE
    )


async def histories(address):
    """Of each workflow, the shortest run of each shape. Runs that are still open are among them."""
    client, shortest = await Client.connect(address), {}
    async for run in client.list_workflows():
        history = await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
        shapes = shortest.setdefault(run.workflow_type, {})
        shape = frozenset(event.event_type for event in history.events)
        shapes[shape] = min(history, shapes.get(shape, history), key=lambda h: len(h.events))
    return [
        {"id": shapes[shape].workflow_id, "history": scrubbed(shapes[shape].to_json_dict())}
        for _, shapes in sorted(shortest.items())
        for shape in most_significant(list(shapes))
    ]


def most_significant(shapes):
    chosen, shown = [], set()
    while shapes and len(chosen) < SHAPES_A_WORKFLOW:
        shapes.remove(best := max(shapes, key=lambda shape: (len(shape - shown), len(shape))))
        chosen.append(best)
        shown |= best
    return chosen


def scrubbed(value):
    if isinstance(value, list):
        return [scrubbed(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("kind") == "TASK_QUEUE_KIND_STICKY":
        return value | {"name": "sticky"}
    return {name: scrubbed(item) for name, item in value.items() if name not in LOCAL}


async def record(folder, scratch):
    stand_ins, embedded = market.new_stand_ins(), settings.load(from_running=False).embedded
    async with (
        postgres(Home(scratch), embedded, port=0) as database,
        temporal(Home(scratch), embedded, port=0, extra_options=SHORT_HISTORIES) as server,
    ):
        servers = {"SOONER_DATABASE_URL": database.address, "TEMPORAL_ADDRESS": server.address}
        async with sandbox(stand_ins, SETTINGS | servers) as running:
            await live_a_little(running, stand_ins)
            await report_too_late(running, stand_ins)
            rows, answers = await rows_and_answers(running, stand_ins)
            await fill_the_line(running, stand_ins.ebay)
            await wait_for_a_slot(server.address, "evening")
            # More than a page, so that a tier continues as new.
            await load_fleet(running, stand_ins.ebay, [f"more-{n}" for n in range(400)])
            await eventually(lambda: len({c.seller for c in stand_ins.ebay.asked()}) > 400, 300)
            found = await histories(server.address)
    folder.mkdir(parents=True)
    for name, lines in {"rows": rows, "answers": answers, "histories": found}.items():
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        (folder / f"{name}.jsonl").write_text(text)


if __name__ == "__main__":
    if (new := recordings.FOLDER / sys.argv[1]).exists():
        sys.exit(f"{new.name} is recorded already.")
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(record(new, Path(temporary)))
