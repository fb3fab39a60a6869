"""A finding says what is wrong, and how to fix it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Literal

from pydantic import Field

from domain.values import Record

_NAMES_GIVEN = 3


class Trouble(StrEnum):
    # The operator is alerted to these.
    NEEDS_RECONNECTING = "needs_reconnecting"
    ACCESS_INCOMPLETE = "access_incomplete"
    UNKNOWN_ERRORS = "unknown_errors"
    ACCESS_EXPIRING = "access_expiring"
    TOKENS_REFUSED = "tokens_refused"
    CHANNELS_OVERDUE = "channels_overdue"
    RECONCILIATION_FAILING = "reconciliation_failing"
    WATCHES_OVERDUE = "watches_overdue"
    SCHEDULE_STOPPED = "schedule_stopped"
    WORKFLOW_BROKEN = "workflow_broken"
    BUDGET_RUNNING_OUT = "budget_running_out"
    DEAD_ROWS = "dead_rows"
    OLD_BACKLOG = "old_backlog"
    ENDPOINT_FAILING = "endpoint_failing"
    ORDERS_NOT_TAKEN = "orders_not_taken"
    ORDERS_UNREADABLE = "orders_unreadable"
    ORDERS_MISSING = "orders_missing"
    ORDERS_UNSHIPPABLE = "orders_unshippable"
    ORDERS_AMBIGUOUS = "orders_ambiguous"
    ORDERS_BEFORE_IMPORT_FROM = "orders_before_import_from"
    REQUESTS_WAITING = "requests_waiting"
    WEBHOOKS_MISSING = "webhooks_missing"
    RESTORED = "restored"
    REJECTIONS_FAILED = "rejections_failed"
    SHIPMENTS_FAILED = "shipments_failed"
    SHIPMENTS_WARNED = "shipments_warned"
    SHIPMENTS_WAITING = "shipments_waiting"
    ORDERS_UNSHIPPED = "orders_unshipped"
    LISTINGS_ON_SALE = "listings_on_sale"
    INVENTORY_QUOTA = "inventory_quota"
    INVENTORY_FAILING = "inventory_failing"
    MONITOR_FAILING = "monitor_failing"
    TARGETS_REFUSING = "targets_refusing"
    # These are only shown.
    MONITOR_OVERRUNS = "monitor_overruns"
    WATCHES_MISSED = "watches_missed"
    POLLS_FAILING = "polls_failing"
    NO_PUSH = "no_push"
    UNCLAIMED = "unclaimed"
    SETUP = "setup"

    @property
    def alerts(self) -> bool:
        return self not in _ONLY_SHOWN


_ONLY_SHOWN = (
    Trouble.MONITOR_OVERRUNS,
    Trouble.WATCHES_MISSED,
    Trouble.POLLS_FAILING,
    Trouble.NO_PUSH,
    Trouble.UNCLAIMED,
    Trouble.SETUP,
)


class Finding(Record):
    kind: Trouble
    level: Literal["fault", "warning"]
    subject: str = Field(description="What it is and its name, as in `channel shop-1`.")
    problem: str
    remedy: str

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.subject}"


def fault(kind: Trouble, subject: str, problem: str, remedy: str) -> Finding:
    return Finding(kind=kind, level="fault", subject=subject, problem=problem, remedy=remedy)


def warning(kind: Trouble, subject: str, problem: str, remedy: str) -> Finding:
    return Finding(kind=kind, level="warning", subject=subject, problem=problem, remedy=remedy)


class Diagnosis(Record):
    checked: list[str]
    findings: list[Finding]

    @property
    def healthy(self) -> bool:
        return all(finding.level != "fault" for finding in self.findings)


def by_kind(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings by kind, with faults first."""
    kinds = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding.level):
        kinds[finding.kind].append(finding)
    return list(kinds.values())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[str], noun: str) -> str:
    rest = ", and others" * (len(names) > _NAMES_GIVEN)
    return f"{counted(len(names), noun)} ({', '.join(names[:_NAMES_GIVEN])}{rest})"
