"""Upgrades a clone and its home as a user would, with workflows running, and checks the result.

python -m tests.upgrades.rehearse COMMIT
"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import typer
from temporalio.client import WorkflowExecutionStatus

from cli.sandbox import sandbox
from simulator.shopify.goods import Product
from simulator.stand_ins import StandIns
from simulator.woocommerce import goods as woo
from tests.events.helpers import answering, ids, put_endpoint
from tests.harness import Api, eventually, hold_replies
from tests.monitors.helpers import put_monitor, shelve
from tests.rig import steer
from tests.rig.steer import clone
from tests.upgrades.test_migrations import holds

SELLERS = [f"seller-{number}" for number in range(20)]
SETTINGS = {
    "SOONER_POLLING__TICK_SECONDS": "20",
    "SOONER_POLLING__ACTIVE_EVERY_SECONDS": "40",
    "SOONER_RECONCILE__EVERY_SECONDS": "40",
    "SOONER_DELIVERY__FIRST_RETRY_SECONDS": "20",
    "SOONER_STOP_GRACE_SECONDS": "2",
}
KEPT = ("key", "skip_reason", "status", "total", "ship_to", "created_at")
BROKEN = (WorkflowExecutionStatus.FAILED, WorkflowExecutionStatus.TERMINATED)


def install(checkout, commit):
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=checkout, check=True)
    subprocess.run(["make", "install"], cwd=checkout, check=True, capture_output=True)


async def sell_everywhere(sooner, chance):
    stand_ins = sooner.stand_ins
    shop, site = stand_ins.shopify.shop("shop"), stand_ins.woocommerce.shop("woo")
    sold = [stand_ins.ebay.sell(seller) for seller in chance.sample(SELLERS, 10)]
    site.place(unannounced := woo.Order(paid_at=woo.now()))
    await sooner.send(shop.add(Product()), shop.place(order := shop.order()))
    return [each.order_id for each in (*sold, unannounced, order)]


async def until_imported(sooner, sold):
    async def has_all():
        await asyncio.sleep(1)
        return len(await sooner.events("order.imported")) >= len(sold)

    await eventually(has_all, 300)


async def leave_work_half_done(sooner, running, chance):
    """Returns the orders that were sold meanwhile, and the runs that are open."""
    stand_ins = sooner.stand_ins
    stand_ins.receiver.answer = answering(500)
    sold, calls = await sell_everywhere(sooner, chance), len(stand_ins.ebay.calls)
    await eventually(lambda: len(stand_ins.ebay.calls) > calls + 1)
    runs = (await steer.temporal_of(running)).list_workflows("ExecutionStatus = 'Running'")
    return sold, [run async for run in runs]


async def rehearse(checkout, program):
    stand_ins, chance = StandIns(), random.Random(1)
    async with sandbox(stand_ins, SETTINGS) as running:
        sooner = Api(running.api, stand_ins)
        described = await sooner.get("/openapi.json")
        await put_endpoint(sooner)
        await sooner.connect_shop(import_from=None)
        await sooner.connect_woo("woo", import_from=None)
        for seller in SELLERS:
            await sooner.connect(seller, import_from=None)
        stand_ins.ebay.sell("reseller")
        await sooner.connect("reseller", portfolio_only=True)
        await put_monitor(sooner, *shelve(stand_ins.rakuten, 2), every_seconds=5)
        await until_imported(sooner, sold := await sell_everywhere(sooner, chance))
        await eventually(lambda: sooner.orders(skip_reason="not_in_portfolio"), 300)
        stored = [{name: order[name] for name in KEPT} for order in await sooner.orders()]
        feed = await sooner.get("/v1/events", limit=1000)
        held = [hold_replies(stand_ins.ebay), hold_replies(stand_ins.rakuten)]
        more, open_runs = await leave_work_half_done(sooner, running, chance)
        typer.echo(f"Open at the stop: {dict(Counter(run.workflow_type for run in open_runs))}")

        await running.up.stop()
        for replies in held:
            replies.set()
        stand_ins.receiver.answer = None
        await asyncio.to_thread(install, checkout, "origin/HEAD")
        await running.start()

        assert await sooner.get("/openapi.json") != described
        await until_imported(sooner, sold := [*sold, *more, *await sell_everywhere(sooner, chance)])
        imported = await sooner.events("order.imported")
        assert sorted(event["data"]["platform_order_id"] for event in imported) == sorted(sold)
        assert set(await sooner.event_types()) == {"order.imported"}
        assert holds((await sooner.orders())[: len(stored)], stored)
        assert (await sooner.get("/v1/events", after=feed["next"]))["items"]
        awaited = set(ids(imported))
        await eventually(lambda: awaited.issubset(ids(stand_ins.receiver.accepted())), 300)
        stand_ins.rakuten.stock("shop:1", in_stock=True)
        await eventually(lambda: stand_ins.pager.pages)
        temporal = await steer.temporal_of(running)
        for run in open_runs:
            now = await temporal.get_workflow_handle(run.id, run_id=run.run_id).describe()
            assert now.status not in BROKEN, run.id
        await steer.output_of([program, "privacy", "erase-others"], running.env)
        others = await sooner.orders(skip_reason="not_in_portfolio")
        assert [order["ship_to"] for order in others] == [None]
        findings = json.loads(await steer.output_of([program, "doctor", "--json"], running.env))
        assert [found for found in findings["findings"] if found["level"] == "fault"] == []
        typer.echo(f"Each of {len(sold)} orders was imported once and delivered. No run broke.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        install(checkout := clone(Path(folder) / "sooner"), sys.argv[1])
        with mock.patch("cli.sandbox.SOONER", [program := checkout / ".venv/bin/sooner"]):
            asyncio.run(rehearse(checkout, program))
