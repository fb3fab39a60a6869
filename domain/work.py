"""The names, ids and arguments of the work that Temporal runs.

Histories are shown in Temporal's UI and cannot be erased, so these records hold only ids, times
and counts. A new field needs a default, or runs in flight could not be read.
"""

import math
from bisect import bisect
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from domain.places import path
from domain.run_notes import Note
from domain.tiers import Tier

POLL_QUEUE = "sooner-polls"
INBOX_QUEUE = "sooner-inbox"
PATROL_QUEUE = "sooner-patrols"
BATCH_PATROL_QUEUE = "sooner-batch-patrols"
BATCH_QUEUE = "sooner-batch"
DELIVERY_QUEUE = "sooner-deliveries"
SHIP_QUEUE = "sooner-shipments"
INVENTORY_QUEUE = "sooner-inventory"
LISTINGS_QUEUE = "sooner-listings"
QUEUES = (
    POLL_QUEUE,
    INBOX_QUEUE,
    PATROL_QUEUE,
    BATCH_PATROL_QUEUE,
    BATCH_QUEUE,
    DELIVERY_QUEUE,
    SHIP_QUEUE,
    INVENTORY_QUEUE,
    LISTINGS_QUEUE,
)

TIER_WORKFLOW = "ChannelTierWorkflow"
POLL_WORKFLOW = "ChannelPollWorkflow"
INBOX_WORKFLOW = "WebhookInboxWorkflow"
REFETCH_WORKFLOW = "RefetchWorkflow"
RECONCILE_WORKFLOW = "ReconcileWorkflow"
PATROL_WORKFLOW = "StockPatrolWorkflow"
NOTIFY_WORKFLOW = "NotifyWorkflow"
DELIVER_WORKFLOW = "DeliverWorkflow"
SHIP_LINE_WORKFLOW = "ShipLineWorkflow"
SHIP_WORKFLOW = "ShipOrderWorkflow"
RECOUNT_WORKFLOW = "RecountWorkflow"
SEND_LEVELS_WORKFLOW = "SendLevelsWorkflow"
CHECK_LISTINGS_WORKFLOW = "CheckListingsWorkflow"
SWEEP_WORKFLOW = "SweepWorkflow"
PRUNE_WORKFLOW = "PruneWorkflow"

HURRY_SIGNAL = "hurry"
WAKE_SIGNAL = "wake"

# Temporal serves a backlog from priority 1 down to 5, and the default is 3.
HURRIED_PRIORITY = 1
FAILING_PRIORITY = 5

# A tier that is far behind hands on to the next tick after this, which fits it to the quota anew.
LONGEST_TICK = timedelta(minutes=4)


def platform_queue(queue: str, platform: str) -> str:
    return f"{queue}-{platform}"


def poll_workflow_id(channel: str) -> str:
    return f"poll-{channel}"


def poll_summary(channel: str) -> str:
    return f"Poll {_literal(channel)} for orders"


def tier_schedule_id(tier: Tier) -> str:
    return f"tier-{tier}"


def monitor_schedule_id(monitor: str) -> str:
    return f"monitor-{monitor}"


def patrol_summary(monitor: str) -> str:
    return f"Check the watches of {_literal(monitor)}"


def _literal(text: str) -> str:
    # The UI renders summaries as Markdown. A code span keeps the user's text literal.
    return f"`{text.replace('`', '')}`"


@dataclass(frozen=True)
class ChannelPoll:
    channel: str
    slot: datetime | None = None
    # Only its credentials are to be tried.
    parked: bool = False


@dataclass(frozen=True)
class Move:
    """An activity did nothing, and is to be run again on this task queue."""

    queue: str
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
    # An order that the platform told of is not listed yet.
    again_at: datetime | None = None
    move: Move | None = None
    note: Note | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Admission:
    """Which due channels a tick may poll, on a platform whose quota is short."""

    platform: str
    # The last, in the order of how overdue they are.
    through: ChannelPoll | None = None
    requested: bool = False
    never_polled: bool = False
    probe: ChannelPoll | None = None


@dataclass(frozen=True)
class TierTick:
    """A tick's progress through its tier, carried from page to page."""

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
    dashboard_url: str | None = None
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


@dataclass(frozen=True)
class PlatformRef:
    platform: str


@dataclass(frozen=True)
class InventoryRef:
    """The listings at one platform, or at all."""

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
        """The nearer it is due, the sooner. Only a write that is ready comes before it."""
        hours = (self.ship_by - now) / timedelta(hours=1) if self.ship_by else math.inf
        return HURRIED_PRIORITY + 1 + bisect([6, 24, 72], hours)


class Next(StrEnum):
    WRITE = "write"
    CONFIRM = "confirm"
    FAIL = "fail"
    WAIT = "wait"
    # No shipment of the order is pending.
    REST = "rest"


@dataclass(frozen=True)
class ShipStep:
    """What to do next for one of an order's shipments or rejections."""

    order: int
    next: Next
    shipment: str = ""
    # It counts the order's readings, writes and changes. A step that is behind it is void.
    fence: int = 0
    reason: str | None = None
    # Of a write, for Temporal's UI.
    summary: str = ""
    # How long to wait. After a write, that is in case its outcome is not known.
    wait_seconds: float = 0
    failing: bool = False
    # A write that is taken up after this reads the order again first.
    stale_at: datetime | None = None
    # `shipment` is then a rejection's key.
    is_rejection: bool = False
    note: Note | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Patrol:
    monitor: str
    started_at: datetime | None = None


@dataclass(frozen=True)
class Patrolled:
    watches_seen: int = 0
    # Every watch was asked about.
    complete: bool = False
    note: Note | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Progress:
    """What one step did, and when there will be more to do. None means nothing in sight."""

    done: int = 0
    again_in_seconds: float | None = None
    move: Move | None = None
    note: Note | None = field(default=None, compare=False)

    @classmethod
    def until(
        cls, due_at: datetime | None, now: datetime, done: int = 0, note: Note | None = None
    ) -> "Progress":
        return cls(done, max(0, (due_at - now).total_seconds()) if due_at else None, note=note)


class Swept(StrEnum):
    INBOX = "inbox"
    RECONCILIATIONS = "reconciliations"
    MONITORS = "monitors"


PRUNE_SCHEDULE_ID = "prune"
SWEEP_SCHEDULE_IDS = {
    Swept.INBOX: "inbox-sweep",
    Swept.RECONCILIATIONS: "reconcile",
    Swept.MONITORS: "stock-sweep",
}


@dataclass(frozen=True)
class Sweep:
    subject: Swept


@dataclass(frozen=True)
class Job:
    """A workflow that works off rows of the database, and is woken when there are some."""

    workflow: str
    id: str
    queue: str
    summary: str
    argument: Lane | ChannelRef | TargetRef | EndpointRef | OrderRef | PlatformRef | InventoryRef
    priority: int | None = None
    # Without it, a run that is under way is left alone, and a new one begins in this process.
    signals: bool = True
    # The one that it works for.
    channel: str | None = None


def page_about(subject: object) -> str:
    """Where the dashboard tells of what a workflow or an activity was given."""
    match subject:
        case ChannelPoll(channel=key) | ChannelRef(channel=key):
            return path("channels", key)
        case OrderRef(id=row) | ShipStep(order=row):
            return path("orders", row)
        case PlatformRef(platform=platform):
            return path("shipments", state="pending", platform=platform)
        case EndpointRef(endpoint=key):
            return path("endpoints", key)
        case Patrol(monitor=key):
            return path("monitors", key)
        case InventoryRef():
            return path("inventory")
        case TargetRef():
            return path("restocks")
        case Lane():
            return path("inbox", state="pending")
    return path()


def lane_job(number: int) -> Job:
    summary = f"Apply the webhooks of lane {number}, oldest first"
    return Job(INBOX_WORKFLOW, f"inbox-{number}", INBOX_QUEUE, summary, Lane(number))


def refetch_job(channel: str) -> Job:
    summary = f"Ask {_literal(channel)} for what its webhooks left open"
    id_, argument = f"refetch-{channel}", ChannelRef(channel)
    return Job(REFETCH_WORKFLOW, id_, POLL_QUEUE, summary, argument, channel=channel)


def reconcile_job(channel: str) -> Job:
    summary = f"Compare {_literal(channel)} with its shop"
    id_, argument = f"reconcile-{channel}", ChannelRef(channel)
    return Job(RECONCILE_WORKFLOW, id_, BATCH_QUEUE, summary, argument, channel=channel)


def notify_job(target: str) -> Job:
    summary = "Send one target its notifications"
    return Job(NOTIFY_WORKFLOW, f"notify-{target}", PATROL_QUEUE, summary, TargetRef(target))


def deliver_job(endpoint: str) -> Job:
    summary = f"Send {_literal(endpoint)} its events"
    argument = EndpointRef(endpoint)
    return Job(DELIVER_WORKFLOW, f"deliver-{endpoint}", DELIVERY_QUEUE, summary, argument)


def ship_line_job(platform: str) -> Job:
    summary = f"Let the orders that wait to be shipped at {platform} in, a few at a time"
    id_ = f"ship-line-{platform}"
    return Job(SHIP_LINE_WORKFLOW, id_, SHIP_QUEUE, summary, PlatformRef(platform))


def ship_job(order: OrderRef, platform_order_id: str, now: datetime, channel: str) -> Job:
    summary = f"Tell {order.platform} of the parcels of order {_literal(platform_order_id)}"
    # Two shops can have the same order id, so the row's number is in it too.
    id_ = f"ship-{order.platform}-{platform_order_id[:100]}-{order.id}"
    queue = platform_queue(SHIP_QUEUE, order.platform)
    return Job(SHIP_WORKFLOW, id_, queue, summary, order, order.priority(now), channel=channel)


def recount_job() -> Job:
    summary = "Work out what listings should show, after counts and sales"
    return Job(RECOUNT_WORKFLOW, "recount", INVENTORY_QUEUE, summary, InventoryRef())


def send_levels_job(platform: str) -> Job:
    summary = f"Send {platform} its listings' quantities, sell-outs first"
    id_ = f"levels-{platform}"
    return Job(SEND_LEVELS_WORKFLOW, id_, INVENTORY_QUEUE, summary, InventoryRef(platform))


def check_listings_job(channel: str) -> Job:
    summary = f"Read the listings of {_literal(channel)}"
    id_, argument = f"listings-{channel}", ChannelRef(channel)
    return Job(CHECK_LISTINGS_WORKFLOW, id_, LISTINGS_QUEUE, summary, argument, channel=channel)
