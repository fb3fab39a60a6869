"""Give the id, task queue and input with which each workflow is started, or woken if running."""

from dataclasses import dataclass
from datetime import datetime

from domain import work
from domain.work import ChannelPoll, ChannelRef, names
from domain.work.names import literal, platform_queue


@dataclass(frozen=True)
class Wakeup:
    workflow: str
    id: str
    queue: str
    summary: str
    argument: object
    # The channel that it works for, by which Temporal's UI can find it.
    channel: str | None = None
    priority: int | None = None
    # With None, a running workflow is left alone, and a new one is handed to this worker at once.
    signal: str | None = names.WAKE_SIGNAL


def poll(of: ChannelRef | ChannelPoll) -> Wakeup:
    key, summary = of.channel, f"Poll {literal(of.channel)} for orders"
    queue = platform_queue(names.POLL_QUEUE, of.platform, failing=of.failing)
    argument = ChannelPoll(key, platform=of.platform, failing=of.failing)
    hurry = names.HURRIED_PRIORITY, names.HURRY_SIGNAL
    return Wakeup(names.POLL_WORKFLOW, f"poll-{key}", queue, summary, argument, key, *hurry)


def refetch(of: ChannelRef) -> Wakeup:
    key, summary = of.channel, f"Fetch orders and products of {literal(of.channel)} by their ids"
    queue = platform_queue(names.POLL_QUEUE, of.platform, failing=of.failing)
    return Wakeup(names.REFETCH_WORKFLOW, f"refetch-{key}", queue, summary, of, key)


def reconcile(of: ChannelRef) -> Wakeup:
    key, summary = of.channel, f"Compare {literal(of.channel)} with its shop"
    queue = platform_queue(names.BATCH_QUEUE, of.platform, failing=of.failing)
    return Wakeup(names.RECONCILE_WORKFLOW, f"reconcile-{key}", queue, summary, of, key)


def check_listings(of: ChannelRef) -> Wakeup:
    key, summary = of.channel, f"Read the listings of {literal(of.channel)}"
    id_ = f"listings-{key}"
    return Wakeup(names.CHECK_LISTINGS_WORKFLOW, id_, names.LISTINGS_QUEUE, summary, of, key)


def lane(number: int) -> Wakeup:
    id_, summary = f"inbox-{number}", f"Apply the webhooks of lane {number}, oldest first"
    return Wakeup(names.INBOX_WORKFLOW, id_, names.INBOX_QUEUE, summary, work.Lane(number))


def notify(target: str) -> Wakeup:
    id_, summary = f"notify-{target}", "Send one target its notifications"
    return Wakeup(names.NOTIFY_WORKFLOW, id_, names.PATROL_QUEUE, summary, work.TargetRef(target))


def deliver(endpoint: str) -> Wakeup:
    id_, summary = f"deliver-{endpoint}", f"Send {literal(endpoint)} its events"
    argument = work.EndpointRef(endpoint)
    return Wakeup(names.DELIVER_WORKFLOW, id_, names.DELIVERY_QUEUE, summary, argument)


def ship_line(platform: str) -> Wakeup:
    summary = f"Let the orders that wait to be shipped at {platform} in, a few at a time"
    id_, argument = f"ship-line-{platform}", work.PlatformRef(platform)
    return Wakeup(names.SHIP_LINE_WORKFLOW, id_, names.SHIP_QUEUE, summary, argument)


def ship(order: work.OrderRef, platform_order_id: str, now: datetime, channel: str) -> Wakeup:
    summary = f"Report the parcels of order {literal(platform_order_id)} to {order.platform}"
    # Two shops can have the same order id, so the row's number is in it too.
    id_ = f"ship-{order.platform}-{platform_order_id[:100]}-{order.id}"
    queue = platform_queue(names.SHIP_QUEUE, order.platform)
    return Wakeup(names.SHIP_WORKFLOW, id_, queue, summary, order, channel, order.priority(now))


def recount() -> Wakeup:
    summary = "Work out what listings should show, after counts and sales"
    argument = work.InventoryRef()
    return Wakeup(names.RECOUNT_WORKFLOW, "recount", names.INVENTORY_QUEUE, summary, argument)


def send_levels(platform: str) -> Wakeup:
    summary = f"Send {platform} its listings' quantities, sell-outs first"
    id_, argument = f"levels-{platform}", work.InventoryRef(platform)
    return Wakeup(names.SEND_LEVELS_WORKFLOW, id_, names.INVENTORY_QUEUE, summary, argument)
