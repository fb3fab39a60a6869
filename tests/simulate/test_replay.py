"""The replays count the polls that find nothing. Here they are held to a poll-by-poll account."""

import random
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from cli.simulate.traces import read_sellers, trace_of
from domain.budgets import DailyLimit
from domain.polling.replay import hourly, tiers
from domain.polling.replay.adaptive import AdaptiveReplay
from domain.polling.replay.trace import ReplayLog, Seller, Trace
from domain.polling.tiers import Polling, phase
from tests.harness import shared_data

DAY = 86_400
START = datetime(2026, 3, 5, tzinfo=UTC).timestamp()
POLLING = Polling(active_after_order_seconds=DAY, active_after_connect_seconds=DAY)


def made_up(days=6, channels=40):
    chance, end = random.Random(1), START + days * DAY
    sellers = [
        Seller(f"s{n}", sorted(chance.uniform(START, end) for _ in range(60 // (n + 1) ** 2)))
        for n in range(channels)
    ]
    newcomer = Seller("new", [START + 3.5 * DAY], connected_at=START + 3 * DAY)
    return Trace([*sellers, newcomer], START, START + DAY, end)


def adaptive(trace, calls, polling=POLLING):
    return AdaptiveReplay(
        trace, polling, DailyLimit("ebay", calls, ZoneInfo("America/Los_Angeles"))
    )


def poll_by_poll(trace, next_poll):
    ledger = ReplayLog(trace)
    for seller in trace.sellers:
        at, unseen, last = None, list(seller.orders), None
        while at is None or at < trace.ends_at or unseen:
            at = next_poll(seller, at, last)
            ledger.calls += trace.scored_from <= at < trace.ends_at
            while unseen and unseen[0] <= at:
                ledger.record_order(last := unseen.pop(0), at)
    return ledger.score("")


def assert_alike(score, expected):
    assert (score.calls_per_day, score.orders) == (expected.calls_per_day, expected.orders)
    assert dict(score.wait_seconds) == pytest.approx(dict(expected.wait_seconds), abs=0.01)


def test_tiers_replay_as_they_poll():
    def next_poll(seller, at, last):
        connected, now = (
            datetime.fromtimestamp(t, UTC) for t in (seller.connected_at, at or START)
        )
        now = max(now, connected)
        tier = POLLING.tier(connected, last and datetime.fromtimestamp(last, UTC), now)
        return POLLING.next_slot(seller.key, tier, now).timestamp()

    assert_alike(tiers.replay(made_up(), POLLING, None), poll_by_poll(made_up(), next_poll))


def test_adaptive_replays_as_it_polls_where_every_interval_is_the_same():
    def next_poll(seller, at, _):
        return at + 5000 if at else max(START, seller.connected_at) + phase(seller.key) * 5000

    fixed = Polling(fastest_every_seconds=5000, slowest_every_seconds=5000)

    assert_alike(adaptive(made_up(), 10**6, fixed).run(), poll_by_poll(made_up(), next_poll))


@pytest.mark.parametrize("calls", [300, 2_000, 20_000])
def test_adaptive_spends_its_calls_on_each_day_of_the_quota_and_no_more(calls):
    replay = adaptive(made_up(), calls)

    score = replay.run()

    # One of these days has 23 hours.
    whole_days = list(replay.calls_by_day.values())[1:6]
    assert all(0.93 * calls < made <= calls * 1.01 for made in whole_days), whole_days
    assert 0.97 * calls < score.calls_per_day <= calls
    assert bool(score.stretch) == (calls < 41 * 12)


def test_adaptive_learns_nothing_from_orders_to_come():
    trace = replace(made_up(), ends_at=START + 4 * DAY)
    later = [START + 5 * DAY + n for n in range(500)]
    flooded = replace(
        trace, sellers=[replace(s, orders=[*s.orders, *later]) for s in trace.sellers]
    )

    assert adaptive(flooded, 2_000).run() == adaptive(trace, 2_000).run()


def test_tiers_are_stretched_into_the_calls_that_they_are_given():
    free, tight = (tiers.replay(made_up(), POLLING, calls) for calls in (None, 700))

    assert (free.calls_per_day > 900, free.stretch) == (True, None)
    assert tight.calls_per_day == pytest.approx(700, 0.02)


def test_the_hourly_baseline_makes_fifteen_polls_a_day():
    score = hourly.replay(replace(made_up(), sellers=made_up().sellers[:40]))

    assert score.calls_per_day == 40 * 15
    assert 3600 < score.wait_seconds.max < 5 * 3600


def real(name):
    sellers = read_sellers(shared_data(f"orders-{name}.csv"), "utf-8", None)
    return trace_of(sellers, 2637, datetime(2017, 8, 1, tzinfo=UTC), None)


def test_adaptive_halves_the_wait_of_tiers_on_real_orders():
    trace = real("sparse")
    fixed = tiers.replay(trace, Polling(), None)

    score = adaptive(trace, int(fixed.calls_per_day), Polling()).run()

    assert score.calls_per_day <= fixed.calls_per_day
    assert score.wait_seconds.mean <= 0.55 * fixed.wait_seconds.mean
    assert score.wait_seconds.p50 <= fixed.wait_seconds.p50 / 3
    assert score.wait_seconds.p99 <= 1.25 * fixed.wait_seconds.p99
