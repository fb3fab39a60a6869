import pytest

from domain.work import Swept
from simulator.woocommerce.goods import Order
from tests.harness import IMPORT_FROM
from tests.inventory.helpers import item_for, written
from tests.shipments.helpers import NUMBER, OnEbay, OnShopify


async def close(sooner, key="shop", **query):
    reply = await sooner.api.delete(f"/v1/channels/{key}", params=query)
    return reply.status_code if reply.is_success else f"{reply.status_code} {reply.text}"


async def has_credentials(sooner):
    await sooner.sweep(Swept.THE_REST)
    return bool(await sooner.sql("SELECT 1 FROM credentials"))


@pytest.fixture(autouse=True)
def no_workflows(sooner):
    async def wake_nothing(_):
        return 0

    sooner.backend.signals.wake_all = wake_nothing


async def test_zero_ends_the_sale_of_our_goods_alone_and_then_lets_the_shop_go(
    sooner, us, reseller
):
    await us.have(MUG=5)
    await sooner.call("PUT", f"/v1/channels/{reseller.name}/portfolio/CUP", {"sku": "CUP"})
    reseller.put_on_sale("CUP", 10)

    assert await close(sooner, reseller.name, listings="zero") == 204
    assert await has_credentials(sooner)
    await us.settle()

    assert reseller.shows() == {"MUG": 0, "JUG": 0, "CUP": 0, "TEA": 10}
    assert not await has_credentials(sooner)
    assert await close(sooner, reseller.name, listings="zero") == 204
    assert (await sooner.event_types("channel.")).count("channel.closed") == 1


async def test_a_live_channel_must_be_told_what_becomes_of_its_listings(sooner, us):
    reseller = await us.enrol("shopify", "shop")
    await us.have(MUG=5)

    assert "422" in (refusal := await close(sooner)), refusal
    assert await close(sooner, listings="keep") == 204
    await us.have(MUG=0)

    assert (reseller.shows()["MUG"], await has_credentials(sooner)) == (5, False)


@pytest.mark.parametrize("change", ["inventory_sync = 'shadow'", "state = 'needs_attention'"])
async def test_zero_is_refused_where_nothing_could_be_written(sooner, us, change):
    await us.enrol("shopify", "shop")
    await sooner.sql(f"UPDATE channels SET {change}")

    assert "cannot be set to 0" in await close(sooner, listings="zero")


@pytest.mark.parametrize("ended_by", ["keep", "time"])
async def test_a_listing_that_takes_no_zero_is_alerted_until_that_is_given_up(sooner, us, ended_by):
    reseller = us.reseller("ebay", "shop")
    reseller.store.out_of_stock_control = False
    await us.connect(reseller)
    await close(sooner, listings="zero")
    await us.settle()
    assert ("listings_on_sale" in await us.findings(), await has_credentials(sooner)) == (
        True,
        True,
    )

    if ended_by == "keep":
        await close(sooner, listings="keep")
    else:
        await sooner.sql("UPDATE channels SET zeroing_since = now() - interval '8 days'")

    assert not await has_credentials(sooner)
    await us.settle()
    assert "listings_on_sale" not in await us.findings()


@pytest.mark.parametrize("key", ["shop", "another"])
async def test_a_reseller_who_comes_straight_back_is_not_sold_out(sooner, us, key):
    reseller = await us.enrol("shopify", "shop")
    await us.have(MUG=5, JUG=5)
    await close(sooner, listings="zero")

    again = reseller.channel() | {"customer": "acme", "inventory_sync": "live"}
    await sooner.call("PUT", f"/v1/channels/{key}", again)
    await sooner.set_portfolio({"product": "MUG", "sku": "MUG"}, key=key)
    await us.settle()

    assert ("MUG", 0) not in written(reseller)
    assert (await sooner.channel(key))["state"] == "connected"


async def test_a_channel_stays_open_until_its_parcels_are_reported(sooner):
    sold = await OnEbay(sooner).place()
    assert "1 order with units to ship" in await close(sooner)
    await sold.put()
    assert "1 shipment pending, such as parcel" in await close(sooner)

    await sold.work()

    assert await close(sooner) == 204


async def test_forcing_frees_reservations_and_coming_back_takes_them_again(sooner, us):
    reseller = await us.enrol("shopify", "shop")
    await us.have(MUG=10)
    reseller.sell("MUG", 2), reseller.sell("MUG", 3, held=True)
    await us.hear_from(reseller)
    assert await us.available() == 5

    await close(sooner, listings="keep", force=True)
    assert await us.available() == 8
    assert await sooner.scalar("SELECT lapses_at > now() FROM open_units")

    await us.connect(reseller)
    assert await us.available() == 5
    assert await sooner.scalar("SELECT lapses_at FROM open_units WHERE committed > 0") is None


@pytest.mark.parametrize("kind", [OnEbay, OnShopify])
async def test_erasing_leaves_nothing_of_the_buyers(sooner, kind):
    sold = await kind(sooner).place()
    await sold.ship()
    street = (await sooner.order(sold.order))["ship_to"]["line1"]
    await close(sooner)
    assert street in await sooner.everything_stored()

    await close(sooner, erase=True)

    stored = await sooner.everything_stored()
    assert (street in stored, NUMBER in stored) == (False, False)
    assert [order["imported"] for order in await sooner.orders()] == [True]


async def second_channel(sooner, reseller, **fields):
    usual = {"customer": "acme", "import_from": IMPORT_FROM, "inventory_cap": 100}
    await sooner.call("PUT", "/v1/channels/new", reseller.channel() | usual | fields)
    await sooner.set_portfolio(item_for("MUG"), key="new")
    await (sooner.reconcile if reseller.channel().get("shop") else sooner.poll)("new")


@pytest.fixture(params=["ebay", "shopify"])
async def selling(us, request):
    """It has 2 of 10 mugs to ship, and 3 more that are not paid."""
    reseller = await us.enrol(request.param, "shop")
    await us.have(MUG=10)
    reseller.sell("MUG", 2), reseller.sell("MUG", 3, held=True)
    await us.hear_from(reseller)
    return reseller


async def test_erasing_spares_the_orders_that_another_channel_is_to_ship(sooner, us, selling):
    await second_channel(sooner, selling)

    assert await close(sooner, listings="keep", erase=True) == 204

    orders = await sooner.orders()
    assert ([bool(o["ship_to"] and o["lines"]) for o in orders], await us.available()) == (
        [True] * 2,
        5,
    )
    assert await close(sooner, "new", force=True, erase=True) == 204
    assert [order["ship_to"] for order in await sooner.orders()] == [None]


async def test_a_shadow_channel_takes_no_order_over(sooner, selling):
    await second_channel(sooner, selling, mode="shadow")

    assert "1 order with units to ship" in await close(sooner, listings="keep")


async def test_coming_back_under_a_new_key_takes_the_stock_again(sooner, us, selling):
    await close(sooner, listings="keep", force=True)

    await second_channel(sooner, selling)

    assert await us.available() == 5
    assert await sooner.scalar("SELECT lapses_at FROM open_units WHERE committed > 0") is None


async def test_an_unknown_account_that_is_back_is_not_sold_out(sooner, us):
    reseller = await us.enrol("ebay", "shop")
    await us.have(MUG=5, JUG=5)
    await close(sooner, listings="zero", erase=True)

    await second_channel(sooner, reseller, inventory_sync="live")
    await us.settle()
    await sooner.sweep(Swept.THE_REST)

    assert reseller.shows()["MUG"] == 5
    assert (await sooner.channel())["zeroing_since"] is None


@pytest.mark.parametrize("first", ["keep", "zero"])
async def test_zero_can_be_repeated_and_is_not_promised_too_late(sooner, us, first):
    await us.enrol("shopify", "shop")
    await close(sooner, listings=first)
    await us.settle()
    await sooner.sweep(Swept.THE_REST)

    assert (await close(sooner, listings="zero") == 204) is (first == "zero")


async def test_a_closed_shop_that_goes_on_sending_raises_no_alarm(sooner, us, desk):
    reseller = await us.enrol("woocommerce", "shop")
    await close(sooner, listings="keep")

    reply = await sooner.post_webhook(reseller.shop.place(Order()))

    await sooner.backend.intake.report_counts()
    outcomes = (await sooner.get("/v1/reports/inbox"))["outcomes"]
    assert (reply.status_code, outcomes["channel_closed"], "bad_signature" in outcomes) == (
        401,
        1,
        False,
    )
    page = await desk.open("/channels/shop")
    assert ("no longer set" in page, "is sent its orders" in page) == (True, False)
