"""Nothing that is broken is green."""

import json

import pytest
from starlette.responses import HTMLResponse
from temporalio.exceptions import ApplicationError

from db.reporting import heartbeats
from tests.events.helpers import announce, put_endpoint, send_due
from tests.harness import ago
from tests.monitors.helpers import look, put_monitor
from tests.shipments.helpers import OnEbay


async def test_shops_that_turn_sooner_away_need_attention(sooner, desk, stand_ins):
    await sooner.connect_woo("walled")
    stand_ins.woocommerce.shop("walled").blocked["orders"] = HTMLResponse("Forbidden", 403)
    for _ in range(3):
        await sooner.request_poll("walled")
        with pytest.raises(ApplicationError):
            await sooner.poll("walled")
    await sooner.connect_shop("frozen")
    stand_ins.shopify.shop("frozen").shut_with = 402
    await sooner.reconcile("frozen")
    await sooner.connect("well")

    assert "2 channels failing" in await desk.open("/")
    assert "2 channels" in await desk.follow("2 channels failing")
    listed = await desk.open("/channels?state=needs_attention")
    assert ("frozen for an unpaid bill" in listed, "403" in listed, "well" in listed) == (
        True,
        True,
        False,
    )
    await desk.open("/channels")
    assert await desk.green() == ["connected"]
    for key in ("walled", "frozen"):
        assert f"{key} failing" in await desk.open(f"/channels/{key}")


async def test_without_a_worker_no_page_looks_well(sooner, desk, rakuten, shop):
    rakuten.stock("shop:1")
    await put_monitor(sooner, "shop:1", every_seconds=5)
    await look(sooner)
    await sooner.connect_shop()
    await sooner.send(shop.place(shop.order()))
    await put_endpoint(sooner)
    await announce(sooner, "product:1")
    async with sooner.services.db.transaction() as tx:
        await heartbeats.expect(tx, sooner.backend.checkup.schedules, ago(minutes=20))
    await sooner.sql("UPDATE inbox SET received_at = :at", at=(then := ago(minutes=20)))
    await sooner.sql("UPDATE patrols SET started_at = :at, finished_at = :at", at=then)
    await sooner.sql(
        "UPDATE watches SET asked_at = :at, state = CAST(:state AS json)",
        at=then,
        state=json.dumps({"seen_at": then.isoformat()}),
    )

    assert "Pending 1 Given up 0" in await desk.open("/endpoints/erp")
    assert (await sooner.get("/v1/endpoints/erp"))["pending"] == 1
    monitor = await desk.open("/monitors/cards")
    assert ("cards urgent stopped" in monitor, "Overdue 1" in monitor, await desk.green()) == (
        True,
        True,
        [],
    )
    assert "shop behind" in await desk.open("/channels/shop")
    assert "schedules have stopped, so this page may be out of date" in await desk.open("/orders")
    await desk.open("/")
    assert "1 watch Item" in await desk.follow("1 watch overdue")


async def test_a_listing_at_a_resale_price_shows_its_verdict_and_is_no_trouble(
    sooner, desk, rakuten
):
    rakuten.stock("shop:1", price=14_800, in_stock=True)
    await put_monitor(sooner, "shop:1")
    await look(sooner)

    shown = await desk.open("/watches")

    assert ("available resale" in shown, "14,800 JPY" in shown, await desk.green()) == (
        True,
        True,
        [],
    )
    assert "Nothing is being dropped" in await desk.open("/")


async def test_an_uninstalled_shop_needs_attention(sooner, desk, shop):
    await sooner.connect_shop()
    await sooner.deliver(shop.uninstall())

    assert (
        "uninstalled"
        in (await desk.open("/channels?state=needs_attention")).partition("1 channel")[2]
    )
    assert "1 channel uninstalled" in await desk.open("/")


@pytest.mark.parametrize("by", ["endpoint", "feed"])
async def test_an_order_is_not_called_taken_while_its_cancellation_is_not(sooner, desk, by):
    async def take():
        if by == "endpoint":
            await send_due(sooner)
        else:
            await sooner.get("/v1/events", after=(await sooner.get("/v1/events"))["next"])

    await put_endpoint(sooner)
    sold = await OnEbay(sooner).place()
    await take()
    sold.cancel()
    await sooner.request_poll()
    await sooner.poll()
    assert "cancellation not taken by your system" in await desk.open(f"/search?q={sold.key}")

    await take()

    await desk.open(f"/search?q={sold.key}")
    assert "taken by your system" in await desk.green()


async def test_an_urgent_monitor_is_late_long_before_it_is_overdue(sooner, desk, rakuten):
    rakuten.stock("shop:1")
    await put_monitor(sooner, "shop:1", every_seconds=5)
    await look(sooner)
    seen = json.dumps({"seen_at": ago(seconds=30).isoformat()})
    await sooner.sql("UPDATE watches SET state = CAST(:state AS json)", state=seen)

    assert ("cards urgent late" in await desk.open("/monitors/cards"), await desk.green()) == (
        True,
        [],
    )
