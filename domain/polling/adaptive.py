"""The adaptive policy polls each channel in proportion to the square root of its order rate.

An order waits half an interval on average. For a given number of calls, that rule makes the sum of
all waits least. A pace is polls a second.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from domain.polling.demand import HOUR_SECONDS, Floats, Numbers, hour_of_day
from domain.polling.stretching import MOST
from domain.polling.tiers import Polling, Tier
from domain.values import DAY_SECONDS, Record

# The share of a day's calls that is left unplanned, for what happens in the day's last hour.
_MARGIN = 0.005
# A plan is made anew once the fleet's pace is this far from it.
_DRIFT = 0.05
_PRECISION = 1.0005


@dataclass(frozen=True, slots=True)
class Allowance:
    """An allowance is the number of calls that scheduled polls may take from one budget."""

    per_day: float
    left_today: float
    # A channel takes one for each poll, but no more than this a day: a token serves many polls.
    most_per_channel: float = math.inf


def as_tiers_take(fleet: Mapping[Tier, int], polling: Polling) -> Allowance:
    """Allow the calls that tiers would make. With no quota, all would poll at their fastest."""
    tiers = polling.model_copy(update={"policy": "tiers"})
    calls = sum(
        channels * max(tiers.polls_per_day(tier), polling.polls_per_day(tier))
        for tier, channels in fleet.items()
    )
    return Allowance(calls, calls)


class Plan(Record):
    made_at: datetime
    expires_at: datetime
    # A channel's pace over the square root of its orders a day, at this time of day.
    scale: float
    fastest_seconds: float
    slowest_seconds: float
    # Over 1 if even the slowest interval would overspend.
    stretch: float
    # The polls a second of the whole fleet.
    pace: float = 0

    def interval(self, orders_per_day: Numbers) -> Numbers:
        pace = np.maximum(self.scale * np.sqrt(orders_per_day), 1 / self.slowest_seconds)
        return np.maximum(1 / pace, self.fastest_seconds) * self.stretch

    def outgrown_at(self, pace: float) -> bool:
        return abs(pace - self.pace) > _DRIFT * self.pace


def make_plan(
    orders_per_day: Floats,
    rhythm: Floats,
    allowances: Sequence[Allowance],
    polling: Polling,
    now: datetime,
    resets_at: datetime,
) -> Plan:
    """Find the highest scale at which both a whole day and the rest of today stay in budget.

    Without the whole-day limit, calls left over from earlier in the day would go in one rush.
    """
    fastest, slowest = polling.adaptive_range
    fleet, by_hour = _Fleet(orders_per_day), np.sqrt(rhythm)
    spans = np.array([np.full(24, HOUR_SECONDS), _seconds_by_hour(now, resets_at)])
    limits = [_Limit(allowance, spans, 1 / slowest, 1 / fastest) for allowance in allowances]

    # At `low` every channel is at its slowest all day, and at `high` at its fastest.
    low = 1 / (slowest * fleet.roots[-1] * by_hour.max())
    high = 1 / (fastest * fleet.roots[0] * by_hour.min())
    while high / low > _PRECISION:
        middle = math.sqrt(low * high)
        fits = all(limit.allows(fleet, middle * by_hour) for limit in limits)
        low, high = (middle, high) if fits else (low, middle)

    period = polling.replan_every_seconds
    period_ends = (now.timestamp() // period + 1) * period
    plan = Plan(
        made_at=now,
        expires_at=min(resets_at, datetime.fromtimestamp(period_ends, now.tzinfo)),
        scale=low * by_hour[hour_of_day(now.timestamp())],
        fastest_seconds=fastest,
        slowest_seconds=slowest,
        stretch=max((limit.stretch(len(orders_per_day)) for limit in limits), default=1),
    )
    return plan.model_copy(update={"pace": float(np.sum(1 / plan.interval(orders_per_day)))})


def slots_until(slot: Numbers, interval: Numbers, until: Numbers) -> Numbers:
    """Count a channel's slots from `slot` on that come before `until`."""
    return np.maximum(np.ceil((until - slot) / interval), 0)


def next_slot(slot: float, interval: float, polled_at: float, tick_seconds: float) -> float:
    """Return the next slot, counted from the last so that a late poll or a visit moves nothing."""
    served = slots_until(slot, interval, polled_at + min(tick_seconds, interval / 2))
    return float(slot + served * interval if served else min(slot, polled_at + interval))


def retimed(slot: Numbers, interval: Numbers, new_interval: Numbers, now: float) -> Numbers:
    """Scale the time left to the new interval, so that a fleet that is spread out stays so."""
    return np.where(slot > now, now + (slot - now) * new_interval / interval, slot)


class _Fleet:
    """A fleet sums the paces of any number of channels in logarithmic time."""

    def __init__(self, orders_per_day: Floats) -> None:
        self.roots = np.sort(np.sqrt(orders_per_day))
        self._sums = np.concatenate(([0], np.cumsum(self.roots)))

    def pace(self, scales: Floats, least: float, most: float) -> Floats:
        slow, fast = self.roots.searchsorted(least / scales), self.roots.searchsorted(most / scales)
        between = scales * (self._sums[fast] - self._sums[slow])
        total: Floats = slow * least + between + (len(self.roots) - fast) * most
        return total


class _Limit:
    """A limit checks an allowance over two spans: a whole day, and the rest of today."""

    def __init__(self, allowance: Allowance, spans: Floats, least: float, most: float) -> None:
        self._spans, self._slowest_pace = spans, least
        ceiling = allowance.most_per_channel / DAY_SECONDS
        self._least, self._most = min(least, ceiling), min(most, ceiling)
        self._allowed = np.array([allowance.per_day, allowance.left_today])
        self._aim = self._allowed - _MARGIN * allowance.per_day

    def allows(self, fleet: _Fleet, scales: Floats) -> bool:
        return bool((self._spans @ fleet.pace(scales, self._least, self._most) <= self._aim).all())

    def stretch(self, channels: int) -> float:
        seconds = channels * self._spans.sum(axis=1)
        if (seconds * self._least <= self._allowed).all():
            return 1
        if (self._aim <= 0).any():
            return MOST
        return min(MOST, float(np.max(seconds * self._slowest_pace / self._aim)))


def _seconds_by_hour(start: datetime, end: datetime) -> Floats:
    """Return the seconds of this span that fall in each hour of the UTC day."""
    first, last = start.timestamp(), end.timestamp()
    hours = np.arange(first // HOUR_SECONDS * HOUR_SECONDS, last, HOUR_SECONDS)
    seconds = np.minimum(hours + HOUR_SECONDS, last) - np.maximum(hours, first)
    return np.bincount(hour_of_day(hours), seconds, minlength=24).astype(np.float64)
