"""What is particular to each platform."""

import json

import jsonschema
import pytest
from starlette.responses import HTMLResponse

from marketplaces.carriers import Carrier, Carriers
from simulator.woocommerce import api as woo_api
from simulator.woocommerce import goods as woo
from tests.harness import shared_data
from tests.shipments.helpers import (
    KINDS,
    NUMBER,
    OTHER_NUMBER,
    OURS,
    OnEbay,
    OnShopify,
    OnWoo,
    activities,
    none_twice,
)

LINK = "https://pigeon.example/t?n=1%202"
WOO = [kind for kind in KINDS if kind.startswith("woo")]


def carrier(typed, **settings):
    table = Carriers({name: Carrier(**fields) for name, fields in settings.items()})
    return table.named(typed)


@pytest.mark.parametrize(
    ("typed", "at_ebay", "at_shopify"),
    [
        ("royal mail", "RoyalMail", "Royal Mail"),
        ("RoyalMail Tracked48", "RoyalMail", "Royal Mail"),
        ("ROYAL_MAIL", "RoyalMail", "Royal Mail"),
        ("UPS Ground", "UPS", "UPS"),
        ("U.S.P.S. Priority", "USPS", "USPS"),
        ("dhl", "DHL", "DHL"),
        ("DHL e-commerce", "DHLGlobalMail", "DHL eCommerce"),
        ("Fed Ex 2Day", "FedEx", "FedEx"),
        ("evri", "Hermes", "Evri"),
        ("Upstate Couriers", None, None),
        ("???", None, None),
    ],
)
def test_a_carrier_is_known_as_people_type_it(typed, at_ebay, at_shopify):
    assert (carrier(typed).ebay, carrier(typed).shopify) == (at_ebay, at_shopify)


def test_a_setting_adds_a_carrier_or_changes_a_part_of_one():
    settings = {"post_nl": {"shopify": "PostNL", "aliases": "TNT Post"}, "dhl": {"shopify": "Mine"}}

    assert (
        carrier("PostNL Pakket", **settings).shopify
        == carrier("tnt post", **settings).shopify
        == "PostNL"
    )
    assert (carrier("DHL", **settings).shopify, carrier("DHL", **settings).ebay) == ("Mine", "DHL")


async def test_ebay_is_sent_what_its_specification_has_and_no_more(start, ebay):
    spec = json.loads(shared_data("ebay/sell_fulfillment_v1_oas3.json").read_text())
    for schema in spec["components"]["schemas"].values():
        schema["additionalProperties"] = False

    def check(value, name):
        schema = {"$ref": f"#/components/schemas/{name}", "components": spec["components"]}
        jsonschema.Draft4Validator(schema).validate(value)

    sold = await OnEbay(await start(carriers__pigeon_post__ebay="Yodel")).place()
    await sold.ship("a", "ab 12-34", {"MUG": 1}, carrier="Pigeon Post")
    await sold.ship("b", carrier="Owl Post")

    for request in ebay.shipping_requests:
        check(request, "ShippingFulfillmentDetails")
    check({"total": 2, "fulfillments": sold.order.parcels}, "ShippingFulfillmentPagedCollection")
    sent = [
        (each["shippingCarrierCode"], each["trackingNumber"]) for each in ebay.shipping_requests
    ]
    assert sent == [("Yodel", "AB1234"), ("Other", NUMBER)]


@pytest.mark.parametrize("lost_replies", [0, 1, 2])
async def test_a_parcel_from_two_shopify_locations_is_told_at_each_and_mailed_once(
    sooner, lost_replies
):
    sold = await OnShopify(sooner).place()
    sold.order.lines[0].in_annex, sold.stand_in.lost_replies = 1, lost_replies

    await sold.ship()
    await sold.later()

    assert await sold.later() == "confirmed"
    assert sold.told() == [(NUMBER, {"MUG": 2, "JUG": 1}), (NUMBER, {"MUG": 1})]
    assert await sold.ship(number=OTHER_NUMBER) == "confirmed"
    assert [number for number, _ in sold.told()] == [OTHER_NUMBER] * 2
    assert sold.mails() == [NUMBER, OTHER_NUMBER]


async def test_shopify_is_waited_for_until_it_has_routed_the_order_and_released_our_lines(sooner):
    sold = await OnShopify(sooner).place()
    sold.order.routed = False
    assert await sold.ship() == "pending: on_hold"

    sold.order.routed = sold.order.lines[1].on_hold = True
    assert (await sold.later(), sold.told()) == ("pending: on_hold", [])

    sold.order.lines[1].on_hold, sold.order.lines[2].on_hold = False, True
    assert (await sold.later(), sold.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_a_shopify_order_of_many_lines_is_read_to_its_end(sooner):
    basket = {f"SKU-{number}": 1 for number in range(120)} | OURS
    sold = await OnShopify(sooner).place(basket)
    sold.stand_in.bucket.refill = 10**6
    await sooner.patch(portfolio_only=False)
    sold.stand_in.lost_replies = 1
    await sold.ship()

    assert (await sold.later(), sold.told()) == ("confirmed", [(NUMBER, basket)])


async def test_shopify_gets_an_unknown_carriers_name_and_a_new_carrier_without_a_mail(sooner):
    sold = await OnShopify(sooner).place()

    await sold.ship(carrier="Pigeon Post", tracking_url=LINK)
    [parcel] = sold.order.parcels
    assert (parcel.carrier, parcel.url) == ("Pigeon Post", LINK)

    assert await sold.ship(carrier="royal mail") == "confirmed"
    assert (parcel.carrier, parcel.url, sold.mails()) == ("Royal Mail", None, [NUMBER])


async def test_a_shopify_fulfillment_that_was_cancelled_does_not_count(sooner):
    sold = await OnShopify(sooner).place()
    sold.stand_in.ship(sold.order, [(sold.order.lines[0], 3)], "UPS", NUMBER)
    sold.order.parcels[0].status, sold.order.lines[0].shipped = "cancelled", 0

    await sold.ship(notify_buyer=False)

    assert (sold.told()[1:], sold.mails()) == ([(NUMBER, OURS)], [])


async def test_what_shopify_says_against_a_write_is_passed_on(sooner):
    sold = await OnShopify(sooner).place()
    await sold.put()
    steps = activities(sooner)
    intent = await steps.read(sold.ref.id)
    sold.ship_as_seller()

    await steps.record_ending(await steps.write(intent))

    assert "unfulfillable status= closed" in (await sooner.get("/v1/shipments/parcel"))["message"]


@pytest.mark.parametrize("kind", WOO)
async def test_a_shops_order_is_completed_when_its_last_parcel_has_gone(sooner, kind):
    sold = await KINDS[kind](sooner).place(OURS)

    await sold.ship("first", units={"MUG": 3})
    assert sold.order.status == "processing"
    sold.stand_in.lost_replies = 2
    await sold.ship("second", OTHER_NUMBER)
    await sold.later("second")

    assert (await sold.later("second"), sold.order.status) == ("confirmed", "completed")
    assert none_twice(sold.mails())
    assert [sum(number in mail for mail in sold.mails()) for number in (NUMBER, OTHER_NUMBER)] == [
        1,
        1,
    ]


async def test_an_order_that_is_cancelled_at_the_last_moment_is_not_completed(sooner):
    sold, steps = await OnWoo(sooner).place(OURS), activities(sooner)
    await sold.put()
    await steps.write(await steps.read(sold.ref.id))
    completing = await steps.read(sold.ref.id)
    sold.cancel()

    await steps.write(completing)

    assert (completing.write.action, sold.order.status) == ("complete", "cancelled")


async def test_an_order_in_a_plugins_status_or_with_a_new_line_is_not_completed(start):
    sooner = await start(woocommerce__statuses__packing="processing")
    packing, grown = [await OnWoo(sooner, name).place(OURS) for name in ("packing", "grown")]
    packing.order.status = "packing"
    grown.order.lines.append(woo.Line())

    assert (await packing.ship("a"), await grown.ship("b")) == ("confirmed", "confirmed")
    assert (packing.order.status, grown.order.status) == ("packing", "processing")


async def test_a_download_and_a_bundles_parts_do_not_keep_an_order_open(sooner):
    class WithExtras(OnWoo):
        def _sell(self, basket):
            super()._sell(basket)
            self.stand_in.add(book := woo.Product(sku="EBOOK", virtual=True))
            self.order.lines += [
                woo.Line(book),
                woo.Line(woo.Product(sku="LID"), 3, bundled_by=self.order.lines[0]),
            ]

        async def fetch(self):
            await self.sooner.reconcile()
            await self.sooner.poll()

    sold = await WithExtras(sooner).place(OURS)

    assert (await sold.ship(), sold.order.status) == ("confirmed", "completed")


async def test_the_other_suppliers_fulfillment_lets_ours_complete_the_order(sooner):
    sold = await OnWoo(sooner, has="has_fulfillments").place()
    meta = {"_items": [{"item_id": int(sold.lines["TEA"]), "qty": 2}], "_tracking_number": "T1"}
    theirs = {
        "id": 1,
        "is_fulfilled": True,
        "meta_data": [{"key": k, "value": v} for k, v in meta.items()],
    }
    sold.order.fulfillments.append(theirs)

    assert (await sold.ship(), sold.order.status) == ("confirmed", "completed")


async def test_a_note_is_text_and_a_label_printers_private_one_has_told_nobody(sooner):
    sold = await OnWoo(sooner).place()
    sold.order.notes += [
        {"id": 1, "note": f"Label bought: {NUMBER}", "customer_note": False},
        {"id": 2, "note": f"Your voucher: X{NUMBER}", "customer_note": True},
    ]

    await sold.ship(carrier="<b>Pigeon</b> {number}", tracking_url=LINK)

    assert sold.mails() == [
        f"Shipped by &lt;b&gt;Pigeon&lt;/b&gt; {{number}}. Tracking number: {NUMBER} {LINK}"
    ]


async def test_the_extension_gets_its_own_name_for_a_carrier_or_else_a_link(sooner):
    sold = await OnWoo(sooner, has="has_tracking_extension").place()

    await sold.ship("a", units={"MUG": 1}, carrier="FEDEX")
    await sold.ship("b", OTHER_NUMBER, carrier="Pigeon Post", tracking_url=LINK)

    known, other = sold.order.trackings
    assert known["tracking_provider"] == "Fedex"
    assert (other["custom_tracking_provider"], other["custom_tracking_link"] % ()) == (
        "Pigeon Post",
        LINK,
    )


async def test_a_number_is_found_even_if_the_shop_has_changed_its_plugins_since(sooner):
    sold = await OnWoo(sooner, has="has_tracking_extension").place()
    sold.stand_in.lost_replies = 1
    await sold.ship()
    sold.stand_in.has_tracking_extension, sold.stand_in.has_fulfillments = False, True

    assert (await sold.later(), sold.told()) == ("confirmed", [(NUMBER, None)])


async def test_a_plugins_refusal_parks_nobody_and_an_error_page_is_no_empty_list(sooner):
    sold = await OnWoo(sooner).place()
    its = f"orders/{sold.order.id}"
    sold.stand_in.blocked[f"{its}/shipment-trackings"] = woo_api.error(
        401, "woocommerce_rest_cannot_view"
    )
    sold.stand_in.blocked[f"{its}/notes"] = HTMLResponse("Back soon []")

    assert await sold.ship() == "pending: platform_unavailable"
    del sold.stand_in.blocked[f"{its}/notes"]

    assert (await sold.later(), (await sooner.channel())["state"]) == ("confirmed", "connected")


def meta_of(fulfillment):
    return {each["key"]: each for each in fulfillment["meta_data"]}


async def test_a_parcel_whose_number_the_seller_has_changed_is_not_counted_twice(sooner):
    sold = await OnWoo(sooner, has="has_fulfillments").place({"MUG": 2, "JUG": 1})
    await sold.ship("first", units={"MUG": 1})
    meta_of(sold.order.fulfillments[0])["_tracking_number"]["value"] = "THEIRS"

    await sold.ship("second", OTHER_NUMBER, units={"JUG": 1})

    assert sold.order.status == "processing"


async def test_an_order_that_has_become_a_pickup_is_not_completed(sooner):
    sold = await OnWoo(sooner).place()
    await sold.ship()
    sold.order.shipping_method = "local_pickup"

    assert await sold.ship(number=OTHER_NUMBER) == "confirmed"
    assert sold.order.status == "processing"


async def test_the_note_of_a_second_box_is_not_taken_for_the_first(sooner):
    sold = await OnWoo(sooner).place()

    await sold.ship("second", f"{NUMBER}-2", units={"JUG": 1})
    await sold.ship("first")

    assert len(sold.mails()) == 2


@pytest.mark.parametrize("right", ["AB123456785GB", "CD123456785GB", "EF123456785GB"])
async def test_a_note_with_the_right_number_only_in_its_link_is_corrected(sooner, right):
    sold, link = await OnWoo(sooner).place(), f"https://track.example/{right}"

    await sold.ship(tracking_url=link)
    await sold.ship(number=right, tracking_url=link)

    assert f"Tracking number: {right}" in sold.mails()[-1]


async def test_the_extension_is_corrected_though_only_the_link_or_a_note_is_ahead(sooner):
    sold = await OnWoo(sooner, has="has_tracking_extension").place()
    await sold.ship(tracking_url="https://wrong.example/1")

    await sold.ship(tracking_url=LINK)
    assert [each["custom_tracking_link"] for each in sold.order.trackings] == [
        LINK.replace("%", "%%")
    ]

    sold.order.notes.append({"id": 1, "note": f"Now {OTHER_NUMBER}", "customer_note": True})
    await sold.ship(number=OTHER_NUMBER)
    assert [each["tracking_number"] for each in sold.order.trackings] == [OTHER_NUMBER]


async def test_a_correction_keeps_what_a_plugin_has_added_to_a_fulfillment(sooner):
    sold = await OnWoo(sooner, has="has_fulfillments").place()
    await sold.ship()
    sold.order.fulfillments[0]["meta_data"].append({"key": "_weight", "value": "2 kg"})

    await sold.ship(number=OTHER_NUMBER)

    meta = meta_of(sold.order.fulfillments[0])
    assert (meta["_tracking_number"]["value"], meta["_weight"]["value"]) == (OTHER_NUMBER, "2 kg")


async def test_a_correction_keeps_the_numbers_that_the_seller_has_added(sooner):
    sold = await OnShopify(sooner).place()
    await sold.ship()
    sold.order.parcels[0].more_numbers = ("THEIRS",)

    assert await sold.ship(number=OTHER_NUMBER) == "confirmed"
    assert sold.numbers() == [OTHER_NUMBER, "THEIRS"]


@pytest.mark.parametrize(
    ("carrier", "mail"),
    [
        ("yodel", f"{NUMBER} Yodel https://www.yodel.co.uk/tracking/{NUMBER}"),
        ("Pigeon Post", f"Shipped by Pigeon Post. Tracking number: {NUMBER}"),
    ],
)
async def test_a_buyers_mail_has_the_carriers_name_and_no_empty_link(sooner, carrier, mail):
    sold = await OnWoo(sooner, has="has_fulfillments").place()

    assert (await sold.ship(carrier=carrier), sold.mails()) == ("confirmed", [mail])


async def test_a_correction_to_a_carrier_without_a_link_is_mailed_as_one_note(sooner):
    sold = await OnWoo(sooner, has="has_fulfillments").place()
    await sold.ship()
    sold.stand_in.lost_replies = 1

    await sold.ship(number=OTHER_NUMBER, carrier="Pigeon Post")

    assert await sold.later() == "confirmed"
    assert sold.mails()[1:] == [f"Shipped by Pigeon Post. Tracking number: {OTHER_NUMBER}"]
