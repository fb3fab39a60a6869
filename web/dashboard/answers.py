"""Answer the overview's questions: what is late or dropped? Counts and findings link to rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from domain.reporting.alerts import Alerts
from domain.reporting.findings import Finding, Trouble
from domain.reporting.reports import FunnelReport, InboxReport
from domain.reporting.status import SystemStatus
from domain.shipping.records import ShipmentState
from network.urls import path


@dataclass(frozen=True, slots=True)
class CountLink:
    number: int
    one: str
    many: str
    rows: str

    def __str__(self) -> str:
        return f"{self.number:,} {self.one if self.number == 1 else self.many}"


def late(status: SystemStatus, findings: Sequence[Finding], limits: Alerts) -> list[CountLink]:
    kinds = [finding.kind for finding in findings]
    budgets = path("troubles", kind=Trouble.BUDGET_RUNNING_OUT)
    unsent = [
        e for e in status.endpoints if (e.oldest_pending_seconds or 0) > limits.backlog_seconds
    ]
    counts = [
        _count(len(status.overdue), "channel", "overdue", path("channels", state="overdue")),
        _count(
            len(status.failing_channels()), "channel", "failing", path("channels", state="failing")
        ),
        _count(
            len(status.parked), "channel", "to reconnect", path("channels", state="to_reconnect")
        ),
        _count(status.uninstalled, "channel", "uninstalled", path("channels", state="uninstalled")),
        _count(len(status.spent_until), "platform", "out of scheduled calls", budgets),
        _count(
            sum(bool(b.paused_since) for b in status.calls.budgets), "budget", "paused", budgets
        ),
        CountLink(
            len(status.overdue_watches()),
            "watch overdue",
            "watches overdue",
            path("watches", state="overdue"),
        ),
        _count(
            kinds.count(Trouble.MONITOR_FAILING),
            "monitor",
            "failing",
            path("troubles", kind=Trouble.MONITOR_FAILING),
        ),
        _count(
            len(status.stopped_schedules()),
            "schedule",
            "stopped",
            path("troubles", kind=Trouble.SCHEDULE_STOPPED),
        ),
        _count(
            status.inbox.pending * (Trouble.OLD_BACKLOG in kinds),
            "webhook",
            "pending",
            path("inbox", state="pending"),
        ),
        _count(
            status.untaken * (Trouble.ORDERS_NOT_TAKEN in kinds),
            "order",
            "not taken",
            path("orders", only="untaken"),
        ),
        *(
            _count(
                e.pending, "event", f"unsent to {e.key}", path("endpoints", e.key, state="pending")
            )
            for e in unsent
        ),
        _stuck(status, ShipmentState.PENDING, "late"),
        _count(
            sum(each.count for each in status.on_sale),
            "listing",
            "sold out and on sale",
            path("listings", only="on_sale"),
        ),
        _count(
            sum(each.count for each in status.unshipped),
            "order",
            "due to be shipped",
            path("orders", only="unshipped"),
        ),
    ]
    return [count for count in counts if count.number]


def dropped(status: SystemStatus, funnel: FunnelReport, inbox: InboxReport) -> list[CountLink]:
    since, orders = in_query(funnel.since), funnel.orders
    counts = [
        CountLink(inbox.dead, "dead webhook", "dead webhooks", path("inbox")),
        _count(
            inbox.outcomes.get("bad_signature", 0),
            "webhook",
            "refused",
            path("inbox", "refused", since=since),
        ),
        *(
            _count(
                e.failed, "event", f"given up for {e.key}", path("endpoints", e.key, state="failed")
            )
            for e in status.endpoints
        ),
        CountLink(
            orders.skipped.get("unreadable", 0),
            "unreadable order",
            "unreadable orders",
            path("orders", skip_reason="unreadable", seen_from=since),
        ),
        _count(
            sum(orders.dropped.values()) - orders.dismissed,
            "order",
            "never taken",
            path("orders", only="dropped", seen_from=since),
        ),
        _stuck(status, ShipmentState.FAILED, "failed"),
        _count(
            funnel.unannounced,
            "restock",
            "not announced",
            path("restocks", fate="refused", since=since),
        ),
        _count(
            len(status.unheard),
            "monitor",
            "reaching nobody",
            path("troubles", kind=Trouble.TARGETS_REFUSING),
        ),
    ]
    return [count for count in counts if count.number]


def rows_of(finding: Finding) -> str | None:
    noun, _, name = finding.subject.partition(" ")
    # These kinds end their subject with a reason, in brackets.
    key, bracket, reason = name.removesuffix(")").rpartition(" (")
    match finding.kind:
        case Trouble.SHIPMENTS_FAILED | Trouble.SHIPMENTS_WAITING:
            state = "failed" if finding.kind is Trouble.SHIPMENTS_FAILED else "pending"
            return path("shipments", channel=key if bracket else name, state=state)
        case Trouble.ORDERS_UNSHIPPABLE:
            return path("orders", channel=key, skip_reason=reason, status="open")
        case Trouble.REQUESTS_WAITING | Trouble.REJECTIONS_FAILED:
            return path("orders", channel=key if bracket else name, status="open")
        case Trouble.ORDERS_BEFORE_IMPORT_FROM:
            return path("orders", channel=name, skip_reason="before_import_from")
        case Trouble.RESTORED:
            return path("shipments", state="pending")
        case Trouble.CHANNELS_OVERDUE:
            return path("channels", state="overdue", platform=name)
        case Trouble.POLLS_FAILING | Trouble.TOKENS_REFUSED:
            return path("channels", state="needs_attention", platform=name)
        case Trouble.ORDERS_UNREADABLE:
            return path("orders", only="unreadable", platform=name)
        case Trouble.ORDERS_UNSHIPPED:
            return path("orders", only="unshipped", platform=name)
        case Trouble.ORDERS_NOT_TAKEN:
            return path("orders", only="untaken")
        case Trouble.LISTINGS_ON_SALE:
            return path("listings", only="on_sale", reason=None if reason == "waiting" else reason)
        case Trouble.INVENTORY_QUOTA:
            return path("listings", state="pending")
        case Trouble.DEAD_ROWS:
            return path("inbox")
        case Trouble.OLD_BACKLOG:
            return path("inbox", state="pending")
    return path(f"{noun}s", name) if noun in ("channel", "monitor", "endpoint") else None


def in_query(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%SZ}"


def _count(number: int, noun: str, state: str, rows: str) -> CountLink:
    return CountLink(number, f"{noun} {state}", f"{noun}s {state}", rows)


def _stuck(status: SystemStatus, state: ShipmentState, called: str) -> CountLink:
    number = sum(each.count for each in status.stuck_shipments if each.state is state)
    return _count(number, "shipment", called, path("shipments", state=state, trouble="true"))
