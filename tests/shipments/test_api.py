import asyncio

import pytest

from tests.connecting.helpers import connected
from tests.harness import SUPPORT_KEY, ago, bearer, instant
from tests.shipments.helpers import NUMBER, OTHER_NUMBER, OURS, OnEbay, OnShopify


@pytest.fixture
async def sold(sooner):
    return await OnEbay(sooner).place()


async def test_what_is_known_to_be_wrong_is_refused_by_name_before_any_call(sooner, sold, ebay):
    theirs = await OnEbay(sooner, "other").place({"TEA": 1})
    shadowed = await OnEbay(sooner, "shadowed").place(mode="shadow")
    calls = len(ebay.calls)

    assert await sold.refusal(order=sold.order.order_id) == "unknown_order"
    assert await sold.refusal(order="order:ebay:\0") == "unknown_order"
    assert await theirs.refusal() == "not_imported"
    assert await shadowed.refusal() == "shadow"
    assert await sold.refusal(units={"TEA": 1}) == "anothers_line"
    assert await sold.refusal(units={"7": 1}) == "unknown_line"
    assert await sold.refusal(units={"MUG": 4}) == "more_than_is_left"
    assert (
        await sold.refusal(lines=[{"line_id": sold.lines["MUG"], "quantity": 2}] * 2)
        == "more_than_is_left"
    )
    assert await sold.refusal(number="AB/12") == "bad_number"
    assert await sold.refusal(shipped_at=ago(days=-30).isoformat()) == "bad_date"
    for fields in ({"lines": []}, {"number": " - "}, {"tracking_url": "javascript:1"}, {"to": "x"}):
        assert (await sold.put(**fields)).status_code == 422
    assert (len(ebay.calls), (await sooner.get("/v1/shipments"))["items"]) == (calls, [])

    sold.cancel()
    await sold.fetch()
    assert await sold.refusal() == "cancelled"
    await sooner.call("DELETE", "/v1/channels/shop", force=True)
    assert await sold.refusal() == "channel_closed"


async def test_a_channel_that_takes_every_order_ships_every_line(sooner, sold):
    await sooner.patch(portfolio_only=False)

    await sold.ship()

    assert sold.told() == [(NUMBER, OURS | {"TEA": 2})]


async def test_a_key_and_a_number_each_stand_for_one_parcel(sooner, sold):
    other = await OnEbay(sooner, "other").place()
    await sold.put(units={"MUG": 1})

    assert await sold.refusal("second", units={"MUG": 1}) == "number_in_use"
    assert await other.refusal() == "key_in_use"
    await sooner.call("DELETE", "/v1/shipments/parcel")
    assert await other.ship() == "confirmed"
    assert (await sold.work(), sold.told()) == ("confirmed", [])


async def test_of_parcels_that_are_put_at_once_only_one_gets_the_units(sold):
    replies = await asyncio.gather(*(sold.put(f"parcel-{n}", f"1Z{n}") for n in range(8)))

    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7


async def test_a_withdrawn_one_is_not_sent_until_it_is_retried(sooner, sold):
    await sold.put()
    for _ in range(2):
        await sooner.call("DELETE", "/v1/shipments/parcel")

    assert (await sold.ship(), sold.told()) == ("withdrawn", [])
    await sold.put("second", OTHER_NUMBER, {"JUG": 1})
    taken = await sooner.api.post("/v1/shipments/parcel/retry")
    await sooner.call("DELETE", "/v1/shipments/second")
    await sooner.call("POST", "/v1/shipments/parcel/retry")

    assert taken.json()["reason"] == "more_than_is_left"
    assert (await sold.work(), sold.told()) == ("confirmed", [(NUMBER, OURS)])
    for route in (
        sooner.api.delete("/v1/shipments/parcel"),
        sooner.api.post("/v1/shipments/parcel/retry"),
    ):
        assert (await route).json()["reason"] == "already_sent"


async def test_a_number_that_is_refused_can_be_replaced_even_on_ebay(sooner, sold):
    await (await OnEbay(sooner, "other").place()).ship("earlier")

    assert await sold.ship() == "failed: number_refused"
    assert await sold.ship() == "failed: number_refused"
    assert await sold.ship(number=OTHER_NUMBER) == "confirmed"
    assert await sooner.findings("shipments_failed") == []


async def test_without_the_permission_it_goes_on_by_itself_after_a_new_consent(sooner):
    sold = await OnShopify(sooner).place()
    await sooner.sql("UPDATE channels SET permissions = '{}'")

    assert await sold.ship() == "failed: permission_missing"
    assert await sold.refusal("second", OTHER_NUMBER) == "nothing_left"
    await connected(sooner, sold.stand_in)
    assert await sold.standing() == "failed: permission_missing"
    await connected(sooner, sold.stand_in, permissions=["ship"])

    assert (await sold.work(), sold.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_it_waits_while_its_channel_is_stopped_and_fails_when_that_is_closed(
    sooner, sold, ebay
):
    await sooner.patch(mode="paused")
    assert await sold.ship(units={"MUG": 1}) == "pending: channel_stopped"
    await sooner.patch(mode="live")
    assert await sold.work() == "confirmed"

    ebay.withdraw_access("shop")
    assert await sold.ship("second", OTHER_NUMBER) == "pending: channel_stopped"
    assert (await sooner.channel())["state"] == "needs_attention"
    await sooner.call("DELETE", "/v1/channels/shop", force=True)
    assert await sold.later("second") == "failed: channel_closed"


async def test_a_channel_that_has_replaced_the_orders_own_ships_it(sooner, sold):
    await sooner.call("DELETE", "/v1/channels/shop", force=True)
    await sooner.connect("anew", "shop", portfolio_only=True)
    await sooner.poll("anew")

    assert (await sold.ship(), sold.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_a_bare_date_is_not_told_as_earlier_than_the_order(sooner, sold):
    assert await sold.ship(shipped_at=ago(hours=20).isoformat()) == "confirmed"

    assert instant(sold.order.parcels[0]["shippedDate"]) == sold.order.created_at


async def test_a_confirmed_parcel_takes_a_new_time_and_is_not_sent_again(sooner, ebay, sold):
    assert await sold.ship() == "confirmed"
    calls, later = len(ebay.calls), ago()

    shown = (await sold.put(shipped_at=later.isoformat())).json()

    assert (shown["state"], instant(shown["shipped_at"])) == ("confirmed", later)
    assert (await sold.ship(), len(ebay.calls)) == ("confirmed", calls)
    assert await sold.refusal(shipped_at=ago(days=-30).isoformat()) == "bad_date"


async def test_the_list_and_the_report_account_for_each_shipment(sooner, sold):
    await sold.ship("confirmed", "1Z1", {"MUG": 1})
    await sold.put("withdrawn", "1Z2", {"MUG": 1})
    await sooner.call("DELETE", "/v1/shipments/withdrawn")
    sold.refund_the_jug()
    await sold.ship("failed", "1Z3", {"JUG": 1})
    await (await OnEbay(sooner, "other").place()).put("pending")
    await sooner.sql(
        "UPDATE shipments SET created_at = :at, since = :at WHERE key = 'pending'", at=ago(days=9)
    )

    async def keys(**query):
        return [each["key"] for each in (await sooner.get("/v1/shipments", **query))["items"]]

    report = await sooner.get("/v1/reports/shipments")
    states = ["confirmed", "withdrawn", "failed", "pending"]
    assert [report[name] for name in ("total", *states)] == [4, 1, 1, 1, 1]
    assert [await keys(state=state) for state in states] == [[state] for state in states]
    assert (await keys(order=sold.key), await keys(channel="other")) == (states[:3], ["pending"])
    assert await keys(after=(await sooner.get("/v1/shipments", limit=3))["next"]) == ["pending"]
    assert "failed: lines_changed" in (await sooner.command("report", "shipments")).stdout
    [waiting] = await sooner.findings("shipments_waiting")
    assert waiting.startswith("channel other: Waiting: 1 shipment, such as pending.")
    support = await sooner.api.post("/v1/shipments/failed/retry", headers=bearer(SUPPORT_KEY))
    assert support.status_code == 403


async def test_an_order_near_its_time_is_alerted_once_shipments_are_in_use(sooner, sold, ebay):
    ebay.clock_ahead = ago(hours=45) - ago()
    late = await OnEbay(sooner, "late").place()
    ebay.clock_ahead *= 0
    assert await sooner.findings("orders_unshipped") == []

    await sold.put()
    [told] = await sooner.findings("orders_unshipped")
    assert f"1 order. The first is {late.order.order_id}" in told

    await late.put("late")
    assert await sooner.findings("orders_unshipped") == []


@pytest.mark.parametrize("from_file", [False, True])
async def test_erasing_a_shop_erases_its_tracking_numbers(sooner, load, from_file):
    sold = await OnShopify(sooner).place()
    await (load(f"order,carrier,tracking\n{sold.key},ups,{NUMBER}") if from_file else sold.ship())
    assert NUMBER in await sooner.everything_stored()
    await sold.fetch()

    await sooner.deliver(sold.stand_in.uninstall(), sold.stand_in.redact())

    assert NUMBER not in await sooner.everything_stored()


@pytest.mark.parametrize("stored_key", ["key", f"'{NUMBER}-' || order_id"])
async def test_a_file_loaded_again_does_not_bring_back_a_corrected_number(sooner, load, stored_key):
    sold = await OnShopify(sooner).place()
    await load(file := f"order,carrier,tracking\n{sold.key},ups,{NUMBER}")
    await sooner.sql(f"UPDATE shipments SET key = {stored_key}, tracking_number = '1ZRIGHT'")

    assert "0 to send, 1 known already" in (await load(file)).stdout
