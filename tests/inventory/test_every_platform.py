import pytest

from simulator.resellers import OnEbay
from tests.inventory.helpers import written


async def test_a_listing_shows_what_there_is_up_to_the_cap_and_no_other_is_touched(us, reseller):
    assert await us.listings(state="no_figure") == await us.listings() != []

    for quantity in (500, 400, 5, 3, 5, 0, 77):
        await us.have(MUG=quantity)

    assert written(reseller) == [("MUG", n) for n in (5, 3, 5, 0, 10)]
    assert reseller.shows() == {"MUG": 10, "JUG": 10, "TEA": 10}
    [told] = (await us.sooner.get("/v1/inventory/MUG"))["listings"]
    assert (told["channel"], told["should_show"], told["shows"], told["state"]) == (
        reseller.name,
        10,
        10,
        "shown",
    )


async def test_a_sale_sells_out_another_shop_and_its_cancellation_brings_both_back(us, reseller):
    other = await us.enrol("woocommerce", "other")
    await us.hear_from(reseller)
    await us.have(MUG=2)

    order = reseller.sell("MUG", 2)
    await us.hear_from(reseller)
    await us.settle()
    assert (await us.available(), reseller.shows()["MUG"], other.shows()["MUG"]) == (0, 0, 0)

    reseller.cancel(order)
    await us.hear_from(reseller)
    await us.settle()
    assert (await us.available(), reseller.shows()["MUG"], other.shows()["MUG"]) == (2, 2, 2)


async def test_the_number_is_restored_after_a_sale_and_overnight_after_an_edit(us, reseller):
    await us.have(MUG=500, JUG=0)
    reseller.sell("MUG", 3)
    reseller.put_on_sale("JUG", 40)

    await us.hear_from(reseller)
    await us.settle()
    assert reseller.shows() == {"MUG": 10, "JUG": 40, "TEA": 10}
    await us.overnight()
    assert reseller.shows() == {"MUG": 10, "JUG": 0, "TEA": 10}


async def test_a_write_whose_reply_was_lost_is_not_trusted_and_may_land_late(us, reseller):
    reseller.lose_next_reply()
    await us.have(MUG=3)
    assert await us.standing() == ["pending"]

    await us.sooner.make_due("send_levels")
    await us.have(MUG=10)
    assert (await us.standing(), reseller.shows()["MUG"]) == (["shown"], 10)
    reseller.put_on_sale("MUG", 3)
    await us.later()
    assert reseller.shows()["MUG"] == 10


# eBay's calls are too scarce to read before each write.
@pytest.mark.parametrize("reseller", ["shopify", "woocommerce", "tiktok"], indirect=True)
async def test_a_sale_that_sooner_has_yet_to_hear_of_is_not_overwritten(us, reseller):
    await us.have(MUG=5)
    reseller.sell("MUG", 5)

    await us.have(MUG=4)

    assert (reseller.shows()["MUG"], await us.standing()) == (0, ["just_changed"])


async def test_the_101st_listing_is_found_and_set(us, reseller, ebay):
    ebay.largest_page, skus = 100, [f"SKU-{n}" for n in range(101)]
    for sku in skus:
        reseller.put_on_sale(sku, 10 if sku in skus[:-30] else 1)
    await us.connect(reseller, skus)
    await us.sooner.call(
        "POST",
        "/v1/inventory",
        {"items": [{"product": s, "quantity": 50} for s in skus], "cursor": 0},
    )

    await us.overnight()

    assert sorted(written(reseller)) == sorted((sku, 10) for sku in skus[-30:])
    assert (await us.report())["listings"] == {"shown": 101}


async def test_a_listing_that_is_gone_is_told_of_and_one_that_is_new_is_found(us, reseller):
    goods = reseller.store.listings if isinstance(reseller, OnEbay) else reseller.shop.products
    goods.clear()

    await us.have(MUG=3)
    assert await us.standing() in (["gone"], ["refused"])
    await us.overnight()
    assert await us.standing() == ["not_listed"]

    reseller.put_on_sale("MUG", 10)
    await us.sooner.call("POST", f"/v1/channels/{reseller.name}/listings/check")
    await us.settle()
    assert (await us.standing(), reseller.shows()) == (["shown"], {"MUG": 3})
