import asyncio
from datetime import timedelta

import pytest

from domain.work import PollOutcome
from tests.harness import ago, eventually, hold_replies


async def reasons(sooner, *sales):
    return [(await sooner.order(sale))["skip_reason"] for sale in sales]


async def go_live(sooner):
    return (await sooner.api.patch("/v1/channels/shop", json={"mode": "live"})).status_code


async def test_shadow_judges_and_measures_but_imports_nothing(sooner, ebay):
    await sooner.connect(mode="shadow")
    await sooner.poll()
    fine, unpaid = ebay.sell("shop"), ebay.sell("shop", paid=False)

    await sooner.poll()

    assert await reasons(sooner, fine, unpaid) == ["shadow", "unpaid"]
    assert await sooner.events() == []
    assert (await sooner.get("/v1/reports/wait"))["overall"]["orders"] == 1


async def test_a_cutover_splits_the_orders_between_the_two_systems(sooner, ebay):
    await sooner.connect(mode="shadow")
    theirs, ours = (ebay.sell("shop", ago=timedelta(minutes=minutes)) for minutes in (6, 5))
    await sooner.poll()

    await sooner.patch(mode="live", import_from=ours.created_at)

    assert await reasons(sooner, theirs, ours) == ["before_import_from", None]
    assert await sooner.event_types() == ["order.imported"]


async def test_shadow_cannot_go_live_without_import_from_by_any_road(sooner):
    await sooner.connect(mode="shadow", import_from=None)

    refused = await sooner.api.put("/v1/channels/shop", json={"mode": "live"})
    assert refused.status_code == 409
    assert "import_from" in refused.json()["detail"]
    assert await go_live(sooner) == 409
    await sooner.patch(mode="paused")
    assert await go_live(sooner) == 409
    await sooner.patch(import_from=ago(hours=1))
    assert await go_live(sooner) == 200


async def test_after_going_back_the_old_cutover_time_does_not_count(sooner, ebay):
    await sooner.connect(mode="shadow")
    await sooner.patch(mode="live", import_from=ago(days=1))
    ours = ebay.sell("shop")
    await sooner.poll()

    await sooner.patch(mode="shadow")
    theirs = ebay.sell("shop")
    ours.cancel(ebay.now())
    await sooner.poll()

    assert await go_live(sooner) == 409
    await sooner.patch(mode="live", import_from=ago(seconds=-1))
    assert await reasons(sooner, ours, theirs) == [None, "before_import_from"]
    assert await sooner.event_types() == ["order.imported", "order.cancelled"]


async def test_omitting_import_from_or_connecting_again_imports_no_earlier_order(sooner, ebay):
    theirs = ebay.sell("shop", ago=timedelta(hours=2))
    await sooner.connect(import_from=ago(hours=1))
    await sooner.poll()

    await sooner.connect(import_from=None)
    await sooner.connect("again", seller="shop", import_from=None)
    await sooner.poll()
    await sooner.poll("again")

    assert await reasons(sooner, theirs) == ["before_import_from"]


async def test_a_paused_channel_is_polled_by_neither_schedule_nor_visit(sooner, ebay):
    await sooner.connect(mode="paused")
    sale = ebay.sell("shop")

    assert await sooner.visit() == 0
    assert (await sooner.poll()).outcome is PollOutcome.NOT_DUE
    assert ebay.calls == []

    await sooner.patch(mode="live")
    await sooner.poll_if_due()
    assert await reasons(sooner, sale) == [None]


@pytest.mark.parametrize(("mode", "stored"), [("paused", []), ("shadow", ["shadow"])])
async def test_a_mode_change_holds_for_a_fetch_that_is_under_way(sooner, ebay, mode, stored):
    await sooner.connect()
    ebay.sell("shop")
    release = hold_replies(ebay)
    poll = asyncio.create_task(sooner.poll())
    await eventually(ebay.asked)

    await sooner.patch(mode=mode)
    release.set()
    await poll

    assert [order["skip_reason"] for order in await sooner.orders()] == stored


async def test_after_a_pause_nothing_is_imported_from_copies_that_have_gone_stale(sooner, ebay):
    await sooner.connect(portfolio_only=True)
    shipped, waiting = (ebay.sell("shop", ago=timedelta(days=1)) for _ in range(2))
    await sooner.poll()
    await sooner.patch(mode="paused")
    await sooner.sql("UPDATE channels SET swept_at = :at", at=ago(days=2))
    shipped.ship(ebay.now())

    await sooner.patch(mode="live", portfolio_only=False)
    assert await sooner.events() == []
    await sooner.poll_if_due()
    await sooner.refetch()

    assert await reasons(sooner, shipped, waiting) == ["already_shipped", None]
