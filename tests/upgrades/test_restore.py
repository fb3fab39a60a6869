"""Backing up and restoring, by the very commands of docs/operating/upgrade-and-restore.md."""

import asyncio
import os
import re
import subprocess
from datetime import datetime

import pytest

from cli.embedded.binaries import postgres_bin_dir
from db import restoring
from simulator.woocommerce.goods import Order as WooOrder
from simulator.woocommerce.goods import now as woo_now
from tests.events.helpers import send_due
from tests.harness import ROOT, ago
from tests.inventory.helpers import Wholesaler
from tests.orders.placing import PLATFORMS, Seller
from tests.shipments.helpers import OnEbay

PAGE = (ROOT / "docs/operating/upgrade-and-restore.md").read_text()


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


@pytest.fixture
async def lost(start):
    sooner = await start()
    sooner.backend.signals.wake_soon = lambda *_: None
    return sooner


@pytest.fixture
def back_up(lost, start, new_database, run_documented):
    """Return the function that restores this backup, and starts a Sooner on it."""

    async def restore():
        await run_documented("pg_restore", url := await new_database(template="template0"))
        restored = await start(database_url=url)
        restored.backend.signals.wake_soon = lambda *_: None
        return restored

    async def back_up():
        await restoring.check(lost.services.db)
        await run_documented("pg_dump", lost.env["SOONER_DATABASE_URL"])
        return restore

    return back_up


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_an_order_imported_and_cancelled_since_is_announced_as_cancelled(
    lost, back_up, platform
):
    await (seller := Seller(lost, platform)).connect()
    await seller.look()
    restore = await back_up()
    (ours, _), (others, _) = seller.place("MUG"), seller.place("TEA")
    await seller.look()
    seller.cancel(ours), seller.cancel(others)

    seller.sooner = restored = await restore()
    await restoring.check(restored.services.db)
    await seller.look(), await seller.look()

    [imported], [cancelled] = await lost.events(), await restored.events()
    assert (cancelled["type"], cancelled["key"]) == ("order.cancelled", imported["key"])


@pytest.mark.parametrize("kind", ["ebay", "shopify", "woocommerce", "tiktok"])
async def test_sold_out_goods_stay_so_until_they_are_counted_again(lost, back_up, kind):
    reseller = await (us := Wholesaler(lost)).enrol(kind)
    await us.have(MUG=8, JUG=8)
    restore = await back_up()
    await us.have(MUG=0)

    us = Wholesaler(restored := await restore())
    await us.send()
    await us.hear_from(reseller)
    await restoring.check(restored.services.db)
    await us.overnight(), await us.later()

    assert reseller.shows() == {"MUG": 0, "JUG": 8, "TEA": 10}
    [alert] = await restored.findings("restored")
    assert "No listing rises for 2 products" in alert
    await us.have(MUG=4, JUG=2)
    assert reseller.shows() == {"MUG": 4, "JUG": 2, "TEA": 10}
    assert "restore" not in str(await restored.faults())


async def test_a_shipment_from_the_backup_waits_for_the_users_word(lost, back_up):
    withdrawn, wanted = [await OnEbay(lost, key).place() for key in ("one", "other")]
    await withdrawn.put("withdrawn"), await wanted.put("wanted")
    restore = await back_up()
    await lost.call("DELETE", "/v1/shipments/withdrawn")

    withdrawn.sooner = wanted.sooner = restored = await restore()
    assert await withdrawn.work("withdrawn") == await wanted.later("wanted") == "pending: restored"
    assert "Waiting for your decision: 2 shipments" in (await restored.faults())["database"]

    await restored.call("DELETE", "/v1/shipments/withdrawn")
    left_at = ago()
    assert await wanted.ship("wanted", shipped_at=left_at.isoformat()) == "confirmed"
    shown = (await restored.get("/v1/shipments/wanted"))["shipped_at"]
    assert datetime.fromisoformat(shown) == left_at
    assert (await withdrawn.later("withdrawn"), withdrawn.told()) == ("withdrawn", [])


@pytest.mark.parametrize(("minutes_gone", "is_restore"), [(1, False), (6, True)])
async def test_a_new_timeline_is_a_restore_unless_it_goes_on_at_once(
    lost, minutes_gone, is_restore
):
    await restoring.check(lost.services.db)
    assert await lost.scalar("SELECT timeline FROM restores") is not None
    await lost.sql(
        "UPDATE restores SET timeline = '1:0', seen_at = :at", at=ago(minutes=minutes_gone)
    )

    await restoring.check(lost.services.db)

    assert bool(await lost.findings("restored")) == is_restore


async def test_a_long_stop_is_no_restore_and_the_command_says_that_there_was_one(lost):
    await restoring.check(lost.services.db)
    await lost.sql("UPDATE restores SET seen_at = :at", at=ago(days=9))
    await restoring.check(lost.services.db)
    assert await lost.findings("restored") == []

    assert "no listing rises" in (await lost.command("restored")).stdout

    assert len(await lost.findings("restored")) == 1
