"""`quantity_to_ship` is what is left for the user to pick, and each change to it is announced."""

from decimal import Decimal

import pytest

from simulator.ebay.market import Fault
from simulator.ebay.orders import Item
from simulator.woocommerce.shipping import save_fulfillment
from tests.harness import SUPPORT_KEY, ago, bearer
from tests.shipments.helpers import KINDS, OTHER_NUMBER, OURS, OnEbay, OnShopify, OnTikTok, OnWoo


@pytest.fixture(params=KINDS)
async def sold(request, sooner):
    return await KINDS[request.param](sooner).place()


async def last_told(sooner):
    event = (await sooner.events())[-1]
    lines = event["data"]["lines"]
    return event["type"], {x["sku"]: x["quantity_to_ship"] for x in lines if x["quantity_to_ship"]}


async def test_a_parcel_is_announced_before_the_platform_has_it_and_counts_once_after(sooner, sold):
    await sold.put(units={"MUG": 2})
    assert await last_told(sooner) == ("order.updated", {"MUG": 1, "JUG": 1})

    await sold.work()
    await sold.fetch()

    assert await last_told(sooner) == ("order.updated", {"MUG": 1, "JUG": 1})
    assert await sold.units("shipped") == {"MUG": 2}
    assert (await sooner.order(sold.order))["cautions"] == []


async def test_a_withdrawn_parcel_is_to_ship_again(sooner, sold):
    await sold.put()

    await sooner.call("DELETE", "/v1/shipments/parcel")

    assert await last_told(sooner) == ("order.updated", OURS)


async def test_a_new_address_does_not_have_what_has_left_picked_again(sooner):
    sold = await OnWoo(sooner).place()
    await sold.ship()

    await sooner.deliver(sold.stand_in.edit(sold.order, street="7 New Road"))
    await sold.fetch()

    assert (await sooner.events())[-1]["data"]["ship_to"]["line1"] == "7 New Road"
    assert await last_told(sooner) == ("order.updated", {})


@pytest.mark.parametrize(("by_us", "cautions"), [(True, []), (False, ["reopened"])])
async def test_a_reopened_order_has_nothing_to_pick(sooner, by_us, cautions):
    sold = await OnWoo(sooner).place(OURS)
    await sold.ship() if by_us else sold.ship_as_seller()
    await sold.fetch()

    sold.stand_in.edit(sold.order, status="processing")
    await sold.fetch()

    order = await sooner.order(sold.order)
    assert (order["status"], order["cautions"]) == ("open", cautions)
    assert await last_told(sooner) == ("order.updated", {})


async def test_what_the_seller_has_sent_is_not_to_ship(sooner, sold):
    sold.ship_as_seller()
    await sold.fetch()

    assert await last_told(sooner) == ("order.updated", {})


async def test_a_fulfillment_made_in_a_woocommerce_shop_counts_by_its_units(sooner):
    sold = await OnWoo(sooner, has="has_fulfillments").place()
    items = [{"item_id": sold.order.lines[0].id, "qty": 2}]
    body = {"is_fulfilled": True, "meta_data": [{"key": "_items", "value": items}]}

    save_fulfillment(sold.stand_in, sold.order, [], body, notify=False)
    await sold.fetch()

    assert await last_told(sooner) == ("order.updated", {"MUG": 1, "JUG": 1})


async def test_a_woocommerce_order_that_its_seller_has_fulfilled_is_not_picked(sooner):
    sold = await OnWoo(sooner, has="has_fulfillments").place()
    items = [{"item_id": line.id, "qty": line.quantity} for line in sold.order.lines]
    body = {"is_fulfilled": True, "meta_data": [{"key": "_items", "value": items}]}

    save_fulfillment(sold.stand_in, sold.order, [], body, notify=False)
    await sold.fetch()

    assert (sold.order.status, await sold.units()) == ("processing", {})


async def test_nothing_is_to_ship_during_a_hold_or_a_request_to_cancel(sooner, sold):
    for held, to_ship in ((True, {}), (False, OURS)):
        sold.hold(held)
        await sooner.call("POST", f"/v1/orders/{sold.key}/refresh")

        assert (await last_told(sooner))[1] == to_ship
        assert await sold.units("held") == (OURS if held else {})


async def test_a_product_that_is_mapped_after_its_order_is_announced(sooner, sold):
    await sooner.call("PUT", "/v1/channels/shop/portfolio/tea", {"sku": "TEA"})

    assert await last_told(sooner) == ("order.updated", OURS | {"TEA": 2})
    assert "portfolio" not in (await sooner.command("why", sold.order.order_id)).stdout


async def test_a_line_that_fits_two_products_has_its_own_reason_and_an_alert(us, ebay):
    await us.sooner.connect(portfolio_only=True)
    kettles = [{"product": name, "sku": "KETTLE", "listing_id": name} for name in ("old", "new")]
    await us.sooner.set_portfolio(*kettles)
    sale = ebay.sell("shop", Item(sku="KETTLE"))
    await us.sooner.poll()
    assert (await us.sooner.order(sale))["skip_reason"] == "ambiguous_product"
    assert "orders_ambiguous" in await us.findings()

    await us.sooner.set_portfolio(kettles[0])

    assert await last_told(us.sooner) == ("order.imported", {"KETTLE": 1})
    assert "orders_ambiguous" not in await us.findings()


REFUNDS = {
    OnEbay: lambda it: it.order.refund(it.stand_in.now(), Decimal("53.50")),
    OnShopify: lambda it: it.stand_in.refund(it.order, it.order.total),
    OnWoo: lambda it: it.stand_in.edit(it.order, status="refunded", refunded_money=Decimal(50)),
}


@pytest.mark.parametrize("kind", REFUNDS)
@pytest.mark.parametrize(
    ("has_left", "event", "status"),
    [(True, "order.updated", "shipped"), (False, "order.cancelled", "cancelled")],
)
async def test_a_full_refund_cancels_only_what_has_not_left(sooner, kind, has_left, event, status):
    sold = await kind(sooner).place(OURS)
    if has_left:
        await sold.ship()
        await sold.fetch()

    REFUNDS[kind](sold)
    await sold.fetch()

    last = (await sooner.events())[-1]
    assert (last["type"], last["data"]["status"]) == (event, status)
    assert Decimal(last["data"]["amounts"]["refunded"]) >= 50
    assert await sold.units("shipped") == (OURS if has_left else {})


async def test_a_corrected_time_does_not_forget_which_shipped_units_were_refunded(sooner):
    sold = await OnWoo(sooner).place({"MUG": 3})
    await sold.ship()
    await sold.fetch()
    [line] = sold.order.lines
    line.refunded += 1
    sold.stand_in.edit(sold.order)
    await sold.fetch()

    await sold.put(shipped_at=ago().isoformat())
    line.quantity += 1
    sold.stand_in.edit(sold.order, status="processing")
    await sold.fetch()

    assert await last_told(sooner) == ("order.updated", {"MUG": 1})


async def test_a_refused_parcel_has_still_left_and_a_later_one_supersedes_it(sooner):
    sold = await OnTikTok(sooner).place()
    assert (await sold.ship(carrier="Pigeon Post")).startswith("failed")
    assert await sold.units() == {}

    assert (await sold.put("again", OTHER_NUMBER)).status_code == 200

    assert (await sold.standing(), await sold.units("shipped")) == ("withdrawn: superseded", OURS)


async def test_the_last_look_sees_a_cancellation_that_no_poll_has(sooner, sold):
    sold.cancel()
    assert await sold.units() == OURS

    reply = await sooner.api.post(f"/v1/orders/{sold.key}/refresh", headers=bearer(SUPPORT_KEY))

    assert (reply.json()["status"], await last_told(sooner)) == (
        "cancelled",
        ("order.cancelled", {}),
    )
    assert reply.json() == await sooner.get(f"/v1/orders/{sold.key}")


async def test_a_last_look_that_fails_gives_no_old_answer(sooner, ebay):
    sold = await OnEbay(sooner).place()
    ebay.faults["orders"].extend([Fault.SERVER_ERROR] * 5)

    assert (await sooner.api.post(f"/v1/orders/{sold.key}/refresh")).status_code == 503
    for key in ("order:ebay:0", "nonsense", "order:woocommerce:http://a/b:1"):
        assert (await sooner.api.get(f"/v1/orders/{key}")).status_code == 404
        assert (await sooner.api.post(f"/v1/orders/{key}/refresh")).status_code == 404
