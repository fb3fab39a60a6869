"""The user's rejections, and the merchant's cancellations."""

from datetime import UTC, datetime

from simulator.shopify import requesting
from tests.service.test_requests import ACCEPTED, count, stock
from tests.shipments.helpers import NUMBER, OURS

AGREED = "AcceptCancellationRequest"
DECLINED = "RejectCancellationRequest: The parcel has already left."
NO_STOCK = "These items are out of stock."


async def test_a_rejection_of_everything_closes_the_request_with_its_reason(sooner, us, sale):
    assert await sale.rejected(note="Back in May.") == "confirmed"

    assert sale.answers() == [ACCEPTED, f"Close: {NO_STOCK} Back in May."]
    assert (await sale.units("rejected"), await sale.units("held")) == (OURS, {})
    assert "Hold" not in us.writes()


async def test_a_part_that_can_go_still_goes(sooner, sale):
    assert await sale.rejected(units={"MUG": 2}) == "pending"
    assert (await sale.units(), sale.answers()) == ({"MUG": 1, "JUG": 1}, [ACCEPTED])

    assert await sale.ship() == "confirmed"

    assert sale.told() == [(NUMBER, {"MUG": 1, "JUG": 1})]
    assert sale.answers() == [ACCEPTED, f"Close: {NO_STOCK}"]
    assert (await sooner.get("/v1/rejections/short"))["state"] == "confirmed"


async def test_a_request_for_units_that_were_rejected_is_rejected(us):
    sale = await us.sell()
    await sale.request({"MUG": 3})
    await sale.rejected(units={"JUG": 1})

    await sale.request()

    rejected = f"RejectFulfillmentRequest: INVENTORY_OUT_OF_STOCK: {NO_STOCK}"
    assert (sale.answers(), await sale.units()) == ([ACCEPTED, rejected], {"MUG": 3})


async def test_a_rejection_that_is_withdrawn_in_time_closes_nothing(sooner, us, sale):
    await sale.reject()
    await sooner.call("DELETE", "/v1/rejections/short")
    await us.settle()

    assert (sale.answers(), await sale.units()) == ([ACCEPTED], OURS)


async def test_a_cancellation_is_accepted_once_the_user_rejects_the_units(sooner, sale):
    await count(sooner)
    await sale.merchant(requesting.ask_to_cancel)
    last = (await sooner.events())[-1]
    assert (last["type"], last["data"]["status"]) == ("order.updated", "cancel_requested")
    assert (await sale.units(), await sale.units("to_cancel")) == ({}, OURS)
    assert sale.answers() == [ACCEPTED]

    assert await sale.rejected(reason="other") == "confirmed"

    assert sale.answers() == [ACCEPTED, AGREED]
    assert (await sale.units(), await stock(sooner)) == ({}, (0, 0, 0))


async def test_a_cancellation_is_declined_if_the_parcel_has_left(sale):
    await sale.merchant(requesting.ask_to_cancel)

    assert await sale.ship() == "confirmed"

    assert (sale.answers(), sale.told()) == ([ACCEPTED, DECLINED], [(NUMBER, OURS)])


async def test_so_is_one_that_sooner_had_not_heard_of(us, sale):
    us.arrives = lambda: False
    await sale.merchant(requesting.ask_to_cancel)
    assert await sale.ship() == "pending: on_hold"

    await us.settle(poll=True)

    assert (sale.answers(), sale.told()) == ([ACCEPTED, DECLINED], [(NUMBER, OURS)])


async def test_a_cancellation_that_nobody_answers_raises_an_alert(sooner, sale):
    await sale.merchant(requesting.ask_to_cancel)
    await sooner.sql("UPDATE orders SET waiting_since = waiting_since - interval '2 h'")

    [alert] = await sooner.findings("requests_waiting")

    assert "has asked to cancel 1 order" in alert


async def test_one_of_two_requests_is_cancelled_and_the_other_goes(us):
    sale = await us.sell()
    await sale.request({"MUG": 1})
    await sale.request()
    await sale.merchant(requesting.ask_to_cancel, sale.order.assigned[-1])
    assert await sale.units("to_cancel") == {"MUG": 2, "JUG": 1}

    await sale.rejected(units={"MUG": 2, "JUG": 1}, reason="other")
    assert await sale.units() == {"MUG": 1}
    await sale.merchant(requesting.move_to_merchant)

    assert await sale.units() == {"MUG": 1}
    assert sale.answers() == [ACCEPTED, ACCEPTED, AGREED]


async def test_the_merchants_cancelling_without_an_answer_gets_through(sooner, sale):
    await sale.merchant(requesting.ask_to_cancel)
    await sale.merchant(requesting.cancel)

    lines = (await sooner.events())[-1]["data"]["lines"]
    assert [(x["quantity_to_ship"], x["quantity_to_cancel"]) for x in lines] == [(0, 0)] * 2
    assert (await sale.units("held"), sale.answers()) == (OURS, [ACCEPTED])


async def test_a_parcel_that_left_all_the_same_is_not_picked_again(sale):
    await sale.merchant(requesting.ask_to_cancel)
    await sale.merchant(requesting.cancel)
    assert await sale.ship() == "pending: on_hold"

    await sale.request()

    assert (await sale.units(), sale.told()) == ({}, [(NUMBER, OURS)])


async def test_an_order_that_is_taken_back_corrected_and_requested_again_ships(sooner, us, sale):
    await sale.merchant(requesting.ask_to_cancel)
    await sale.rejected(reason="other")
    sale.order.buyer.street = "2 Other Street"
    us.shop.update(sale.order)

    await sale.request()

    assert (await sale.units(), await sale.units("rejected")) == (OURS, {})
    assert (await sooner.events())[-1]["data"]["ship_to"]["line1"] == "2 Other Street"
    assert (await sale.ship(), sale.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_withdrawing_an_old_rejection_leaves_a_later_one_in_force(sooner, sale):
    await sale.rejected()
    await sale.request()
    await sale.reject("again", {"MUG": 2})

    await sooner.call("DELETE", "/v1/rejections/short")

    assert await sale.units() == {"MUG": 1, "JUG": 1}


async def test_a_cancelled_order_is_cancelled_without_a_fetch(sooner, us, sale):
    us.shop.shut_with = 423
    us.shop.update(sale.order, cancelled_at=datetime.now(UTC))
    await us.hear()

    assert (await sooner.event_types())[-1] == "order.cancelled"
