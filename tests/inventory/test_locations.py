"""Shopify's locations and TikTok's warehouses."""

import pytest

from simulator.shopify.goods import ANNEX, new_id
from simulator.tiktok.goods import WAREHOUSE
from tests.inventory.helpers import written

OTHER = "7060000000000000002"


def with_a_service(us, **mug):
    reseller = us.reseller("shopify")
    reseller.shop.locations[ANNEX] = new_id()
    reseller.shop.services.add(ANNEX)
    variant = reseller._products()["MUG"].variants[0]
    vars(variant).update(mug)
    return reseller, variant


async def test_a_variant_that_a_service_stocks_too_is_not_written_to_unasked(us):
    reseller, _ = with_a_service(us, in_annex=7)
    await us.connect(reseller)

    await us.have(MUG=0, JUG=0)

    assert (await us.standing(), written(reseller)) == (["no_location"], [("JUG", 0)])
    assert "listings_on_sale" in await us.findings()


async def test_a_variant_is_set_at_the_one_location_that_has_it(us):
    reseller, mug = with_a_service(us, in_annex=7, in_main=False)
    await us.connect(reseller)

    await us.have(MUG=0)

    assert (mug.total, await us.standing()) == (0, ["shown"])


async def test_a_services_location_can_be_named_and_stock_elsewhere_is_warned_of(us):
    reseller, mug = with_a_service(us, in_annex=7)
    await us.connect(reseller, inventory_location=ANNEX)

    await us.have(MUG=0)

    assert (mug.in_annex, mug.quantity, await us.standing()) == (0, 10, ["sells_past_zero"])


async def test_the_webhook_for_our_own_write_costs_no_fetch(us, shopify):
    reseller = await us.enrol("shopify", catalogue="products")
    await us.sooner.reconcile(reseller.name)
    await us.have(MUG=3)
    mug = reseller._products()["MUG"]

    async def calls_after(quantity):
        shopify.calls.clear()
        await us.sooner.deliver(reseller.shop.set_stock(mug, quantity)[-1])
        await us.sooner.refetch(reseller.name)
        return len(shopify.calls)

    assert await calls_after(3) == 0
    assert 3 in await us.sooner.quantities(reseller.name)
    assert await calls_after(4) > 0


async def in_two_warehouses(us):
    reseller = us.reseller("tiktok")
    (mug := reseller.shop.skus()["MUG"]).levels[OTHER] = 7
    await us.connect(reseller, inventory_location=WAREHOUSE)
    await us.settle()
    return reseller, mug


async def test_a_sale_at_another_warehouse_is_not_undone(us, tiktok):
    _, mug = await in_two_warehouses(us)

    async def sell_there(call):
        mug.levels[OTHER] -= call.route.endswith("inventory/search")

    tiktok.before_reply = sell_there
    await us.have(MUG=0)

    assert mug.levels == {WAREHOUSE: 0, OTHER: 6}


async def test_every_warehouse_is_sent_as_it_is_now_if_tiktok_wants_that(us, tiktok):
    reseller, mug = await in_two_warehouses(us)
    reseller.shop.wants_every_warehouse = True

    async def sell_there(call):
        mug.levels[OTHER] -= "errors" in call.reply["data"]

    tiktok.before_reply = sell_there
    await us.have(MUG=0)

    assert mug.levels == {WAREHOUSE: 0, OTHER: 6}


@pytest.mark.parametrize(
    ("runs", "standing"), [(OTHER, "sells_past_zero"), (WAREHOUSE, "not_settable")]
)
async def test_a_warehouse_that_tiktok_runs_is_left_alone(us, runs, standing):
    reseller, _ = await in_two_warehouses(us)
    reseller.shop.platform_warehouses.add(runs)

    await us.have(MUG=0)

    assert await us.standing() == [standing]


async def test_a_tiktok_refusal_gives_its_cause(us):
    reseller = await us.enrol("tiktok")
    reseller.shop.skus()["MUG"].in_promotion = True

    await us.have(MUG=2)

    [listing] = await us.listings(reason="refused")
    assert '12052393. It said: "The stock cannot be decreased' in listing["message"]


async def test_a_deactivated_sku_is_not_a_listing(us):
    reseller = us.reseller("tiktok")
    reseller.shop.skus()["MUG"].status = "DEACTIVATED"
    await us.connect(reseller)

    await us.have(MUG=0)

    assert await us.standing() == ["not_listed"]


async def test_a_shop_with_more_than_one_search_gives_is_read_in_slices(us, monkeypatch):
    monkeypatch.setattr("marketplaces.tiktok.inventory._LARGEST_SEARCH", 100)
    reseller = us.reseller("tiktok", skus=[*(f"TEA-{n}" for n in range(250)), "MUG"])
    reseller.shop.largest_search = 100
    for age, product in enumerate(reseller.shop.products.values()):
        product.created_at -= age * 86_400
    await us.connect(reseller)

    await us.have(MUG=0)

    assert reseller.shows()["MUG"] == 0
    assert await us.sooner.scalar("SELECT count(*) FROM listings") == 251
