"""Backing up and restoring, by the very commands of docs/operate/backups.md."""

import asyncio
import os
import re
import subprocess

import pytest

from cli.embedded.binaries import postgres_bin_dir
from simulator.woocommerce.goods import Order as WooOrder
from simulator.woocommerce.goods import now as woo_now
from tests.events.helpers import send_due
from tests.harness import ROOT

PAGE = (ROOT / "docs/operate/backups.md").read_text()


@pytest.fixture
async def run_documented(embedded, tmp_path):
    path = f"{await postgres_bin_dir(embedded)}:{os.environ['PATH']}"

    async def run(program, url):
        [line] = re.findall(rf"^{program} .*", PAGE, re.M)
        env = {"PATH": path, "SOONER_DATABASE_URL": url}
        await asyncio.to_thread(subprocess.run, line, shell=True, env=env, cwd=tmp_path, check=True)

    return run


async def test_after_a_restore_every_order_is_shipped_once_for_its_key(
    start, new_database, run_documented, ebay, shop, receiver, stand_ins
):
    async def trade(sooner):
        woo = stand_ins.woocommerce.shop("woo")
        sales = [ebay.sell("seller"), shop.order(), WooOrder(paid_at=woo_now())]
        await sooner.deliver(shop.place(sales[1]), woo.place(sales[2]))
        await sooner.poll("seller")
        await send_due(sooner)
        return sales

    lost = await start()
    await lost.call("PUT", "/v1/endpoints/erp", receiver.endpoint())
    await lost.connect("seller")
    await lost.connect_shop()
    await lost.connect_woo("woo")
    saved = await trade(lost)
    await run_documented("pg_dump", lost.env["SOONER_DATABASE_URL"])
    unsaved = await trade(lost)
    cursor = (await lost.get("/v1/events"))["next"]

    await run_documented("pg_restore", url := await new_database(template="template0"))
    restored = await start(database_url=url)
    await restored.reconcile()
    await restored.poll("woo")
    later = await trade(restored)

    imports = [event for event in receiver.accepted() if event["type"] == "order.imported"]
    shipped = {event["key"]: event["data"]["platform_order_id"] for event in imports}
    assert sorted(shipped.values()) == sorted(s.order_id for s in (*saved, *unsaved, *later))
    assert len(imports) == len(shipped) + len(unsaved)
    ids = [delivery.headers["webhook-id"] for delivery in receiver.deliveries]
    assert len(set(ids)) == len(ids)
    refused = await restored.api.get("/v1/events", params={"after": cursor})
    assert (refused.status_code, refused.json()["reason"]) == (410, "restored")


async def test_an_order_cancelled_since_the_backup_is_listed_as_cancelled(
    start, new_database, run_documented, ebay
):
    lost = await start()
    await lost.connect()
    await lost.poll()
    await run_documented("pg_dump", lost.env["SOONER_DATABASE_URL"])
    sale = ebay.sell("shop")
    await lost.poll()
    sale.cancel(ebay.now())

    await run_documented("pg_restore", url := await new_database(template="template0"))
    restored = await start(database_url=url)
    await restored.poll()

    [announced], [listed] = await lost.events(), await restored.orders(skip_reason="cancelled")
    assert listed["key"] == announced["key"]
    assert await restored.events() == []
