"""Define a replay's input and results. Times are Unix seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from domain.polling.stretching import Stretch
from domain.values import DAY_SECONDS, Record


@dataclass(frozen=True, slots=True)
class Seller:
    key: str
    # When each order was placed, oldest first.
    orders: Sequence[float] = ()
    connected_at: float = 0


@dataclass(frozen=True, slots=True)
class Trace:
    sellers: Sequence[Seller]
    starts_at: float
    # Earlier orders are only learnt from.
    scored_from: float
    ends_at: float

    @property
    def scored_days(self) -> float:
        return (self.ends_at - self.scored_from) / DAY_SECONDS


class WaitSeconds(Record):
    mean: float | None
    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None


class Score(Record):
    policy: str
    calls_per_day: float
    orders: int
    wait_seconds: WaitSeconds
    # The furthest that it had to be stretched to fit the calls, if at all.
    stretch: Stretch | None = None


@dataclass
class ReplayLog:
    """A log collects the calls and waits that fall in the scored part of a trace."""

    trace: Trace
    calls: float = 0
    waits: list[float] = field(default_factory=list)

    def record_order(self, placed_at: float, found_at: float) -> None:
        if self.trace.scored_from <= placed_at < self.trace.ends_at:
            self.waits.append(found_at - placed_at)

    def score(self, policy: str, stretch: Stretch | None = None) -> Score:
        stats: list[float | None] = [None] * 5
        if self.waits:
            stats = [np.mean(self.waits).item(), *np.quantile(self.waits, [0.5, 0.9, 0.99, 1])]
        return Score(
            policy=policy,
            calls_per_day=self.calls / self.trace.scored_days,
            orders=len(self.waits),
            wait_seconds=WaitSeconds(**dict(zip(WaitSeconds.model_fields, stats, strict=True))),
            stretch=None if stretch == Stretch() else stretch,
        )
