"""Each trouble has its button beside it, and only where that can help."""

from tests.dashboard.helpers import kill_a_row, open_desk
from tests.harness import SUPPORT_KEY, ago
from tests.shipments.helpers import NUMBER, OTHER_NUMBER, OURS, OnEbay, OnShopify


async def buttons(desk):
    return await desk.page.locator("td :is(summary, button):visible").all_inner_texts()


async def test_a_refused_number_is_corrected_and_not_retried(sooner, desk, ebay):
    sold = await OnEbay(sooner).place()
    ebay.tracking_numbers[NUMBER] = "another buyer"
    await sold.ship()
    await desk.open("/")
    assert "refused the tracking number" in await desk.follow("1 shipment failed")
    assert await buttons(desk) == ["Correct", "Withdraw"]

    await desk.page.get_by_text("Correct", exact=True).click()
    assert "Corrected." in await desk.type_in("Tracking number", OTHER_NUMBER)

    assert (await sold.work(), sold.told()) == ("confirmed", [(OTHER_NUMBER, OURS)])
    await desk.open("/shipments")
    assert await buttons(desk) == []


async def test_a_held_shipment_is_retried_or_withdrawn_under_its_orders_number(sooner, desk):
    sold = await OnShopify(sooner).place()
    sold.hold()
    await sold.ship()
    assert "parcel #1001" in await desk.open("/shipments")
    assert "being tried again" in await desk.press("Retry")

    await desk.page.get_by_text("Withdraw", exact=True).click()

    assert "Withdrawn." in await desk.press("Yes, withdraw")
    assert await sold.standing() == "withdrawn"


async def test_a_stale_tab_withdraws_no_parcel_that_has_been_relabelled(sooner, desk):
    sold = await OnShopify(sooner).place()
    sold.hold()
    await sold.ship()
    await desk.open("/shipments")
    await sold.put(number=OTHER_NUMBER)

    await desk.page.get_by_text("Withdraw", exact=True).click()

    assert "has changed since" in await desk.press("Yes, withdraw")
    assert (await sold.standing()).startswith("pending")


async def test_orders_from_before_the_connection_are_imported_from_one_of_them_on(
    sooner, desk, shop
):
    orders = [shop.order(created_at=ago(days=days)) for days in (3, 2, 1)]
    for order in orders:
        shop.place(order)
    await sooner.connect_shop(import_from=None)
    await sooner.reconcile()
    assert "before Sooner took over 3" in await desk.open("/channels/shop")
    await desk.open(f"/channels/shop/order?id={orders[1].order_id}")

    await desk.page.get_by_text("Import", exact=True).click()
    assert "imports 2 open orders" in await desk.words()
    await desk.press("Yes, import")

    assert [(await sooner.order(order))["imported"] for order in orders] == [False, True, True]


async def test_reloading_a_links_page_makes_no_other_link(sooner, desk):
    await sooner.connect()
    await desk.open("/channels/shop")
    await desk.press("Link to reconnect")
    made = await desk.page.locator("#link").input_value()

    await desk.page.reload()

    assert await desk.page.locator("#link").input_value() == made
    assert await sooner.scalar("SELECT count(*) FROM consents") == 1
    assert "has no link" in await desk.open("/channels/shop/link?sealed=nonsense")


async def test_a_stale_tab_says_that_it_was_done_already(sooner, desk, shop):
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)
    await desk.open("/inbox")
    await sooner.call("POST", "/v1/inbox/replay")
    await sooner.drain()

    assert "had been done already" in await desk.press("Replay")


async def test_support_is_told_whom_to_ask_for_an_unknown_accounts_link(sooner, page, ebay):
    await sooner.connect()
    ebay.revoke(ebay.refresh_token("shop"))
    await sooner.poll()

    async with open_desk(sooner, page, SUPPORT_KEY) as desk:
        assert "Only an operator can make its link" in await desk.open("/channels/shop")
