"""Lay out the wait over time as coordinates for an SVG."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from domain.reporting.reports import WaitPoint
from domain.values import LONG_AGO, duration

# Across, everything is in hundredths of the width, so that it fits any screen and its text does
# not shrink.
WIDTH, HEIGHT = 100, 230
_TOP, _BOTTOM = 10, HEIGHT - 26
# The scale is logarithmic, since a webhook waits a second and a quiet channel an hour.
_RUNGS = (0.1, 1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 100 * 86_400)


@dataclass(frozen=True, slots=True)
class Window:
    name: str
    length: timedelta
    step: timedelta
    labelled_every: timedelta
    label: str

    def start(self, now: datetime) -> datetime:
        return (now - self.length).replace(microsecond=0)


_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
WINDOWS = {
    "10m": Window("10 minutes", 10 * _MINUTE, _MINUTE / 6, 2 * _MINUTE, "%H:%M"),
    "1h": Window("hour", _HOUR, 2 * _MINUTE, 10 * _MINUTE, "%H:%M"),
    "24h": Window("24 hours", _DAY, _HOUR, 4 * _HOUR, "%H:%M"),
    "7d": Window("7 days", 7 * _DAY, 6 * _HOUR, _DAY, "%a %d"),
}


@dataclass(frozen=True, slots=True)
class Dot:
    x: float
    median: float
    p90: float
    point: WaitPoint


@dataclass(frozen=True, slots=True)
class Series:
    platform: str
    tier: str | None
    dots: list[Dot]

    @property
    def line(self) -> str:
        return " ".join(f"{dot.x},{dot.median}" for dot in self.dots)

    @property
    def band(self) -> str:
        return " ".join([self.line, *(f"{dot.x},{dot.p90}" for dot in reversed(self.dots))])


@dataclass(frozen=True, slots=True)
class Chart:
    series: list[Series]
    rungs: list[tuple[float, str]]
    times: list[tuple[float, str]]
    width: int = WIDTH
    height: int = HEIGHT


def draw(points: Sequence[WaitPoint], window: Window, start: datetime) -> Chart | None:
    if not points:
        return None
    least, most = min(p.p50_seconds for p in points), max(p.p90_seconds for p in points)
    low = max((rung for rung in _RUNGS[:-1] if rung <= least), default=_RUNGS[0])
    high = min((rung for rung in _RUNGS if rung >= most and rung > low), default=_RUNGS[-1])

    def x(at: datetime) -> float:
        return round(WIDTH * min(1, (at - start) / window.length), 2)

    def y(seconds: float) -> float:
        share = math.log(min(max(seconds, low), high) / low, high / low)
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    dots = defaultdict(list)
    for point in points:
        # The window's two ends cut their steps short.
        middle = round((x(point.at) + x(_floor(point.at, window.step) + window.step)) / 2, 2)
        dots[point.platform, point.tier].append(
            Dot(middle, y(point.p50_seconds), y(point.p90_seconds), point)
        )
    every = window.labelled_every
    times = [_floor(start, every) + n * every for n in range(1, window.length // every + 1)]
    return Chart(
        series=[Series(platform, tier, its) for (platform, tier), its in dots.items()],
        rungs=[
            (y(rung), duration(rung).replace(".0", "")) for rung in _RUNGS if low <= rung <= high
        ],
        times=[(x(at), f"{at:{window.label}}") for at in times],
    )


def _floor(at: datetime, step: timedelta) -> datetime:
    return at - (at - LONG_AGO) % step
