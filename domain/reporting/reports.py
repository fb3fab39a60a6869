"""Define the reports, as the API and `sooner report --json` give them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from domain.budgets import Priority
from domain.orders import FoundBy
from domain.polling.stretching import Stretch
from domain.polling.tiers import Tier
from domain.shops.reconciliation import Reconciliation
from domain.values import Record


class Waits(Record):
    orders: int
    p50_seconds: float | None
    p90_seconds: float | None
    max_seconds: float | None
    over_2h: int


class WaitByTier(Waits):
    platform: str
    tier: Tier | None
    period: Literal["day", "night"]


class WaitByFinder(Waits):
    platform: str
    found_by: FoundBy | None = Field(description="Null for orders that another system found.")


class WaitTable(Record):
    overall: Waits
    groups: list[WaitByTier]
    by_found_by: list[WaitByFinder]


class WaitReport(WaitTable):
    split_at: datetime | None = None
    before: WaitTable | None = None
    after: WaitTable | None = None


class WaitPoint(Record):
    platform: str
    tier: Tier | None
    at: datetime
    orders: int
    p50_seconds: float
    p90_seconds: float


class ChannelRevisit(Record):
    channel: str
    tier: Tier
    target_seconds: float = Field(description="Its longest interval, with any stretch.")
    interval_seconds: float | None = Field(description="Under the adaptive policy, just now.")
    polls: int
    failures: int
    mean_gap_seconds: float | None
    max_gap_seconds: float | None
    last_polled_at: datetime | None
    overdue_seconds: float


class TierRevisit(Record):
    platform: str
    tier: Tier
    channels: int
    target_seconds: float = Field(description="Its longest interval, with any stretch.")
    mean_gap_seconds: float | None


class MonitorRevisit(Record):
    monitor: str
    priority: Priority
    every_seconds: float
    run_seconds: float | None = Field(description="The mean of its latest runs.")
    overruns: bool
    watches: int
    watches_a_run: float | None
    predicted_seconds: float | None = Field(
        description="Watches, over watches a run, times the interval or the run if that is longer."
    )
    mean_gap_seconds: float | None
    last_error: str | None


class WatchRevisit(Record):
    monitor: str
    code: str
    predicted_seconds: float | None
    mean_gap_seconds: float | None = Field(description="Of its latest 20 sightings.")
    max_gap_seconds: float | None
    last_seen_at: datetime | None
    last_error: str | None


class RevisitReport(Record):
    since: datetime
    channels_polled: int
    channels: list[ChannelRevisit] = Field(description="The worst first, up to the limit.")
    stretched: dict[str, Stretch] = Field(description="The platforms whose quota is short.")
    monitors: list[MonitorRevisit]
    watches: list[WatchRevisit]
    tiers: list[TierRevisit] = Field(default_factory=list)


class BudgetCalls(Record):
    budget: str
    since: datetime = Field(description="The start of the platform's quota day.")
    calls: int
    limit: int | None
    reserve: int = Field(description="The calls that scheduled work may not make.")
    paused_since: datetime | None
    by_job: dict[str, int]


class CallsReport(Record):
    budgets: list[BudgetCalls]
    stretched: dict[str, Stretch] = Field(description="The platforms whose quota is short.")
    gates: dict[str, dict[str, int]] = Field(
        description="What each gate let through or turned away in the last 24 hours."
    )


class InboxReport(Record):
    pending: int
    dead: int
    waiting: int = Field(description="For a channel that is unknown, paused or closed.")
    oldest_pending_seconds: float | None
    since: datetime
    outcomes: dict[str, int] = Field(description="Of the webhooks since then, refused ones too.")
    refetches_pending: int


class DriftReport(Record):
    drift: dict[str, int] = Field(description="The sum over each channel's latest run.")
    channels: list[Reconciliation] = Field(description="Those in trouble first, then by drift.")


class OrderFunnel(Record):
    seen: int = Field(description="Those skipped, and those imported.")
    skipped: dict[str, int]
    imported: int = Field(description="The sum of the next three.")
    delivered: int = Field(description="An endpoint accepted it, or a reader of the feed went on.")
    in_flight: int
    dropped: dict[str, int]
    dismissed: int = Field(0, description="Those of the dropped that an operator has dealt with.")


class ShipmentsReport(Record):
    since: datetime
    total: int = Field(description="The sum of the next four. A pending one counts however old.")
    confirmed: int
    pending: int
    failed: int
    withdrawn: int
    pending_by_reason: dict[str, int]
    failed_by_reason: dict[str, int]
    p50_seconds: float | None = Field(description="From the PUT until the platform had it.")
    p90_seconds: float | None


class FunnelReport(Record):
    since: datetime
    detected: int = Field(description="Restocks: the sum of the next three.")
    delivered: int
    in_flight: int
    dropped: dict[str, int]
    notifications: dict[str, int] = Field(description="One for each alert and target.")
    orders: OrderFunnel
    unannounced: int = Field(0, description="Restocks that no target took, however often tried.")


class InventoryWaits(Record):
    """A wait runs from a stock count or a sale until the last settable listing shows it."""

    changes: int
    p50_seconds: float | None
    p90_seconds: float | None
    max_seconds: float | None
    still_open: int
    oldest_open_seconds: float | None


class QuotaShortfall(Record):
    budget: str
    sell_outs: int
    calls_needed: int
    calls_left: int
    limit: int


class InventoryReport(Record):
    since: datetime
    products: int
    sold_out: int
    listings: dict[str, int] = Field(description="By state.")
    pending: dict[str, int] = Field(description="By urgency: sell_out, fall and rise.")
    reasons: dict[str, int]
    oversold: int = Field(description="Listings on sale beyond what is available. Also in shadow.")
    unchecked_channels: int = Field(description="Those whose listings have never been read.")
    sell_outs: InventoryWaits
    other_changes: InventoryWaits
    short: list[QuotaShortfall] = Field(description="The budgets that cannot cover the sell-outs.")
