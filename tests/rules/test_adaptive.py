from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.polling import adaptive, demand
from domain.polling.adaptive import Allowance
from domain.polling.stretching import MOST
from domain.polling.tiers import Polling

DAY = 86_400
POLLING = Polling(policy="adaptive")
RESET = datetime(2026, 12, 1, 8, tzinfo=UTC)
FLAT = np.ones(24)
RATES = np.array([0.001] * 900 + [0.04] * 80 + [1] * 15 + [4] * 5)


def plan(calls, *others, left=None, rates=RATES, rhythm=FLAT, hour=0, polling=POLLING):
    allowances = [Allowance(calls, calls if left is None else left), *others]
    now = RESET + timedelta(hours=hour)
    return adaptive.make_plan(rates, rhythm, allowances, polling, now, RESET + timedelta(days=1))


def test_four_times_the_orders_get_twice_the_polls_between_the_two_bounds():
    idle, one, four, flood = plan(20_000).interval(np.array([1e-9, 1, 4, 1e9]))

    assert one == pytest.approx(2 * four)
    assert (idle, flood) == (7200, 60)


@given(
    st.lists(st.floats(1e-4, 1e3), min_size=1, max_size=30),
    st.lists(st.integers(0, 500), min_size=24, max_size=24),
    st.floats(13, 1400),
)
def test_a_day_spends_its_budget_and_no_more(rates, by_hour, calls_each):
    rates, rhythm = np.array(rates), demand.rhythm(np.array(by_hour, dtype=float))
    left = calls = calls_each * len(rates)

    for hour in range(24):
        left -= 3600 * plan(calls, left=left, rates=rates, rhythm=rhythm, hour=hour).pace

    assert 0 <= left < calls / 100


def test_the_fleets_busy_hours_get_more_polls():
    rhythm = demand.rhythm(np.array([0.0] * 12 + [900.0] * 12))

    night, day = (plan(50_000, rhythm=rhythm, hour=hour).interval(1) for hour in (0, 10))

    assert night > 10 * day


def test_a_few_orders_make_no_rhythm_to_speak_of():
    assert demand.rhythm(np.eye(24)[3]).max() < 1.5


def test_calls_left_over_from_earlier_in_the_day_are_not_made_in_a_rush():
    assert plan(20_000, hour=23).pace == pytest.approx(plan(20_000).pace)


def test_a_day_that_has_overspent_slows_down():
    assert plan(40_000, left=10_000, hour=12).pace * DAY / 2 == pytest.approx(9_800, 0.01)


def test_a_budget_to_spare_polls_every_channel_at_its_fastest_but_once_a_tick_at_most():
    assert set(plan(10**9).interval(RATES).round()) == {60}
    assert set(plan(10**9, polling=Polling(tick_seconds=300)).interval(RATES).round()) == {300}


def test_a_budget_below_the_slowest_interval_stretches_every_channel_alike():
    short = plan(6_000)

    assert plan(12_000).stretch == 1
    assert short.stretch == pytest.approx(2, 0.01)
    assert short.interval(RATES) == pytest.approx(7200 * short.stretch, 0.001)
    assert plan(20_000, left=0).stretch == MOST


def test_the_token_cap_stretches_alike_however_many_calls_there_are():
    hourly = Polling(slowest_every_seconds=3600)
    capped = plan(10**6, Allowance(6_000, 6_000, 12.1), polling=hourly)

    assert capped.pace * DAY == pytest.approx(6_000, 0.01)
    assert plan(10**6, Allowance(12_500, 12_500, 12.1)).pace * DAY > 990_000


def test_a_plan_lasts_to_the_end_of_its_hour():
    assert plan(20_000, hour=2.5).expires_at == RESET + timedelta(hours=3)


@given(st.permutations([0, 5 * DAY, 5 * DAY, 60 * DAY]))
def test_a_weight_is_the_same_in_whatever_order_orders_are_seen(placed):
    weight, last = 0, placed[0]
    for at in placed:
        weight, last = demand.with_order(weight, last, at), max(last, at)

    assert weight == pytest.approx(1 + 2 * np.exp(-55 / 60) + np.exp(-1))


def test_a_steady_sellers_rate_is_learnt_and_a_newcomer_is_given_time():
    weight = 0
    for day in range(1, 400):
        weight = demand.with_order(weight, (day - 1) * DAY, day * DAY)
    new, later, old = (demand.orders_per_day(0, 0, 0, days * DAY) for days in (0, 7, 400))

    assert demand.orders_per_day(weight, 399 * DAY, 0, 399.5 * DAY) == pytest.approx(1, 0.01)
    assert new > later > 10 * old > 0


@pytest.mark.parametrize(
    ("polled_at", "slot"),
    [(1000, 1600), (1130, 1600), (950, 1600), (900, 1000), (4000, 4600), (100, 700)],
    ids=["on time", "late", "a tick early", "a visit", "an outage", "a shorter interval"],
)
def test_the_slot_after_a_poll(polled_at, slot):
    assert adaptive.next_slot(1000, 600, polled_at, 60) == slot


def test_a_replan_keeps_each_channels_place_in_its_interval():
    assert list(adaptive.retimed(np.array([90, 150, 300]), 200, 20, 100)) == [90, 105, 120]
