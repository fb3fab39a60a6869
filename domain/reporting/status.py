"""Describe the system's current state, for the dashboard, metrics, alerts and doctor."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from domain.connections.access import AccessProblem
from domain.connections.accounts import Push
from domain.inventory.records import InventoryReason as ListingReason
from domain.outbox.endpoints import EndpointState
from domain.polling.tiers import Tier
from domain.reporting.reports import (
    CallsReport,
    InboxReport,
    MonitorRevisit,
    QuotaShortfall,
    WatchRevisit,
)
from domain.shipping.records import ShipmentsReason, ShipmentState

# Nothing is late until it is this many ticks behind.
GRACE_TICKS = 5


class ChannelHealth(StrEnum):
    """Health says whether orders are getting through. A channel shows the first that applies."""

    CLOSED = "closed"
    UNINSTALLED = "uninstalled"
    PAUSED = "paused"
    TO_RECONNECT = "to_reconnect"
    # A scope, an approval or a setting is missing.
    INCOMPLETE = "incomplete"
    FAILING = "failing"
    OVERDUE = "overdue"
    # Its webhooks are not being applied.
    BEHIND = "behind"
    # Its last try failed, or found the quota spent.
    RETRYING = "retrying"
    CONNECTED = "connected"


NEEDING_ATTENTION = (
    ChannelHealth.UNINSTALLED,
    ChannelHealth.TO_RECONNECT,
    ChannelHealth.INCOMPLETE,
    ChannelHealth.FAILING,
    ChannelHealth.OVERDUE,
    ChannelHealth.BEHIND,
)


@dataclass(frozen=True, slots=True)
class TierState:
    platform: str
    tier: Tier
    channels: int
    # The longest interval, with any stretch.
    target_seconds: float
    # Measured over the polls within the last such interval.
    mean_gap_seconds: float | None
    max_gap_seconds: float | None


@dataclass(frozen=True, slots=True)
class Troubled:
    channel: str
    platform: str
    reason: str | None


@dataclass(frozen=True, slots=True)
class Overdue(Troubled):
    tier: Tier
    unpolled_seconds: float


@dataclass(frozen=True, slots=True)
class Unreadable:
    platform: str
    orders: int
    # One of their ids, with its problem.
    example: str


@dataclass(frozen=True, slots=True)
class Unshippable:
    """These open orders of a live channel are the user's, and cannot go as they are."""

    channel: str
    reason: str
    orders: int
    example: str
    first_placed_at: datetime


@dataclass(frozen=True, slots=True)
class Restore:
    """The latest restore from a backup can still hold back listings and shipments."""

    at: datetime
    catching_up: bool
    # The listed products that have not been counted since.
    uncounted: list[str]
    # The shipments and rejections that wait for the user to resubmit or delete them.
    waiting: int


@dataclass(frozen=True, slots=True)
class Shortfall:
    """A channel has a shortfall when its platform counts orders that it does not send."""

    channel: str
    platform: str
    # The cursor has stopped waiting for them.
    given_up: bool


@dataclass(frozen=True, slots=True)
class Unpushed:
    channel: str
    platform: str
    why: Push


@dataclass(frozen=True, slots=True)
class Stuck:
    """These shipments of one channel have failed, or long been pending, for the same reason."""

    channel: str
    state: ShipmentState
    reason: ShipmentsReason | None
    count: int
    example: str


@dataclass(frozen=True, slots=True)
class Warned:
    """The platform took these shipments of one channel with a warning, and lately."""

    channel: str
    count: int
    example: str


@dataclass(frozen=True, slots=True)
class Unshipped:
    """These imported orders of one platform have units to ship, and are due soon or overdue."""

    platform: str
    count: int
    # The one that is due first.
    example: str
    ship_by: datetime


@dataclass(frozen=True, slots=True)
class OnSale:
    """These listings of one platform should show 0, and are still on sale for the same reason."""

    platform: str
    # None if they are only waiting.
    reason: ListingReason | None
    count: int
    channel: str
    product: str


@dataclass(frozen=True, slots=True)
class ScheduleHealth:
    id: str
    every_seconds: float
    # Since it last did its work, or else since it was first expected to.
    silent_seconds: float

    def is_stopped(self, grace_seconds: float) -> bool:
        return self.silent_seconds > self.every_seconds + grace_seconds


@dataclass(frozen=True, slots=True, kw_only=True)
class SystemStatus:
    at: datetime
    grace_seconds: float
    adaptive: bool
    # By platform and state.
    channels: dict[tuple[str, str], int]
    tiers: list[TierState]
    # The longest unpolled first.
    overdue: list[Overdue]
    failing: list[Troubled]
    parked: list[Troubled]
    uninstalled: int
    # By platform: how many channels' tokens were refused at once.
    refused: dict[str, int]
    unpushed: list[Unpushed]
    unreconciled: list[Troubled]
    monitors: list[MonitorRevisit]
    watches: list[WatchRevisit]
    schedules: list[ScheduleHealth]
    calls: CallsReport
    # The budgets that are a platform's daily quota.
    quotas: frozenset[str]
    inbox: InboxReport
    endpoints: list[EndpointState]
    # The imported orders that the user's system has not taken, and the longest wait of those.
    untaken: int
    untaken_seconds: float | None
    unreadable: list[Unreadable]
    shortfalls: list[Shortfall]
    # The platforms with no calls left for scheduled polls, and when their quota is reset.
    spent_until: dict[str, datetime]
    # The monitors whose every target refuses its notifications, with one of the errors.
    unheard: dict[str, str]
    # The types of workflow of which a run has lately broken.
    broken_workflows: list[str]
    # The channels whose access ends soon, and when.
    expiring: dict[str, datetime]
    # The shops that have installed the app, and that no customer has claimed.
    unclaimed: list[str]
    unshippable: list[Unshippable]
    stuck_shipments: list[Stuck]
    failed_rejections: list[Stuck]
    # The orders that have units waiting on a line that fits two products.
    ambiguous: list[Unshippable]
    unshipped: list[Unshipped]
    on_sale: list[OnSale]
    short_quotas: list[QuotaShortfall]
    # The channels whose listings cannot be read, or cannot be set.
    unsynced: list[Troubled]
    # The open orders from before `import_from`.
    too_early: list[Unshippable]
    # By their status, the orders that have long waited for a request, or to be cancelled.
    waiting_requests: list[Unshippable]
    # The answers to requests that have long been failing, with the reason.
    unanswered: list[Unshippable]
    # The channels in which a reconciliation found orders that no webhook reported.
    without_webhooks: list[Troubled]
    restore: Restore | None
    # By platform and problem, the running channels that have it.
    access_problems: dict[tuple[str, AccessProblem], list[str]]
    # In the last day: by "platform code", the errors that Sooner does not know.
    unknown_errors: dict[str, int]
    # In the last day: by the setting at fault, the sellers who could not connect.
    misconfigured_consents: dict[str, int]
    warned_shipments: list[Warned]

    def overdue_watches(self) -> list[WatchRevisit]:
        every = {monitor.monitor: monitor.every_seconds for monitor in self.monitors}
        since = self.at - timedelta(seconds=self.grace_seconds)
        return [w for w in self.watches if is_overdue(w, every[w.monitor], since)]

    def stopped_schedules(self) -> list[ScheduleHealth]:
        return [each for each in self.schedules if each.is_stopped(self.grace_seconds)]

    def failing_channels(self) -> set[str]:
        return {each.channel for each in (*self.failing, *self.unreconciled)}


def is_overdue(watch: WatchRevisit, every_seconds: float, at: datetime) -> bool:
    """Detect a watch unseen for three usual gaps. One never seen is its monitor's error."""
    usual = max(every_seconds, watch.mean_gap_seconds or watch.predicted_seconds or 0)
    return watch.last_seen_at is not None and (at - watch.last_seen_at).total_seconds() > 3 * usual
