"""What is particular to eBay's listings."""

import pytest

from simulator.ebay.listings import Listing, Variation
from tests.inventory.helpers import written

BOTH_APIS = pytest.mark.parametrize("kind", ["ebay", "ebay-managed"])


async def with_variations(us, kind, *, control, sold):
    reseller = us.reseller(kind, skus=())
    sizes = [Variation(sku, 10, sku, sold=sold) for sku in ("MUG", "JUG")]
    reseller.store.add(Listing(sizes, managed=reseller.managed))
    reseller.store.out_of_stock_control = control
    await us.connect(reseller)
    await us.have(MUG=5, JUG=5)
    return reseller


@BOTH_APIS
async def test_without_the_control_a_variation_that_has_sold_takes_a_zero(us, kind):
    reseller = await with_variations(us, kind, control=False, sold=1)

    await us.have(MUG=0)

    assert (reseller.shows(), await us.standing()) == ({"MUG": 0, "JUG": 5}, ["shown"])


@BOTH_APIS
async def test_the_last_variation_in_stock_is_set_to_one(us, kind):
    reseller = await with_variations(us, kind, control=False, sold=1)

    await us.have(MUG=0, JUG=0)
    await us.later()

    assert sorted(reseller.shows().values()) == [0, 1]
    assert sorted(await us.standing() + await us.standing("JUG")) == ["shown", "zero_refused"]


@BOTH_APIS
@pytest.mark.parametrize("had_control", [False, True])
async def test_a_variation_that_has_never_sold_is_never_deleted(us, kind, had_control):
    reseller = await with_variations(us, kind, control=had_control, sold=0)
    reseller.store.out_of_stock_control = False

    await us.have(MUG=0)
    await us.later()

    assert (reseller.shows(), await us.standing()) == ({"MUG": 1, "JUG": 5}, ["zero_refused"])


@BOTH_APIS
async def test_a_variation_whose_last_unit_sells_is_not_put_back(us, kind):
    reseller = await with_variations(us, kind, control=False, sold=0)
    await us.have(MUG=0)

    reseller.sell("MUG")
    await us.hear_from(reseller)
    await us.later()

    assert (reseller.shows()["MUG"], await us.standing()) == (0, ["shown"])


@BOTH_APIS
async def test_a_listing_whose_zero_is_refused_is_set_to_one_at_once(us, kind):
    reseller = await us.enrol(kind)
    reseller.store.out_of_stock_control = False

    await us.have(MUG=0)

    assert reseller.shows()["MUG"] == 1


async def test_with_the_control_a_sell_out_is_one_call(us, ebay):
    await with_variations(us, "ebay", control=True, sold=1)
    ebay.calls.clear()

    await us.have(MUG=0)

    assert [call.query["call"] for call in ebay.asked("trading")] == ["ReviseInventoryStatus"]


async def test_a_relisted_item_is_found_without_waiting_for_the_night(us):
    reseller = await us.enrol("ebay")
    del reseller.store.listings[next(iter(reseller.store.listings))]
    reseller.put_on_sale("MUG", 10)

    await us.have(MUG=0)
    assert reseller.shows()["MUG"] == 10
    await us.later()

    assert reseller.shows()["MUG"] == 0


async def test_a_sku_that_has_left_its_listing_has_the_shop_read_again(us):
    reseller = await with_variations(us, "ebay", control=True, sold=1)
    next(reseller.store.each())[1].sku = "CUP"

    await us.have(MUG=2)

    assert await us.standing() == ["replaced"]


async def test_a_selling_limit_is_named(us):
    reseller = await us.enrol("ebay")
    reseller.store.selling_limit = 2

    await us.have(MUG=5)

    [listing] = await us.listings(reason="refused")
    assert "21919188. The seller has reached a selling limit" in listing["message"]


async def test_a_write_for_one_site_does_not_cap_another(us):
    reseller = us.reseller("ebay-managed", skus=["MUG"])
    [ours] = reseller.store.listings.values()
    other = reseller.store.add(Listing([Variation("MUG", 10)], managed=True))
    reseller.store.item_quantities["MUG"] = 10
    await us.connect(reseller, ours=())
    await us.sooner.set_portfolio({"product": "MUG", "listing_id": ours.id}, key=reseller.name)

    shown = []
    for count in (2, 0):
        await us.have(MUG=count)
        shown.append([reseller.store.shown(it, it.variations[0]) for it in (ours, other)])

    assert shown == [[2, 10], [0, 10]]


@pytest.mark.parametrize("offers", [1, 2])
async def test_an_item_that_would_hide_a_rise_is_raised(us, offers):
    reseller = us.reseller("ebay-managed", skus=())
    for _ in range(offers):
        reseller.store.add(Listing([Variation("MUG", 1)], managed=True))
    reseller.store.item_quantities["MUG"] = 1
    await us.connect(reseller)

    await us.have(MUG=5)

    assert [reseller.store.shown(*each) for each in reseller.store.each()] == [5] * offers


async def test_one_sku_that_ebay_refuses_holds_up_no_other(us):
    reseller = us.reseller("ebay-managed", skus=["JUG/2", "MUG"])
    await us.connect(reseller, ours=["JUG/2", "MUG"])

    await us.have(MUG=0)

    assert written(reseller) == [("MUG", 0)]
    assert [each["sku"] for each in await us.listings(reason="bad_sku")] == ["JUG/2"]


@pytest.mark.parametrize(("others", "is_whole"), [(130, True), (260, False)])
async def test_an_account_with_more_than_ebay_lists_is_read_from_both_ends(
    us, ebay, others, is_whole
):
    ebay.largest_page = 1
    skus = ["MUG", *(f"TEA-{n}" for n in range(others)), "JUG"]
    reseller = await us.connect(us.reseller("ebay", skus=skus))

    await us.have(MUG=0, JUG=0)

    assert (reseller.shows()["MUG"], reseller.shows()["JUG"]) == (0, 0)
    assert ("inventory_failing" not in await us.findings()) == is_whole


async def test_an_ended_listing_of_such_an_account_has_it_read_once_more_and_no_more(us, ebay):
    ebay.largest_page = 1
    reseller = us.reseller("ebay", skus=["MUG", *(f"TEA-{n}" for n in range(260))])
    await us.connect(reseller)
    await us.settle()
    del reseller.store.listings[next(iter(reseller.store.listings))]

    await us.have(MUG=0)
    await us.later()

    assert await us.standing() == ["not_listed"]


async def test_a_unit_that_sold_on_one_site_is_not_put_back_on_another(us):
    reseller = us.reseller("ebay-managed", skus=())
    for _ in range(2):
        reseller.store.add(Listing([Variation("MUG", 1)], managed=True))
    reseller.store.out_of_stock_control, reseller.store.item_quantities["MUG"] = False, 1
    await us.connect(reseller)
    await us.have(MUG=1)

    reseller.sell("MUG")
    await us.hear_from(reseller)
    await us.later()

    assert (await us.available(), reseller.shows()) == (0, {"MUG": 0})


async def test_without_trading_calls_a_sellers_other_offers_are_still_set(us, ebay):
    reseller = us.reseller("ebay-managed", skus=["JUG"])
    reseller.store.add(
        Listing([Variation("MUG", 10, "S"), Variation("TEA", 10, "L")], managed=True)
    )
    await us.connect(reseller)
    await us.settle()
    ebay.limits["trading"] = 0

    await us.have(MUG=0, JUG=2)

    assert (reseller.shows()["JUG"], await us.standing()) == (2, ["failing"])
