"""Units that are requested in part, or whose request or fulfillment the merchant undoes."""

from datetime import UTC, datetime, timedelta

from simulator.shopify import requesting
from simulator.shopify.goods import Assigned
from tests.service.helpers import NAME
from tests.shipments.helpers import OTHER_NUMBER, OURS


async def test_a_parcel_without_lines_has_only_what_the_merchant_wants_back(us):
    sale = await us.sell()
    await sale.request({"MUG": 1})
    await sale.merchant(requesting.ask_to_cancel)

    assert await sale.ship() == "confirmed"
    await sale.request()

    assert await sale.units() == {"MUG": 2, "JUG": 1}


async def test_a_parcel_without_lines_has_only_what_the_merchant_took_back(us):
    sale = await us.sell()
    await sale.request({"MUG": 1})
    await sale.merchant(requesting.ask_to_cancel)
    await sale.merchant(requesting.cancel)

    await sale.ship()

    assert await sale.units("held") == {"MUG": 2, "JUG": 1}


async def test_a_second_parcel_does_not_take_units_that_were_never_requested(us):
    sale = await us.sell()
    await sale.request({"MUG": 1})
    await sale.ship()

    await sale.put("second", OTHER_NUMBER)
    await sale.request()

    assert await sale.units() == {"MUG": 2, "JUG": 1}


async def test_a_request_for_what_was_sent_is_rejected_and_says_so(us):
    sale = await us.sell()
    await sale.request()
    await sale.ship()
    sale.order.parcels.clear()
    for line in sale.order.lines:
        line.shipped = 0
    sale.order.assigned.append(Assigned(NAME, sale.by_id(OURS)))
    us.shop.update(sale.order)
    await us.settle()

    await sale.request()

    assert "We have sent these items already" in sale.answers()[-1]
    assert await sale.units() == {}


async def test_the_merchants_cancelled_parcel_takes_nothing_from_our_request(us):
    sale = await us.sell({"MUG": 2}, merchants={"MUG": 1})
    await sale.request()
    us.shop.ship(sale.order, [(sale.order.lines[0], 1)], "UPS", OTHER_NUMBER)
    await us.settle()

    sale.order.parcels.clear()
    sale.order.lines[0].shipped = 0
    us.shop.update(sale.order)
    await us.settle()

    assert await sale.units() == {"MUG": 2}


async def test_only_the_requested_units_of_a_line_can_be_rejected(us):
    sale = await us.sell()
    await sale.request({"MUG": 1})

    refused = await sale.reject("short", {"MUG": 2})

    assert (refused.status_code, await sale.units()) == (409, {"MUG": 1})


async def test_a_late_agreement_to_cancel_does_not_refuse_the_next_request(us):
    sale = await us.sell()
    await sale.request()
    await sale.merchant(requesting.ask_to_cancel)
    await sale.merchant(requesting.cancel)
    await sale.rejected(reason="other")

    await sale.request()

    assert await sale.units() == OURS


async def test_a_corrected_number_mails_no_buyer_whom_the_merchant_wants_left_alone(us):
    sale = await us.sell()
    await sale.request(notify_customer=False)
    await sale.ship()

    assert await sale.ship("parcel", OTHER_NUMBER) == "confirmed"
    assert not sale.mails()


async def test_a_service_takes_over_by_the_time_of_each_request(sooner, us):
    placed = datetime.now(UTC) - timedelta(hours=2)
    await sooner.patch(import_from=placed + timedelta(hours=1))
    sale = await us.sell(created_at=placed)
    assert await sale.reason() == "before_import_from"

    await sale.request()

    assert await sale.units() == OURS


async def test_a_request_that_stays_unpaid_raises_an_alert(sooner, us):
    sale = await us.sell(payment="authorized")
    await sale.request()

    await sooner.sql("UPDATE orders SET waiting_since = waiting_since - interval '25 hours'")

    [finding] = await sooner.findings("requests_waiting")
    assert "Requested, and not paid" in finding


async def test_agreeing_to_cancel_without_lines_rejects_only_what_was_asked_back(us):
    sale = await us.sell()
    await sale.request({"MUG": 3})
    await sale.merchant(requesting.ask_to_cancel)
    await sale.rejected(reason="other")

    await sale.request({"JUG": 1})

    assert await sale.units() == {"JUG": 1}


async def test_a_request_to_cancel_ends_with_its_order(us):
    sale = await us.sell()
    await sale.request()
    await sale.merchant(requesting.ask_to_cancel)
    assert await us.sooner.scalar("SELECT waiting_since FROM orders")

    us.shop.update(sale.order, cancelled_at=datetime.now(UTC))
    await us.settle(poll=True)

    assert (await sale.record())["status"] == "cancelled"
    assert await us.sooner.scalar("SELECT waiting_since FROM orders") is None
    assert await us.sooner.sql("SELECT * FROM answers") == []
