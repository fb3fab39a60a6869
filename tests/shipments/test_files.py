from domain.work import wakeups
from tests.harness import ago
from tests.shipments.helpers import NUMBER, OURS, OnEbay, OnShopify, OnWoo


async def stored(sooner, *names):
    items = (await sooner.get("/v1/shipments"))["items"]
    return [tuple(each[name] for name in names) for each in items]


async def test_an_order_is_named_by_its_key_or_by_channel_and_id_or_number(sooner, load):
    a, b, c = (
        await OnEbay(sooner, "a").place(),
        await OnShopify(sooner, "b").place(),
        await OnWoo(sooner, "c").place(),
    )
    await OnShopify(sooner, "same-numbers").place()
    text = f"""Manifest of today

        Order;Channel;Order ID;Order Number;Tracking No;Courier;Ship Date;Qty;Weight
        {a.key};;;;="0012345678901234567890";royal mail;{ago():%d %b %Y};1;2 kg
        ;b;;1001;000777;;;1;

        ;c;{c.order.id};;{NUMBER};UPS Ground;;2;
    """

    assert "Would load shipments: 3" in (await load(text, "--carrier=dhl", "--dry-run")).stdout
    assert await stored(sooner, "key") == []
    first, again = await load(text, "--carrier=dhl"), await load(text, "--carrier=dhl")

    assert (first.exit_code, again.exit_code) == (0, 0)
    assert "0 to send, 3 known already" in again.stdout
    assert await stored(sooner, "order", "tracking_number", "carrier") == [
        (a.key, "0012345678901234567890", "royal mail"),
        (b.key, "000777", "dhl"),
        (c.key, NUMBER, "UPS Ground"),
    ]
    assert await sooner.temporal.get_workflow_handle(
        wakeups.ship(a.ref, a.order.order_id, ago(), "shop").id
    ).describe()


async def test_rows_of_one_parcel_give_its_lines(sooner, load):
    sold = await OnEbay(sooner).place()
    order = sold.order.order_id

    await load(
        f"""order_id,carrier,tracking_number,sku,line_id,quantity
        {order},ups,1Z1,MUG,,2
        {order},ups,1Z2,mug,,1
        {order},ups,1Z1,,{sold.lines["JUG"]},1"""
    )
    await sold.work((await stored(sooner, "key"))[0][0])

    assert sold.told() == [("1Z1", {"MUG": 2, "JUG": 1}), ("1Z2", {"MUG": 1})]


async def test_a_parcel_that_was_put_already_is_known_by_its_number(sooner, load):
    sold = await OnEbay(sooner).place()
    await sold.ship()

    result = await load(f"order,carrier,tracking\n{sold.key},UPS Ground,{NUMBER}")

    assert ("1 known already" in result.stdout, sold.told()) == (True, [(NUMBER, OURS)])


async def test_every_refused_row_is_named_and_nothing_is_loaded_unless_that_is_asked(sooner, load):
    sold, shop = await OnEbay(sooner, "a").place(), await OnShopify(sooner, "b").place()
    rows = {
        f",{sold.key},ups,1Z1,JUG,1": None,
        f",{sold.key},ups,9.40551E+21,,": "turned into a number",
        f",{sold.key},ups,1Z2,TEA,1": "(anothers_line)",
        f",{sold.key},ups,1Z3,MUG,": "quantity: must be",
        f",{sold.key},,1Z4,,": "--carrier",
        ",#1001,ups,1Z5,,": "channel: is needed",
        "a,#1001,ups,1Z6,,": "no order '#1001' on channel a",
        "b,,ups,1Z7,,": "names no order",
        f",{sold.key},ups,,,": "tracking_number: is empty",
        f"b,{shop.key},ups,1Z8,CUP,1": "none of the order's lines",
    }
    text = "\n".join(["channel,order,carrier,tracking_number,sku,quantity", *rows, "Total,2,,,,"])

    refused = await load(text)

    assert "Nothing was loaded" in str(refused.exception)
    assert await stored(sooner, "key") == []
    told = refused.stderr.splitlines()
    for number, (line, part) in enumerate(zip(told, list(rows.values())[1:], strict=True), 3):
        assert (line.startswith(f"Row {number}"), part in line) == (True, True), line
    assert (await load(text, "--skip-refused")).exit_code == 1
    assert await stored(sooner, "tracking_number") == [("1Z1",)]


async def test_a_parcel_is_not_loaded_in_part(sooner, load):
    sold = await OnEbay(sooner).place()
    text = f"""order,carrier,tracking_number,sku,quantity
        {sold.key},ups,1Z1,MUG,3
        99-0-0,ups,1Z1,JUG,1"""

    await load(text, "--skip-refused")

    assert await stored(sooner, "key") == []
