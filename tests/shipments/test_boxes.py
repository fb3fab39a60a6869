"""Further boxes, replacements, untracked post, and one parcel for several orders."""

import pytest

from simulator.shopify.shop import SHIPPING
from simulator.tiktok.orders import new_id
from tests.harness import ago
from tests.shipments.helpers import (
    KINDS,
    NUMBER,
    OTHER_NUMBER,
    OURS,
    OnEbay,
    OnShopify,
    OnTikTok,
    none_twice,
)

THIRD = "1Z999AA10123453333"
CARRYING = [kind for kind in KINDS if kind != "tiktok"]


async def shown(sooner, key):
    return await sooner.get(f"/v1/shipments/{key}")


def lose_a_reply(sold):
    sold.stand_in.lost_replies = 1


@pytest.mark.parametrize("basket", [OURS, OURS | {"TEA": 2}], ids=["ours", "mixed"])
@pytest.mark.parametrize("kind", CARRYING)
async def test_a_further_box_is_told_once_and_counts_no_unit(sooner, kind, basket):
    sold = await KINDS[kind](sooner).place(basket)
    await sold.ship()
    lose_a_reply(sold)

    await sold.ship("box", OTHER_NUMBER, extra=True)

    assert await sold.later("box") == "confirmed"
    await sold.fetch()
    assert (sorted(sold.numbers()), none_twice(sold.mails())) == ([OTHER_NUMBER, NUMBER], True)
    box = await shown(sooner, "box")
    assert (box["extra"], box["lines"], box["warning"]) == (True, [], None)
    assert {sku: n for sku, n in (await sold.units("shipped")).items() if sku in OURS} == OURS


@pytest.mark.parametrize("kind", CARRYING)
async def test_a_further_box_leaves_the_rest_of_the_order_to_ship(sooner, kind):
    sold = await KINDS[kind](sooner).place(OURS)
    await sold.ship(units={"MUG": 1})

    assert await sold.ship("box", OTHER_NUMBER, extra=True) == "confirmed"

    await sold.fetch()
    assert await sold.units() == {"MUG": 2, "JUG": 1}
    assert await sold.ship("rest", THIRD) == "confirmed"


async def test_where_there_is_no_place_for_a_number_it_is_kept_and_that_is_said(sooner):
    sold = await OnTikTok(sooner).place(OURS)
    await sold.ship()

    assert await sold.ship("box", OTHER_NUMBER, extra=True) == "confirmed"

    box = await shown(sooner, "box")
    assert ("has not been told" in box["warning"], box["carrier_sent"]) == (True, None)
    assert (sold.numbers(), await sooner.findings("shipments_warned")) == ([NUMBER], [])


async def test_a_further_box_needs_a_first_and_has_no_lines(sooner, sold):
    assert await sold.refusal(extra=True) == "nothing_shipped"
    assert (await sold.put(extra=True, units={"MUG": 1})).status_code == 422


async def test_a_further_box_follows_its_first_through_a_hold_and_a_failure(sooner):
    sold = await OnEbay(sooner).place()
    sold.stand_in.tracking_numbers[NUMBER] = "another buyer"
    sold.hold()
    await sold.put()
    assert await sold.ship("box", OTHER_NUMBER, extra=True) == "pending: first_box"

    sold.hold(held=False)
    await sold.later()
    assert (await sold.later("box"), sold.told()) == ("failed: first_box_failed", [])

    await sold.ship(number=THIRD)
    assert (await sold.later("box"), sold.numbers()) == ("confirmed", [THIRD, OTHER_NUMBER])


async def test_a_correction_at_shopify_keeps_the_other_boxes_and_their_links(sooner):
    sold = await OnShopify(sooner).place()
    await sold.ship(tracking_url="https://first.example/1")
    await sold.ship("box", OTHER_NUMBER, carrier="Royal Mail", extra=True)

    assert await sold.ship("box", THIRD, carrier="Royal Mail") == "confirmed"

    [parcel] = sold.order.parcels
    assert (parcel.numbers, parcel.url) == ([NUMBER, THIRD], "https://first.example/1")
    assert "royalmail.com" in parcel.more_urls[0]


async def test_no_number_is_added_to_another_suppliers_parcel(sooner):
    sold = await OnShopify(sooner).place()
    await sold.ship()
    sold.stand_in.ship(sold.order, [(sold.order.lines[2], 2)], "UPS", "THEIRS1")

    await sold.ship("box", OTHER_NUMBER, extra=True)

    assert [p.numbers for p in sold.order.parcels] == [[NUMBER, OTHER_NUMBER], ["THEIRS1"]]


@pytest.mark.parametrize("kind", CARRYING)
async def test_untracked_letters_are_each_marked_as_sent_once(sooner, kind):
    sold = await KINDS[kind](sooner).place(OURS)

    for key, units in (("a", {"MUG": 1}), ("b", {"MUG": 1}), ("c", None)):
        lose_a_reply(sold)
        await sold.ship(key, None, units, carrier="Royal Mail 2nd Class")
        assert await sold.later(key) == "confirmed"

    parcels = ({"MUG": 1}, {"MUG": 1}, {"MUG": 1, "JUG": 1})
    told = [(number or None, units) for number, units in sold.told()]
    assert told == sold.expect(*((None, units) for units in parcels))
    assert (await shown(sooner, "a"))["tracking_number"] is None


async def test_a_put_without_a_number_is_untracked_post_at_ebay(sooner):
    sold = await OnEbay(sooner).place(OURS)

    await sooner.call(
        "PUT", "/v1/shipments/letter", {"order": sold.key, "carrier": "Royal Mail 2nd Class"}
    )

    assert (await sold.work("letter"), sold.told()) == ("confirmed", [(None, OURS)])
    assert sold.order.payload["orderFulfillmentStatus"] == "FULFILLED"


async def test_another_suppliers_untracked_parcel_is_not_taken_for_ours(sooner):
    sold = await OnShopify(sooner).place()
    sold.stand_in.ship(sold.order, [(sold.order.lines[2], 2)], "", "")

    assert await sold.ship(number=None) == "confirmed"
    assert sold.told() == [("", {"TEA": 2}), ("", OURS)]


async def test_tiktok_takes_no_untracked_post(sooner):
    assert await (await OnTikTok(sooner).place()).refusal(number=None) == "bad_number"


async def test_a_number_that_is_left_out_is_kept_and_a_sent_letter_gets_none(sooner):
    sold = await OnShopify(sooner).place()
    await sold.ship(units={"MUG": 3})
    await sold.ship("letter", None)

    again = await sooner.call(
        "PUT", "/v1/shipments/parcel", {"order": sold.key, "carrier": "UPS Ground"}
    )

    assert (again["tracking_number"], again["state"]) == (NUMBER, "confirmed")
    assert await sold.refusal("letter", OTHER_NUMBER) == "cannot_correct"
    assert await sold.ship("box", OTHER_NUMBER, extra=True) == "confirmed"


async def test_one_parcel_serves_several_orders_of_a_buyer(sooner, sold):
    other = await type(sold)(sooner).place()
    if isinstance(sold, OnEbay):
        other.order.payload["buyer"] = sold.order.payload["buyer"]
    sold.order.combined_as = other.order.combined_as = "one parcel"

    assert [await sold.ship("a"), await other.ship("b")] == ["confirmed"] * 2
    assert sold.numbers() == other.numbers() == [NUMBER]


async def test_a_package_that_tiktok_has_combined_goes_once_every_order_in_it_has_the_number(
    sooner,
):
    both, package = [await OnTikTok(sooner, region="TH").place(OURS) for _ in range(2)], new_id()
    for sold in both:
        sold.order.combined_as = package
        for unit in sold.order.units:
            unit.package_id = package
    first, second = both

    assert await first.ship("a") == "pending: combined"
    assert await second.ship("b", OTHER_NUMBER) == "pending: combined"
    assert first.told() == second.told() == []

    assert (await second.ship("b"), await first.later("a")) == ("confirmed", "confirmed")
    assert first.told() == second.told() == [(NUMBER, OURS)]


async def test_a_second_tiktok_correction_is_refused_at_once(sooner):
    sold = await OnTikTok(sooner).place(OURS)
    await sold.ship()
    assert await sold.ship(number=OTHER_NUMBER) == "confirmed"

    assert await sold.refusal(number=THIRD) == "cannot_correct"
    assert (await sold.standing(), sold.numbers()) == ("confirmed", [OTHER_NUMBER])


@pytest.mark.parametrize("kind", ["ebay", "shopify", "tiktok", "woo notes"])
async def test_the_sellers_own_entry_ends_a_failed_shipment_and_its_units_stay_gone(sooner, kind):
    sold = await KINDS[kind](sooner).place(OURS)
    await sooner.sql("UPDATE channels SET permissions = '{}'")
    await sooner.call(
        "PUT", "/v1/inventory/mug", {"on_hand": 9, "counted_at": ago(hours=1).isoformat()}
    )
    assert await sold.ship() == "failed: permission_missing"

    sold.ship_as_seller()
    await sold.fetch()

    assert await sold.standing() == "withdrawn: superseded"
    assert await sooner.findings("shipments_failed") == []
    assert (await sooner.get("/v1/inventory/mug"))["available"] == 6
    assert '"parcel"' in (await sooner.command("export", "shipments", "-")).stdout


async def test_a_failed_shipment_whose_number_the_seller_has_typed_is_confirmed(sooner):
    sold = await OnShopify(sooner).place(OURS)
    sold.forbid()
    await sold.ship(number=OTHER_NUMBER)

    sold.stand_in.granted.add(SHIPPING)
    sold.ship_as_seller()
    await sold.fetch()

    assert (await sooner.event_types("shipment."))[-1] == "shipment.confirmed"


async def test_a_cancellation_reaches_a_shipment_that_waits_for_a_permission(sooner, sold):
    await sooner.sql("UPDATE channels SET permissions = '{}'")
    await sold.ship()

    sold.cancel()
    await sold.fetch()

    reasons = [event["data"]["reason"] for event in await sooner.events("shipment.")]
    assert reasons == ["permission_missing", "cancelled"]


@pytest.mark.parametrize("number", [None, NUMBER])
async def test_a_unit_that_the_seller_sent_earlier_is_not_taken_for_ours(sooner, number):
    sold = await OnShopify(sooner).place({"MUG": 2})
    sold.stand_in.ship(sold.order, [(sold.order.lines[0], 1)], "", "")
    await sold.fetch()
    await sooner.sql("UPDATE channels SET permissions = '{}'")
    await sold.ship(number=number)

    for held in (True, False):
        sold.hold(held)
        await sold.fetch()
    await sooner.sql("UPDATE channels SET permissions = NULL")
    assert await sold.standing() == "failed: permission_missing"
    await sooner.call("POST", "/v1/shipments/parcel/retry")

    assert (await sold.work(), sold.order.is_fulfilled) == ("confirmed", True)


async def test_two_letters_whose_replies_are_lost_are_each_told_once(sooner):
    sold = await OnShopify(sooner).place({"MUG": 3})
    sold.stand_in.lost_replies = 2
    for key in "ab":
        await sold.put(key, None, {"MUG": 1})

    for _ in range(4):
        await sold.later("a")

    assert ([await sold.standing(key) for key in "ab"], len(sold.told())) == (["confirmed"] * 2, 2)
