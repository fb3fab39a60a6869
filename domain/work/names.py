"""Define the names that Temporal stores: task queues, workflow types, signals and schedules."""

from datetime import timedelta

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
    *(POLL_QUEUE, INBOX_QUEUE, PATROL_QUEUE, BATCH_PATROL_QUEUE, BATCH_QUEUE),
    *(DELIVERY_QUEUE, SHIP_QUEUE, INVENTORY_QUEUE, LISTINGS_QUEUE),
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

PRUNE_SCHEDULE_ID = "prune"

# Temporal serves a backlog from priority 1 down to 5, and the default is 3.
HURRIED_PRIORITY = 1

# After this long, a tick leaves its remaining channels to the next, which refits them to the quota.
LONGEST_TICK = timedelta(minutes=4)


def platform_queue(queue: str, platform: str, *, failing: bool = False) -> str:
    """Pick a task queue. Failing channels use the common one, so as not to delay healthy ones."""
    return queue if failing or not platform else f"{queue}-{platform}"


def tier_schedule_id(tier: str) -> str:
    return f"tier-{tier}"


def monitor_schedule_id(monitor: str) -> str:
    return f"monitor-{monitor}"


def literal(text: str) -> str:
    """Wrap the user's text in a code span, since Temporal's UI renders summaries as Markdown."""
    return f"`{text.replace('`', '')}`"
