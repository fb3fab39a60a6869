from datetime import timedelta
from itertools import product
from unittest import mock

import pytest
from sqlalchemy.dialects import postgresql

from db.polling import polls
from domain.polling.tiers import Tier
from domain.work import TierTick
from domain.work.names import LONGEST_TICK
from tests.harness import ago, instant


async def due(sooner, tier):
    return [poll.channel for poll in (await sooner.polls.find_due_channels(TierTick(tier))).polls]


async def test_every_open_channel_is_in_exactly_one_tier(sooner):
    tiers = {}
    for connected, ordered in product([1, 8], [None, 29, 31]):
        key = f"connected-{connected}-ordered-{ordered}"
        channel = await sooner.connect(
            key, connected_at=ago(days=connected), last_order_at=ordered and ago(days=ordered)
        )
        tiers[key] = channel["tier"]

    selected = {tier: await due(sooner, tier) for tier in Tier}

    assert selected[Tier.QUIET] == ["connected-8-ordered-None", "connected-8-ordered-31"]
    assert sorted((key, tier) for tier, keys in selected.items() for key in keys) == sorted(
        tiers.items()
    )


async def test_a_tick_takes_what_falls_due_before_the_next_the_most_overdue_first(sooner):
    for key, seconds in {"soon": -30, "late": 10, "later": 500, "not yet": -600}.items():
        await sooner.connect(key)
        await sooner.sql(
            "UPDATE channels SET next_poll_at = :at WHERE key = :key",
            at=ago(seconds=seconds),
            key=key,
        )
    await sooner.connect("paused", mode="paused")
    await sooner.connect("closed")
    await sooner.call("DELETE", "/v1/channels/closed")

    assert await due(sooner, Tier.ACTIVE) == ["later", "late", "soon"]


async def test_the_slots_at_a_ticks_very_end_are_left_to_the_next_which_starts_them_at_once(sooner):
    await sooner.connect()
    until = ago(seconds=1)
    await sooner.sql("UPDATE channels SET next_poll_at = :at", at=until - timedelta(seconds=14))

    this = await sooner.polls.find_due_channels(TierTick(Tier.ACTIVE, until=until))
    following = await sooner.polls.find_due_channels(TierTick(Tier.ACTIVE))

    assert this.polls == []
    assert ([poll.channel for poll in following.polls], following.start_at) == (["shop"], {})


async def add_channels_a_second_apart(sooner, count):
    """The first ten are due."""
    await sooner.sql(f"""
        INSERT INTO channels (key, platform, customer, portfolio_only, catalogue, connected_at,
            mode, state, awaits_cutover, catching_up, added_at, installed_at, next_poll_at)
        SELECT n, 'ebay', n, true, 'none', now(), 'live', 'connected', false, false,
            now(), now(), now() + (n - 10) * interval '1 second'
        FROM generate_series(1, {count}) n
    """)


@pytest.mark.parametrize(("channels", "more"), [(100, False), (101, True)])
async def test_a_backlog_is_started_a_page_at_a_time(sooner, channels, more):
    await add_channels_a_second_apart(sooner, channels)
    await sooner.sql("UPDATE channels SET next_poll_at = :at", at=ago(hours=1))

    page = await sooner.polls.find_due_channels(TierTick(Tier.ACTIVE))

    assert (len(page.polls), page.more) == (100, more)


async def test_selection_uses_the_index(sooner):
    await sooner.sql("""
        INSERT INTO channels (key, platform, customer, portfolio_only, catalogue, connected_at,
            mode, state, awaits_cutover, catching_up, added_at, installed_at,
            next_poll_at, last_order_at)
        SELECT n, 'ebay', n, true, 'none', '2020-01-01', 'live', 'connected', false, false,
            now(), now(), now() + n * interval '1 second', CASE WHEN n % 10 = 0 THEN now() END
        FROM generate_series(1, 3000) n
    """)
    await sooner.sql("ANALYZE channels")

    for tier in Tier:
        query = polls.due_query(TierTick(tier), ago(seconds=-60), sooner.polls.polling, ago())
        sql = query.limit(101).compile(
            dialect=postgresql.dialect(), compile_kwargs={"literal_binds": True}
        )
        plan = str(await sooner.sql(f"EXPLAIN {sql}".replace(":", r"\:")))
        assert "channels_due" in plan
        assert "Seq Scan" not in plan


async def test_an_order_promotes_its_channel_at_once(start, ebay):
    never = dict.fromkeys(
        ["polling__quiet_day_every_seconds", "polling__quiet_night_every_seconds"], 10**8
    )
    sooner = await start(**never)
    await sooner.connect(connected_at=ago(days=100))
    await sooner.poll()
    assert instant((await sooner.channel())["next_poll_at"]) > ago(minutes=-16)
    sale = ebay.sell("shop")

    await sooner.visit()
    await sooner.poll_if_due()

    channel = await sooner.channel()
    assert (channel["tier"], instant(channel["last_order_at"])) == ("active", sale.created_at)
    assert instant(channel["next_poll_at"]) <= ago(minutes=-16)


async def test_a_change_to_an_old_order_promotes_nobody(sooner, ebay):
    await sooner.connect(connected_at=ago(days=100))
    await sooner.poll()
    ebay.sell("shop", ago=ago() - ago(days=40)).ship(ebay.now())

    assert (await sooner.poll()).orders_seen == 1
    assert (await sooner.channel())["tier"] == "quiet"


async def test_a_tick_that_is_far_behind_shows_signs_of_life_and_makes_way_in_time(sooner):
    for key in ("a", "b", "c"):
        await sooner.connect(key)

    async def goes_on(began):
        with mock.patch("activities.polling.PAGE_SIZE", 1):
            first = await sooner.polls.find_due_channels(TierTick(Tier.ACTIVE))
            await sooner.sql("DELETE FROM heartbeats")
            later = TierTick(Tier.ACTIVE, until=first.until - began, admissions=first.admissions)
            page = await sooner.polls.find_due_channels(later)
        assert (len(page.polls), await sooner.scalar("SELECT count(*) FROM heartbeats")) == (1, 1)
        return page.more

    await sooner.sql("UPDATE channels SET next_poll_at = :at", at=ago(hours=1))
    assert [await goes_on(LONGEST_TICK * share) for share in (0.5, 1)] == [True, False]
