"""The polling policies on real order traces, with the slots placed in several ways.

python -m bench.policies SPARSE.csv BUSY.csv
"""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import typer

from bench import measure
from cli.simulate.traces import read_sellers, trace_of
from domain.budgets import DailyLimit
from domain.polling.replay import hourly, tiers
from domain.polling.replay.adaptive import AdaptiveReplay
from domain.polling.replay.trace import Score, Trace
from domain.polling.tiers import Polling

POLLING = Polling()


def adaptive(calls: int) -> Callable[[Trace], Score]:
    limit = DailyLimit("ebay", calls, ZoneInfo("America/Los_Angeles"))
    return lambda trace: AdaptiveReplay(trace, POLLING, limit).run()


def placements(path: Path) -> list[Trace]:
    """A slot comes from a channel's key, so other keys give other luck."""
    trace = trace_of(
        read_sellers(path, "utf-8", None), 2637, datetime(2017, 8, 1, tzinfo=UTC), None
    )
    return [
        replace(trace, sellers=[replace(s, key=s.key + suffix) for s in trace.sellers])
        for suffix in ("", "-1", "-2", "-3", "-4")
    ]


def show(traces: list[Trace], replay: Callable[[Trace], Score]) -> Score:
    started = time.perf_counter()
    scores = [replay(trace) for trace in traces]
    seconds = (time.perf_counter() - started) / len(traces)
    figures = []
    for name in ("mean", "p50", "p99"):
        minutes = [getattr(score.wait_seconds, name) / 60 for score in scores]
        figures.append(f"{name} {minutes[0]:.1f} ({min(minutes):.1f} to {max(minutes):.1f})")
    first, waits = scores[0], ", ".join(figures)
    print(f"  {first.policy:<9}{first.calls_per_day:8,.0f} calls, {waits}; {seconds:.1f} s")
    return first


def main(sparse: Path, busy: Path) -> None:
    print(f"Waits in minutes, on {measure.machine()}")
    for path, budget in ((sparse, 40_000), (busy, 90_000)):
        print(path.name)
        traces = placements(path)
        show(traces, hourly.replay)
        fixed = show(traces, lambda trace: tiers.replay(trace, POLLING, None))
        show(traces, adaptive(int(fixed.calls_per_day)))
        show(traces, adaptive(budget))


if __name__ == "__main__":
    typer.run(main)
