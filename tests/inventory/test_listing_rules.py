"""A listing comes to its number, whatever was refused, failed or changed by hand on the way."""

import pytest

from simulator.resellers import KINDS
from simulator.tiktok.orders import id_of
from tests.inventory.helpers import written
from tests.units.shops import place


@pytest.mark.parametrize("kind", KINDS)
async def test_a_sale_that_is_not_heard_of_yet_is_not_written_over(us, kind):
    slow, other = await us.enrol(kind), await us.enrol("woocommerce", "other")
    await us.hear_from(slow)
    await us.have(MUG=3)

    slow.sell("MUG", 3)
    await us.hear_of(place(other, {"MUG": 1}))
    for _ in range(3):
        await us.later()

    assert [number for _, number in written(slow) if number] == [3]
    assert (await us.available(), other.shows()["MUG"]) == (-1, 0)


@pytest.mark.parametrize("kind", ["shopify", "woocommerce", "ebay"])
async def test_a_sold_out_listing_that_a_refund_restocks_is_set_again(us, kind):
    reseller = await us.enrol(kind)
    await us.have(MUG=2)
    await us.hear_of(placed := place(reseller, {"MUG": 2, "TEA": 1}))
    await us.have(MUG=0)

    placed.refund("MUG", 2)
    placed.restock({"MUG": 2})
    await us.hear_of(placed)
    await us.settle()

    assert (reseller.shows()["MUG"], await us.available()) == (0, 0)


@pytest.mark.parametrize("how", ["a count", "a count during the write", "the buffer"])
async def test_a_sell_out_does_not_wait_behind_a_refused_rise(us, how):
    reseller = await us.enrol("tiktok")
    await us.have(MUG=5)
    refusal = {
        "code": 0,
        "data": {"errors": [{"code": 12052990, "detail": {"sku_id": id_of("MUG")}}]},
    }
    reseller.shop.faults.extend([None, refusal])

    async def sell_out_meanwhile(call):
        if call.route.endswith("inventory/update") and len(reseller.writes) == 1:
            await us.state(MUG=0)
            await us.recount()

    if how == "a count during the write":
        us.sooner.stand_ins.tiktok.before_reply = sell_out_meanwhile
    await us.have(MUG=8)
    if how != "a count during the write":
        assert await us.standing() == ["refused"]
        await (
            us.state(MUG=0) if how == "a count" else us.sooner.patch("tiktok", inventory_buffer=8)
        )
        await us.settle()

    assert written(reseller) == [("MUG", 5), ("MUG", 0)]


async def test_a_listing_whose_write_always_fails_holds_no_other_back(us):
    skus = [f"SKU-{number}" for number in range(9)]
    reseller = await us.connect(us.reseller("woocommerce", skus=skus), skus)
    await us.settle()
    broken = next(iter(reseller.shop.products.values()))
    reseller.shop.crashes_on.add(broken.id)

    await us.state(**dict.fromkeys(skus, 0))
    for _ in range(6):
        await us.later()

    assert reseller.shows() == dict.fromkeys(skus, 0) | {broken.sku: 10}
    assert await us.standing(broken.sku) == ["failing"]
    reseller.shop.crashes_on.clear()
    await us.later()
    assert reseller.shows()[broken.sku] == 0
