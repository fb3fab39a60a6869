"""A filter matches as the search box does, or says that there is no such thing."""

from tests.dashboard.helpers import kill_a_row
from tests.events.helpers import answering, give_up, put_endpoint, unaccepted
from tests.monitors.helpers import look, put_monitor
from tests.shipments.helpers import NUMBER, OnEbay


async def test_names_match_in_any_case_and_in_part(sooner, desk, shop):
    sold = await OnEbay(sooner, "carols-corner").place(customer="carol")
    await sold.ship()
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)

    for path, found in {
        "/orders?customer=Carol": "1 order",
        "/orders?channel=CORNER&utm_source=mail": "1 order",
        "/shipments?customer=CAR": "1 shipment",
        "/channels?customer=Carol": "1 channel",
        "/inbox?shop=SHOP.my": "1 row",
        f"/orders?q=Order {sold.order.order_id}": "1 order",
        f"/search?q=Order no. {sold.order.order_id}": "was imported at",
        "/orders?customer=dave": "There is no customer like “dave”.",
        "/shipments?channel=nowhere": "There is no channel like",
        "/listings?product=kettle": "There is no product like",
        "/restocks?monitor=x": "There is no monitor like",
        "/orders?placed_from=2027-01-02&placed_to=2027-01-01": "dates are in the wrong order",
    }.items():
        assert found in await desk.open(path), path


async def test_why_takes_a_tracking_number_and_no_postcode(sooner):
    sold = await OnEbay(sooner).place()
    await sold.ship()
    postcode = (await sooner.order(sold.order))["ship_to"]["postal_code"]

    stories = [await sooner.get("/v1/why", platform_order_id=x) for x in (NUMBER.lower(), postcode)]

    assert [story["seen"] for story in stories] == [True, False]


async def test_a_filtered_replay_sends_only_what_is_shown(sooner, desk, ebay, receiver):
    await put_endpoint(sooner, types=["order.imported"])
    receiver.answer = answering(500)
    first, _ = ebay.sell("shop"), ebay.sell("shop")
    await sooner.connect()
    await sooner.poll()
    await give_up(sooner)

    assert "1 event" in await desk.open(f"/endpoints/erp?subject=Order {first.order_id}")
    await desk.press("Replay the 1 shown")

    assert sorted(each["state"] for each in await unaccepted(sooner)) == ["failed", "pending"]


async def test_a_restock_that_was_left_out_was_never_announced(sooner, desk, rakuten):
    rakuten.stock("shop:1", in_stock=True)
    await put_monitor(sooner, "shop:1", notify=[])
    await look(sooner)

    assert "1 detection" in await desk.open("/restocks?fate=unannounced&monitor=Cards")
    assert ("notifies nobody" in await desk.follow("Monitors"), await desk.green()) == (True, [])
