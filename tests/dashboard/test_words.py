import re

from tests.events.helpers import put_endpoint, send_due
from tests.harness import ago
from tests.monitors.helpers import patrol, put_monitor, shelve
from tests.shipments.helpers import OnEbay


async def test_an_order_on_hold_is_called_so(sooner, desk, shop):
    await sooner.connect_shop()
    shop.place(order := shop.order())
    shop.hold(order)
    await sooner.reconcile()

    for path in ("/", "/orders", f"/channels/shop/order?id={order.order_id}"):
        shown = await desk.open(path)
        assert "on hold" in shown.rpartition("#1001")[2] or "#1001 on hold" in shown
    assert "#1001 on hold" in shown


async def test_a_story_runs_in_the_order_of_time_and_no_word_passes_for_the_parcel_s(sooner, desk):
    await put_endpoint(sooner)
    sold = await OnEbay(sooner).place()
    assert "waiting for your system" in await desk.open(f"/search?q={sold.key}")
    await sold.ship()
    await send_due(sooner)
    sold.cancel()
    await sooner.request_poll()
    await sooner.poll()

    shown = await desk.open(f"/search?q={sold.key}")

    story = await desk.page.locator(".story li").all_inner_texts()
    told = [
        "was placed",
        "was paid",
        "first saw",
        "was imported",
        "was confirmed",
        "accepted it",
        "had been cancelled",
    ]
    assert [word for line in story for word in told if word in line] == told
    assert ("taken by your system" in shown, "3 in shipment parcel" in shown) == (True, True)
    assert not re.search("delivered|in flight", shown + await desk.open("/"), re.IGNORECASE)


async def test_a_patrol_whose_worker_was_killed_has_not_overrun(sooner, desk, rakuten):
    await put_monitor(sooner, *shelve(rakuten, 2), every_seconds=60)
    await patrol(sooner, started_at=(began := ago(minutes=10)))
    await sooner.sql(
        "UPDATE patrols SET finished_at = NULL, active_at = started_at + interval '1 s'"
    )
    assert "overruns" not in await desk.open("/monitors/cards")

    await patrol(sooner, started_at=began)
    assert "overruns" not in await desk.open("/monitors/cards")

    await sooner.sql("UPDATE patrols SET finished_at = NULL, idle_seconds = 0")
    assert "overruns" in await desk.open("/monitors/cards")


async def test_yen_have_no_cents_and_the_chart_names_its_zone(sooner, desk, ebay):
    await sooner.connect()
    await sooner.poll()
    sale = ebay.sell("shop")
    sale.payload["pricingSummary"]["total"] = {"value": "14800.0", "currency": "JPY"}
    await sooner.poll()

    assert "14,800 JPY" in await desk.open("/orders")
    assert "Times are UTC" in await desk.open("/")
