"""Plot the wait against the calls."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from domain.polling.replay.trace import Score

_COLOURS = {"hourly": "#6b7280", "tiers": "#c2410c", "adaptive": "#1d4ed8"}


def draw(scores: Sequence[Score], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 4), dpi=150, layout="constrained")
    axes = figure.subplots()
    for policy, colour in _COLOURS.items():
        points = sorted(
            (score.calls_per_day, (waits.mean or 0) / 60, (waits.p50 or 0) / 60)
            for score in scores
            if score.policy == policy and (waits := score.wait_seconds)
        )
        if points:
            calls, means, medians = zip(*points, strict=True)
            line, dotted = ("-", ":") if len(points) > 1 else ("", "")
            axes.plot(calls, means, f"o{line}", color=colour, label=f"{policy}, mean")
            axes.plot(
                calls, medians, f"o{dotted}", color=colour, mfc="white", label=f"{policy}, median"
            )
    axes.set(xlabel="Calls a day", ylabel="An order's wait, in minutes", yscale="log")
    axes.set_title(title, loc="left", fontsize="medium")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e5e7eb")
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path)
