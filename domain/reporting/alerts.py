"""Notify the operator of a problem: once, again while it lasts, and when it is over."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from pydantic import Field, SecretStr, field_validator

from domain.monitors import Alerting
from domain.reporting.findings import Finding, Trouble
from domain.values import Record, Seconds, duration, inert

_LINES_A_MESSAGE = 10


class Alerts(Alerting):
    """These settings add the operator's alerts to those of the monitors."""

    notify: SecretStr | None = Field(
        None, description="Apprise URLs for the operator's alerts, with spaces between."
    )
    repeat_seconds: Seconds = Field(4 * 3600, description="How often a lasting alert is repeated.")
    backlog_seconds: Seconds = Field(
        300, description="The age at which a pending webhook or event is late."
    )
    untaken_seconds: Seconds = Field(
        3600, description="The same, for an order that your system lacks."
    )

    @field_validator("notify", mode="before")
    @classmethod
    def _from_a_list(cls, value: object) -> object:
        return " ".join(map(str, value)) if isinstance(value, list) else value

    @property
    def urls(self) -> list[str]:
        """Split the URLs only before a scheme, since a URL may hold commas of its own."""
        given = self.notify.get_secret_value().strip(", \n") if self.notify else ""
        return list(dict.fromkeys(filter(None, re.split(r"[\s,]+(?=\w+://)", given))))


class Phase(StrEnum):
    NEW = "new"
    LASTING = "lasting"
    OVER = "over"


class Alert(Record):
    finding: Finding
    since: datetime
    ended_at: datetime | None = None
    # When each target was last notified. A failed one is tried again at the next check.
    told: dict[str, datetime] = Field(default_factory=dict)

    def due(self, target: str, repeat_seconds: float, now: datetime) -> Phase | None:
        sent_at = self.told.get(target)
        if self.ended_at:
            return Phase.OVER if sent_at else None
        if sent_at is None:
            return Phase.NEW
        return Phase.LASTING if (now - sent_at).total_seconds() >= repeat_seconds else None

    def told_to(self, target: str, now: datetime) -> "Alert":
        others = {name: at for name, at in self.told.items() if name != target}
        return self.model_copy(update={"told": others if self.ended_at else others | {target: now}})

    def is_done(self, targets: Iterable[str]) -> bool:
        return self.ended_at is not None and self.told.keys().isdisjoint(targets)


@dataclass(frozen=True, slots=True)
class Message:
    title: str
    body: str
    # The keys of the alerts that it reports.
    keys: list[str]


def follow(known: Mapping[str, Alert], found: Sequence[Finding], now: datetime) -> dict[str, Alert]:
    """Return the alerts updated from `found`, ending each one whose finding is gone."""
    alerts = {
        key: alert.model_copy(update={"ended_at": alert.ended_at or now})
        for key, alert in known.items()
    }
    for finding in found:
        if finding.kind.alerts:
            old = known.get(finding.key) or Alert(finding=finding, since=now)
            worse = (old.finding.level, finding.level) == ("warning", "fault")
            alerts[finding.key] = Alert(
                finding=finding, since=old.since, told={} if worse else old.told
            )
    return alerts


def messages(
    alerts: Mapping[str, Alert], target: str, repeat_seconds: float, now: datetime
) -> list[Message]:
    """Return one message for each kind of trouble, so a thousand auth failures alert once."""
    due: dict[tuple[Phase, Trouble], list[Alert]] = defaultdict(list)
    for alert in alerts.values():
        if stage := alert.due(target, repeat_seconds, now):
            due[stage, alert.finding.kind].append(alert)
    return [_message(stage, kind, alike, now) for (stage, kind), alike in due.items()]


def _message(stage: Phase, kind: Trouble, alike: list[Alert], now: datetime) -> Message:
    def line(alert: Alert) -> str:
        lasted = duration(((alert.ended_at or now) - alert.since).total_seconds())
        texts = {
            Phase.NEW: alert.finding.problem,
            Phase.LASTING: f"For {lasted} now. {alert.finding.problem}",
            Phase.OVER: f"Over after {lasted}.",
        }
        return inert(f"{alert.finding.subject}: {texts[stage]}")

    lines = [line(alert) for alert in alike[:_LINES_A_MESSAGE]]
    if more := len(alike) - len(lines):
        lines.append(f"And {more:,} more.")
    if stage is not Phase.OVER:
        lines += dict.fromkeys(alert.finding.remedy for alert in alike)
    opening = {Phase.NEW: "Sooner", Phase.LASTING: "Sooner, still", Phase.OVER: "Sooner, recovered"}
    title = f"{opening[stage]}: {kind.replace('_', ' ')}"
    return Message(title, "\n".join(lines), [alert.finding.key for alert in alike])
