"""What holds of a shipment wherever the order was placed."""

import pytest

from tests.shipments.helpers import NUMBER, OTHER_NUMBER, OURS, none_twice


async def test_only_our_lines_are_told_and_once_however_often_it_is_put(sooner, sold):
    assert await sold.ship() == "confirmed"
    calls = (await sooner.get("/v1/reports/calls"))["budgets"]
    await sold.fetch()

    assert await sold.ship(number="1z 999 aa1 0123 456 784", carrier="ups ground") == "confirmed"

    assert sold.told() == sold.expect((NUMBER, OURS))
    [event] = await sooner.events("shipment.")
    assert (event["type"], event["key"]) == ("shipment.confirmed", "shipment:parcel")
    assert event["data"] == await sooner.get("/v1/shipments/parcel")
    assert (await sooner.order(sold.order))["status"] == "open"
    assert sum(budget["by_job"].get("shipment", 0) for budget in calls) >= 2


@pytest.mark.parametrize("fetched_between", [False, True])
async def test_a_line_can_go_in_several_parcels_and_the_last_takes_what_is_left(
    sold, fetched_between
):
    assert await sold.ship("first", units={"MUG": 2}) == "confirmed"
    if fetched_between:
        await sold.fetch()

    assert await sold.refusal("second", OTHER_NUMBER, {"MUG": 2}) == "more_than_is_left"
    assert await sold.ship("second", OTHER_NUMBER) == "confirmed"

    assert sold.told() == sold.expect((NUMBER, {"MUG": 2}), (OTHER_NUMBER, {"MUG": 1, "JUG": 1}))
    assert await sold.refusal("third", "1Z3") == "nothing_left"


async def test_a_write_whose_reply_is_lost_is_found_and_not_made_again(sooner, sold):
    sold.stand_in.lost_replies = 1

    assert await sold.ship(units={"MUG": 1}) == "pending: outcome_unknown"
    assert (await sooner.api.delete("/v1/shipments/parcel")).json()["reason"] == "already_sent"
    assert await sold.later() == "confirmed"

    assert sold.told() == sold.expect((NUMBER, {"MUG": 1}))
    assert none_twice(sold.mails())


@pytest.mark.parametrize(
    ("happening", "reason"),
    [
        ("cancel", "cancelled"),
        ("ship_as_seller", "shipped_by_seller"),
        ("refund_the_jug", "lines_changed"),
        ("delete", "order_gone"),
        ("forbid", "permission_missing"),
    ],
)
async def test_every_failure_writes_nothing_and_is_told_everywhere(sooner, sold, happening, reason):
    await sold.put()
    getattr(sold, happening)()
    before = sold.told()

    assert await sold.work() == f"failed: {reason}"

    [event] = await sooner.events("shipment.")
    story = await sooner.get("/v1/why", platform_order_id=sold.key)
    assert (event["type"], event["data"]["reason"]) == ("shipment.failed", reason)
    assert any(event["data"]["message"] in line for line in story["story"])
    assert 'sooner_troubles{kind="shipments_failed"} 1' in (await sooner.api.get("/metrics")).text
    assert (sold.told(), (await sooner.channel())["state"]) == (before, "connected")


async def test_it_waits_through_a_hold(sold):
    sold.hold()
    await sold.fetch()

    assert await sold.ship() == "pending: on_hold"
    assert sold.told() == []
    sold.hold(False)

    assert await sold.later() == "confirmed"
    assert sold.told() == sold.expect((NUMBER, OURS))


@pytest.mark.parametrize("lost_replies", [0, 1, 2])
async def test_a_changed_number_is_corrected_where_the_platform_can(sooner, sold, lost_replies):
    await sold.ship()
    assert await sold.refusal(units={"MUG": 1}) == "already_sent"
    if not sold.corrects:
        assert await sold.refusal(number=OTHER_NUMBER) == "cannot_correct"
        return
    sold.stand_in.lost_replies = lost_replies

    await sold.ship(number=OTHER_NUMBER)
    await sold.later()

    assert await sold.later() == "confirmed"
    # A note has been mailed, and stays.
    kept = [(NUMBER, None)] if getattr(sold.order, "notes", None) else []
    assert sold.told() == [*kept, *sold.expect((OTHER_NUMBER, OURS))]
    assert none_twice(sold.mails())
    assert await sooner.event_types("shipment.") == ["shipment.confirmed"] * 2
