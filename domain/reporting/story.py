"""Describe an order's history, in words that support can pass on."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from pydantic import Field

from domain.connections.channels import Channel, ChannelView
from domain.events import EventType
from domain.intake.inbox import InboxRow, RowState
from domain.order_records import OrderRecord, OrderView, SkipReason
from domain.orders import Caution, FoundBy, Line, Status, Unpaid
from domain.outbox.deliveries import DeliveryState, DeliveryView
from domain.outbox.handovers import Handover, HandoverFate
from domain.shipping.records import Shipment, ShipmentState, ShipmentView
from domain.shipping.rejections import Rejection, RejectionView
from domain.shops.reconciliation import Reconciliation
from domain.values import LONG_AGO, Record, duration

# When it happened, if it has a time, and the sentence.
_Line = tuple[datetime | None, str]

_MOST_NAMED = 5
_FINDERS = {
    FoundBy.SCHEDULE: "on a scheduled check",
    FoundBy.VISIT: "when the customer visited the site",
    FoundBy.PUSH: "when the platform sent a notice of it",
    FoundBy.RECONCILE: "on a full comparison with the shop",
    FoundBy.MANUAL: "on a check that was asked for by hand",
    FoundBy.CONNECTION: "on the check that followed the seller's connecting",
    FoundBy.INVENTORY: "on the check that comes before a stock update",
    None: "in the history loaded from another system",
}
_REASONS = {
    SkipReason.CANCELLED: "it was cancelled or fully refunded",
    SkipReason.UNPAID: "it was not paid",
    SkipReason.NOT_IN_PORTFOLIO: "none of its items was in the channel's portfolio",
    SkipReason.AMBIGUOUS_PRODUCT: "more than one product fitted its item, so none was chosen",
    SkipReason.ALREADY_SHIPPED: "it had already been shipped",
    SkipReason.HANDLED_ELSEWHERE: "another system handles it",
    SkipReason.SHIPPED_BY_PLATFORM: "the platform ships it from its own warehouse",
    SkipReason.BEFORE_IMPORT_FROM: "it was placed before Sooner took over the channel's orders",
    SkipReason.CANCEL_REQUESTED: "a cancellation had been requested",
    SkipReason.ON_HOLD: "what was left to ship was on hold",
    SkipReason.NOT_REQUESTED: "the merchant had not requested its fulfillment",
    SkipReason.BEING_ACCEPTED: "its request had yet to be accepted",
    SkipReason.PICKUP: "the buyer collects it, so nothing is shipped",
    SkipReason.NOTHING_TO_SHIP: "none of its items needed shipping",
    SkipReason.IN_OTHER_ORDER: "its items are shipped with a parent or child order",
    SkipReason.ROUTED_AWAY: "the shop has routed its items to a location that is not yours",
    SkipReason.BEING_FETCHED: "it had to be fetched again, for the buyer's address",
    SkipReason.SHADOW: "the channel was in shadow mode, which imports nothing",
    SkipReason.TEST: "it is a test order",
    SkipReason.UNREADABLE: "the platform's copy of it could not be read",
    SkipReason.NEEDS_PLATFORM_LABEL: "it must go with the platform's own label",
    SkipReason.MASKED_ADDRESS: "the platform hides its address",
}
_CAUTIONS = {
    Caution.ADDRESS_FROM_BILLING: "It has no shipping address, so the billing address is used.",
    Caution.NO_ADDRESS: "It has no street address to ship to.",
    Caution.PARTLY_PICKUP: "The buyer collects a part of it, and the shop does not say which.",
    Caution.PARTLY_ROUTED_AWAY: "Units that another location is to ship are left out of it.",
    Caution.PARTLY_NOT_REQUESTED: "Some of its units are held until the merchant requests them.",
    Caution.FRACTIONAL_QUANTITY: "An item was ordered by a fraction, which is rounded up.",
    Caution.PARTLY_REFUNDED_LINE: "An item was refunded in part. It is not known for which units.",
    Caution.PARTLY_SHIPPED_LINE: "Some units of an item have gone. It is not known how many.",
    Caution.REOPENED: (
        "The platform had items as shipped, and has opened them again. They are not asked for a "
        "second time. If they never left, ship them and name their lines."
    ),
    Caution.SPLIT_ORDER: "Units that a parent or child order accounts for are left out of it.",
    Caution.UNPAID: "It has not been paid yet.",
    Caution.NO_PRICE: "The platform gave no price for some of it.",
    Caution.NO_DATE: "The platform did not say when it was placed.",
    Caution.NEEDS_PLATFORM_LABEL: "It must now go with the platform's own label.",
    Caution.MASKED_ADDRESS: "The platform now hides its address. The one shown is the earlier one.",
}
_PAID_LATER = {Unpaid.CASH_ON_DELIVERY: "paid on delivery", Unpaid.AUTHORIZED: "only authorized"}
_CHANGES = {
    Status.OPEN: "it was open again",
    Status.CANCEL_REQUESTED: "a cancellation had been requested",
    Status.CANCELLED: "it had been cancelled or fully refunded",
    Status.SHIPPED: "it had been shipped",
    "held": "it had been put on hold",
    "released": "its hold had been released",
    "new_address": "its address had been changed",
}


class Story(Record):
    platform_order_id: str
    seen: bool
    summary: str
    story: list[str]
    order: OrderView | None = None
    channel: ChannelView | None = None
    handover: Handover | None = None
    untaken_event: EventType | None = Field(
        None, description="Its latest change, if your system has the order and not that."
    )
    deliveries: list[DeliveryView] = Field([], description="Its events that are not yet accepted.")
    inbox: list[InboxRow] = Field([], description="Its webhooks that are not yet applied.")
    raw: str | None = None
    shipments: list[ShipmentView] = Field([], description="Those that you have given Sooner.")
    rejections: list[RejectionView] = Field([], description="The units that you will not supply.")


def summary(record: OrderRecord) -> str:
    number = f" ({record.order.number})" if record.order and record.order.number else ""
    name = f"Order {record.platform_order_id}{number}"
    if record.skip_reason:
        return f"{name} was not imported: {_REASONS[record.skip_reason]}."
    since = "" if record.status is Status.OPEN else f" When last seen, {_CHANGES[record.status]}."
    return f"{name} was imported at {when(record.imported_at)}.{since}"


def describe(
    record: OrderRecord,
    channel: Channel,
    handover: Handover | None,
    shipments: Iterable[Shipment],
    undelivered: Iterable[DeliveryView],
    unapplied: Iterable[InboxRow],
    rejections: Iterable[Rejection],
) -> list[str]:
    """Return what has happened to the order, oldest first, and then its current state."""
    lines: list[_Line] = [
        *_describe_arrival(record, channel),
        *_describe_steps(record),
        *((row.received_at, describe_unapplied(row)) for row in unapplied),
        *((each.since, describe_shipment(each)) for each in shipments),
        *((each.created_at, describe_rejection(each, record)) for each in rejections),
        *((each.failed_at, describe_undelivered(each)) for each in undelivered),
    ]
    if handover:
        is_open = handover.fate is HandoverFate.IN_FLIGHT
        lines.append((None if is_open else handover.at, describe_handover(handover)))
        if at := handover.dismissed_at:
            lines.append((at, f"At {when(at)} an operator dismissed it, as dealt with."))
    lines.sort(key=lambda line: (line[0] is None, line[0]))
    cautions = record.view().cautions if record.imported else ()
    return [
        *(text for _, text in lines),
        *(_CAUTIONS[caution] for caution in cautions if caution in _CAUTIONS),
        *_describe_rivals(record),
        *_what_next(record, channel),
    ]


def _describe_arrival(record: OrderRecord, channel: Channel) -> Iterator[_Line]:
    seen_at = record.first_seen_at
    if order := record.order:
        # The platform's clock may be ahead of ours.
        placed_at = min(order.placed_at, seen_at)
        yield placed_at, f"It was placed at {when(order.placed_at)}, on channel {channel.key}."
        if at := order.paid_at:
            yield max(placed_at, min(at, record.found_at or at)), f"It was paid at {when(at)}."
        elif order.paid and not order.pays_later:
            yield None, "It has been paid. The platform does not say when."
    else:
        yield LONG_AGO, f"It belongs to channel {channel.key}."
    found = record.found_at in (None, seen_at) or record.found_by is None
    how = f", {_FINDERS[record.found_by]}" if found else ""
    yield seen_at, f"Sooner first saw it at {when(seen_at)}{how}."
    found_at = max(seen_at, record.found_at or seen_at)
    if record.wait_seconds is not None:
        yield found_at, f"It had been ready to ship for {duration(record.wait_seconds)} when found."
    elif any(step.skip_reason is SkipReason.ON_HOLD for step in record.steps) and record.found_at:
        yield found_at, "The platform does not say when its hold ended, so no wait is counted."
    elif record.found_at:
        yield found_at, "It was already there when the channel was first checked."


def _describe_steps(record: OrderRecord) -> Iterator[_Line]:
    imported = False
    for step in record.steps:
        if step.skip_reason:
            yield step.at, f"At {when(step.at)} it was left out: {_REASONS[step.skip_reason]}."
        elif imported:
            yield (
                step.at,
                f"At {when(step.at)} Sooner saw that {_CHANGES[step.change or step.status]}.",
            )
        else:
            yield step.at, f"At {when(step.at)} it was imported."
            imported = True
    if record.removed:
        yield record.removed_at, f"It was deleted on the platform at {when(record.removed_at)}."
    if at := record.erased_at:
        what = "The buyer's details were" if record.order else "Its contents were"
        yield at, f"{what} erased on request at {when(at)}."
    elif at := record.expired_at:
        yield at, f"The buyer's details were erased for their age at {when(at)}."
    elif record.buyer_dropped and record.is_for_others:
        yield None, "It has none of your goods, so its buyer's details are not kept."


def describe_polls(channel: Channel, now: datetime) -> list[str]:
    asked = channel.last_polled_at
    story = [
        f"Channel {channel.key} was last checked at {when(asked)}, "
        f"{duration((now - asked).total_seconds())} ago."
        if asked
        else f"Channel {channel.key} has not been checked yet."
    ]
    if channel.last_error:
        story.append(f"The latest try failed: {channel.last_error}")
    if channel.why_stopped:
        return [*story, f"No check is planned: {channel.why_stopped}."]
    if due := channel.next_poll_at:
        seconds = (due - now).total_seconds()
        away = f"in {duration(seconds)}" if seconds > 0 else f"{duration(-seconds)} ago"
        story.append(
            f"Its next check {'is' if seconds > 0 else 'fell'} due at {when(due)}, {away}."
        )
    return story


def describe_reconciliation(channel: Channel, reconciliation: Reconciliation) -> list[str]:
    """Describe the last and next reconciliation of a channel whose platform sends its orders."""
    last = reconciliation.last
    sent = " is sent its orders. It" * (not channel.why_stopped)
    story = [
        f"Channel {channel.key}{sent} was last compared with its shop at {when(last.started_at)}."
        if last
        else f"Channel {channel.key}{sent} has yet to be compared with its shop."
    ]
    if reconciliation.last_error:
        story.append(f"The latest try failed: {reconciliation.last_error}")
    if channel.why_stopped:
        return [*story, f"No comparison is planned: {channel.why_stopped}."]
    is_going = reconciliation.running and not reconciliation.last_error
    due = "under way" if is_going else f"due at {when(reconciliation.due_at)}"
    return [*story, f"The next comparison, which finds any order that was not sent, is {due}."]


def describe_unapplied(row: InboxRow) -> str:
    fate = {
        RowState.PENDING: "is about to be applied",
        RowState.WAITING: "is waiting for the channel to run",
    }.get(row.state, f"could not be applied (inbox row {row.id})")
    return f"A notice of it came from {row.shop} at {when(row.received_at)}, and {fate}."


def describe_handover(handover: Handover) -> str:
    at = when(handover.at)
    match handover.fate:
        case HandoverFate.DELIVERED if handover.endpoint:
            return f"Your system accepted it at {at}, at endpoint {handover.endpoint}."
        case HandoverFate.DELIVERED:
            return f"Your system had read it from the feed by {at}."
        case HandoverFate.UNDELIVERABLE:
            return f"Your system has not taken it. Sooner stopped trying to send it at {at}."
        case HandoverFate.EXPIRED:
            return f"Your system never took it, and its event was pruned at {at}."
    return "Your system has not taken it yet."


def describe_untaken(event: EventType | None) -> list[str]:
    what = "cancellation" if event is EventType.ORDER_CANCELLED else "latest change"
    return [f"Your system has not taken its {what}."] if event else []


def describe_undelivered(delivery: DeliveryView) -> str:
    what = f"Its event {delivery.type} for endpoint {delivery.endpoint}"
    if delivery.failed_at:
        since = " and dismissed" * (delivery.state is DeliveryState.DISMISSED)
        return f"{what} was given up{since}, and can be replayed. {delivery.last_error}"
    return f"{what} is waiting to be sent. {delivery.last_error or ''}".rstrip()


def describe_shipment(shipment: Shipment) -> str:
    number = "untracked" if shipment.tracking_number is None else shipment.tracking_number
    what = (
        f"Shipment {shipment.key} ({shipment.carrier} {number}{', a further box' * shipment.extra})"
    )
    fate = {
        ShipmentState.PENDING: "has been waiting to be sent since",
        ShipmentState.CONFIRMED: "was confirmed by the platform at",
        ShipmentState.FAILED: "failed at",
        ShipmentState.WITHDRAWN: "was withdrawn at",
    }[shipment.state]
    said = shipment.message or shipment.warning or ""
    return f"{what} {fate} {when(shipment.since)}. {said}".rstrip()


def describe_rejection(rejection: Rejection, record: OrderRecord) -> str:
    what = f"{rejection.goods(record.order)} ({rejection.cause.words})"
    return f"At {when(rejection.created_at)} you rejected {what}. {rejection.sentence}".rstrip()


def when(instant: datetime | None) -> str:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC" if instant else "an unknown time"


def _named(line: Line) -> str:
    return f"{line.title} (SKU {line.sku or 'none'}, listing {line.listing_id or 'none'})"


def _describe_rivals(record: OrderRecord) -> list[str]:
    remedy = " Give each its own SKU or listing in the portfolio." * record.is_ambiguous
    return [
        f"{_named(line)} fits {'two' if len(rivals) == 2 else len(rivals)} products, "
        f"{' and '.join(rivals[:_MOST_NAMED])}, so it has no product.{remedy}"
        for line in (record.order.lines if record.order else ())
        if (rivals := record.rivals.get(line.line_id))
    ]


def _what_next(record: OrderRecord, channel: Channel) -> list[str]:
    order, reason = record.order, record.skip_reason
    if record.problem:
        return [f"The latest copy could not be read ({record.problem}). Check it on the platform."]
    if order is None:
        return []
    unmatched = "; ".join(map(_named, record.unmatched_lines))
    match reason:
        case SkipReason.NOT_IN_PORTFOLIO if unmatched:
            return [f"It will be imported once the portfolio has one of its items: {unmatched}."]
        case None if unmatched and channel.portfolio_only:
            return [f"These items are not in the portfolio, and have no product: {unmatched}."]
        case SkipReason.IN_OTHER_ORDER if order.parent_order_id:
            return [f"It is a part of order {order.parent_order_id}, which has the same items."]
        case SkipReason.IN_OTHER_ORDER:
            return ["The shop has split it into child orders, and each is judged by itself."]
        case SkipReason.ROUTED_AWAY:
            whose = "your location" if order.by_request else "a location of their own"
            return [f"It will be judged again if the merchant moves them to {whose}."]
        case SkipReason.NOT_REQUESTED:
            return ["It is imported once the merchant requests fulfillment on the order's page."]
        case SkipReason.ON_HOLD if order.release_at:
            return [
                "The buyer may still cancel freely, and the address is withheld. It will be judged "
                f"again once the platform releases it, at about {when(order.release_at)}."
            ]
        case SkipReason.ON_HOLD:
            return ["It will be judged again once it is released."]
        case SkipReason.NEEDS_PLATFORM_LABEL:
            return [
                "Somebody must still ship it. The seller can get its label from the platform, or "
                "switch to shipping with their own carrier, and then it will be judged again."
            ]
        case SkipReason.MASKED_ADDRESS:
            return [
                "It will be judged again if the address is shown. The seller may be able to see it."
            ]
        case SkipReason.UNPAID if order.pays_later:
            return [
                f"It is {_PAID_LATER[order.pays_later]}. It will be judged again once it is paid, "
                "or once an operator lets the channel ship such orders (`ship_unpaid`)."
            ]
        case SkipReason.UNPAID:
            return ["It will be judged again once it is paid."]
        case SkipReason.CANCEL_REQUESTED:
            return ["It will be judged again if the cancellation is declined."]
        case SkipReason.HANDLED_ELSEWHERE:
            return [f"That system imported it at {when(record.imported_elsewhere_at)}."]
        case SkipReason.BEFORE_IMPORT_FROM:
            return [
                "If nobody else is shipping it, an operator can import it with every later order: "
                f"on its page, or by `import_from` {order.placed_at:%Y-%m-%dT%H:%M:%SZ}."
            ]
        case SkipReason.BEING_FETCHED:
            return ["It is imported as soon as the platform has answered."]
    return []
