"""Files as carriers and marketplaces write them."""

import csv

import pytest

from tests.harness import ago
from tests.shipments.helpers import (
    KINDS,
    OURS,
    OnEbay,
    OnShopify,
    OnTikTok,
    OnWoo,
    pass_time,
    write_for,
)

ONE, TWO, THREE, FOUR = (f"1Z999AA100000000{n}{n}" for n in range(1, 5))


async def told(*orders):
    for sold in orders * 2:
        await pass_time(sold.sooner)
        await write_for(sold.sooner, sold.ref)
    return [sold.numbers() for sold in orders]


async def states(sooner):
    return [
        each["reason"] or each["state"] for each in (await sooner.get("/v1/shipments"))["items"]
    ]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "tiktok"])
async def test_a_row_for_each_box_gives_the_buyer_each_number(sooner, load, kind):
    one, two = [await KINDS[kind](sooner).place({"MUG": units}) for units in (1, 2)]
    rows = [(one, ONE), (one, TWO), (two, THREE), (two, FOUR)]
    text = "order,tracking_number\n" + "".join(f"{sold.key},{number}\n" for sold, number in rows)

    first = await load(text, "--carrier=DPD")

    assert (first.exit_code, await told(one, two)) == (0, [[ONE, TWO], [THREE, FOUR]])
    assert "0 to send, 4 known already" in (await load(text, "--carrier=DPD")).stdout


async def test_a_cell_may_have_several_numbers_or_several_orders(sooner, load):
    a, b, c = [await OnShopify(sooner).place(OURS) for _ in range(3)]
    text = f"""Parcel ID,Reference,Tracking Number,SKU,Qty
        S1,"{a.order.id}, {b.order.id}",{ONE},,
        S2,{c.order.id},"{TWO}; {THREE}",MUG,1"""

    await load(text, "--carrier=UPS", "--channel=shop")

    assert await told(a, b, c) == [[ONE], [ONE], [TWO, THREE]]
    assert await c.units() == {"MUG": 2, "JUG": 1}


async def test_a_parcel_for_what_the_seller_has_shipped_is_no_further_box(sooner, load):
    sold = await OnShopify(sooner).place(OURS)
    sold.ship_as_seller()
    await sold.fetch()

    assert (
        "nothing_left" in (await load(f"order,tracking\n{sold.key},{ONE}", "--carrier=UPS")).stderr
    )


@pytest.mark.parametrize(
    ("heading", "no", "yes"),
    [
        ("Void Indicator", "N", "Y"),
        ("ShipmentInformationVoidIndicator", "N", "Y"),
        ("Voided", "FALSE", "TRUE"),
        ("Void Date", "", "1/2/2027 14:00"),
        ("Label Status", "Printed", "Voided"),
        ("Refund Status", "", "Pending"),
        ("Tracking Status", "In Transit", "REFUNDPENDING"),
        ("Deleted Flag", "N", "Y"),
    ],
)
async def test_a_voided_label_is_never_sent(sooner, load, heading, no, yes):
    relabelled, voided, usual = orders = [await OnEbay(sooner).place(OURS) for _ in range(3)]
    rows = [
        *((no, relabelled, ONE), (yes, relabelled, ONE), (no, relabelled, TWO)),
        *((no, voided, THREE), (yes, voided, THREE), (no, usual, FOUR)),
    ]
    text = "".join(f"{mark},{sold.order.order_id},{number}\n" for mark, sold, number in rows)

    ran = await load(f"{heading},Reference,Tracking Number\n{text}", "--carrier=UPS")

    assert (ran.exit_code, await told(*orders)) == (0, [[TWO], [], [FOUR]])
    assert await voided.units() == OURS


async def test_a_mark_or_a_heading_that_may_mean_voided_is_not_guessed(sooner, load):
    sold = await OnEbay(sooner).place()
    row = f"\nmaybe,{sold.key},UPS,{ONE}"

    assert "neither yes nor no" in (await load(f"void,order,carrier,tracking{row}")).stderr
    assert "--column void=" in str((await load(f"Void?Code,order,carrier,tracking{row}")).exception)
    assert await states(sooner) == []


async def test_a_void_in_a_later_file_withdraws_a_shipment_that_is_not_sent(sooner, load):
    sold = await OnEbay(sooner).place(OURS)
    await load(f"order,tracking\n{sold.key},{ONE}", "--carrier=UPS")

    await load(f"void,order,tracking\nY,,{ONE}\nN,{sold.key},{TWO}", "--carrier=UPS")

    assert (await told(sold), await states(sooner)) == ([[TWO]], ["withdrawn", "confirmed"])


@pytest.mark.parametrize(("on", "numbers"), [(OnShopify, [TWO]), (OnEbay, [ONE, TWO])])
async def test_a_label_that_is_voided_too_late_is_replaced_by_its_reprint(
    sooner, load, on, numbers
):
    sold = await on(sooner).place(OURS)
    await load(f"order,tracking\n{sold.key},{ONE}", "--carrier=UPS")
    await told(sold)
    text = f"void,order,tracking\nY,{sold.key},{ONE}"

    assert "has been told its number" in (await load(text)).stderr
    for _ in range(2):
        assert (await load(f"{text}\nN,{sold.key},{TWO}", "--carrier=UPS")).exit_code == 0
        assert await told(sold) == [numbers]


async def test_a_corrected_number_in_a_second_file_supersedes_the_failed_shipment(sooner, load):
    sold = await OnEbay(sooner).place(OURS)
    sold.stand_in.tracking_numbers[ONE] = "another buyer"
    await load(f"order,tracking\n{sold.key},{ONE}\n{sold.key},{TWO}", "--carrier=UPS")
    await told(sold)

    await load(f"order,tracking\n{sold.key},{THREE}\n{sold.key},{TWO}", "--carrier=UPS")

    assert await told(sold) == [[THREE, TWO]]
    assert await states(sooner) == ["superseded", "confirmed", "confirmed"]


@pytest.mark.parametrize(
    ("cell", "options", "exit_code", "numbers"),
    [
        ("Untracked", (), 0, [None]),
        ("", ("--no-number=untracked",), 0, [None]),
        ("N/A", ("--no-number=skip",), 0, []),
        ("", (), 1, []),
        ("-", (), 1, []),
    ],
)
async def test_a_row_without_a_number_is_sent_only_if_it_is_said_to_be_untracked(
    sooner, load, cell, options, exit_code, numbers
):
    sold = await OnEbay(sooner).place(OURS)

    for _ in range(2):
        ran = await load(f"order,carrier,tracking\n{sold.key},Royal Mail,{cell}", *options)
        assert (ran.exit_code, await told(sold)) == (exit_code, [numbers])


async def test_ebays_order_report_loads_as_it_is(sooner, load):
    both, part, waiting = [await OnEbay(sooner).place(OURS) for _ in range(3)]
    a, b, c = (sold.order.order_id for sold in (both, part, waiting))
    day = f"{ago():%b-%d-%y}"
    text = f""",,,,,,,,
        Sales Record Number,Order Number,Item Number,Custom Label,Quantity,Shipping Service,Shipped On Date,Ship By Date,Tracking Number
        ,,,,,,,,
        1,{a},,,4,Economy,{day},{day},{ONE}
        1,{a},110000000000,MUG,3,,{day},,{ONE}
        1,{a},110000000001,,1,,{day},,{ONE}
        2,{b},,,4,Economy,,{day},
        2,{b},110000000000,MUG,3,,{day},,{TWO}
        2,{b},110000000001,JUG,1,,,,
        3,{c},110000000000,MUG,3,Economy,,{day},
        ,,,,,,,,
        3,record(s) downloaded,
        Seller ID : mugmaker"""  # noqa: E501

    ran = await load(text, "--carrier=UPS")

    assert (ran.exit_code, await told(both, part, waiting)) == (0, [[ONE], [TWO], []])
    assert [await sold.units() for sold in (both, part, waiting)] == [{}, {"JUG": 1}, OURS]


async def test_shopifys_and_tiktoks_order_reports_load_as_they_are(sooner, load):
    shop, stall = await OnShopify(sooner).place(OURS), await OnTikTok(sooner, "tt").place(OURS)
    shopify = f"""Name,Email,Lineitem quantity,Lineitem name,Lineitem sku,Shipping Name,Id,Tracking Number
        #1001,jo@example.com,3,Mug,MUG,Jo,1,{ONE}
        #1001,jo@example.com,1,Jug,JUG,,,{ONE}"""  # noqa: E501
    tiktok = f"""Order ID,Order Substatus,Seller SKU,Quantity,Tracking ID,Shipping Provider Name
        Platform unique order ID.,The status.,The SKU.,Units sold.,The number.,The carrier.
        {stall.order.id}\t,Awaiting shipment,MUG,3,{TWO}\t,UPS"""

    await load(shopify, "--carrier=UPS", "--channel=shop")
    await load(tiktok)

    assert await told(shop, stall) == [[ONE], [TWO]]


async def test_any_heading_can_be_named_and_only_a_harmful_misspelling_is_refused(sooner, load):
    sold = await OnWoo(sooner).place(OURS)
    row = f"\n{sold.key},{ONE},UPS,x,x,x"
    harmless = f"Auftrag,Paket,Dienst,Order Date,Shipped To,Carrier ID{row}"
    named = (
        "--column=order=Auftrag",
        "--column",
        "tracking_number=paket",
        "--column=carrier=Dienst",
    )

    assert "--column NAME=HEADING" in str((await load(harmless)).exception)
    assert "is not one of" in str((await load(harmless, "--column=ordr=Auftrag")).exception)
    misspelt = await load(f"order,tracking,carier,a,b,c{row}", "--carrier=DPD")
    assert "Rename it to carrier" in str(misspelt.exception)
    assert ((await load(harmless, *named)).exit_code, await told(sold)) == (0, [[ONE]])


async def test_a_months_export_adds_up_to_what_has_left(sooner):
    sold = await OnEbay(sooner).place()
    other = await OnShopify(sooner, "b").place(customer="other")
    await sold.ship("a", ONE, {"MUG": 2})
    await sold.put("withdrawn", TWO)
    await sooner.call("DELETE", "/v1/shipments/withdrawn")
    await sold.put("letter", None, carrier="=cmd()")
    await sold.put("box", THREE, extra=True)
    await other.put("theirs", FOUR)

    async def exported(*options):
        ran = await sooner.command("export", "shipments", "-", *options)
        return list(csv.DictReader(ran.stdout.splitlines()))

    rows = await exported("--customer=acme", "--shipped-from=yesterday")
    assert [(r["key"], r["product"], r["sku"], r["quantity"]) for r in rows] == [
        ("a", "mug", "MUG", "2"),
        ("letter", "mug", "MUG", "1"),
        ("letter", "jug", "JUG", "1"),
        ("box", "", "", "0"),
    ]
    assert (rows[1]["carrier"], await exported("--shipped-to=yesterday")) == ("'=cmd()", [])
    listed = await sooner.get("/v1/shipments", customer="other", shipped_from=ago(days=1).date())
    assert [line["product"] for line in listed["items"][0]["lines"]] == ["mug", "jug"]


@pytest.mark.parametrize(
    ("headings", "marks"),
    [
        ("Status,Label Status", "Shipped,Voided"),
        ("ShipmentInformationVoidIndicator,PackageVoidIndicator", "N,Y"),
    ],
)
async def test_any_of_several_columns_can_void_a_label(sooner, load, headings, marks):
    sold = await OnEbay(sooner).place()

    ran = await load(f"{headings},order,tracking\n{marks},{sold.key},{ONE}", "--carrier=UPS")

    assert (ran.exit_code, await states(sooner)) == (0, [])


async def test_an_earlier_file_does_not_bring_a_voided_number_back(sooner, load):
    sold = await OnShopify(sooner).place(OURS)
    first = f"void,order,tracking\nN,{sold.key},{ONE}"

    for text in (first, f"{first}\nY,{sold.key},{ONE}\nN,{sold.key},{TWO}", first):
        await load(text, "--carrier=UPS")
        await told(sold)

    assert sold.mails() == [ONE, TWO]


async def test_a_reprint_that_was_taken_for_a_further_box_gets_the_units(sooner, load):
    sold = await OnEbay(sooner).place(OURS)
    await load(f"order,tracking\n{sold.key},{ONE} {TWO}", "--carrier=UPS")

    await load(f"void,order,tracking\nY,{sold.key},{ONE}")

    await told(sold)
    assert (sold.told(), await sold.units()) == ([(TWO, OURS)], {})


async def test_a_parcel_for_the_rest_of_an_order_is_not_taken_for_a_reprint(sooner, load):
    sold = await OnShopify(sooner).place(OURS)
    await load(f"order,tracking,sku,qty\n{sold.key},{ONE};{TWO},MUG,3", "--carrier=UPS")
    await told(sold)
    text = f"void,order,tracking,sku,qty\nY,{sold.key},{TWO},,\nN,{sold.key},{THREE},JUG,1"

    ran = await load(text, "--carrier=UPS", "--skip-refused")

    await told(sold)
    assert (ran.exit_code, sold.told()[-1]) == (1, (THREE, {"JUG": 1}))


async def test_untracked_rows_of_a_file_that_grows_are_counted_once(sooner, load):
    sold, text = await OnShopify(sooner).place(OURS), "order,tracking,sku,qty"

    for sku in ("MUG", "JUG", "MUG"):
        await load(text := f"{text}\n{sold.key},untracked,{sku},1", "--carrier=Royal Mail")

    assert await sold.units() == {"MUG": 1}


@pytest.mark.parametrize("cell", ["<b>1Z1</b>", "see note", "1Z1\x00"])
async def test_a_cell_that_is_no_tracking_number_is_refused(sooner, load, cell):
    sold = await OnShopify(sooner).place()

    assert "is not a tracking number" in (await load(f"order,tracking\n{sold.key},{cell}")).stderr


async def test_voided_untracked_post_is_not_marked_as_sent(sooner, load):
    sold = await OnEbay(sooner).place()

    await load(
        f"void,order,tracking\nN,{sold.key},untracked\nY,{sold.key},untracked", "--carrier=UPS"
    )

    assert await states(sooner) == []


async def test_a_shopify_report_with_a_number_on_one_row_of_an_order_is_not_guessed_at(
    sooner, load
):
    await OnShopify(sooner).place(OURS)
    text = (
        f"Name,Lineitem quantity,Lineitem sku,Tracking\n#1001,3,MUG,{ONE}\n#1001,1,JUG,\n#9,1,MUG,"
    )

    ran = await load(text, "--carrier=UPS", "--channel=shop")

    assert [line[:5] for line in ran.stderr.splitlines()] == ["Row 3"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Order number,Channel,Channel reference,Tracking number\n1001,eBay,{order},{number}", ()),
        (
            "Shipping Ref 1,Consignment Number,Ship Date\n{order},{number},{day:%m%d%Y}",
            ("--dates=mdy",),
        ),
        (
            "PackageReference1,PackageTrackingNumber,ShipmentInformationCollectionDate\n{order},{number},{day:%Y%m%d%H%M%S}",
            (),
        ),
        (
            "Order ID,Order - Number,Shipment - Tracking Number\n88,{order},{number}",
            ("--column=order_id=",),
        ),
    ],
)
async def test_a_carriers_layout_loads(sooner, load, text, options):
    sold = await OnEbay(sooner).place(OURS)

    await load(
        text.format(order=sold.order.order_id, number=ONE, day=ago()), "--carrier=UPS", *options
    )

    assert await told(sold) == [[ONE]]
