"""A failed call has the same outcome whichever job has made it."""

import pytest

from simulator.ebay.market import Fault
from simulator.ebay.orders import Item
from tests.shipments.helpers import OnEbay


async def paused(sooner):
    budgets = (await sooner.get("/v1/reports/calls"))["budgets"]
    return [budget["budget"] for budget in budgets if budget["paused_since"]]


async def poll(sold):
    await sold.fetch()


async def ship(sold):
    assert await sold.ship() == "pending: quota"


async def refetch(sold):
    await sold.sooner.set_portfolio({"product": "tea", "sku": "TEA"})
    assert (await sold.sooner.refetch()).note.trouble == "quota"


async def refresh(sold):
    assert (await sold.sooner.api.post(f"/v1/orders/{sold.key}/refresh")).status_code == 503


@pytest.mark.parametrize("job", [poll, ship, refetch, refresh])
async def test_a_spent_quota_pauses_every_job_until_a_poll_finds_it_back(sooner, ebay, job):
    sold = await OnEbay(sooner).place()
    ebay.sell("shop", Item(sku="TEA"))
    await sold.fetch()
    ebay.faults["orders"].append(Fault.QUOTA)

    await job(sold)
    assert await paused(sooner) == ["ebay"]
    calls = len(ebay.calls)
    await refresh(sold)
    assert len(ebay.calls) == calls

    await sooner.poll()
    assert await paused(sooner) == []


async def test_a_listing_check_pauses_only_the_quota_that_it_found_spent(us, sooner, ebay):
    reseller = await us.enrol("ebay")
    ebay.faults["trading"].append(Fault.QUOTA)

    await us.overnight()
    await us.have(MUG=0)
    assert (await paused(sooner), reseller.shows()["MUG"]) == (["ebay_trading"], 10)

    await sooner.sql("UPDATE budgets SET next_at = now()")
    await us.settle()
    assert (await paused(sooner), reseller.shows()["MUG"]) == ([], 0)


async def test_a_listing_check_and_a_stock_write_say_when_our_own_keys_are_at_fault(us, sooner):
    reseller = us.reseller("shopify")
    await us.connect(reseller, credentials={"refresh_token": reseller.shop.refresh_token})
    await us.settle()
    reseller.shop.tokens.clear()
    sooner.stand_ins.shopify.client_secret = "another"

    await us.have(MUG=0)
    await us.overnight()

    errors = await sooner.sql("SELECT last_error FROM jobs WHERE failures > 0")
    assert ["CLIENT_SECRET" in error for (error,) in errors] == [True, True]
    assert (await sooner.channel("shopify"))["state"] == "connected"
