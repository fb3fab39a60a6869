"""An open order that nobody has taken can always be sent or dismissed."""

import pytest

from tests.dashboard.helpers import open_desk
from tests.events.helpers import answering, give_up, prune_events, put_endpoint, send_due
from tests.harness import SUPPORT_KEY, ago, bearer


@pytest.fixture
async def sale(sooner, ebay):
    await sooner.connect()
    return ebay.sell("shop")


async def before_the_first_endpoint(sooner):
    await sooner.poll()


async def given_up_by_one_that_was_deleted(sooner):
    await put_endpoint(sooner, "old")
    await sooner.poll()
    sooner.stand_ins.receiver.answer = answering(500)
    await give_up(sooner, "old")
    await sooner.call("DELETE", "/v1/endpoints/old")
    sooner.stand_ins.receiver.answer = None


async def pruned(sooner):
    await sooner.poll()
    await sooner.events()
    await prune_events(sooner)


@pytest.fixture(params=[before_the_first_endpoint, given_up_by_one_that_was_deleted, pruned])
async def key(request, sooner, sale):
    await request.param(sooner)
    await sooner.sql("UPDATE handovers SET imported_at = :at", at=ago(days=40))
    return (await sooner.order(sale))["key"]


async def untaken(sooner):
    keys = [order["key"] for order in (await sooner.get("/v1/untaken"))["items"]]
    assert len(await sooner.findings("orders_not_taken")) == len(keys)
    return keys


async def test_a_peek_marks_nothing_as_taken(sooner, sale):
    await sooner.poll()
    cursor = (await sooner.get("/v1/events"))["next"]
    assert "No endpoint takes" in (await sooner.api.post("/v1/untaken/send")).text

    await sooner.get("/v1/events", after=cursor, peek=True)
    assert len((await sooner.get("/v1/untaken"))["items"]) == 1
    await sooner.get("/v1/events", after=cursor)
    assert (await sooner.get("/v1/untaken"))["items"] == []


@pytest.mark.parametrize("path", ["/v1/untaken/send", "/v1/endpoints/erp/replay"])
async def test_it_is_alerted_until_it_is_sent_and_is_sent_once(sooner, key, receiver, path):
    await put_endpoint(sooner)
    assert await untaken(sooner) == [key]

    await sooner.call("POST", path), await sooner.call("POST", path)
    await send_due(sooner)

    assert [(e["type"], e["key"]) for e in receiver.accepted()] == [("order.imported", key)]
    assert await untaken(sooner) == []


async def test_one_that_was_dismissed_is_sent_only_by_name(sooner, key):
    await put_endpoint(sooner)
    support = await sooner.api.post("/v1/untaken/dismiss", headers=bearer(SUPPORT_KEY))
    unknown = await sooner.api.post("/v1/untaken/dismiss", json={"orders": [key + "0"]})
    assert (support.status_code, unknown.status_code) == (403, 409)

    assert await sooner.call("POST", "/v1/untaken/dismiss") == {"orders": 1}

    assert await untaken(sooner) == []
    assert await sooner.call("POST", "/v1/untaken/send") == {"orders": 0}
    assert await sooner.call("POST", "/v1/untaken/send", {"orders": [key]}) == {"orders": 1}


async def test_one_that_has_ended_is_neither_alerted_nor_sent(sooner, key, sale, ebay):
    sale.cancel(ebay.now())
    await sooner.poll()
    await put_endpoint(sooner)

    assert await untaken(sooner) == []
    assert await sooner.call("POST", "/v1/untaken/send", {"orders": [key]}) == {"orders": 0}


async def test_the_last_word_that_is_sent_of_a_changed_order_is_its_latest(
    sooner, sale, ebay, receiver
):
    await sooner.poll()
    sale.set_cancel_state(ebay.now(), "IN_PROGRESS")
    await sooner.poll()
    await put_endpoint(sooner)

    await sooner.call("POST", "/v1/untaken/send")
    await send_due(sooner), await send_due(sooner)

    assert [event["data"]["status"] for event in receiver.accepted()] == [
        "open",
        "cancel_requested",
    ]


async def test_the_dashboard_has_a_button_for_each(sooner, sale, ebay, page, receiver):
    ebay.sell("shop")
    await sooner.poll()
    await put_endpoint(sooner)

    async with open_desk(sooner, page) as desk:
        await desk.open(f"/channels/shop/order?id={sale.order_id}")
        assert "dismissed" in await desk.dismiss()
        await desk.open("/orders?only=untaken")
        assert "Sent." in await desk.press("Send them all")

    await send_due(sooner)
    [event] = receiver.accepted()
    assert event["data"]["platform_order_id"] != sale.order_id
