"""Provide `sooner simulate`, which shows each polling policy's cost and how long orders wait."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from pydantic import RootModel

from cli import output
from cli.imports.options import Dates, Encoding
from cli.imports.times import DateOrder, read_time
from cli.simulate.traces import read_sellers, trace_of
from db.polling import history
from domain.budgets import poll_quotas
from domain.errors import InvalidInput
from domain.platforms import Platform
from domain.polling.replay import hourly, tiers
from domain.polling.replay.adaptive import AdaptiveReplay
from domain.polling.replay.trace import Score, Trace
from domain.polling.stretching import MOST
from domain.polling.tiers import Polling
from domain.reporting.diagnosing import describe_stretch
from domain.reporting.story import when
from domain.values import DAY_SECONDS, from_unix, in_utc
from runtime import process
from runtime.services import Services

_HISTORY = timedelta(days=365)
_PICTURES = (".png", ".svg", ".pdf")
# The points of the adaptive policy's curve: the calls of the slowest interval, times these.
_CURVE = (1.1, 1.25, 1.5, 2, 3)


class Policy(StrEnum):
    HOURLY = "hourly"
    TIERS = "tiers"
    ADAPTIVE = "adaptive"


def simulate(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[TRACE]", help="CSV with channel and placed_at. By default, your own orders."
        ),
    ] = None,
    channels: Annotated[
        int | None, typer.Option(min=1, help="In all. Those without an order never sell.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Earlier orders are only learnt from.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", help="Where to stop.")] = None,
    policy: Annotated[
        Policy | None, typer.Option(case_sensitive=False, help="By default, all three.")
    ] = None,
    calls_per_day: Annotated[
        int | None, typer.Option(min=1, max=10**12, help="The most that the schedule may make.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw wait against calls into this .png, .svg or .pdf.")
    ] = None,
    platform: Annotated[str, typer.Option(help="Whose quota, and whose orders.")] = "ebay",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    encoding: Encoding = "utf-8",
    dates: Dates = None,
) -> None:
    """Replay orders through the polling policies. With a file, it needs no server.

    A replay has no visits, pushes or failures, and each poll is one call that takes no time. The
    policy `hourly` is a baseline: hourly from 06:00 to 17:00 UTC, and otherwise every four hours.
    """

    async def prepare(services: Services) -> _Simulator:
        if plot and (plot.suffix.lower() not in _PICTURES or not plot.parent.is_dir()):
            raise InvalidInput("name a .png, .svg or .pdf in a folder that exists", field="--plot")
        if (polled := services.platforms[platform.lower()]).order_source is None:
            raise InvalidInput("is not polled", field=platform)
        since, until = _time("--from", start, dates), _time("--to", end, dates)
        if file:
            sellers = read_sellers(file, encoding, dates)
        else:
            now = datetime.now(UTC)
            until = until or now
            async with services.db.transaction() as tx:
                sellers = await history.sellers(tx, platform.lower(), until - _HISTORY, now)
        trace = trace_of(sellers, channels, since, until)
        return _Simulator(trace, services.settings.polling, polled)

    simulator = process.run(prepare)
    policies = [policy] if policy else list(Policy)
    scores = [simulator.score(each, calls_per_day) for each in policies]
    if as_json:
        by_policy = RootModel[dict[str, Score]]({score.policy: score for score in scores})
        output.print_json(scores[0] if policy else by_policy)
    else:
        _show(scores, simulator.title)
    for warning in simulator.warnings(scores):
        typer.echo(warning, err=True)
    if plot:
        from cli.simulate.plot import draw

        curve = simulator.curve() if Policy.ADAPTIVE in policies else []
        draw([*scores, *curve], simulator.title, plot)
        typer.echo(f"Drew {plot}", err=True)


@dataclass(frozen=True)
class _Simulator:
    trace: Trace
    polling: Polling
    platform: Platform

    @property
    def title(self) -> str:
        start, end = (
            when(from_unix(at)).removesuffix(" 00:00:00 UTC")
            for at in (self.trace.scored_from, self.trace.ends_at)
        )
        return f"{len(self.trace.sellers):,} channels, from {start} to {end}"

    def score(self, policy: Policy, calls_per_day: int | None) -> Score:
        if policy is Policy.HOURLY:
            return hourly.replay(self.trace)
        if policy is Policy.TIERS:
            return tiers.replay(self.trace, self.polling, calls_per_day)
        quota = self.platform.limits[0]
        limit = replace(quota, calls=calls_per_day or quota.scheduled_calls, reserve=0)
        if not limit.calls:
            limit = replace(limit, calls=round(self.score(Policy.TIERS, None).calls_per_day))
        return AdaptiveReplay(self.trace, self.polling, limit).run()

    def curve(self) -> list[Score]:
        least = len(self.trace.sellers) * DAY_SECONDS / self.polling.adaptive_range[1]
        budgets = [max(1, round(least * times)) for times in _CURVE]
        with typer.progressbar(budgets, label="Other budgets", file=sys.stderr) as each:
            return [self.score(Policy.ADAPTIVE, calls) for calls in each]

    def warnings(self, scores: list[Score]) -> Iterator[str]:
        """Yield warnings about limits, since a replay obeys only the one that it was given."""
        source, channels = self.platform.order_source, len(self.trace.sellers)
        assert source
        for score in scores:
            if score.stretch and score.stretch.quiet >= MOST:
                yield f"{score.policy}: on some days the calls ran out, and polling stopped."
            elif score.stretch:
                yield f"{score.policy}: {describe_stretch(score.stretch)}"
            if self.trace.scored_days < 1:
                # A busy hour may well run ahead of the day's mean.
                continue
            each = source.calls_per_day(score.calls_per_day / channels)
            for limit in poll_quotas(self.platform.limits):
                if (need := each[limit.budget] * channels) > limit.scheduled_calls:
                    yield (
                        f"{score.policy}: it takes about {need:,.0f} a day from the budget "
                        f"{limit.budget}, which allows the schedule {limit.scheduled_calls:,}."
                    )


def _show(scores: list[Score], title: str) -> None:
    output.table(
        f"The wait of {scores[0].orders:,} orders on {title}",
        ("Policy",),
        ("Calls a day", "Mean", "Median", "p90", "p99", "Longest"),
        (
            (s.policy, round(s.calls_per_day), *(output.span(at) for _, at in s.wait_seconds))
            for s in scores
        ),
    )


def _time(option: str, text: str | None, dates: DateOrder | None) -> datetime | None:
    try:
        return None if text is None else in_utc(read_time(text, dates))
    except ValueError as error:
        raise InvalidInput(str(error), field=option) from None
