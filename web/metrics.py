"""Serve Prometheus metrics. They come from the database, so every web process gives the same.

No label names a channel, a monitor, an order or a job, so the number of series is bounded.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from db import counters
from db.limits import BULK
from db.reporting import funnels, shipment_reports, waits
from domain.errors import SoonerError
from domain.reporting.diagnosing import diagnose
from domain.reporting.findings import Finding, Trouble
from domain.reporting.reports import FunnelReport, ShipmentsReport, WaitPoint
from domain.reporting.status import SystemStatus
from domain.roles import Role
from domain.shipping.records import ShipmentState
from domain.values import LONG_AGO
from web.access import api_router, only_for
from web.context import Backend, Sooner

router = api_router("health", prefix="")

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
# A scrape is reused for this many times as long as it took to make.
_REUSE = 10

_Samples = Mapping[Any, float | None]


class _Families(list[Metric]):
    def collect(self) -> Iterable[Metric]:
        return self


@router.get(
    "/metrics", response_class=Response, openapi_extra=only_for(Role.OPERATOR, Role.METRICS)
)
async def metrics(sooner: Sooner) -> Response:
    """Get the metrics, in the format of Prometheus."""
    last = sooner.last_scrape
    async with last.lock:
        if (began := time.monotonic()) >= last.fresh_until:
            last.text = generate_latest(await _gather(sooner)) + await _of_worker(sooner)
            last.fresh_until = began + (time.monotonic() - began) * _REUSE
    return Response(last.text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _gather(sooner: Backend) -> _Families:
    now, families = datetime.now(UTC), _Families()
    with suppress(SoonerError):
        async with sooner.db.transaction(BULK) as tx:
            status = await sooner.checkup.status(tx, now)
            budgets = [budget.budget for budget in status.calls.budgets]
            subjects = (*budgets, counters.INBOX, counters.UNKNOWN_ERRORS, *counters.GATES)
            totals = await counters.totals(tx, LONG_AGO, *subjects)
            families += [
                *_of_waits(await waits.over_time(tx, now - _HOUR, _DAY)),
                *_of_funnels(await funnels.report(tx, now, since=now - _DAY)),
                *_of_shipments(await shipment_reports.report(tx, now, since=now - _DAY)),
                *_of_inventory(status),
                *_of_polling(status),
                *_of_monitors(status),
                *_of_budgets(status, totals),
                *_of_queues(status, totals),
                *_of_troubles(status, diagnose(status, sooner.alerts), sooner.checkup.schedules),
            ]
    families.append(_gauge("database_up", "Whether it could be read.", "", {(): bool(families)}))
    return families


async def _of_worker(sooner: Backend) -> bytes:
    """Fetch the SDK's metrics from the one worker of `sooner up`, so that one scrape has both."""
    if sooner.worker_metrics_url:
        with suppress(httpx.HTTPError):
            # Plain HTTP on loopback, so the certificates are not worth loading.
            async with httpx.AsyncClient(trust_env=False, verify=False, timeout=1) as http:
                return (await http.get(sooner.worker_metrics_url)).raise_for_status().content
    return b""


def _of_waits(points: list[WaitPoint]) -> Iterator[Metric]:
    yield _gauge(
        "order_wait_seconds",
        "How long the orders placed in the last hour waited to be found.",
        "platform tier quantile",
        {
            (p.platform, p.tier or "none", quantile): seconds
            for p in points
            for quantile, seconds in (("0.5", p.p50_seconds), ("0.9", p.p90_seconds))
        },
    )


def _of_funnels(report: FunnelReport) -> Iterator[Metric]:
    orders = report.orders
    ends = {("orders", "skipped", reason): count for reason, count in orders.skipped.items()}
    for name, funnel in (("orders", orders), ("restocks", report)):
        ends |= {
            (name, "delivered", ""): funnel.delivered,
            (name, "in_flight", ""): funnel.in_flight,
        }
        ends |= {(name, "dropped", reason): count for reason, count in funnel.dropped.items()}
    yield _gauge("funnel", "What became of those of the last 24 hours.", "funnel fate reason", ends)


def _of_inventory(status: SystemStatus) -> Iterator[Metric]:
    left = {(each.platform, each.reason or "waiting"): each.count for each in status.on_sale}
    yield _gauge("listings_on_sale", "Sold out, and still on sale.", "platform reason", left)


def _of_shipments(report: ShipmentsReport) -> Iterator[Metric]:
    states = {(state.value,): getattr(report, state) for state in ShipmentState}
    yield _gauge(
        "shipments", "Those of the last 24 hours, and all that are pending.", "state", states
    )


def _of_polling(status: SystemStatus) -> Iterator[Metric]:
    tiers = {(tier.platform, tier.tier): tier for tier in status.tiers}
    overdue = Counter((channel.platform, channel.tier) for channel in status.overdue)
    yield _gauge("channels", "Channels.", "platform state", status.channels)
    late = {key: overdue[key] for key in tiers}
    yield _gauge("channels_overdue", "Polled channels that are late.", "platform tier", late)
    yield from _fields(
        "platform tier",
        tiers,
        channels=("channels_polled", "Channels that are polled."),
        target_seconds=("revisit_target_seconds", "The longest interval, with any stretch."),
        mean_gap_seconds=("revisit_mean_seconds", "The mean gap before the latest polls."),
        max_gap_seconds=("revisit_max_seconds", "The longest gap before the latest polls."),
    )


def _of_monitors(status: SystemStatus) -> Iterator[Metric]:
    priority = {monitor.monitor: monitor.priority for monitor in status.monitors}
    watches = Counter(priority[watch.monitor] for watch in status.watches)
    overdue = Counter(priority[watch.monitor] for watch in status.overdue_watches())
    slowest: dict[str, float] = {}
    for monitor in status.monitors:
        ratio = (monitor.mean_gap_seconds or 0) / monitor.every_seconds
        slowest[monitor.priority] = max(ratio, slowest.get(monitor.priority, 0))
    yield _gauge("watches", "Watches that are patrolled.", "priority", watches)
    yield _gauge(
        "watches_overdue", "Watches that are late.", "priority", {p: overdue[p] for p in watches}
    )
    yield _gauge(
        "watch_revisit_ratio", "The worst monitor's revisit over its interval.", "priority", slowest
    )


def _of_budgets(status: SystemStatus, totals: dict[str, dict[str, int]]) -> Iterator[Metric]:
    budgets = {budget.budget: budget for budget in status.calls.budgets}
    made = {name: sum(totals[name].values()) for name in budgets}
    paused = {name: bool(budget.paused_since) for name, budget in budgets.items()}
    yield _counter("calls", "HTTP calls to platforms.", "budget", made)
    yield _gauge("budget_paused", "Whether the platform has said no more.", "budget", paused)
    yield from _fields(
        "budget",
        budgets,
        calls=("budget_calls", "Calls in the current quota day."),
        limit=("budget_limit", "Calls allowed in a quota day."),
    )


def _of_queues(status: SystemStatus, totals: dict[str, dict[str, int]]) -> Iterator[Metric]:
    inbox, endpoints = status.inbox, {endpoint.key: endpoint for endpoint in status.endpoints}
    rows = {"pending": inbox.pending, "waiting": inbox.waiting, "dead": inbox.dead}
    gates = {(gate, outcome): n for gate in counters.GATES for outcome, n in totals[gate].items()}
    disabled = {key: bool(endpoint.disabled_at) for key, endpoint in endpoints.items()}
    yield _counter("webhooks", "Webhooks from platforms.", "outcome", totals[counters.INBOX])
    yield _counter("gate_decisions", "What each gate let through or held.", "gate outcome", gates)
    unknown = Counter[str]()
    for label, count in totals[counters.UNKNOWN_ERRORS].items():
        unknown[label.partition(" ")[0]] += count
    yield _counter("unknown_errors", "Errors that Sooner does not know.", "platform", unknown)
    yield _gauge("inbox_rows", "Webhooks that are not applied.", "state", rows)
    yield _gauge(
        "inbox_oldest_pending_seconds", "Its age.", "", {(): inbox.oldest_pending_seconds or 0}
    )
    yield _gauge(
        "orders_untaken", "Imported orders that your system lacks.", "", {(): status.untaken}
    )
    # There are at most 50 endpoints.
    yield _gauge("endpoint_disabled", "Whether it answered 410.", "endpoint", disabled)
    yield from _fields(
        "endpoint",
        endpoints,
        pending=("deliveries_pending", "Events that an endpoint has yet to accept."),
        failed=("deliveries_failed", "Events that were given up."),
        oldest_pending_seconds=("deliveries_oldest_pending_seconds", "Its age."),
    )


def _of_troubles(
    status: SystemStatus, findings: list[Finding], fixed: Iterable[str]
) -> Iterator[Metric]:
    silent = {s.id: s.silent_seconds for s in status.schedules if s.id in fixed}
    found = Counter(finding.kind for finding in findings)
    troubles = {kind: found[kind] for kind in Trouble if kind is not Trouble.SETUP}
    yield _gauge(
        "schedule_silent_seconds", "Since a schedule last did its work.", "schedule", silent
    )
    yield _gauge("troubles", "What the dashboard lists as wrong.", "kind", troubles)


def _fields(
    labels: str, records: Mapping[Any, object], **named: tuple[str, str]
) -> Iterator[Metric]:
    for field, (name, help_) in named.items():
        yield _gauge(name, help_, labels, {key: getattr(r, field) for key, r in records.items()})


def _gauge(name: str, help_: str, labels: str, samples: _Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"sooner_{name}", help_, labels=labels.split()), samples)


def _counter(name: str, help_: str, labels: str, samples: _Samples) -> Metric:
    return _filled(CounterMetricFamily(f"sooner_{name}", help_, labels=labels.split()), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: _Samples) -> Metric:
    for key, value in samples.items():
        if value is not None:
            family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family
