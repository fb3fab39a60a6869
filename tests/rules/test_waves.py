from collections import Counter
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from domain.polling import waves
from domain.polling.tiers import Polling, Tier
from domain.work import ChannelPoll
from tests.harness import instant

NOON, MINUTE = instant("2027-01-15T12:00:00Z"), timedelta(minutes=1)


def polls_at(*seconds):
    return [ChannelPoll(str(n), NOON + timedelta(seconds=s)) for n, s in enumerate(sorted(seconds))]


@given(st.lists(st.floats(0.001, 60), max_size=50), st.sampled_from([1, 5, 60, 3600]))
def test_no_poll_starts_early_or_long_after_its_slot_or_in_a_crowd(seconds, tick_seconds):
    polls, tick = polls_at(*seconds), timedelta(seconds=tick_seconds)

    starts = waves.start_times(polls, tick, NOON, NOON)

    for poll in polls:
        assert poll.slot <= starts[poll.channel] <= poll.slot + min(tick, MINUTE) / 4
    if len({poll.slot for poll in polls}) == len(polls):
        assert max(Counter(starts.values()).values(), default=0) <= waves.WAVE_SIZE


def test_a_lone_poll_is_on_time_and_the_overdue_and_the_far_off_are_not_held():
    _overdue, lone, _far_off = polls = polls_at(-5, 30, 3000)

    assert waves.start_times(polls, 60 * MINUTE, NOON, NOON) == {lone.channel: lone.slot}


def test_the_usual_fleet_needs_a_timer_for_every_five_polls_at_most():
    polling, polls, timers = Polling(), 0, 0
    for tier, channels in ((Tier.ACTIVE, 132), (Tier.QUIET, 2505)):
        slots = sorted((polling.next_slot(f"seller-{n}", tier, NOON), n) for n in range(channels))
        for began in (NOON + minutes * MINUTE for minutes in range(2, 15)):
            due = [ChannelPoll(str(n), at) for at, n in slots if began <= at < began + MINUTE]
            polls += len(due)
            timers += len(set(waves.start_times(due, MINUTE, began, began).values()))

    assert 500 < 5 * timers <= polls
