"""Print the reports as tables."""

from cli import output
from cli.output import span
from domain.polling.stretching import Stretch
from domain.reporting.diagnosing import describe_stretch
from domain.reporting.reports import (
    CallsReport,
    DriftReport,
    FunnelReport,
    InboxReport,
    InventoryReport,
    RevisitReport,
    ShipmentsReport,
    WaitReport,
    Waits,
    WaitTable,
)
from domain.reporting.story import when
from domain.shops.reconciliation import Reconciliation

_WAIT_FIGURES = ("Orders", "Median", "p90", "Worst", "Over 2 h")


def show_wait(report: WaitReport) -> None:
    if report.before and report.after:
        _show_waits(f"Placed before {when(report.split_at)}", report.before)
        _show_waits(f"Placed from {when(report.split_at)}", report.after)
    else:
        _show_waits("The wait", report)


def show_revisit(report: RevisitReport, limit: int) -> None:
    _show_stretch(report.stretched)
    if report.channels or not report.monitors:
        _show_channels(report, limit)
    if report.monitors:
        _show_watches(report, limit)


def _show_channels(report: RevisitReport, limit: int) -> None:
    output.table(
        f"Gaps between polls since {when(report.since)}",
        ("Platform", "Tier"),
        ("Channels", "Mean gap"),
        ((t.platform, t.tier, t.channels, span(t.mean_gap_seconds)) for t in report.tiers),
    )
    shown = report.channels[:limit]
    output.table(
        f"Gaps between polls: {len(shown):,} of {report.channels_polled:,} channels, worst first",
        ("Channel", "Tier"),
        ("Interval", "Mean gap", "Longest gap", "Overdue", "Polls", "Failures"),
        (
            (
                *(c.channel, c.tier, span(c.interval_seconds or c.target_seconds)),
                span(c.mean_gap_seconds),
                *(span(c.max_gap_seconds), span(c.overdue_seconds or None), c.polls, c.failures),
            )
            for c in shown
        ),
    )


def _show_watches(report: RevisitReport, limit: int) -> None:
    output.table(
        "Monitors",
        ("Monitor", "Priority", ""),
        ("Interval", "A run takes", "Watches", "Seen a run", "Predicted", "Measured"),
        (
            (
                *(m.monitor, m.priority, "overruns" * m.overruns, span(m.every_seconds)),
                *(span(m.run_seconds), m.watches, m.watches_a_run and round(m.watches_a_run, 1)),
                *(span(m.predicted_seconds), span(m.mean_gap_seconds)),
            )
            for m in report.monitors
        ),
    )
    shown = report.watches[:limit]
    output.table(
        f"Gaps between sightings: {len(shown):,} of {len(report.watches):,} watches, worst first",
        ("Monitor", "Code", "Last error"),
        ("Predicted", "Mean gap", "Longest gap"),
        (
            (
                *(w.monitor, w.code, w.last_error, span(w.predicted_seconds)),
                *(span(w.mean_gap_seconds), span(w.max_gap_seconds)),
            )
            for w in shown
        ),
    )


def _show_stretch(stretched: dict[str, Stretch]) -> None:
    for platform, stretch in stretched.items():
        output.say(f"{platform}: {describe_stretch(stretch)}", "")


def show_funnel(report: FunnelReport) -> None:
    since, orders = when(report.since), report.orders
    restocks = [("detected", report.detected), ("delivered", report.delivered)]
    restocks.append(("in flight", report.in_flight))
    restocks += [(f"dropped: {reason}", count) for reason, count in report.dropped.items()]
    restocks.append(("restocks that no target took", report.unannounced))
    output.table(f"Restocks since {since}", ("",), ("Count",), restocks)
    if any(report.notifications.values()):
        output.say(f"Notifications, one for each target: {_counts(report.notifications)}.", "")
    verdicts = [("seen", orders.seen)]
    verdicts += [(f"skipped: {reason}", count) for reason, count in orders.skipped.items()]
    verdicts += [("imported", orders.imported), ("delivered", orders.delivered)]
    verdicts.append(("in flight", orders.in_flight))
    verdicts += [(f"dropped: {reason}", count) for reason, count in orders.dropped.items()]
    output.table(f"Orders since {since}", ("",), ("Count",), verdicts)


def show_shipments(report: ShipmentsReport) -> None:
    rows = [("all", report.total), ("confirmed", report.confirmed)]
    rows += [(f"pending: {reason}", count) for reason, count in report.pending_by_reason.items()]
    rows += [(f"failed: {reason}", count) for reason, count in report.failed_by_reason.items()]
    rows.append(("withdrawn", report.withdrawn))
    output.table(f"Shipments since {when(report.since)}", ("",), ("Count",), rows)
    if report.confirmed:
        took = f"median {span(report.p50_seconds)}, p90 {span(report.p90_seconds)}"
        output.say(f"Until the platform had one: {took}.", "")


def show_inventory(report: InventoryReport) -> None:
    rows = [("products", report.products), ("products sold out", report.sold_out)]
    rows += [(f"listings: {state}", count) for state, count in report.listings.items()]
    rows += [(f"pending: {urgency}", count) for urgency, count in report.pending.items()]
    rows += [(f"reason: {reason}", count) for reason, count in report.reasons.items()]
    rows.append(("on sale beyond what is available", report.oversold))
    rows.append(("channels not read yet", report.unchecked_channels))
    output.table("Inventory", ("",), ("Count",), rows)
    output.table(
        f"From a count or a sale to its last listing, since {when(report.since)}",
        ("",),
        ("Changes", "Median", "p90", "Longest", "Still open", "Oldest open"),
        (
            (
                *(name, w.changes, span(w.p50_seconds), span(w.p90_seconds), span(w.max_seconds)),
                *(w.still_open, span(w.oldest_open_seconds)),
            )
            for name, w in (("sell-outs", report.sell_outs), ("others", report.other_changes))
        ),
    )
    for short in report.short:
        needed = f"{short.calls_needed:,} calls of {short.budget}"
        output.say(f"The sell-outs need {needed}, and {short.calls_left:,} are left today.", "")


def show_calls(report: CallsReport) -> None:
    _show_stretch(report.stretched)
    for budget in report.budgets:
        if budget.paused_since:
            output.say(f"{budget.budget}: paused by a 429 since {when(budget.paused_since)}.", "")
    output.table(
        "Calls in the current quota day",
        ("Budget", "Since", "By job"),
        ("Calls", "Limit"),
        ((b.budget, when(b.since), _counts(b.by_job), b.calls, b.limit) for b in report.budgets),
    )
    output.table(
        "Gates in the last 24 hours",
        ("Gate", "Outcomes"),
        (),
        ((gate, _counts(outcomes)) for gate, outcomes in report.gates.items() if outcomes),
    )


def show_inbox(report: InboxReport) -> None:
    oldest = span(report.oldest_pending_seconds)
    output.table(
        "The inbox",
        (),
        ("Pending", "Oldest", "Waiting for a channel", "Dead", "To refetch"),
        [(report.pending, oldest, report.waiting, report.dead, report.refetches_pending)],
    )
    title = f"Webhooks since {when(report.since)}"
    output.table(title, ("Outcome",), ("Count",), report.outcomes.items())


def show_drift(report: DriftReport, limit: int) -> None:
    shown = report.channels[:limit]
    output.table(
        f"Reconciliation: {len(shown):,} of {len(report.channels):,} channels, the worst first",
        ("Channel", "Last finished", "Cause", "Repaired", "Next", "Trouble"),
        (),
        map(_reconciled, shown),
    )


def _reconciled(found: Reconciliation) -> tuple[object, ...]:
    last = found.last
    past = (when(last.finished_at), last.cause, _counts(last.drift)) if last else (None,) * 3
    ahead = f"at {found.running.stage}" if found.running else when(found.due_at)
    trouble = " ".join(filter(None, (found.last_error, *(last.problems if last else ()))))
    return found.channel, *past, ahead if found.due_at else "stopped", trouble or None


def _show_waits(title: str, waits: WaitTable) -> None:
    rows = [(g.platform, g.tier, g.period, *_figures(g)) for g in waits.groups]
    if len(rows) > 1:
        rows.append(("all", "", "", *_figures(waits.overall)))
    output.table(f"{title}, by tier", ("Platform", "Tier", "Period"), _WAIT_FIGURES, rows)
    output.table(
        f"{title}, by what found the order",
        ("Platform", "Found by"),
        _WAIT_FIGURES,
        ((g.platform, g.found_by or "another system", *_figures(g)) for g in waits.by_found_by),
    )


def _figures(w: Waits) -> tuple[object, ...]:
    return w.orders, span(w.p50_seconds), span(w.p90_seconds), span(w.max_seconds), w.over_2h


def _counts(counts: dict[str, int]) -> str | None:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or None
