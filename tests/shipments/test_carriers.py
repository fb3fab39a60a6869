import csv
import gzip
import json

import pytest

from marketplaces.carriers import Carriers
from simulator.ebay.fulfillments import CARRIERS
from tests.harness import ROOT, shared_data
from tests.shipments.helpers import KINDS, OnShopify

KNOWN = Carriers({})
ROWS = list(csv.DictReader((ROOT / "marketplaces/carriers.csv").read_text().splitlines()))


def shopifys_names():
    schema = json.loads(
        gzip.decompress(shared_data("shopify/schema/admin_2026-10.json.gz").read_bytes())
    )
    types = {each["name"]: each for each in schema.get("data", schema)["__schema"]["types"]}
    fields = {each["name"]: each for each in types["FulfillmentTrackingInfo"]["fields"]}
    text = " ".join(fields["company"]["description"].split()).rstrip(".")
    anywhere, _, by_country = text.partition(" The following tracking companies are displayed")
    lists = (each.partition(": ")[2].split(", ") for each in by_country.split(" * ")[1:])
    return {*anywhere.split(" * ")[1:], *(name for each in lists for name in each)}


def test_every_carrier_that_a_platform_lists_is_found_by_that_name_and_no_other_is_sent():
    for column, listed in (("shopify", shopifys_names()), ("ebay", CARRIERS - {"Other"})):
        assert {row[column] for row in ROWS} - {""} == listed
        assert [name for name in listed if getattr(KNOWN.named(name), column) != name] == []


@pytest.mark.parametrize(
    ("typed", "name", "ebay"),
    [
        ("on trac", "OnTrac", "ONTRACK"),
        ("Post NL", "PostNL", "PostNL"),
        ("deutschepost", "Deutsche Post", "DeutschePost"),
        ("DHL", "DHL", "DHL"),
        ("DHL Paket", "DHL", "DHL"),
        ("DHL Express UK", "DHL Express", "DHLEXPRESS"),
        ("dhl_ecommerce ground", "DHL eCommerce", "DHLGlobalMail"),
        ("DPD (GB) Next Day", "DPD UK", "DPD"),
        ("DPD Poland", "DPD", "DPD"),
        ("FEDEXGROUND", "FedEx", "FedEx"),
        ("Osterreichische Post", "Österreichische Post", "OsterreichischePostAG"),
        ("UPS", "UPS", "UPS"),
        ("Canada Post", "Canada Post", None),
        ("Speedy Couriers", "Speedy Couriers", None),
        ("Upstate Haulage", "Upstate Haulage", None),
    ],
)
def test_a_typed_name_finds_its_carrier(typed, name, ebay):
    assert (KNOWN.named(typed).name, KNOWN.named(typed).ebay) == (name, ebay)


@pytest.mark.parametrize(
    ("typed", "offered", "chosen"),
    [
        ("UPS", ["UPS Mail Innovations"], None),
        ("UPS", ["UPS Ground", "USPS"], None),
        ("UPS Ground", ["UPS", "UPS Ground", "UPS Mail Innovations"], "UPS Ground"),
        ("UPS Next Day Air", ["UPS", "UPS Ground"], "UPS"),
        ("Fed Ex", ["FedEx US"], "FedEx US"),
        ("Evri UK", ["EVRi"], "EVRi"),
        ("DPD UK", ["DPD DE"], None),
        ("DPD", ["DPD DE", "DPD FR"], None),
        ("DHL Express", ["DHL"], None),
        ("J&T", ["J&T Express"], None),
        ("j&t express", ["J&T Express TH"], "J&T Express TH"),
    ],
)
def test_no_more_specific_service_is_chosen_than_was_typed(typed, offered, chosen):
    assert KNOWN.among(offered, typed) == chosen


async def test_shopify_is_told_the_carriers_own_name(sooner):
    companies = []
    for typed in ("OnTrac", "DPD Local", "DHL eCommerce Ground", "Royal Mail Tracked 48", "Pigeon"):
        sold = await OnShopify(sooner).place()
        await sold.ship(sold.order.order_id, carrier=typed)
        companies.append(sold.order.parcels[0].carrier)

    assert companies == ["OnTrac", "DPD Local", "DHL eCommerce", "Royal Mail", "Pigeon"]


@pytest.mark.parametrize("loses_the_reply", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
async def test_a_shipment_records_what_was_sent(sooner, kind, loses_the_reply):
    sold = await KINDS[kind](sooner).place()
    sold.stand_in.lost_replies = loses_the_reply

    await sold.ship(carrier="fed ex ground")
    await sold.later()

    sent = (await sooner.get("/v1/shipments/parcel"))["carrier_sent"]
    assert sent.casefold() == ("fedex us" if kind == "tiktok" else "fedex")
