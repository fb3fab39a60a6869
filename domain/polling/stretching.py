"""Fit a fleet's polls into what is left of the day's quota."""

import math
from collections.abc import Callable, Mapping
from datetime import datetime

from pydantic import Field

from domain.polling.tiers import Polling, Tier
from domain.values import DAY_SECONDS, Record

# Quiet channels alone are stretched this far. Beyond it both tiers are, in step.
QUIET_ALONE = 4
# Stands for "not until the quota is reset".
MOST = 1e6
# Beyond this a stretch is meaningless, since the quota is reset long before the next poll.
ALL_BUT_SPENT = 100

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class Stretch(Record):
    active: float = Field(1, description="How many times its interval an active channel waits.")
    quiet: float = 1

    @classmethod
    def evenly(cls, times: float) -> "Stretch":
        return cls(active=times, quiet=times)

    def of(self, tier: Tier) -> float:
        return self.active if tier is Tier.ACTIVE else self.quiet

    def target_seconds(self, tier: Tier, polling: Polling) -> float:
        """Return the longest that a channel of the tier should go between polls."""
        return max(polling.intervals(tier)) * self.of(tier)


def fit(
    fleet: Mapping[Tier, float],
    calls_per_day: Callable[[float], Mapping[str, float]],
    left: Mapping[str, int],
    polling: Polling,
    now: datetime,
    resets_at: datetime,
) -> Stretch:
    """Return the least stretch with which every budget lasts until the reset."""
    days = (resets_at - now).total_seconds() / DAY_SECONDS
    rates = {tier: polling.polls_between(tier, now, resets_at) / days for tier in fleet}

    def at(quiet: float) -> Stretch:
        return Stretch(active=max(1, quiet / QUIET_ALONE), quiet=quiet)

    def fits(stretch: Stretch) -> bool:
        needs = [(fleet[t], calls_per_day(rates[t] / stretch.of(t))) for t in fleet]
        return all(
            sum(channels * each[budget] for channels, each in needs) * days <= max(0, calls)
            for budget, calls in left.items()
        )

    if fits(Stretch()):
        return Stretch()
    low, high = 1.0, MOST
    while high / low > 1.001:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if fits(at(middle)) else (middle, high)
    return at(high)


def polls_this_tick(channels: int, tier: Tier, by: float, polling: Polling, now: datetime) -> int:
    """Return a stretched tier's polls for this tick, rounded so that fractions average out."""
    share = channels * polling.polls_between(tier, now, now + polling.tick) / by
    tick_number = now.timestamp() // polling.tick.total_seconds()
    return math.floor(share + tick_number * _GOLDEN_RATIO % 1)
