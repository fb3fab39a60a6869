"""What is particular to TikTok. `tests/shipments` has the rest."""

import gzip
import json

import jsonschema
import pytest

from simulator.tiktok import api
from simulator.tiktok.errors import ApiError
from simulator.tiktok.orders import PROVIDERS, Order, Unit, new_id
from tests.harness import shared_data
from tests.shipments.helpers import NUMBER, OTHER_NUMBER, OURS, OnTikTok, activities


class WithBundles(OnTikTok):
    def _sell(self, basket):
        self.order = Order([Unit("SET", parts=basket) for _ in range(2)], "AWAITING_SHIPMENT")
        self.stand_in.place(self.order)


async def message(sooner):
    return (await sooner.get("/v1/shipments/parcel"))["message"]


async def test_only_a_carrier_that_the_order_allows_is_sent(sooner):
    sold = await OnTikTok(sooner).place()

    assert await sold.ship(carrier="royal mail") == "failed: number_refused"
    assert "allows only: UPS, USPS, FedEx US." in await message(sooner)
    assert await sold.ship(carrier="Fed Ex Ground") == "confirmed"
    assert PROVIDERS[sold.order.units[0].provider_id] == "FedEx US"


async def test_where_tiktok_makes_the_packages_only_whole_ones_of_ours_are_shipped(sooner):
    sold = await OnTikTok(sooner, region="TH").place()
    assert (await sold.ship(), sold.told()) == ("failed: refused", [])
    assert "must split the order" in await message(sooner)

    theirs = new_id()
    for unit in sold.order.units[4:]:
        unit.package_id = theirs
    await sooner.call("POST", "/v1/shipments/parcel/retry")

    assert (await sold.work(), sold.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_an_order_that_lacks_its_invoice_is_waited_for(sooner):
    sold = await OnTikTok(sooner, region="BR").place(OURS)
    sold.order.more["need_upload_invoice"] = "NEED_INVOICE"
    assert await sold.ship() == "pending: on_hold"

    sold.order.more["need_upload_invoice"] = "INVOICE_UPLOADED"
    assert await sold.later() == "confirmed"


@pytest.mark.parametrize(
    ("number", "ending"), [(NUMBER, "confirmed"), (OTHER_NUMBER, "failed: shipped_by_seller")]
)
async def test_already_shipped_is_settled_by_reading_whose_parcel_it_was(sooner, number, ending):
    sold, steps = await OnTikTok(sooner).place(OURS), activities(sooner)
    await sold.put()
    intent = await steps.read(sold.ref.id)
    sold.stand_in.ship(sold.order, sold.order.units, number)

    assert (await steps.write(intent)).reason == "outcome_unknown"
    assert await sold.later() == ending


@pytest.mark.parametrize(
    ("code", "standing"),
    [
        (21011007, "pending: on_hold"),
        (21001028, "pending: platform_unavailable"),
        (21011025, "failed: number_refused"),
    ],
)
async def test_a_write_that_tiktok_plainly_turns_away_leaves_no_doubt(sooner, code, standing):
    sold = await OnTikTok(sooner).place()
    sold.stand_in.faults += [None, None, ApiError(code, "No")]

    assert await sold.ship() == standing
    assert (await sooner.api.delete("/v1/shipments/parcel")).status_code == 204


async def test_a_correction_after_the_sellers_own_fails_with_the_reason(sooner):
    sold = await OnTikTok(sooner).place(OURS)
    await sold.ship()
    sold.order.corrected.add(sold.order.units[0].package_id)

    assert await sold.ship(number=OTHER_NUMBER) == "failed: refused"
    assert ("only once" in await message(sooner), sold.told()) == (True, [(NUMBER, OURS)])


async def test_a_bundle_that_is_picked_as_its_parts_is_shipped_as_whole_units(sooner):
    sold = await WithBundles(sooner).place(OURS)
    picked = {
        line["sku"]: line["quantity_to_ship"] for line in (await sooner.order(sold.order))["lines"]
    }
    assert picked == {"SET": 0, "MUG": 6, "JUG": 2}

    assert await sold.ship(units={"MUG": 3}) == "failed: refused"
    sold.stand_in.lost_replies = 1
    await sold.ship(units=OURS)
    assert await sold.later() == "confirmed"
    assert await sold.ship("second", OTHER_NUMBER) == "confirmed"

    assert sold.told() == [(NUMBER, {"SET": 1}), (OTHER_NUMBER, {"SET": 1})]


async def test_a_bundle_with_another_suppliers_part_is_not_marked_as_shipped(sooner):
    sold = await WithBundles(sooner).place()

    assert (await sold.ship(), sold.told()) == ("failed: refused", [])


def strict(schema):
    """The specification forbids no name, so a misspelt one would pass."""
    if "properties" in schema:
        fields = {name: strict(each) for name, each in schema["properties"].items()}
        return schema | {"properties": fields, "additionalProperties": False}
    return schema | ({"items": strict(schema["items"])} if "items" in schema else {})


async def test_every_request_and_every_reply_is_as_tiktoks_specification_has_it(sooner, tiktok):
    us, thai = (
        await WithBundles(sooner, "us").place(OURS),
        await OnTikTok(sooner, "th", "TH").place(OURS),
    )
    await us.ship("a", units=OURS)
    await us.ship("a", OTHER_NUMBER)
    thai.order.combined_as = "with no other"
    await thai.ship("b")
    thai.order.combined_as = None
    await thai.ship("b", OTHER_NUMBER)
    await (await OnTikTok(sooner, "de", "DE").place(OURS)).ship("c")
    await sooner.poll("us")
    await sooner.reconcile("us")
    await sooner.command("doctor", "--channel", "us")
    paths = {}
    for file in shared_data("tiktok/openapi").iterdir():
        paths |= json.loads(gzip.decompress(file.read_bytes()))["paths"]
    calls = [call for call in tiktok.calls if not call.route.startswith("/api/v2/token")]

    # The published specification is older than version 202610, and than the two regions.
    for call in (call for call in calls if "/202610/" not in call.route):
        operation = paths[call.route][call.method.lower()]
        named = {each["name"]: each for each in operation["parameters"] if each["in"] == "query"}
        unlisted = {"app_key", "timestamp", "sign", "warehouse_region", "buyer_region"}
        assert call.query.keys() - unlisted <= named.keys()
        assert {name for name, each in named.items() if each.get("required")} <= call.query.keys()
        sent = [(operation["responses"]["200"], call.reply)]
        for described, value in sent + [(operation.get("requestBody"), call.body)] * (
            call.body is not None
        ):
            jsonschema.Draft4Validator(
                strict(described["content"]["application/json"]["schema"])
            ).validate(value)
    assert {(method, path) for method, path, *_ in api.ROUTES} < {
        (c.method, c.route) for c in calls
    }


async def test_a_parcel_goes_as_the_one_package_that_fits_it(sooner):
    sold = await OnTikTok(sooner, region="TH").place({"MUG": 3})
    pair = new_id()
    for unit in sold.order.units[1:]:
        unit.package_id = pair

    assert (await sold.ship(), sold.told()) == ("failed: refused", [])
    assert await sold.ship(units={"MUG": 2}) == "confirmed"
    assert sold.told() == [(NUMBER, {"MUG": 2})]


async def test_a_parcel_for_an_order_on_hold_is_told_so(sooner, tiktok):
    await sooner.connect_tiktok()
    tiktok.shop("shop").place(order := Order())
    await sooner.poll()
    parcel = {"order": f"order:tiktok:{order.id}", "carrier": "UPS", "tracking_number": "1Z1"}

    refusal = (await sooner.api.put("/v1/shipments/early", json=parcel)).json()

    assert (refusal["reason"], "on_hold" in refusal["detail"]) == ("not_imported", True)


@pytest.mark.parametrize(
    ("codes", "standing"),
    [
        ((21004012, 21004016, 21011026, 21022032), "failed: number_refused"),
        ((21011042, 25001010), "failed: cancelled"),
        ((21011030, 21011049, 21011052, 21008042, 21022025, 21021010, 21014009), "failed: refused"),
        ((21011036, 21011033, 21011046, 21011048, 11006013, 11006014), "failed: refused"),
        ((21008044, 21004006, 21004019, 21004020), "pending: on_hold"),
    ],
)
async def test_each_documented_refusal_is_settled_by_one_write(sooner, tiktok, codes, standing):
    sold = await OnTikTok(sooner).place()
    await sold.put()

    async def refuse_the_write(call):
        if call.route.endswith("shipping_providers"):
            sold.stand_in.faults.append(ApiError(code, "No"))

    tiktok.before_reply = refuse_the_write
    for code in codes:
        await sooner.call("POST", "/v1/shipments/parcel/retry")
        assert (await sold.work(), str(code) in await message(sooner)) == (standing, True)


async def test_an_unknown_refusal_keeps_its_code_but_not_words_about_the_order(sooner):
    sold = await OnTikTok(sooner).place()
    sold.stand_in.faults += [None, None, ApiError(21009999, "Jo Bloggs may not be sent this")]

    assert await sold.ship() == "pending: unknown_error"
    assert "21009999" in await message(sooner)
    assert "Bloggs" not in await sooner.everything_stored()


async def test_a_warning_is_shown_until_the_number_is_corrected(sooner):
    sold = await OnTikTok(sooner).place(OURS)

    assert await sold.ship(carrier="USPS") == "confirmed"
    assert "match other provider" in (await sooner.get("/v1/shipments/parcel"))["warning"]
    assert "within 72 hours" in (await sooner.findings("shipments_warned"))[0]

    assert await sold.ship(carrier="UPS") == "confirmed"
    assert await sooner.findings("shipments_warned") == []


async def test_an_eu_shop_is_asked_for_its_carriers_with_both_regions(sooner, tiktok):
    sold = await OnTikTok(sooner, region="DE").place()
    sold.order.country = "FR"

    assert await sold.ship() == "confirmed"
    [asked] = tiktok.asked("shipping_providers")
    assert (asked.query["warehouse_region"], asked.query["buyer_region"]) == ("DE", "FR")


async def test_combined_orders_take_the_same_number(sooner):
    both = [await OnTikTok(sooner).place(OURS) for _ in range(2)]
    for sold in both:
        sold.order.combined_as = "one parcel"

    assert [await sold.ship(sold.order.id) for sold in both] == ["confirmed"] * 2


async def test_a_unit_in_an_older_status_is_still_to_ship(sooner):
    sold = await OnTikTok(sooner).place(OURS)
    for unit in sold.order.units:
        unit.status = "TO_SHIP"

    await sooner.call("POST", f"/v1/orders/{sold.key}/refresh")

    assert await sold.units() == OURS
