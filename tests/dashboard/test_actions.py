from playwright.async_api import expect

from tests.dashboard.helpers import form_token, kill_a_row, open_desk, sign_in
from tests.events.helpers import answering, give_up, put_endpoint, send_due, unaccepted
from tests.harness import SUPPORT_KEY, eventually
from tests.shipments.helpers import OnEbay


async def an_order_given_up(sooner):
    await put_endpoint(sooner, types=["order.imported"])
    sooner.stand_ins.receiver.answer = answering(500)
    sale = sooner.stand_ins.ebay.sell("seller")
    await sooner.connect("seller")
    await sooner.poll("seller")
    await give_up(sooner)
    await sooner.sql("UPDATE handovers SET imported_at = now() - interval '2 hours'")
    sooner.stand_ins.receiver.answer = None
    return sale


async def test_dismissing_an_order_asks_first_clears_the_overview_and_can_be_undone(
    sooner, desk, receiver
):
    await an_order_given_up(sooner)
    await desk.open("/endpoints/erp")
    await desk.page.get_by_text("Dismiss", exact=True).click()
    await expect(desk.page.get_by_text("will not be sent this order to ship")).to_be_visible()
    assert len(await unaccepted(sooner)) == 1

    await desk.press("Yes, dismiss")
    overview = await desk.open("/")
    assert (
        "Nothing is late" in overview,
        "Nothing is being dropped" in overview,
        "What is wrong" in overview,
    ) == (True, True, False)
    assert (await sooner.call("POST", "/v1/endpoints/erp/replay"), await unaccepted(sooner)) == (
        {"replayed": 0},
        [],
    )

    await desk.open("/endpoints/erp?state=dismissed")
    await desk.press("Replay")
    await send_due(sooner)
    assert [event["type"] for event in receiver.accepted()] == ["order.imported"]
    assert "Taken by your system 1 Waiting for it 0 Inbox" in await desk.open("/")


async def test_a_double_click_is_no_failure(sooner, desk, shop):
    await an_order_given_up(sooner)
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)
    sold = await OnEbay(sooner, "other").place()
    await sold.put()
    [event, *_], [row] = await unaccepted(sooner), await sooner.rows(state="dead")
    await desk.open("/")
    form = {"token": await desk.page.locator("[name=token]").first.input_value(), "next": "/"}

    for action in (
        *(f"/inbox/{row['id']}/{verb}" for verb in ("dismiss", "replay")),
        *(f"/endpoints/erp/deliveries/{event['id']}/{verb}" for verb in ("dismiss", "replay")),
        "/shipments/parcel/retry",
    ):
        for _ in range(2):
            reply = await desk.page.request.post(desk.url + action, form=form)
            assert (reply.status, 'role="status"' in await reply.text()) == (200, True), action
            await sooner.drain()
            await sold.work()
    assert (await desk.page.request.post(f"{desk.url}/inbox/999/replay", form=form)).status == 404


async def test_a_notice_is_shown_once(sooner, desk):
    await sooner.connect()
    await desk.open("/channels/shop")

    assert "A poll has been asked for." in await desk.press("Poll now")
    await desk.page.reload()

    assert "has been asked for" not in await desk.words()


async def test_a_disabled_endpoint_offers_no_replay(sooner, desk):
    sale = await an_order_given_up(sooner)
    await sooner.sql("UPDATE endpoints SET disabled_at = now()")

    for path in ("/endpoints/erp", f"/search?q={sale.order_id}"):
        assert "given up" in await desk.open(path)
        assert await desk.page.get_by_role("button", name="Replay").count() == 0


async def test_signing_in_again_leads_back_to_where_the_button_was(sooner, desk):
    await sooner.connect()
    await desk.open("/channels?platform=ebay")
    await desk.page.context.clear_cookies()

    assert "nothing was done" in await desk.press("Poll now")
    await desk.sign_in()

    assert desk.path == "/channels?platform=ebay"


async def test_an_unknown_address_is_a_page_for_people_and_json_for_programs(sooner, desk):
    for path in ("/order/1", "/channels/shop/poll"):
        assert "There is no such page." in await desk.open(path)
    assert (await sooner.api.get("/order/1")).json() == {"detail": "Not Found"}


async def test_support_asks_a_shopify_shop_for_an_order_whose_webhook_was_lost(sooner, page, shop):
    await sooner.connect_shop()
    await sooner.reconcile()
    shop.place(shop.order())

    async with open_desk(sooner, page, SUPPORT_KEY) as desk, sooner.working():
        assert "has not seen order #1001" in await desk.open("/channels/shop/order?id=%231001")
        await desk.press("Ask the shop now")
        await eventually(sooner.orders)
        await page.reload()
        assert "(#1001) was imported" in await desk.words()


async def test_support_makes_a_link_by_which_the_seller_reconnects(sooner, page, ebay):
    ebay.sell("seller")
    await sooner.connect("seller")
    await sooner.poll("seller")
    ebay.revoke(ebay.refresh_token("seller"))
    await sooner.poll("seller")

    async with open_desk(sooner, page, SUPPORT_KEY) as desk:
        sooner.stand_ins.register(desk.url)
        assert "1 needs attention" in await desk.open("/customer?name=acme")
        await desk.press("Link to reconnect")
        await page.goto(await page.locator("#link").input_value() + "&seller=seller")

    assert (await sooner.channel("seller"))["state"] == "connected"


async def test_support_gets_no_link_that_would_take_anybody_s_account(sooner):
    await sooner.connect("unknown")
    support = await sign_in(sooner, SUPPORT_KEY)

    reply = await support.post("/channels/unknown/link", data={"token": await form_token(support)})

    assert (reply.status_code, await sooner.scalar("SELECT count(*) FROM consents")) == (403, 0)
