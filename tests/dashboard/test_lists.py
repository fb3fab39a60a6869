"""Every list says how long it is, and every count leads to its rows."""

import csv

from simulator.ebay.orders import Item
from tests.dashboard.helpers import copy_rows, kill_a_row, open_desk
from tests.events.helpers import announce, answering, give_up, put_endpoint
from tests.monitors.helpers import look, put_monitor


async def test_a_customer_s_page_has_all_of_their_channels(sooner, desk):
    await sooner.connect("first", customer="Smith & Sons/UK")
    await copy_rows(sooner, "channels", 129, key="'more-' || lpad(n::text, 3, '0')")
    await desk.open("/")

    assert "1 to 100 of 130 channels" in await desk.search("smith & sons/uk")
    rest = await desk.follow("Next")

    assert ("101 to 130 of 130 channels" in rest, "more-129" in rest) == (True, True)


async def test_dismissing_the_only_row_of_the_last_page_shows_the_page_before(sooner, desk, shop):
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)
    await copy_rows(sooner, "inbox", 100, delivery_id="n::text")
    await desk.open("/inbox")
    assert "101 to 101 of 101 rows" in await desk.follow("Last")

    assert "100 rows" in await desk.dismiss()
    assert "1 row" in await desk.follow("ignored")
    assert "There is no shop like" in await desk.type_in("Shop", "another.myshopify.com")


async def test_an_endpoint_s_events_are_paged_and_filtered(sooner, desk):
    await put_endpoint(sooner)
    await announce(sooner, *(f"product:{n}" for n in range(101)))

    assert "1 to 100 of 101 events" in await desk.open("/endpoints/erp")
    assert "product:100" in await desk.follow("Next")
    assert "1 event Event" in await desk.type_in(
        "An order, or part of an event's key", "product:77"
    )


async def test_a_restock_that_is_tried_five_times_counts_once_and_keeps_its_reason(
    start, page, rakuten, pager, namespace
):
    sooner = await start(alerts__tries=1)
    rakuten.stock("shop:1", in_stock=True)
    await put_monitor(sooner, "shop:1")
    pager.faults["phone"].extend([401] * 5)
    for _ in range(5):
        await look(sooner)
    await copy_rows(sooner, "detections", 20, drop_reason="'resale'", code="'shop:2'")

    async with open_desk(sooner, page) as desk:
        await desk.open("/")
        rows = await desk.follow("1 restock not announced")
        assert ("1 detection" in rows, "no target took it. The target answered 401." in rows) == (
            True,
            True,
        )
        await desk.open("/monitors/cards")
        assert "25 detections" in await desk.follow("All 25")
        await look(sooner)
        assert "not announced" not in await desk.open("/")


async def test_each_count_on_the_overview_leads_to_as_many_rows(
    sooner, desk, ebay, receiver, stand_ins
):
    await put_endpoint(sooner)
    receiver.answer = answering(500)
    ebay.sell("seller")
    await sooner.connect("seller")
    await sooner.poll("seller")
    await give_up(sooner)
    await sooner.sql("UPDATE handovers SET imported_at = now() - interval '2 hours'")
    await sooner.connect_woo()
    site = stand_ins.woocommerce.shop("shop")
    for _ in range(3):
        await sooner.post_webhook(site.emit("order.created", {"id": 1}), secret="wrong")
    parked = {"state": "'needs_attention'", "next_poll_at": "NULL"}
    await copy_rows(sooner, "channels", 5, key="'parked-' || n", **parked)
    await copy_rows(sooner, "channels", 1, key="'known'", mode="'paused'", **parked)

    for count, rows in {
        "5 channels to reconnect": "5 channels Channel",
        "And 2 more like it.": "5 findings",
        "3 webhooks refused": "/webhooks/woocommerce/shop "
        "The signature is not that of a WooCommerce channel with this key. 3",
        "1 order not taken": "1 order Order",
        "1 order never taken": "1 order Order",
        "2 events given up for erp": "2 events Event",
    }.items():
        await desk.open("/")
        assert rows in await desk.follow(count)


async def test_orders_are_filtered_as_in_the_api_and_downloaded(sooner, desk, ebay):
    for number in range(102):
        ebay.sell("seller", Item(title="=1+1 Müller"), paid=number > 0)
    ebay.sell("other")
    for key in ("seller", "other"):
        await sooner.connect(key, customer=key)
        await sooner.poll(key)
    assert "1 to 100 of 103 orders" in await desk.open("/orders")

    await desk.page.get_by_label("Imported", exact=False).first.select_option("yes")
    assert "1 to 100 of 101 orders" in await desk.type_in("Customer", "seller")
    async with desk.page.expect_download() as download:
        await desk.page.get_by_text("Download CSV").click()

    text = (await (await download.value).path()).read_text(encoding="utf-8-sig")
    rows, listed = (
        list(csv.DictReader(text.splitlines())),
        await sooner.orders(customer="seller", imported=True),
    )
    assert [row["key"] for row in rows] == [order["key"] for order in listed]
    assert rows[0]["title"] == "'=1+1 Müller"
    assert "The dates are in the wrong order" in await desk.open(
        "/orders?placed_from=2026-02-01&placed_to=2026-01-01"
    )


async def test_a_download_that_is_too_large_is_refused(sooner, browser, ebay, monkeypatch):
    monkeypatch.setattr("web.dashboard.pages.orders.MOST_DOWNLOADED", 1)
    for _ in range(2):
        ebay.sell("shop")
    await sooner.connect()
    await sooner.poll()

    reply = await browser.get("/orders.csv")

    assert (reply.status_code, "sooner export orders" in reply.text) == (422, True)
