"""Hosts cache replies by URL."""

from contextlib import suppress

import pytest
from starlette.responses import JSONResponse
from temporalio.exceptions import ApplicationError

from tests.inventory.helpers import Wholesaler


@pytest.fixture
async def us(start):
    sooner = await start()
    sooner.backend.signals.wake_soon = lambda *_: None
    return Wholesaler(sooner)


async def test_a_sell_out_and_a_cancellation_get_through_a_page_cache(us):
    reseller = us.reseller("woocommerce", skus=["SHADE"])
    reseller.put_on_sale("LAMP", 0)
    reseller.shop.page_cache = {}
    await us.connect(reseller, ours=["LAMP", "SHADE"])

    await us.have(LAMP=5)
    assert reseller.shows()["LAMP"] == 5
    await us.have(LAMP=0)
    order = reseller.sell("SHADE", 2)
    await us.hear_from(reseller)
    record = await us.sooner.order(order)

    async def ship(number):
        lines = [{"line_id": record["lines"][0]["line_id"], "quantity": 1}]
        parcel = {"order": record["key"], "carrier": "Royal Mail", "tracking_number": number}
        await us.sooner.call("PUT", f"/v1/shipments/{number}", parcel | {"lines": lines})
        await us.tell_the_shops()

    await ship("AB100000001GB")
    reseller.cancel(order)
    await ship("AB100000002GB")

    assert (reseller.shows()["LAMP"], order.status) == (0, "cancelled")
    assert ["AB100000001GB" in mail for mail in order.mails] == [True]
    reads = [call for call in us.sooner.stand_ins.woocommerce.calls if call.method == "GET"]
    assert len(reseller.shop.page_cache) == len(reads)


@pytest.mark.parametrize(("age", "is_refused"), [("0", False), ("600", True)])
async def test_a_reply_that_is_older_than_its_request_is_refused(us, age, is_refused):
    reseller = await us.connect(us.reseller("woocommerce"))
    reseller.shop.faults.append(JSONResponse([], headers={"X-WP-TotalPages": "0", "Age": age}))

    with suppress(ApplicationError):
        await us.hear_from(reseller)

    said = (await us.sooner.channel(reseller.name))["last_error"]
    assert ("from its cache" in (said or "")) == is_refused
