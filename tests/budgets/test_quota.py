import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from db.polling import polls, quota_selection
from db.quotas.budgets import Quotas
from domain.budgets import DailyLimit
from domain.errors import OverBudget
from domain.polling import stretching
from domain.polling.stretching import Stretch
from domain.polling.tiers import Polling, Tier
from domain.work import TierTick
from marketplaces.ebay.client import EbayOrders
from marketplaces.ebay.rest import Rest
from marketplaces.ebay.settings import EbaySettings
from simulator.ebay.market import Fault
from tests.harness import ago

PACIFIC = ZoneInfo("America/Los_Angeles")
RESET = datetime(2026, 12, 1, 8, tzinfo=UTC)
POLLING = Polling()
NEEDS = EbayOrders(Rest(EbaySettings(), None)).calls_per_day


def fit(active, quiet, calls=90_000, refreshes=49_500, now=RESET):
    fleet, left = (
        {Tier.ACTIVE: active, Tier.QUIET: quiet},
        {"ebay": calls, "ebay_refreshes": refreshes},
    )
    return stretching.fit(fleet, NEEDS, left, POLLING, now, RESET + timedelta(days=1))


def test_the_day_ends_at_midnight_pacific_even_when_the_clocks_change():
    limit, noon = DailyLimit("ebay", 1, PACIFIC), datetime(2026, 11, 1, 20, tzinfo=UTC)

    assert limit.day_started(noon) == datetime(2026, 11, 1, 7, tzinfo=UTC)
    assert limit.day_ends(noon) == datetime(2026, 11, 2, 8, tzinfo=UTC)


def test_quiet_channels_are_stretched_first_and_then_both_tiers():
    assert fit(257, 2380) == Stretch()
    short, shorter = fit(257, 2380, calls=50_000), fit(257, 2380, calls=20_000)

    assert (short.active, short.quiet) == (1, pytest.approx(42_840 / (50_000 - 24_672), 0.01))
    assert shorter.quiet == shorter.active * stretching.QUIET_ALONE
    assert 24_672 / shorter.active + 42_840 / shorter.quiet == pytest.approx(20_000, 0.01)


def test_the_token_cap_is_a_ceiling_near_4100_channels():
    assert fit(0, 4050) == Stretch() != fit(0, 4150)


@pytest.mark.parametrize("calls", [50_000, 20_000, 500])
def test_a_short_quota_is_spent_evenly_and_lasts_the_day(calls):
    fleet, left, by_quarter = {Tier.ACTIVE: 257, Tier.QUIET: 2380}, calls, Counter()
    polling = Polling(quiet_night_every_seconds=3600, tick_seconds=300)

    for tick in range(288):
        now = RESET + tick * polling.tick
        stretch = stretching.fit(fleet, NEEDS, {"ebay": left}, polling, now, RESET + timedelta(1))
        for tier, size in fleet.items():
            made = stretching.polls_this_tick(size, tier, stretch.of(tier), polling, now)
            left, by_quarter[tick // 72] = left - made, by_quarter[tick // 72] + made

    assert list(by_quarter.values()) == [pytest.approx(calls / 4, 0.03)] * 4
    assert -2 <= left < calls / 100


async def due(sooner, tier=Tier.ACTIVE):
    return (await sooner.polls.find_due_channels(TierTick(tier))).polls


async def fleet(sooner, *keys, **fields):
    """Polled once, and overdue in this order."""
    for key in keys:
        await sooner.connect(key, customer=key, **fields)
    for hours, key in enumerate(reversed(keys), 1):
        overdue = "UPDATE channels SET next_poll_at = :at, last_polled_at = :at WHERE key = :key"
        await sooner.sql(overdue, at=ago(hours=hours), key=key)


async def budget(sooner, name="ebay"):
    return next(
        b for b in (await sooner.get("/v1/reports/calls"))["budgets"] if b["budget"] == name
    )


async def test_the_limit_holds_across_workers_and_starts_anew_each_day(start):
    workers = [await start() for _ in range(2)]
    limits = [DailyLimit("ebay", 10, PACIFIC, reserve=0.3)]

    async def granted(hurried):
        asking = (Quotas(w.services.db, limits, "job", hurried).spend("ebay") for w in workers * 10)
        results = await asyncio.gather(*asking, return_exceptions=True)
        assert {type(result) for result in results} <= {type(None), OverBudget}
        return results.count(None)

    assert [await granted(False), await granted(True)] == [7, 3]
    await workers[0].sql("UPDATE budgets SET day_started = day_started - interval '1 day'")
    assert await granted(True) == 10


async def test_the_reserve_is_left_for_visits(start, ebay):
    sooner = await start(ebay__calls_per_day=4, ebay__visit_reserve=0.5)
    await fleet(sooner, "a", "b", "c")

    outcomes = [(await sooner.poll(key)).outcome for key in "abc"]
    assert (outcomes, await due(sooner)) == (["polled", "polled", "deferred"], [])
    assert "are spent" in (await sooner.channel("c"))["last_error"]
    assert "scheduled polls are spent" in (await sooner.command("report", "calls")).stdout

    await sooner.visit("c")
    assert [poll.channel for poll in await due(sooner)] == ["c"]
    assert (await sooner.poll_if_due("c")).outcome == "polled"
    assert (await budget(sooner))["by_job"] == {"schedule": 2, "visit": 1}
    assert len(ebay.asked()) == 3


async def test_the_token_cap_is_kept(start, ebay):
    sooner = await start(ebay__refreshes_per_day=1)
    await fleet(sooner, "a", "b")

    assert [(await sooner.poll(key)).outcome for key in "aba"] == ["polled", "deferred", "polled"]
    assert len(ebay.asked("token")) == 1


async def test_a_stretched_tier_polls_its_share_the_most_overdue_first(start):
    every = {
        f"polling__{tier}_every_seconds": 60 for tier in ("active", "quiet_day", "quiet_night")
    }
    # Six quiet channels and one active, at a poll a tick each, with enough for 3.5 polls a tick.
    sooner = await start(ebay__calls_per_day=int(3.5 * 1440), ebay__visit_reserve=0, **every)
    await fleet(sooner, *"fedcba", connected_at=ago(days=100))
    await fleet(sooner, "active")
    await sooner.connect("new", connected_at=ago(days=100))
    platforms, polling = sooner.services.platforms, sooner.services.settings.polling
    now = platforms["ebay"].limits[0].day_ends(ago())

    async with sooner.services.db.transaction() as tx:
        admitted = {}
        for tier in Tier:
            tick = TierTick(
                tier, admissions=await quota_selection.for_tick(tx, tier, platforms, polling, now)
            )
            admitted[tier] = [p.channel for p in await polls.due(tx, tick, now, polling, now, 99)]

    assert admitted[Tier.ACTIVE] == ["active"]
    assert admitted[Tier.QUIET] in (["f", "e", "new"], ["f", "e", "d", "new"])


async def test_the_reports_say_that_polls_are_stretched(start):
    sooner = await start(ebay__calls_per_day=2, polling__active_every_seconds=0.001)
    await fleet(sooner, "a")

    for report in ("calls", "revisit"):
        assert (await sooner.get(f"/v1/reports/{report}"))["stretched"]["ebay"]["active"] > 1
    assert (await sooner.get("/v1/reports/revisit"))["channels"][0]["target_seconds"] > 0.001
    assert "warning: platform ebay" in (await sooner.command("doctor")).stdout


@pytest.mark.parametrize("resource", ["orders", "token"])
async def test_a_quota_429_pauses_probes_and_resumes_with_the_most_overdue(sooner, ebay, resource):
    await fleet(sooner, "d", "a", "c", "b")
    ebay.faults[resource].extend([Fault.QUOTA] * 3)

    assert [(await sooner.poll_if_due(key)).outcome for key in "da"] == ["deferred"] * 2
    await sooner.visit("b")
    await sooner.poll_if_due("b")
    assert len(ebay.asked(resource)) == 1
    assert any(subject.startswith("budget") for subject in await sooner.faults())

    for _ in range(3):
        assert (await budget(sooner))["paused_since"]
        [probe] = await due(sooner)
        assert (probe.slot > ago(seconds=-30), await due(sooner, Tier.QUIET)) == (True, [])
        await sooner.sql("UPDATE budgets SET next_at = now()")
        await sooner.poll_if_due(probe.channel)

    assert [call.seller for call in ebay.asked(resource)] == ["d", "a", "b", "c"]
    assert (await budget(sooner))["paused_since"] is None
    assert [poll.channel for poll in await due(sooner)] == ["d", "a", "b"]


async def test_a_pause_honours_retry_after(sooner, ebay):
    await fleet(sooner, "a")
    ebay.retry_after_seconds = 900
    ebay.faults["orders"].append(Fault.QUOTA)

    await sooner.poll_if_due("a")

    assert await due(sooner) == []


async def test_other_programs_draw_on_the_same_quota(start):
    sooner = await start(ebay__calls_per_day=2, ebay__visit_reserve=0.5)

    replies = [
        await sooner.api.post("/v1/budgets/ebay/acquire", json={"job": "tracking", "priority": p})
        for p in ("batch", "batch", "urgent", "urgent")
    ]

    assert [reply.status_code for reply in replies] == [200, 429, 200, 429]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 25 * 3600
    assert (await budget(sooner))["by_job"] == {"tracking": 2}
