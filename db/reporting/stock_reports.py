"""Build the reports on stock monitors."""

from datetime import datetime
from statistics import fmean

from db.database import Transaction
from db.monitoring import monitors, patrols
from domain.connections.channels import Mode
from domain.monitors import Monitor
from domain.reporting.reports import MonitorRevisit, WatchRevisit

_RUNS_AVERAGED = 3


async def revisits(
    tx: Transaction, now: datetime, only: Monitor | None = None
) -> tuple[list[MonitorRevisit], list[WatchRevisit]]:
    by_monitor, by_watch = [], []
    for monitor in [only] if only else await monitors.page(tx):
        if monitor.mode is Mode.PAUSED:
            continue
        watches = await monitors.watches_of(tx, monitor.key)
        gaps = [gap for _, state in watches for gap in state.gaps_seconds]
        summary = await _revisit(tx, monitor, len(watches), gaps, now)
        by_monitor.append(summary)
        by_watch += [
            WatchRevisit(
                monitor=monitor.key,
                code=watch.code,
                predicted_seconds=summary.predicted_seconds,
                mean_gap_seconds=fmean(state.gaps_seconds) if state.gaps_seconds else None,
                max_gap_seconds=max(state.gaps_seconds, default=None),
                last_seen_at=state.seen_at,
                last_error=state.last_error,
            )
            for watch, state in watches
        ]
    by_watch.sort(key=lambda watch: (not watch.last_error, -(watch.max_gap_seconds or 0)))
    return by_monitor, by_watch


async def _revisit(
    tx: Transaction, monitor: Monitor, watches: int, gaps: list[float], now: datetime
) -> MonitorRevisit:
    runs = await patrols.latest_runs(tx, monitor.key)
    measured = [((end - start).total_seconds(), seen) for start, end, seen in runs if end]
    measured = measured[:_RUNS_AVERAGED]
    if runs and runs[0][1] is None:
        # A run that is still going says more than the earlier ones, once it has outlasted them.
        alive_at = await patrols.last_sign_of_life(tx, monitor.key, now) or runs[0][0]
        so_far = (alive_at - runs[0][0]).total_seconds()
        if so_far > max([monitor.every_seconds, *(seconds for seconds, _ in measured)]):
            measured = [(so_far, runs[0][2])]
    run_seconds = fmean(seconds for seconds, _ in measured) if measured else None
    a_run = fmean(seen for _, seen in measured) if measured else None
    interval = max(monitor.every_seconds, run_seconds or 0)
    return MonitorRevisit(
        monitor=monitor.key,
        priority=monitor.priority,
        every_seconds=monitor.every_seconds,
        run_seconds=run_seconds,
        overruns=interval > monitor.every_seconds,
        watches=watches,
        watches_a_run=a_run,
        predicted_seconds=max(1, watches / a_run) * interval if a_run else None,
        mean_gap_seconds=fmean(gaps) if gaps else None,
        last_error=monitor.last_error,
    )
