from datetime import UTC, datetime, timedelta

import pytest

from db.polling import plans
from domain.polling.tiers import Tier
from domain.work import TierTick
from tests.harness import ago, instant

ADAPTIVE = {"polling__policy": "adaptive", "ebay__visit_reserve": 0.5}


async def tick(sooner):
    ticks = [await sooner.polls.find_due_channels(TierTick(tier)) for tier in Tier]
    return [poll.channel for due in ticks for poll in due.polls]


async def plan(sooner):
    async with sooner.services.db.transaction() as tx:
        return await plans.current(tx, "ebay")


async def intervals(sooner):
    return {c["key"]: c["interval_seconds"] for c in (await sooner.get("/v1/channels"))["items"]}


async def fleet(sooner, *keys):
    for key in keys:
        await sooner.connect(key, connected_at=ago(days=400))
    assert set(await tick(sooner)) >= set(keys)
    for key in keys:
        await sooner.poll(key)


async def calls_a_day(sooner):
    return sum(86_400 / interval for interval in (await intervals(sooner)).values())


async def test_the_quota_less_its_reserve_goes_where_the_orders_are(start, ebay):
    sooner = await start(**ADAPTIVE, ebay__calls_per_day=2000)
    for _ in range(4):
        ebay.sell("four")
    ebay.sell("one")
    await sooner.connect("new")
    await fleet(sooner, "four", "one", "none")
    # Seeing the same orders again adds no weight.
    await sooner.poll("four")

    await tick(sooner)

    every = await intervals(sooner)
    assert every["four"] < every["new"] < every["one"] < every["none"] / 5
    assert every["one"] / every["four"] == pytest.approx(2, 0.02)
    assert 940 < await calls_a_day(sooner) <= 1000


async def test_an_order_shortens_its_channels_interval_at_once(start, ebay):
    sooner = await start(**ADAPTIVE, ebay__calls_per_day=200)
    await fleet(sooner, "shop")
    before = await sooner.channel()

    ebay.sell("shop")
    await sooner.poll()

    after = await sooner.channel()
    assert after["interval_seconds"] < before["interval_seconds"] / 5
    assert instant(after["next_poll_at"]) < ago(seconds=-1.5 * after["interval_seconds"])


async def test_a_visit_does_not_move_the_slot(start):
    sooner = await start(**ADAPTIVE, ebay__calls_per_day=40)
    await fleet(sooner, "shop")
    slot = ago(minutes=-30)
    await sooner.sql("UPDATE channels SET slot_at = :at, next_poll_at = :at", at=slot)

    await sooner.visit()
    await sooner.poll_if_due()

    assert instant((await sooner.channel())["next_poll_at"]) == slot


async def test_a_plan_stands_until_it_expires_or_the_fleet_or_the_limit_changes(start):
    sooner = await start(**ADAPTIVE, ebay__calls_per_day=400, polling__replan_every_seconds=10**8)
    await fleet(sooner, "a")
    first = await plan(sooner)
    await tick(sooner)
    assert await plan(sooner) == first

    await fleet(sooner, "b")
    await tick(sooner)
    assert await calls_a_day(sooner) == pytest.approx(199, 0.07)

    raised = await start(**ADAPTIVE, ebay__calls_per_day=4000)
    await tick(raised)
    assert await calls_a_day(sooner) == pytest.approx(1990, 0.07)
    assert instant((await sooner.channel("a"))["next_poll_at"]) < ago(minutes=-3)

    later = (await plan(sooner)).expires_at
    async with raised.services.db.transaction() as tx:
        await plans.refresh(tx, raised.services.platforms, raised.services.settings.polling, later)
    assert (await plan(sooner)).made_at == later


async def test_a_replan_leaves_a_requested_poll_due(start):
    sooner = await start(**ADAPTIVE, ebay__calls_per_day=400)
    await fleet(sooner, "shop")
    await sooner.visit()

    assert await tick(await start(**ADAPTIVE, ebay__calls_per_day=40)) == ["shop"]


@pytest.mark.parametrize("short", [{"ebay__calls_per_day": 24}, {"ebay__refreshes_per_day": 12}])
async def test_a_quota_short_of_the_slowest_interval_is_told_and_shared_evenly(start, ebay, short):
    sooner = await start(**ADAPTIVE, **short)
    ebay.sell("a")
    await fleet(sooner, "a", "b")
    await tick(sooner)

    stretch = (await sooner.get("/v1/reports/calls"))["stretched"]["ebay"]
    assert stretch["active"] == stretch["quiet"] >= 2
    assert list((await intervals(sooner)).values()) == [pytest.approx(7200 * stretch["quiet"])] * 2
    assert "cannot cover even the slowest interval" in (await sooner.command("doctor")).stdout


async def test_spending_all_but_the_reserve_is_no_cause_for_a_warning(start):
    sooner = await start(polling__policy="adaptive", ebay__calls_per_day=1000)
    spent = "INSERT INTO tallies VALUES (date_trunc('hour', now()), 'ebay', :job, :calls)"

    await sooner.sql(spent, job="schedule", calls=900)
    assert "budget ebay" not in (await sooner.command("doctor")).stdout
    await sooner.sql(spent, job="visit", calls=95)
    assert "995 of today's 1,000" in (await sooner.command("doctor")).stdout


async def test_leaving_tiers_takes_effect_at_the_next_tick(start):
    tiered = await start()
    await fleet(tiered, "shop")
    await tiered.sql("UPDATE channels SET next_poll_at = :at", at=ago(hours=-2))

    assert await tick(await start(**ADAPTIVE)) == ["shop"]


async def test_going_back_to_tiers_strands_no_channel_at_a_far_slot(start):
    sooner = await start(**ADAPTIVE)
    await fleet(sooner, "shop")
    await sooner.sql("UPDATE channels SET slot_at = :at, next_poll_at = :at", at=ago(days=-900))

    await tick(await start())

    channel = await sooner.channel()
    assert instant(channel["next_poll_at"]) <= datetime.now(UTC) + timedelta(hours=1)
    assert (channel["interval_seconds"], await plan(sooner)) == (None, None)
