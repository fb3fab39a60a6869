"""Find what is wrong with orders, shipments and listings."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from domain.inventory import records as inventory
from domain.order_records import SkipReason
from domain.orders import Status
from domain.reporting.findings import Finding, Trouble, counted, fault, some_of, warning
from domain.reporting.status import SystemStatus
from domain.reporting.story import when
from domain.shipping.records import SENTENCES, ShipmentState

_THE_SELLER_S_CHOICE = (
    inventory.InventoryReason.UNTRACKED,
    inventory.InventoryReason.SELLS_PAST_ZERO,
)
_RESTORE_SHOWN_FOR = timedelta(days=1)


def of_orders(status: SystemStatus) -> Iterator[Finding]:
    for held in status.unreadable:
        yield warning(
            Trouble.ORDERS_UNREADABLE,
            f"platform {held.platform}",
            f"The latest copy of {counted(held.orders, 'order')} could not be read, such as "
            f"{held.example}.",
            "`sooner why` shows more. Fix the cause, then run `sooner reconcile` on the channel.",
        )
    for left in status.unshippable:
        yield warning(
            Trouble.ORDERS_UNSHIPPABLE,
            f"channel {left.channel} ({left.reason})",
            f"Not imported, and still to be shipped: {counted(left.orders, 'order')}, "
            f"such as {left.example}.",
            "`sooner why` shows more. Arrange with the seller how they are to go.",
        )
    for left in status.too_early:
        yield warning(
            Trouble.ORDERS_BEFORE_IMPORT_FROM,
            f"channel {left.channel}",
            f"Open, and from before Sooner took over: {counted(left.orders, 'order')}, such as "
            f"{left.example}. The first was placed at {left.first_placed_at:%Y-%m-%dT%H:%M:%SZ}.",
            "If somebody else is shipping them, this ends when they have. If not, move the "
            "channel's `import_from` back, or press Import on its page.",
        )
    for shop in status.without_webhooks:
        yield warning(
            Trouble.WEBHOOKS_MISSING,
            f"channel {shop.channel}",
            "A reconciliation found orders that no webhook reported, and none has come since. "
            "Without webhooks, its orders arrive only once a night.",
            f"Subscribe your app to the order topics, at /webhooks/{shop.platform}.",
        )
    for left in status.ambiguous:
        yield fault(
            Trouble.ORDERS_AMBIGUOUS,
            f"channel {left.channel}",
            f"A line fits two of your products in {counted(left.orders, 'order')}, such as "
            f"{left.example}.",
            "`sooner why` names both. Give each its own SKU or listing in the portfolio.",
        )
    short = defaultdict(list)
    for shortfall in status.shortfalls:
        short[shortfall.platform].append(shortfall)
    for platform, shortfalls in short.items():
        given_up = [each.channel for each in shortfalls if each.given_up]
        yield warning(
            Trouble.ORDERS_MISSING,
            f"platform {platform}",
            "It counts orders that it does not send, for "
            f"{some_of([each.channel for each in shortfalls], 'channel')}."
            + (
                f" Sooner has stopped waiting for {some_of(given_up, 'channel')}."
                if given_up
                else ""
            ),
            "Compare the seller's open orders with Sooner's. `sooner poll` asks for all again.",
        )


def of_requests(status: SystemStatus) -> Iterator[Finding]:
    for left in status.waiting_requests:
        which = f"{counted(left.orders, 'order')}, such as {left.example}"
        if left.reason == Status.CANCEL_REQUESTED:
            yield warning(
                Trouble.REQUESTS_WAITING,
                f"channel {left.channel} (cancel_requested)",
                f"The merchant has asked to cancel {which}, and has had no answer.",
                "Reject the units to agree, or PUT their shipment if the parcel has left.",
            )
        elif left.reason == SkipReason.UNPAID:
            yield warning(
                Trouble.REQUESTS_WAITING,
                f"channel {left.channel} (unpaid)",
                f"Requested, and not paid: {which}. The requests have had no answer.",
                "If the shop is paid on fulfillment, allow that in the channel's `ship_unpaid`.",
            )
        else:
            yield warning(
                Trouble.REQUESTS_WAITING,
                f"channel {left.channel} (not_requested)",
                f"Paid, and not requested: {which}. Nobody is shipping those units.",
                "Ask the merchant to request them, or send a link with `request_fulfillment`.",
            )
    by_channel = {left.channel: left for left in status.unanswered}
    for left in by_channel.values():
        count = sum(each.orders for each in status.unanswered if each.channel == left.channel)
        why = SENTENCES.get(left.reason, left.reason) or "See that a worker is running."
        yield fault(
            Trouble.REQUESTS_WAITING,
            f"channel {left.channel} (unanswered)",
            f"No answer has gone for {counted(count, 'order')}, such as {left.example}. {why}",
            "Sooner keeps trying. Check that the service of that name is your app's own.",
        )


def of_shipments(status: SystemStatus) -> Iterator[Finding]:
    for stuck in status.stuck_shipments:
        # With its reason, so that a channel's next kind of failure is alerted too.
        subject = f"channel {stuck.channel}" + (f" ({stuck.reason})" if stuck.reason else "")
        which = f"{counted(stuck.count, 'shipment')}, such as {stuck.example}"
        why = SENTENCES[stuck.reason] if stuck.reason else "See that a worker is running."
        listed = "The dashboard's Shipments page shows more."
        if stuck.state is ShipmentState.FAILED:
            remedy = f"{listed} Each has the buttons that can help."
            yield fault(Trouble.SHIPMENTS_FAILED, subject, f"Failed: {which}. {why}", remedy)
        else:
            yield warning(Trouble.SHIPMENTS_WAITING, subject, f"Waiting: {which}. {why}", listed)
    for warned in status.warned_shipments:
        yield warning(
            Trouble.SHIPMENTS_WARNED,
            f"channel {warned.channel}",
            f"The platform doubts the number or the carrier of {counted(warned.count, 'shipment')},"
            f" such as {warned.example}.",
            "Read each one's `warning`. If the platform is right, correct it within 72 hours.",
        )
    for stuck in status.failed_rejections:
        yield warning(
            Trouble.REJECTIONS_FAILED,
            f"channel {stuck.channel} ({stuck.reason})",
            f"The shop could not be notified of {counted(stuck.count, 'rejection')}, such as "
            f"{stuck.example}.",
            "GET /v1/rejections shows why. Notify the seller yourself, or PUT each again.",
        )
    for late in status.unshipped:
        yield warning(
            Trouble.ORDERS_UNSHIPPED,
            f"platform {late.platform}",
            f"Near or past the time to ship, with units left: {counted(late.count, 'order')}. "
            f"The first is {late.example}, due at {when(late.ship_by)}.",
            "PUT each parcel to /v1/shipments, and what you cannot send to /v1/rejections.",
        )


def of_inventory(status: SystemStatus) -> Iterator[Finding]:
    for each in status.on_sale:
        level = warning if each.reason in _THE_SELLER_S_CHOICE else fault
        why = inventory.SENTENCES[each.reason] if each.reason else "They have long been waiting."
        yield level(
            Trouble.LISTINGS_ON_SALE,
            f"platform {each.platform} ({each.reason or 'waiting'})",
            f"Sold out, and still on sale: {counted(each.count, 'listing')}, such as "
            f"{each.product} at {each.channel}. {why}",
            "The dashboard's Listings page has them. Have the sellers take them off sale.",
        )
    for short in status.short_quotas:
        enough = short.limit - short.calls_left + short.calls_needed
        yield fault(
            Trouble.INVENTORY_QUOTA,
            f"budget {short.budget}",
            f"Its calls cannot cover the sell-outs: {counted(short.sell_outs, 'listing')} would "
            f"take {short.calls_needed:,}, and {short.calls_left:,} are left today.",
            f"Ask the platform to raise this API's limit from {short.limit:,} calls a day to at "
            f"least {enough:,}, and then raise its setting.",
        )
    for shop in status.unsynced:
        yield warning(
            Trouble.INVENTORY_FAILING,
            f"channel {shop.channel}",
            f"Its listings cannot be read or set. {shop.reason}",
            "Fix the cause. If a permission is missing, send a link for `inventory`.",
        )


def of_restore(status: SystemStatus) -> Iterator[Finding]:
    if (restore := status.restore) is None:
        return
    held = {
        "Its channels are being read again.": restore.catching_up,
        f"No listing rises for {some_of(restore.uncounted, 'product')}.": restore.uncounted,
        f"Waiting for your decision: {counted(restore.waiting, 'shipment')}.": restore.waiting,
    }
    holds = [sentence for sentence, applies in held.items() if applies]
    if holds or status.at - restore.at < _RESTORE_SHOWN_FOR:
        yield (fault if holds else warning)(
            Trouble.RESTORED,
            "database",
            " ".join([f"A restore from a backup was recorded at {when(restore.at)}.", *holds]),
            "Load a new stock count. " * bool(restore.uncounted)
            + "PUT again, or delete, each pending shipment and rejection. " * bool(restore.waiting)
            + "docs/operating/upgrade-and-restore.md says what else to repeat.",
        )
