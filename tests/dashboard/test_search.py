import pytest

from db.sales import order_search
from domain.reporting.searching import is_address_of
from simulator.shopify.goods import Buyer
from simulator.woocommerce import goods as woo
from tests.dashboard.helpers import read
from tests.shipments.helpers import NUMBER, OnShopify


async def test_a_number_that_shops_share_never_leads_straight_to_one_order(
    sooner, desk, shop, ebay
):
    await sooner.connect_shop(customer="anna")
    await sooner.deliver(shop.place(shop.order()))
    await desk.open("/")

    for typed in ("#1001", "1001"):
        shown = await desk.search(typed)
        assert (desk.path.startswith("/search"), "anna shop" in shown) == (True, True)


async def test_a_channel_s_own_box_keeps_to_its_own_numbers(sooner, desk, ebay):
    sale = ebay.sell("anna")
    for key in ("anna", "ben"):
        await sooner.connect(key, customer=key)
        await sooner.poll(key)
    await sooner.sql("UPDATE orders SET number = '1001'")

    async def ask(channel, typed):
        await desk.open(f"/channels/{channel}")
        return await desk.type_in("An order of this channel", typed)

    assert "Sooner has not seen order #1001." in await ask("ben", "#1001")
    assert "was imported" in await ask("anna", "#1001")
    assert "not ben's. It belongs to channel anna" in await ask("ben", sale.order_id)


async def test_what_is_known_is_found_as_people_type_it(sooner, desk, ebay, stand_ins):
    site, order = stand_ins.woocommerce.shop("site"), woo.Order(paid_at=woo.now())
    await sooner.connect_woo("site", customer="Müller GmbH")
    await sooner.deliver(site.place(order))
    ebay.sell("Best_Mugs")
    await sooner.connect("e1", "Best_Mugs")
    await sooner.poll("e1")
    await sooner.connect_shop("s1", "tea-house")
    await desk.open("/")

    assert "Orders 1" in await desk.search(f"#{order.id}")
    assert "Channels 1" in await desk.search("MÜLLER")
    for typed, reached in {
        "best_mugs": "/channels/e1",
        "https://Tea-House.myshopify.com/admin/orders?page=2": "/channels/s1",
        "https://admin.shopify.com/store/tea-house/orders": "/channels/s1",
        f"{site.url}/wp-admin/": "/channels/site",
        "muller gmbh": "/customer?name=M%C3%BCller+GmbH",
    }.items():
        await desk.search(typed)
        assert desk.path == reached, typed


@pytest.mark.parametrize(
    ("typed", "shop", "is_its"),
    [
        ("www.mugs.example", "https://mugs.example", True),
        ("http://mugs.example/", "https://www.mugs.example", True),
        ("https://mugs.example.org/", "https://mugs.example", False),
        ("https://host.example/shop-2/", "https://host.example/shop", False),
        ("https://other.example/store/mugs", "https://mugs.example", False),
    ],
)
def test_an_address_is_its_own_shop_s_only(typed, shop, is_its):
    assert is_address_of(typed, shop) is is_its


async def test_an_order_is_found_by_its_buyer_until_they_are_erased(sooner, desk, browser, shop):
    await sooner.connect_shop()
    buyer = Buyer("Jörg O'Müller", email="J.Mueller@example.com")
    await sooner.deliver(
        shop.place(shop.order(buyer=buyer)), shop.place(shop.order(buyer=Buyer("Ann Other")))
    )
    postcode = (await sooner.orders())[0]["ship_to"]["postal_code"]
    await desk.open("/")

    for typed in ("OMÜLLER", "o'muller jorg", "j.mueller@EXAMPLE.com", f"jörg {postcode}"):
        shown = await desk.search(typed)
        assert ("Orders 1 " in shown, "Jörg O'Müller" in shown) == (True, True), typed
    assert "Orders 2 " in await desk.search(postcode)

    await sooner.deliver(shop.redact_buyer(buyer))
    assert "has not seen" in await desk.search("j.mueller@example.com")


async def test_an_order_is_found_by_its_parcel_whoever_sent_it(sooner, browser):
    ours, theirs = await OnShopify(sooner).place(), await OnShopify(sooner, "other").place()
    await ours.put()
    theirs.stand_in.ship(theirs.order, [(theirs.order.lines[0], 1)], "DHL", "JD 0146-00")
    await theirs.fetch()

    assert "acme shop" in await read(browser, "/search", q=f"{NUMBER[:4]} {NUMBER[4:]}".lower())
    assert "acme other" in await read(browser, "/search", q="jd014600")


async def test_an_earlier_release_s_orders_are_said_to_be_unsearched_until_they_are_read(
    sooner, browser, shop
):
    await sooner.connect_shop()
    await sooner.deliver(shop.place(shop.order()))
    await sooner.sql("UPDATE orders SET terms = NULL")
    assert "cannot be found by their buyer yet" in await read(browser, "/search", q="Sample Buyer")

    await order_search.give_terms(sooner.services.db, 60)

    shown = await read(browser, "/search", q="Sample Buyer")
    assert ("Orders 1" in shown, "buyer yet" in shown) == (True, False)
