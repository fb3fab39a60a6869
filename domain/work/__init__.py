"""Define the inputs and results of Temporal's workflows and activities.

Histories are shown in Temporal's UI and cannot be erased, so these records hold only ids, times
and counts. A new field needs a default, or runs in flight could not be read.
"""

import math
from bisect import bisect
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from domain.polling.tiers import Tier
from domain.work.names import HURRIED_PRIORITY
from domain.work.run_status import RunStatus


@dataclass(frozen=True)
class ChannelPoll:
    channel: str
    slot: datetime | None = None
    # The channel is disabled, so the poll only rechecks its credentials.
    parked: bool = False
    # These two choose its task queue.
    platform: str = ""
    failing: bool = False


class PollOutcome(StrEnum):
    POLLED = "polled"
    NOT_DUE = "not_due"
    PARKED = "parked"
    FAILED = "failed"
    # The quota allowed no call. The channel stays due.
    DEFERRED = "deferred"


@dataclass(frozen=True)
class PollResult:
    outcome: PollOutcome
    orders_seen: int = 0
    orders_imported: int = 0
    # A request that this poll could not serve came in while it ran.
    again: bool = False
    # When to poll again for an order that the platform announced, and does not list yet.
    again_at: datetime | None = None
    # Only set in runs begun by 0.2.0, where it reran the activity on another queue.
    move: object = None
    note: RunStatus | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Admission:
    """An admission says which due channels a tick may poll when a platform's quota is short."""

    platform: str
    # The last channel admitted, in the order of how overdue they are.
    through: ChannelPoll | None = None
    requested: bool = False
    never_polled: bool = False
    probe: ChannelPoll | None = None


@dataclass(frozen=True)
class TierTick:
    """A tick carries this progress through its tier from page to page."""

    tier: Tier
    until: datetime | None = None
    after: ChannelPoll | None = None
    started: int = 0
    already_running: int = 0
    admissions: list[Admission] = field(default_factory=list)


@dataclass(frozen=True)
class DueChannels:
    polls: list[ChannelPoll]
    until: datetime
    more: bool
    admissions: list[Admission] = field(default_factory=list)
    # By channel, if Temporal has them.
    search_attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    # By channel, its page in the dashboard.
    links: dict[str, str | None] = field(default_factory=dict)
    # By channel, for the polls that the tick holds back until their slots.
    start_at: dict[str, datetime] = field(default_factory=dict)


@dataclass(frozen=True)
class Pruned:
    rows: int = 0
    more: bool = False


@dataclass(frozen=True)
class Lane:
    number: int


@dataclass(frozen=True)
class ChannelRef:
    channel: str
    # These two choose its task queue.
    platform: str = ""
    failing: bool = False


@dataclass(frozen=True)
class PlatformRef:
    platform: str


@dataclass(frozen=True)
class InventoryRef:
    """Inventory work covers the listings at one platform, or at all if `platform` is empty."""

    platform: str = ""


@dataclass(frozen=True)
class TargetRef:
    target: str


@dataclass(frozen=True)
class EndpointRef:
    endpoint: str


@dataclass(frozen=True)
class OrderRef:
    id: int
    platform: str
    ship_by: datetime | None = None

    def priority(self, now: datetime) -> int:
        """Rank the order by how soon it is due. Only a write that is ready ranks higher."""
        hours = (self.ship_by - now) / timedelta(hours=1) if self.ship_by else math.inf
        return HURRIED_PRIORITY + 1 + bisect([6, 24, 72], hours)


class Next(StrEnum):
    # Only the history of a run of version 0.2.0 has this.
    WRITE = "write"
    CONFIRM = "confirm"
    FAIL = "fail"
    WAIT = "wait"
    # No shipment of the order is pending.
    REST = "rest"


@dataclass(frozen=True)
class ShipStep:
    """A step says what to do next for one of an order's reports."""

    order: int
    next: Next
    shipment: str = ""
    # The fencing token. Each reading, write or change raises it, which voids earlier steps.
    fence: int = 0
    reason: str | None = None
    wait_seconds: float = 0
    failing: bool = False
    # If true, `shipment` is a rejection's key.
    is_rejection: bool = False
    # If true, the step is for an answer to the shop's fulfillment requests.
    is_answer: bool = False
    note: RunStatus | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Patrol:
    monitor: str
    started_at: datetime | None = None


@dataclass(frozen=True)
class Patrolled:
    watches_seen: int = 0
    # Every watch was asked about.
    complete: bool = False
    note: RunStatus | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Progress:
    """A step reports what it did, and when more work is due. None means that none is planned."""

    done: int = 0
    again_in_seconds: float | None = None
    # Only set in runs begun by 0.2.0, where it reran the activity on another queue.
    move: object = None
    note: RunStatus | None = field(default=None, compare=False)

    @classmethod
    def until(
        cls, due_at: datetime | None, now: datetime, done: int = 0, note: RunStatus | None = None
    ) -> "Progress":
        return cls(done, max(0, (due_at - now).total_seconds()) if due_at else None, note=note)


class Swept(StrEnum):
    INBOX = "inbox"
    RECONCILIATIONS = "reconciliations"
    MONITORS = "monitors"
    THE_REST = "the_rest"

    @property
    def schedule_id(self) -> str:
        ids = {"inbox": "inbox-sweep", "reconciliations": "reconcile", "monitors": "stock-sweep"}
        return ids.get(self, "sweep")


@dataclass(frozen=True)
class Sweep:
    subject: Swept
