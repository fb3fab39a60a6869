"""Estimate how often each channel sells, and when in the day the fleet does.

Times are Unix seconds. Each function takes one channel's numbers, or arrays of a whole fleet's.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from domain.values import DAY_SECONDS

Floats: TypeAlias = NDArray[np.float64]
# A float, or Floats.
Numbers: TypeAlias = Any

HOUR_SECONDS = 3600
RHYTHM_WINDOW_SECONDS = 28 * DAY_SECONDS

# An order's weight falls to 1/e in this time. Stored weights assume it.
_MEMORY_SECONDS = 60 * DAY_SECONDS
# The weight of a channel that never sold. An order just placed weighs 1.
_PRIOR = 0.025
# What a channel gains by having just been connected, and how fast that fades.
_NEWCOMER_PRIOR = 2
_NEWCOMER_SECONDS = 7 * DAY_SECONDS
# Each hour starts with this many orders, so that a small fleet's day is nearly flat.
_RHYTHM_PRIOR = 1


def with_order(weight: float, last_order_at: float, placed_at: float) -> float:
    """Add an order to a channel's weight: its decayed count of orders, as of the latest one."""
    latest = max(last_order_at, placed_at)
    return float(weight * _faded(latest - last_order_at) + _faded(latest - placed_at))


def orders_per_day(
    weight: Numbers, last_order_at: Numbers, connected_at: Numbers, now: float
) -> Numbers:
    newcomer = _NEWCOMER_PRIOR * _faded(now - connected_at, _NEWCOMER_SECONDS)
    expected = weight * _faded(now - last_order_at) + newcomer + _PRIOR
    return expected * (DAY_SECONDS / _MEMORY_SECONDS)


def rhythm(orders_by_hour: Floats) -> Floats:
    """Return how busy each hour of the UTC day is, where the mean is 1."""
    counts = orders_by_hour + _RHYTHM_PRIOR
    smoothed: Floats = 2 * counts + np.roll(counts, 1) + np.roll(counts, -1)
    return smoothed / float(smoothed.mean())


def hour_of_day(at: Numbers) -> Numbers:
    return np.int64(at // HOUR_SECONDS % 24)


def _faded(age: Numbers, memory: float = _MEMORY_SECONDS) -> Numbers:
    return np.exp(-np.maximum(age, 0) / memory)
