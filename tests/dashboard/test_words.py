import re

from simulator.woocommerce import goods as woo
from tests.events.helpers import put_endpoint, send_due
from tests.harness import ago
from tests.monitors.helpers import patrol, put_monitor, shelve
from tests.shipments.helpers import OnEbay, OnShopify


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


async def test_cash_on_delivery_is_not_called_paid(sooner, desk, stand_ins):
    await sooner.connect_woo()
    order = woo.Order(payment_method="cod", paid_at=None)
    stand_ins.woocommerce.shop("shop").place(order)
    await sooner.poll()

    shown = await desk.open(f"/channels/shop/order?id={order.id}")

    assert ("not been paid yet" in shown, "It has been paid" in shown) == (True, False)


async def test_a_shopify_hold_is_no_wait_of_sooners(sooner, desk, shop):
    await sooner.connect_shop()
    shop.place(order := shop.order())
    shop.hold(order)
    await sooner.reconcile()
    shop.release(order)
    await sooner.reconcile()

    assert "no wait is counted" in await desk.open(f"/channels/shop/order?id={order.order_id}")
    assert (await sooner.get("/v1/reports/wait"))["overall"]["orders"] == 0


async def test_a_hold_and_a_new_address_after_the_import_are_in_the_story(sooner, desk):
    sold = await OnShopify(sooner).place()
    for held in (True, False):
        sold.hold(held)
        await sold.fetch()
    sold.order.buyer.street = "7 New Road"
    sold.stand_in.update(sold.order)
    await sold.fetch()

    shown = await desk.open(f"/search?q={sold.key}")

    assert re.search("been put on hold.*hold had been released.*address had been changed", shown)


async def test_orders_that_are_due_come_with_their_deadline_and_the_first_first(sooner, desk, ebay):
    await sooner.connect()
    sales = [ebay.sell("shop") for _ in range(3)]
    await sooner.poll()
    for sale, hours in zip(sales, (2, 9, 5), strict=True):
        due = {"at": ago(hours=hours), "id": sale.order_id}
        await sooner.sql("UPDATE orders SET ship_by = :at WHERE platform_order_id = :id", **due)

    shown = await desk.open("/orders?only=unshipped")

    assert re.search(r"Ship by .*Imported .* 9.*h.* ago .* 5.*h.* ago .* 2.*h.* ago", shown)


async def test_on_a_phone_each_figure_stands_under_its_heading(sooner, desk, ebay):
    await sooner.connect()
    await sooner.poll()
    ebay.sell("shop")
    await sooner.poll()
    await desk.page.set_viewport_size({"width": 320, "height": 568})

    assert re.search(r"1 in all\. Lately .*, p90", await desk.open("/?last=10m"))
    rows = desk.page.locator("section", has_text="Budgets").locator("tr")
    assert [await rows.nth(n).locator("> :visible").count() for n in (0, 1)] == [3, 3]
