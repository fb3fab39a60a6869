from collections import Counter
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.errors import Throttled
from domain.failures import CallFailed
from domain.polling.polls import retry_delay
from domain.polling.tiers import Polling, Tier

POLLING = Polling()
NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
SECOND = timedelta(seconds=1)

keys = st.text(min_size=1, max_size=10)
times = st.integers(0, 400 * 86_400).map(lambda seconds: NOW + seconds * SECOND)


def days_ago(days):
    return None if days is None else NOW - timedelta(days=days)


def slots(key, tier, start, count, polling=POLLING):
    found = [polling.next_slot(key, tier, start)]
    while len(found) < count:
        found.append(polling.next_slot(key, tier, found[-1]))
    return found


def gaps(instants):
    return [round((later - earlier).total_seconds(), 2) for earlier, later in pairwise(instants)]


@pytest.mark.parametrize(
    ("connected", "ordered", "tier"),
    [
        (400, 29.9, Tier.ACTIVE),
        (400, 30, Tier.QUIET),
        (400, None, Tier.QUIET),
        (6.9, None, Tier.ACTIVE),
        (7, None, Tier.QUIET),
        (1, 300, Tier.ACTIVE),
    ],
)
def test_a_recent_order_or_connection_makes_a_channel_active(connected, ordered, tier):
    assert POLLING.tier(days_ago(connected), days_ago(ordered), NOW) is tier


@given(keys, times)
def test_active_slots_are_fifteen_minutes_apart(key, start):
    assert set(gaps(slots(key, Tier.ACTIVE, start, 100))) == {900}


@given(keys, times)
def test_quiet_slots_are_hourly_by_day_and_two_hourly_by_night(key, start):
    found = slots(key, Tier.QUIET, start, 19)

    assert sum(gaps(found)) == pytest.approx(86_400, abs=0.1)
    for (earlier, later), gap in zip(pairwise(found), gaps(found), strict=True):
        by_day = {6 <= earlier.hour < 18, 6 <= later.hour < 18}
        assert 3600 <= gap <= 7200
        assert by_day != {True} or gap == 3600
        assert by_day != {False} or gap == 7200


@given(keys, times, st.integers(0, 800))
def test_a_late_poll_does_not_move_the_slots(key, start, seconds_late):
    first, second = slots(key, Tier.ACTIVE, start, 2)

    assert POLLING.next_slot(key, Tier.ACTIVE, first + seconds_late * SECOND) == second


def test_a_poll_serves_a_slot_within_one_tick_and_no_further():
    first, second = slots("shop", Tier.ACTIVE, NOW, 2)

    assert POLLING.next_slot("shop", Tier.ACTIVE, first - 59 * SECOND) == second
    assert POLLING.next_slot("shop", Tier.ACTIVE, first - 61 * SECOND) == first


def test_a_fleet_is_spread_over_the_interval():
    minutes = Counter(POLLING.next_slot(f"shop-{n}", Tier.QUIET, NOW).minute for n in range(2637))

    assert len(minutes) == 60
    assert max(minutes.values()) < 2 * 2637 / 60


def test_the_day_may_span_midnight():
    polling = Polling(day_starts=time(22), day_ends=time(4))
    found = slots("shop", Tier.QUIET, NOW, 15, polling)

    assert polling.polls_per_day(Tier.QUIET) == 15
    assert sum(slot.hour >= 22 or slot.hour < 4 for slot in found) == 6


def test_intervals_may_be_fractions_of_a_second():
    polling = Polling(active_every_seconds=0.5, tick_seconds=0.2)

    assert set(gaps(slots("shop", Tier.ACTIVE, NOW, 10, polling))) == {0.5}
    assert polling.tick == SECOND


def test_retries_back_off_up_to_the_slowest_interval():
    delays = [retry_delay(failures, POLLING).total_seconds() for failures in (1, 2, 3, 4, 9999)]

    assert delays == [1, 4, 16, 64, 7200]


def test_retry_after_is_honoured_for_up_to_an_hour():
    failures = [CallFailed(Throttled("", retry_after_seconds=s), None) for s in (0, 90, 10**9)]

    assert [failure.wait(SECOND) / SECOND for failure in failures] == [1, 90, 3600]
