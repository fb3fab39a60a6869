"""Turn the system's status into findings."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from domain.connections.accounts import Push
from domain.monitors import NOT_LISTED
from domain.outbox.endpoints import EndpointState
from domain.polling.stretching import ALL_BUT_SPENT, MOST, Stretch
from domain.reporting.alerts import Alerts
from domain.reporting.diagnosing_access import of_access
from domain.reporting.diagnosing_goods import (
    of_inventory,
    of_orders,
    of_requests,
    of_restore,
    of_shipments,
)
from domain.reporting.findings import Finding, Trouble, counted, fault, some_of, warning
from domain.reporting.reports import BudgetCalls, MonitorRevisit
from domain.reporting.status import SystemStatus
from domain.reporting.story import when
from domain.values import duration
from domain.work.names import tier_schedule_id

_NEARLY_SPENT = 0.9


def diagnose(status: SystemStatus, limits: Alerts) -> list[Finding]:
    return [
        *of_restore(status),
        *_of_schedules(status),
        *_of_budgets(status),
        *_of_grants(status),
        *_of_consents(status),
        *of_access(status),
        *_of_channels(status),
        *_of_failing_polls(status),
        *_of_inbox(status, limits),
        *of_orders(status),
        *_of_handing_on(status, limits),
        *of_requests(status),
        *of_shipments(status),
        *of_inventory(status),
        *_of_monitors(status),
        *_of_targets(status),
        *_of_alerts(status),
    ]


def _of_schedules(status: SystemStatus) -> Iterator[Finding]:
    for schedule in status.stopped_schedules():
        yield fault(
            Trouble.SCHEDULE_STOPPED,
            f"schedule {schedule.id}",
            f"It should run every {duration(schedule.every_seconds)}, and has not for "
            f"{duration(schedule.silent_seconds)}.",
            "`sooner doctor` shows whether it is paused, Temporal is down, or no worker runs.",
        )
    for name in status.broken_workflows:
        yield fault(
            Trouble.WORKFLOW_BROKEN,
            f"workflow {name}",
            "A run broke within the last hour, and was replaced. Nothing was lost.",
            "The workers' log names the run and the cause, under `workflow.broken`. See that they "
            "all run one version, and are not starved.",
        )


def _of_budgets(status: SystemStatus) -> Iterator[Finding]:
    kind, higher = (
        Trouble.BUDGET_RUNNING_OUT,
        "Ask the platform for higher limits, and raise their settings.",
    )
    for budget in status.calls.budgets:
        subject, limit = f"budget {budget.budget}", budget.limit or 0
        if budget.paused_since:
            yield fault(
                kind,
                subject,
                f"Paused since {when(budget.paused_since)}: the platform's quota is spent.",
                "It resumes by itself. If other programs share it, lower its setting.",
            )
        elif budget.budget in status.quotas and budget.calls >= _nearly_spent(budget, status):
            level = fault if budget.calls >= limit else warning
            yield level(
                kind, subject, f"{budget.calls:,} of today's {limit:,} calls are made.", higher
            )
    for platform, until in status.spent_until.items():
        problem = f"The day's calls for scheduled polls are spent. None runs until {when(until)}."
        yield fault(kind, f"platform {platform}", problem, higher)
    for platform, stretch in status.calls.stretched.items():
        if platform not in status.spent_until:
            yield warning(kind, f"platform {platform}", describe_stretch(stretch), higher)


def _nearly_spent(budget: BudgetCalls, status: SystemStatus) -> float:
    """Return the calls at which to warn. The adaptive policy aims to spend all but the reserve."""
    limit = budget.limit or 0
    return limit - (1 - _NEARLY_SPENT) * (budget.reserve if status.adaptive else limit)


def _of_grants(status: SystemStatus) -> Iterator[Finding]:
    for platform, count in status.refused.items():
        yield fault(
            Trouble.TOKENS_REFUSED,
            f"platform {platform}",
            f"It refused the credentials of {count:,} channels at once. That points to Sooner's "
            "settings or the platform and not to the sellers, so they are tried again.",
            "See that the client id, the client secret and the API's URL are those that the tokens "
            "were granted for, and that no proxy drops the Authorization header.",
        )
    unsubscribed = defaultdict(list)
    for channel in status.unpushed:
        if channel.why is Push.NO_SCOPE:
            yield warning(
                Trouble.NO_PUSH,
                f"channel {channel.channel}",
                "Its grant lacks a scope for push, so its orders wait for a poll.",
                "Send the seller a link to reconnect, from the channel's page.",
            )
        else:
            unsubscribed[channel.why is Push.ELSEWHERE, channel.platform].append(channel.channel)
    for (elsewhere, platform), keys in sorted(unsubscribed.items()):
        problem = "Pushed to another destination" if elsewhere else "Not yet subscribed to push"
        yield warning(
            Trouble.NO_PUSH,
            f"platform {platform}",
            f"{problem}: {some_of(keys, 'channel')}.",
            f"Run: sooner subscribe {platform} --email ADDRESS{' --move' * elsewhere}",
        )


def _of_consents(status: SystemStatus) -> Iterator[Finding]:
    for channel, at in status.expiring.items():
        yield warning(
            Trouble.ACCESS_EXPIRING,
            f"channel {channel}",
            f"Its access ends at {when(at)}.",
            "Before then, send the seller a link to reconnect, from the channel's page.",
        )
    if status.unclaimed:
        yield warning(
            Trouble.UNCLAIMED,
            "installations",
            f"No customer has claimed {some_of(status.unclaimed, 'shop')}, so nothing is imported.",
            "GET /v1/installations lists them. Claim each for its customer.",
        )


def _of_channels(status: SystemStatus) -> Iterator[Finding]:
    for disabled in status.parked:
        yield fault(
            Trouble.NEEDS_RECONNECTING,
            f"channel {disabled.channel}",
            disabled.reason or "Its credentials were refused.",
            "Send the seller a link to reconnect, from the channel's page. To end this alert "
            "without that, pause or close the channel.",
        )
    for shop in status.unreconciled:
        yield warning(
            Trouble.RECONCILIATION_FAILING,
            f"channel {shop.channel}",
            f"It cannot be compared with its shop, so a lost webhook stays lost. {shop.reason}",
            "Fix the cause, then run `sooner reconcile` on it.",
        )
    # One finding a platform: when polling falls behind, thousands of channels do at once.
    overdue, stopped = defaultdict(list), {each.id for each in status.stopped_schedules()}
    for channel in status.overdue:
        overdue[channel.platform].append(channel)
    for platform, late in overdue.items():
        errors = Counter(channel.reason for channel in late if channel.reason).most_common(1)
        remedy = "See that a worker is running, or add one."
        if any(tier_schedule_id(channel.tier) in stopped for channel in late):
            remedy = "Their schedule has stopped. `sooner doctor` shows whether it is paused."
        yield fault(
            Trouble.CHANNELS_OVERDUE,
            f"platform {platform}",
            f"Overdue: {some_of([channel.channel for channel in late], 'channel')}. The worst has "
            f"gone unpolled for {duration(late[0].unpolled_seconds)}."
            + "".join(f" For {count:,}, the last try failed: {error}" for error, count in errors),
            "Fix the cause of the failures." if errors else remedy,
        )


def _of_failing_polls(status: SystemStatus) -> Iterator[Finding]:
    overdue, failing = {channel.channel for channel in status.overdue}, defaultdict(list)
    for channel in status.failing:
        if channel.channel not in overdue and channel.platform not in status.refused:
            failing[channel.platform].append(channel)
    for platform, channels in failing.items():
        [(error, _)] = Counter(channel.reason for channel in channels).most_common(1)
        yield warning(
            Trouble.POLLS_FAILING,
            f"platform {platform}",
            f"Polls keep failing for {some_of([c.channel for c in channels], 'channel')}: {error}",
            "Fix the cause. They are tried again by themselves, or at once by `sooner poll`.",
        )


def _of_inbox(status: SystemStatus, limits: Alerts) -> Iterator[Finding]:
    inbox = status.inbox
    if unverified := inbox.outcomes.get("not_verified"):
        yield warning(
            Trouble.SETUP,
            "webhooks",
            f"In the last day, {counted(unverified, 'webhook')} could not be verified.",
            "The log has the reason, unless a stranger was naming made-up keys.",
        )
    if inbox.dead:
        yield fault(
            Trouble.DEAD_ROWS,
            "inbox",
            f"{counted(inbox.dead, 'webhook')} could not be applied.",
            "`sooner inbox dead` gives the reasons. Replay or dismiss each row.",
        )
    if (oldest := inbox.oldest_pending_seconds or 0) > limits.backlog_seconds:
        yield fault(
            Trouble.OLD_BACKLOG,
            "inbox",
            f"{counted(inbox.pending, 'webhook')} pending, the oldest for {duration(oldest)}.",
            "See that a worker is running. `sooner inbox list pending` shows any that are failing.",
        )


def _of_handing_on(status: SystemStatus, limits: Alerts) -> Iterator[Finding]:
    for endpoint in status.endpoints:
        if trouble := _describe_endpoint(endpoint, limits):
            yield fault(Trouble.ENDPOINT_FAILING, f"endpoint {endpoint.key}", *trouble)
    if (oldest := status.untaken_seconds or 0) > limits.untaken_seconds:
        yield warning(
            Trouble.ORDERS_NOT_TAKEN,
            "orders",
            f"Your system has not taken {counted(status.untaken, 'imported order')}. "
            f"The oldest has waited {duration(oldest)}.",
            "See that your reader of /v1/events is running. GET /v1/untaken lists them: send them "
            "to your endpoints, or dismiss them.",
        )


def _describe_endpoint(endpoint: EndpointState, limits: Alerts) -> tuple[str, str] | None:
    waiting, error = counted(endpoint.pending, "event"), endpoint.last_error or ""
    if endpoint.disabled_at:
        return (
            f"It has been disabled since its 410 at {when(endpoint.disabled_at)}, "
            f"with {waiting} waiting.",
            "PUT it again to enable it, or delete it.",
        )
    if endpoint.failed:
        return (
            f"Sooner gave up on {counted(endpoint.failed, 'event')}. {error}",
            "Fix the receiver, then run `sooner deliveries replay` on it.",
        )
    if (oldest := endpoint.oldest_pending_seconds or 0) > limits.backlog_seconds:
        return (
            f"It has {waiting} waiting, the oldest for {duration(oldest)}. {error}".rstrip(),
            "Fix the receiver. Sooner keeps trying." if error else "See that a worker is running.",
        )
    return None


def _of_monitors(status: SystemStatus) -> Iterator[Finding]:
    unlisted = Counter(w.monitor for w in status.watches if w.last_error == NOT_LISTED)
    overdue = defaultdict(list)
    for watch in status.overdue_watches():
        overdue[watch.monitor].append(watch)
    ever_seen = {watch.monitor for watch in status.watches if watch.last_seen_at}
    missed = "`sooner report revisit` shows each watch, with its last error."
    for monitor in status.monitors:
        subject = f"monitor {monitor.monitor}"
        if late := overdue.get(monitor.monitor):
            codes, remedy = [watch.code for watch in late], missed
            problem = f"Unseen for over three times the usual gap: {some_of(codes, 'item')}."
            if gone := [watch.code for watch in late if watch.last_error == NOT_LISTED]:
                problem += f" Its source no longer lists {some_of(gone, 'item')}."
                remedy += " Give an item that is gone its new code, or remove its watch."
            yield fault(Trouble.WATCHES_OVERDUE, subject, problem, remedy)
        if monitor.last_error:
            problem = f"A call of its last run failed: {monitor.last_error}"
            if monitor.watches_a_run:
                yield warning(Trouble.WATCHES_MISSED, subject, problem, missed)
            else:
                yield fault(Trouble.MONITOR_FAILING, subject, problem, missed)
        if count := unlisted[monitor.monitor]:
            problem = f"Its source does not list {count:,} of its {monitor.watches:,} watches."
            remedy = "`sooner report revisit` names them. Check their codes."
            # A watch that was never seen is never overdue, so nothing else would alert to this.
            if count == monitor.watches and monitor.monitor not in ever_seen:
                yield fault(Trouble.MONITOR_FAILING, subject, problem, remedy)
            else:
                yield warning(Trouble.WATCHES_MISSED, subject, problem, remedy)
        if monitor.overruns:
            yield warning(
                Trouble.MONITOR_OVERRUNS,
                subject,
                _describe_overrun(monitor),
                "Give its watches a shared search, watch fewer, or lengthen its interval.",
            )


def _of_targets(status: SystemStatus) -> Iterator[Finding]:
    for monitor, error in status.unheard.items():
        yield fault(
            Trouble.TARGETS_REFUSING,
            f"monitor {monitor}",
            f"None of its targets took its latest notification, so restocks go unreported. {error}",
            "Fix a target, or PUT the monitor with another in `notify`.",
        )


def _of_alerts(status: SystemStatus) -> Iterator[Finding]:
    if failed := status.calls.gates.get("alerts", {}).get("failed"):
        yield warning(
            Trouble.SETUP,
            "alerts",
            f"{counted(failed, 'message')} could not be sent in the last day.",
            "`sooner doctor --test-alert` shows which URL fails.",
        )


def describe_stretch(stretch: Stretch) -> str:
    if stretch.quiet >= MOST:
        return "The day's calls for scheduled polls are spent. They resume when the quota is reset."
    if stretch.quiet >= ALL_BUT_SPENT:
        return "The day's calls for scheduled polls are all but spent. Few run until the reset."
    if stretch.active == stretch.quiet:
        return (
            "The quota cannot cover even the slowest interval. "
            f"Every channel is stretched to {stretch.quiet:.2f} times that."
        )
    active = f"active ones {stretch.active:.2f} times" if stretch.active > 1 else "active ones not"
    return (
        f"To fit the quota, quiet channels are stretched {stretch.quiet:.2f} times, and {active}."
    )


def _describe_overrun(monitor: MonitorRevisit) -> str:
    def shown(seconds: float | None) -> str:
        return "not known yet" if seconds is None else duration(seconds)

    return (
        f"It overruns its interval of {duration(monitor.every_seconds)}: a run takes "
        f"{shown(monitor.run_seconds)}. Revisit of each watch: predicted "
        f"{shown(monitor.predicted_seconds)}, measured {shown(monitor.mean_gap_seconds)}."
    )
