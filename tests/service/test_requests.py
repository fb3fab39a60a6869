"""Units at our location are ours to ship once the merchant requests them."""

from datetime import UTC, datetime

import pytest

from simulator.shopify import requesting
from simulator.shopify.shop import ANSWERING
from tests.shipments.helpers import NUMBER, OTHER_NUMBER, OURS

ACCEPTED = "AcceptFulfillmentRequest"
NOT_SUPPLIED = "RejectFulfillmentRequest: INELIGIBLE_PRODUCT: We do not supply these items."


async def stock(sooner, product="mug"):
    sums = await sooner.get(f"/v1/inventory/{product}")
    return sums["committed"], sums["reserved"], sums["shipped_since"]


async def count(sooner, product="mug"):
    counted = {"on_hand": 50, "counted_at": datetime.now(UTC).isoformat()}
    await sooner.call("PUT", f"/v1/inventory/{product}", counted)


async def test_an_order_is_reserved_until_it_is_requested_and_then_accepted(sooner, us):
    await count(sooner)
    sale = await us.sell()
    assert (await sale.reason(), await sale.units("held")) == ("not_requested", OURS)
    assert (await sooner.events(), await stock(sooner)) == ([], (0, 3, 0))

    requesting.request(us.shop, sale.order)
    await us.hear()
    assert (await sale.reason(), await sooner.events()) == ("being_accepted", [])
    await us.settle()

    [event] = await sooner.events()
    assert [line["quantity_to_ship"] for line in event["data"]["lines"]] == [3, 1]
    assert (sale.answers(), await stock(sooner)) == ([ACCEPTED], (3, 0, 0))
    assert await sooner.scalar("SELECT count(*) FROM answers") == 0


async def test_an_orders_webhook_alone_imports_nothing(sooner, us):
    us.shop.faults.append(500)

    sale = await us.sell()

    assert (await sale.reason(), await sale.units("held")) == ("not_requested", OURS)


async def test_an_order_that_is_not_routed_yet_is_asked_about_again(sooner, us):
    sale = await us.sell(routed=False)
    assert await sale.reason() == "not_requested"

    sale.order.routed, sale.order.assigned = True, []
    await sooner.make_due("refetch")
    await sooner.refetch()

    assert await sale.reason() == "at_other_location"


async def test_its_parcel_is_reported_from_our_location(sale):
    assert await sale.ship() == "confirmed"

    assert (sale.told(), sale.mails()) == ([(NUMBER, OURS)], [NUMBER])
    assert (await sale.record())["status"] == "shipped"
    assert sale.answers() == [ACCEPTED]


async def test_the_buyer_gets_no_mail_if_the_merchant_asked_for_none(us):
    sale = await us.sell()
    await sale.request(notify_customer=False)

    assert (await sale.ship(), sale.mails()) == ("confirmed", [])


async def test_the_merchants_own_units_are_not_ours_even_on_the_same_line(sooner, us):
    await count(sooner)
    sale = await us.sell({"MUG": 2}, merchants={"MUG": 1, "JUG": 1})
    await sale.request()
    assert (await sale.units(), await sale.units("elsewhere")) == ({"MUG": 2}, {"MUG": 1, "JUG": 1})

    us.shop.ship(sale.order, [(line, 1) for line in sale.order.lines], "UPS", OTHER_NUMBER)
    await us.settle()
    assert (await sale.units(), await stock(sooner)) == ({"MUG": 2}, (2, 0, 0))

    assert await sale.ship() == "confirmed"
    assert sale.told()[-1] == (NUMBER, {"MUG": 2})


async def test_a_refused_parcel_is_not_asked_for_again_when_the_merchant_ships_theirs(us):
    sale = await us.sell({"MUG": 2}, merchants={"MUG": 1})
    await sale.request()
    us.shop.granted.remove(ANSWERING)
    assert await sale.ship() == "failed: permission_missing"

    us.shop.ship(sale.order, [(sale.order.lines[0], 1)], "UPS", OTHER_NUMBER)
    await us.settle()

    assert (await sale.units(), sale.answers()) == ({}, [ACCEPTED])


async def test_our_goods_at_the_merchants_location_raise_an_alert(sooner, us):
    sale = await us.sell({}, merchants=OURS)

    assert await sale.reason() == "at_other_location"
    assert len(await sooner.findings("orders_unshippable")) == 1


async def test_a_part_that_is_requested_is_picked_and_the_rest_waits(us):
    sale = await us.sell()
    await sale.request({"MUG": 1})
    assert (await sale.units(), await sale.units("held")) == ({"MUG": 1}, {"MUG": 2, "JUG": 1})
    assert (await sale.record())["cautions"] == ["partly_not_requested"]

    await sale.ship()
    await sale.request()
    assert await sale.units() == {"MUG": 2, "JUG": 1}
    await sale.ship("second", OTHER_NUMBER)

    assert sale.told() == [(NUMBER, {"MUG": 1}), (OTHER_NUMBER, {"MUG": 2, "JUG": 1})]
    assert sale.answers() == [ACCEPTED] * 2


async def test_a_request_for_nothing_of_ours_is_rejected(sooner, us):
    sale = await us.sell({"TEA": 2})
    await sale.request()

    assert (sale.answers(), await sale.reason()) == ([NOT_SUPPLIED], "not_in_portfolio")
    assert "Example Street" not in await sooner.everything_stored()


async def test_a_request_with_a_foreign_line_is_closed_once_ours_have_gone(us):
    sale = await us.sell({"MUG": 1, "TEA": 2})
    await sale.request()
    us.arrives = lambda: False

    await sale.ship()

    assert sale.told() == [(NUMBER, {"MUG": 1})]
    assert sale.answers() == [ACCEPTED, "Close: We do not supply these items."]


@pytest.mark.parametrize(
    ("details", "reason"),
    [({"test": True}, "OTHER: This is a test"), ({"payment": "voided"}, "PAYMENT_DECLINED")],
)
async def test_a_request_that_will_never_ship_is_rejected(us, details, reason):
    sale = await us.sell(**details)
    await sale.request()

    [answer] = sale.answers()
    assert answer.startswith(f"RejectFulfillmentRequest: {reason}")


async def test_a_request_for_an_unpaid_order_waits_for_the_payment(us):
    sale = await us.sell(payment="pending")
    await sale.request()
    assert (await sale.reason(), sale.answers()) == ("unpaid", [])

    us.arrives = lambda: False
    us.shop.update(sale.order, payment="paid")
    await us.settle(poll=True)

    assert (await sale.units(), sale.answers()) == (OURS, [ACCEPTED])


async def test_a_paid_order_that_nobody_requests_raises_an_alert(sooner, us):
    sale, _ = await us.sell(), await us.sell(payment="pending")
    assert await sooner.findings("requests_waiting") == []

    await sooner.sql("UPDATE orders SET waiting_since = waiting_since - interval '25 h'")
    await sooner.reconcile()
    [alert] = await sooner.findings("requests_waiting")
    assert "Paid, and not requested: 1 order, such as #1001" in alert

    await sale.request()
    assert await sooner.findings("requests_waiting") == []


async def test_sooner_requests_a_paid_order_itself_if_told_to(sooner, us):
    earlier = await us.sell()
    await sooner.patch(request_fulfillment=True, ship_unpaid=["authorized"])
    paid, unpaid = await us.sell(), await us.sell(payment="authorized")

    assert await earlier.units() == await paid.units() == OURS
    assert (unpaid.order.assigned[0].request, await unpaid.reason()) == (
        "UNSUBMITTED",
        "not_requested",
    )
    assert (await paid.ship(), paid.mails()) == ("confirmed", [NUMBER])


async def test_sooner_does_not_request_again_what_the_merchant_took_back(sooner, us):
    await sooner.patch(request_fulfillment=True)
    sale = await us.sell()

    await sale.merchant(requesting.ask_to_cancel)
    await sale.merchant(requesting.cancel)

    assert us.writes().count("SubmitFulfillmentRequest") == 1
    assert await sale.units() == {}


async def test_a_poll_finds_what_no_webhook_told(sooner, us):
    us.arrives = lambda: False
    sale = await us.sell()
    await us.settle(poll=True)
    assert await sale.reason() == "not_requested"

    await sale.request()
    await us.settle(poll=True)
    assert await sale.units() == OURS

    calls = len(sooner.stand_ins.shopify.calls)
    await sooner.poll()
    assert [call.operation for call in sooner.stand_ins.shopify.calls[calls:]] == ["Assigned"]

    for action in (requesting.ask_to_cancel, requesting.cancel, requesting.move_to_merchant):
        action(us.shop, sale.order)
    await us.settle(poll=True)
    assert (await sale.units(), await sale.units("elsewhere")) == ({}, OURS)


async def test_an_acceptance_whose_reply_is_lost_is_not_sent_again(sooner, us):
    sale = await us.sell()
    us.shop.lost_replies = 1

    await sale.request()
    assert await sooner.events() == []
    await us.settle()

    assert (await sale.units(), us.writes().count(ACCEPTED)) == (OURS, 1)


async def test_a_request_that_is_cancelled_just_before_its_acceptance_is_not_imported(sooner, us):
    sale = await us.sell()
    requesting.request(us.shop, sale.order)
    await us.hear()

    async def cancel(call):
        sooner.stand_ins.shopify.before_reply = None
        requesting.cancel(us.shop, sale.order)

    sooner.stand_ins.shopify.before_reply = cancel
    await us.settle()

    assert (await sale.reason(), sale.answers(), await sooner.events()) == ("not_requested", [], [])
    assert await sooner.scalar("SELECT count(*) FROM answers") == 0


async def test_an_answer_that_keeps_failing_raises_an_alert_and_is_not_given_up(sooner, us):
    sale = await us.sell()
    us.shop.granted.remove(ANSWERING)
    await sale.request()
    await sooner.sql("UPDATE answers SET created_at = now() - interval '1 h'")

    [alert] = await sooner.findings("requests_waiting")
    assert f"The app lacks {ANSWERING}" in alert

    us.shop.granted.add(ANSWERING)
    await us.settle()
    assert await sale.units() == OURS


async def test_a_large_order_in_many_requests_is_read_whole(sooner, us):
    many = {f"SKU-{number}": 1 for number in range(25)}
    await sooner.patch(portfolio_only=False)
    sale = await us.sell(many)
    for sku in [*many][:3]:
        requesting.request(us.shop, sale.order, sale.by_id({sku: 1}))
    await sale.request()

    assert (await sale.units(), sale.answers()) == (many, [ACCEPTED] * 4)
    assert (await sale.ship(), sale.told()) == ("confirmed", [(NUMBER, many)])
