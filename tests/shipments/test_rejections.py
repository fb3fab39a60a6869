import pytest

from tests.harness import ago
from tests.inventory.helpers import Wholesaler
from tests.shipments.helpers import OTHER_NUMBER, OURS, OnEbay, OnShopify, OnTikTok, OnWoo


def told(sold):
    """What the seller can see of rejections: Shopify's holds, or WooCommerce's private notes."""
    if isinstance(sold, OnShopify):
        return sold.order.holds
    return [note for note in sold.order.notes if "will not send" in note["note"]]


@pytest.fixture(params=[OnShopify, OnWoo])
async def in_shop(request, sooner):
    return await request.param(sooner).place()


async def test_rejected_units_are_announced_as_not_to_ship_and_the_rest_still_ship(sooner, sold):
    reply = await sold.reject(units={"MUG": 2})
    await sold.rejection()
    await sold.fetch()

    assert reply.status_code == 200
    assert (await sold.units(), await sold.units("rejected")) == ({"MUG": 1, "JUG": 1}, {"MUG": 2})
    assert (await sooner.events())[1]["data"]["lines"][0]["quantity_to_ship"] == 1
    assert await sold.ship() == "confirmed"
    assert sold.told() == sold.expect(("1Z999AA10123456784", {"MUG": 1, "JUG": 1}))
    assert (await sooner.order(sold.order))["amounts"]["refunded"] in ("0.00", None)


async def test_shopify_holds_just_those_units_with_the_reason(sooner):
    sold = await OnShopify(sooner).place()

    await sold.reject(units={"MUG": 2}, reason="bad_address", note="No such street")

    assert (await sold.rejection())["state"] == "confirmed"
    [hold] = sold.order.holds
    assert (hold.reason, hold.notes) == ("INCORRECT_ADDRESS", "No such street")
    assert [sold.order.fulfillable(line) for line in sold.order.lines] == [1, 1, 2]


async def test_woocommerce_gets_one_private_note_as_text_and_keeps_its_status(sooner):
    sold = await OnWoo(sooner).place()

    await sold.reject(note="<b>Back</b> in May")

    assert (await sold.rejection())["state"] == "confirmed"
    [note] = sold.order.notes
    assert "3 x Enamel mug, 1 x Enamel mug (out of stock). &lt;b&gt;Back" in note["note"]
    assert (note["customer_note"], sold.order.mails, sold.order.status) == (False, [], "processing")


@pytest.mark.parametrize("kind", [OnEbay, OnTikTok])
async def test_elsewhere_nothing_is_written_and_the_story_says_so(sooner, stand_ins, kind):
    sold = await kind(sooner).place()
    calls = len(stand_ins.ebay.calls), len(stand_ins.tiktok.calls)

    await sold.reject()

    assert (await sold.rejection())["state"] == "recorded"
    assert (len(stand_ins.ebay.calls), len(stand_ins.tiktok.calls)) == calls
    story = " ".join((await sooner.command("why", sold.order.order_id)).stdout.split())
    assert "out of stock" in story
    assert "Nothing was written to the shop" in story


async def test_a_lost_reply_and_a_repeated_put_tell_the_seller_once(in_shop):
    in_shop.stand_in.lost_replies = 1
    await in_shop.reject(units={"JUG": 1})
    assert (await in_shop.rejection())["state"] == "pending"

    assert (await in_shop.reject(units={"JUG": 1})).status_code == 200

    assert ((await in_shop.rejection())["state"], len(told(in_shop))) == ("confirmed", 1)
    assert await in_shop.units("rejected") == {"JUG": 1}


async def test_units_that_are_refunded_before_the_shop_is_told_hold_no_others(sooner):
    sold = await OnShopify(sooner).place()
    await sold.reject(units={"MUG": 1})
    sold.stand_in.refund(sold.order, line=sold.order.lines[0])

    await sold.rejection()
    await sold.fetch()

    assert (sold.order.holds, await sold.units()) == ([], {"MUG": 2, "JUG": 1})


async def test_a_shop_that_may_not_be_written_to_raises_an_alert_and_a_put_tries_again(sooner):
    sold = await OnWoo(sooner).place()
    sold.forbid()
    await sold.reject()
    assert ((await sold.rejection())["state"], await sold.units()) == ("failed", {})
    assert "rejections_failed" in await Wholesaler(sooner).findings()

    sold.stand_in.may_write = True
    await sold.reject()

    assert (await sold.rejection())["state"] == "confirmed"
    assert "rejections_failed" not in await Wholesaler(sooner).findings()


async def test_it_ends_the_alert_for_an_overdue_order(sooner, ebay):
    ebay.clock_ahead = ago(hours=45) - ago()
    sold, us = await OnEbay(sooner).place(), Wholesaler(sooner)
    ebay.clock_ahead *= 0
    await sold.put(units={"MUG": 3})
    assert "orders_unshipped" in await us.findings()

    await sold.reject()

    assert "orders_unshipped" not in await us.findings()


@pytest.mark.parametrize(("reason", "available"), [("out_of_stock", 7), ("bad_address", 10)])
async def test_only_out_of_stock_keeps_its_units_off_sale_until_a_count(sooner, reason, available):
    await (us := Wholesaler(sooner)).state(mug=10)
    sold = await OnEbay(sooner).place()

    await sold.reject(reason=reason)

    assert await us.available("mug") == available
    await us.state(mug=4)
    assert await us.available("mug") == 4


async def test_a_unit_is_shipped_or_rejected_and_never_both(sooner):
    sold = await OnEbay(sooner).place()
    await sold.ship(units={"MUG": 2})
    await sold.reject(units={"JUG": 1})

    replies = [
        await sold.reject("more", {"MUG": 2}),
        await sold.reject("theirs", {"TEA": 1}),
        await sold.reject("short", {"MUG": 1}),
        await sold.put("jug", OTHER_NUMBER, {"JUG": 1}),
    ]

    assert [reply.status_code for reply in replies] == [409] * 4
    assert replies[2].json()["reason"] == "key_in_use"
    assert await sold.units() == {"MUG": 1}


async def test_one_that_is_taken_back_is_to_ship_again(sooner):
    sold = await OnEbay(sooner).place()
    await sold.reject()
    assert [x["key"] for x in (await sooner.get("/v1/rejections", order=sold.key))["items"]] == [
        "short"
    ]

    await sooner.call("DELETE", "/v1/rejections/short")

    assert (await sold.units(), (await sooner.get("/v1/rejections"))["items"]) == (OURS, [])
    assert (await sooner.events())[-1]["data"]["lines"][0]["quantity_to_ship"] == 3


async def test_its_note_is_erased_with_the_buyer(sooner):
    sold = await OnShopify(sooner).place()
    await sold.reject(reason="bad_address", note="Sam has moved")
    await sold.rejection()

    await sooner.deliver(sold.stand_in.redact_buyer(sold.order.buyer))

    assert "Sam has moved" not in await sooner.everything_stored()
