"""What is available: the count, less what orders have taken."""

from datetime import datetime

import pytest

from db import retention
from simulator.resellers import KINDS
from tests.harness import ago
from tests.units.shops import place


async def sum_for(us, product="MUG"):
    stock = await us.sooner.get(f"/v1/inventory/{product}")
    return [stock[x] for x in ("on_hand", "committed", "reserved", "shipped_since", "available")]


async def sold_on(us, reseller, basket, **options):
    await us.hear_of(placed := place(reseller, basket, **options))
    placed.key = (await us.sooner.order(placed.order))["key"]
    return placed


async def ship(us, placed, units, **fields):
    [line] = (await us.sooner.order(placed.order))["lines"]
    parcel = {"order": placed.key, "carrier": "UPS", "tracking_number": "1Z999AA10123456784"}
    parcel["lines"] = [{"line_id": line["line_id"], "quantity": units}]
    await us.sooner.call("PUT", "/v1/shipments/parcel", parcel | fields)


async def prune(us, days_on):
    s = us.sooner.services
    await retention.prune_once(s.db, s.settings.retention, s.settings.polling, ago(days=-days_on))


@pytest.fixture
async def woo(us):
    return await us.enrol("woocommerce")


@pytest.mark.parametrize("kind", KINDS)
async def test_held_units_are_off_sale_everywhere_until_their_order_is_cancelled(us, kind):
    seller, other = await us.enrol(kind), await us.enrol("woocommerce", "other")
    await us.have(MUG=6)

    placed = await sold_on(us, seller, {"MUG": 6}, paid=False)
    await us.overnight()
    await us.have(MUG=6)
    assert await sum_for(us) == [6, 0, 6, 0, 0]
    assert (seller.shows()["MUG"], other.shows()["MUG"]) == (0, 0)

    placed.cancel()
    await us.hear_of(placed)
    await us.later()
    assert (seller.shows()["MUG"], other.shows()["MUG"]) == (6, 6)


async def test_a_reservation_lapses_and_an_imported_order_does_not(us, woo):
    await us.state(MUG=6)
    await sold_on(us, woo, {"MUG": 1})
    await sold_on(us, woo, {"MUG": 2}, paid=False)

    await prune(us, 13)
    assert await sum_for(us) == [6, 1, 2, 0, 3]
    await prune(us, 15)
    await us.settle()
    assert (await sum_for(us), woo.shows()["MUG"]) == ([6, 1, 0, 0, 5], 5)


@pytest.mark.parametrize("status", ["failed", "checkout-draft"])
async def test_a_failed_payment_or_a_draft_reserves_nothing(us, woo, status):
    await us.state(MUG=6)
    placed = place(woo, {"MUG": 2}, paid=False)
    placed.sent = [woo.shop.edit(placed.order, status=status)]

    await us.hear_of(placed)

    assert await us.available() == 6


async def test_the_sum_names_its_orders_and_a_count_covers_only_what_had_left(us, woo):
    first, unpaid = (
        await sold_on(us, woo, {"MUG": 4}),
        await sold_on(us, woo, {"MUG": 1}, paid=False),
    )
    counted_at = ago()
    await ship(us, first, 3)

    await us.state(counted_at, MUG=10)

    assert await sum_for(us) == [10, 1, 1, 3, 5]
    assert (await us.sooner.get("/v1/inventory/MUG"))["orders"] == [
        {"order": unpaid.key, "committed": 0, "reserved": 1, "shipped_since": 0},
        {"order": first.key, "committed": 1, "reserved": 0, "shipped_since": 3},
    ]
    await us.state(MUG=7)
    assert await sum_for(us) == [7, 1, 1, 0, 5]


async def test_a_parcel_that_is_reported_late_is_not_taken_off_a_count_that_lacks_it(us, woo):
    placed, left_at = await sold_on(us, woo, {"MUG": 4}), ago()
    await us.state(MUG=6)

    await ship(us, placed, 4, shipped_at=left_at.isoformat())

    assert await sum_for(us) == [6, 0, 0, 0, 6]


async def test_a_corrected_time_moves_a_parcel_to_the_other_side_of_a_count(us, woo):
    placed, left_at = await sold_on(us, woo, {"MUG": 4}), ago()
    await us.state(MUG=6)
    await ship(us, placed, 4)
    assert await us.available() == 2

    for time, available in ((left_at, 6), (ago(), 2)):
        await ship(us, placed, 4, shipped_at=time.isoformat())

        shown = (await us.sooner.get("/v1/shipments/parcel"))["shipped_at"]
        assert (datetime.fromisoformat(shown), await us.available()) == (time, available)


async def test_a_day_with_no_time_corrects_only_a_parcel_of_another_day(us, woo):
    await us.state(MUG=10)
    await ship(us, placed := await sold_on(us, woo, {"MUG": 4}), 4)
    before = await us.sooner.get("/v1/shipments/parcel")

    for day in (before["shipped_at"][:10], ago(days=-2).date()):
        await ship(us, placed, 4, shipped_at=f"{day}T00:00:00Z")
        assert await us.sooner.get("/v1/shipments/parcel") == before

    await ship(us, placed, 4, shipped_at=f"{ago(days=2).date()}T00:00:00Z")
    placed_at = (await us.sooner.order(placed.order))["platform_order_created_at"]
    assert (await us.sooner.get("/v1/shipments/parcel"))["shipped_at"] == placed_at
    assert await us.available() == 6


async def refusal(us, placed, key="parcel", **fields):
    parcel = {"order": placed.key, "carrier": "UPS", "tracking_number": "1Z999AA10123456795"}
    reply = await us.sooner.api.put(f"/v1/shipments/{key}", json=parcel | fields)
    return reply.json()["reason"]


@pytest.mark.parametrize("kind", KINDS)
async def test_a_parcel_that_a_cancellation_overtook_stays_off_sale_until_a_count(us, kind):
    await us.state(MUG=10)
    placed = await sold_on(us, await us.enrol(kind), {"MUG": 4})
    placed.cancel()
    await us.hear_of(placed)
    assert await us.available() == 10
    told = await us.sooner.get("/v1/events")

    for key in ("parcel", "parcel", "the-carriers-row"):
        assert (await refusal(us, placed, key), await us.available()) == ("cancelled", 6)

    assert await us.sooner.get("/v1/events") == told
    await us.state(MUG=10)
    assert (await refusal(us, placed), await us.available()) == ("cancelled", 10)


async def test_a_refused_parcel_takes_only_those_of_its_units_that_were_refunded(us, woo):
    await us.state(MUG=10)
    placed = await sold_on(us, woo, {"MUG": 4})
    [line] = (await us.sooner.order(placed.order))["lines"]
    five = [{"line_id": line["line_id"], "quantity": 5}]
    assert await refusal(us, placed, lines=five) == "more_than_is_left"
    assert await sum_for(us) == [10, 4, 0, 0, 6]
    placed.refund("MUG", 1)
    await us.hear_of(placed)

    assert await refusal(us, placed, lines=five) == "more_than_is_left"

    assert await sum_for(us) == [10, 3, 0, 1, 6]
    await ship(us, placed, 3)
    assert await sum_for(us) == [10, 0, 0, 4, 6]


async def test_a_second_report_of_a_parcel_takes_no_unit_that_was_refunded_before_it(us, woo):
    await us.state(MUG=10)
    placed = await sold_on(us, woo, {"MUG": 4})
    placed.refund("MUG", 1)
    await us.hear_of(placed)
    await ship(us, placed, 3)

    assert (await refusal(us, placed, "again"), await us.available()) == ("nothing_left", 7)


async def test_a_cancellation_gives_back_only_what_has_not_left(us, woo):
    await us.state(MUG=10)
    await ship(us, placed := await sold_on(us, woo, {"MUG": 4}), 3)

    placed.cancel()
    await us.hear_of(placed)

    assert await us.available() == 7


async def test_a_net_count_allows_for_the_events_up_to_its_cursor_and_for_no_others(us, woo):
    old, cancelled = await sold_on(us, woo, {"MUG": 1}), await sold_on(us, woo, {"MUG": 2})
    cursor = (await us.sooner.get("/v1/events"))["next"]
    await sold_on(us, woo, {"MUG": 4})

    await us.sooner.call("PUT", "/v1/inventory/MUG", {"quantity": 20, "cursor": cursor})
    assert await us.available() == 16

    for _ in range(7):
        old.add("MUG")
    cancelled.cancel()
    await us.hear_of(old, cancelled)
    assert await us.available() == 16 - 7 + 2


async def test_an_order_that_is_first_seen_as_completed_and_is_reopened_counts_once(us, woo):
    placed = place(woo, {"MUG": 2})
    placed.ship_the_rest(None)
    await us.hear_from(woo)
    await us.state(MUG=10)

    placed.reopen()
    await us.hear_from(woo)

    assert await sum_for(us) == [10, 2, 0, 0, 8]


async def test_an_older_count_is_refused_and_a_load_is_whole_unless_it_says_otherwise(us):
    await us.state(MUG=5)
    items = [{"product": product, "on_hand": 1} for product in ("MUG", "JUG")]
    load = {"items": items, "counted_at": ago(hours=1).isoformat()}

    refused = await us.sooner.api.post("/v1/inventory", json=load)
    assert (refused.status_code, refused.json()["products"]) == (409, ["MUG"])
    assert (await us.sooner.api.get("/v1/inventory/JUG")).status_code == 404

    loaded = await us.sooner.call("POST", "/v1/inventory", load | {"skip_refused": True})
    assert (loaded["skipped"], await us.available(), await us.available("JUG")) == (["MUG"], 5, 1)


async def test_overselling_is_announced_once_each_time_that_it_begins(us, woo):
    await sold_on(us, woo, {"MUG": 3})

    for on_hand in (3, 2, 1, 5, 0):
        await us.have(MUG=on_hand)

    told = await us.sooner.events("inventory.oversold")
    assert [(e["key"], e["data"]["available"]) for e in told] == [
        ("inventory:MUG", -1),
        ("inventory:MUG", -3),
    ]


async def test_pruning_keeps_what_a_count_has_yet_to_cover(us, woo):
    await us.state(MUG=10)
    await ship(us, await sold_on(us, woo, {"MUG": 4}), 4)

    await prune(us, 400)
    assert await us.available() == 6

    await us.state(MUG=6)
    await prune(us, 400)
    assert (await us.available(), await us.sooner.sql("TABLE movements")) == (6, [])


async def test_an_old_net_count_that_is_sent_again_does_not_undo_a_stocktake(us, woo):
    old = {"quantity": 11, "cursor": (await us.sooner.get("/v1/events"))["next"]}
    await sold_on(us, woo, {"MUG": 1})
    fresh = {"quantity": 30, "cursor": (await us.sooner.get("/v1/events"))["next"]}
    await us.state(MUG=50)

    replies = [await us.sooner.api.put("/v1/inventory/MUG", json=each) for each in (old, fresh)]

    assert ([reply.status_code for reply in replies], await us.available()) == ([409, 200], 30)


async def test_a_time_in_whole_seconds_is_not_older_than_a_moment_of_that_second(us):
    await us.state(moment := ago(minutes=1).replace(microsecond=700_000), MUG=5)

    await us.state(moment.replace(microsecond=0), MUG=4)

    assert await us.available() == 4
