"""Gather what is known of an order, to show its story."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import true

from db.connections import channels
from db.database import Transaction, plan_afresh
from db.outbox import deliveries, receipts
from db.sales import order_rows, order_search
from db.shipping import rejections, shipments
from db.shops import inbox, reconciliations
from db.statements import among
from db.tables import orders
from domain.connections.channels import Channel, IdScope
from domain.errors import Conflict
from domain.intake.inbox import InboxRow
from domain.intake.notices import Kind
from domain.order_records import OrderRecord
from domain.polling.tiers import Polling
from domain.reporting import searching, story
from domain.reporting.story import Story

# Every shop has an order #1001.
_MOST_MATCHES = 100


async def explain(
    tx: Transaction,
    platform_order_id: str,
    channel_key: str | None,
    polling: Polling,
    now: datetime,
    *,
    raw: bool = False,
) -> Story:
    channel = await channels.get(tx, channel_key) if channel_key else None
    found = await matching(tx, platform_order_id, channel)
    if len(found) > 1:
        holders = ", ".join(record.channel for _, record in found)
        raise Conflict(f"Several channels have an order with this id. Name one of: {holders}")
    if not found:
        rows = await _unapplied(tx, platform_order_id, channel)
        verb = "yet taken in" if rows else "seen"
        return Story(
            platform_order_id=platform_order_id,
            seen=False,
            summary=f"Sooner has not {verb} order {platform_order_id}.",
            story=[*map(story.describe_unapplied, rows), *await _describe_unseen(tx, channel, now)],
            inbox=rows,
            channel=channel.view(polling, now) if channel else None,
        )
    [(row_id, record)] = found
    holder = await channels.get(tx, record.channel)
    payload = await order_rows.logged_payload(tx, row_id) if raw else None
    rows = await _unapplied(tx, record.platform_order_id, holder)
    handover, unsent = await receipts.find(tx, record.key), await deliveries.about(tx, record.key)
    parcels = (await shipments.of_orders(tx, [row_id]))[row_id].values()
    rejected = await rejections.of_order(tx, row_id)
    untaken = await receipts.untaken_event(tx, record.key, handover)
    lines = story.describe(record, holder, handover, parcels, unsent, rows, rejected)
    return Story(
        platform_order_id=record.platform_order_id,
        seen=True,
        summary=story.summary(record),
        story=[*lines, *story.describe_untaken(untaken)],
        untaken_event=untaken,
        rejections=[each.view() for each in rejected],
        handover=handover,
        shipments=[parcel.view() for parcel in parcels],
        deliveries=unsent,
        inbox=rows,
        order=record.view(),
        channel=holder.view(polling, now),
        raw=payload.decode(errors="replace") if payload else None,
    )


async def matching(
    tx: Transaction, name: str, channel: Channel | None = None
) -> Sequence[tuple[int, OrderRecord]]:
    """Return the orders that have this event key, this id, this number, or else this parcel."""
    name = searching.order_name(name)
    its = [order_rows.of_channel(channel)] if channel else []
    if name.startswith("order:"):
        conditions = [order_search.fitting(name)]
    else:
        # A shell takes an unquoted # for a comment, so people leave it out. Others add one.
        bare = name.removeprefix("#")
        numbers = (orders.c.number == name, among(orders.c.number, {bare, f"#{bare}"}))
        # Where ids are the platform's, numbers are still each seller's own.
        is_shared = channel and channel.id_scope is IdScope.PLATFORM
        own = orders.c.seen_by.contains([channel.key]) if channel and is_shared else true()
        loosely = (*numbers, orders.c.platform_order_id == bare)
        conditions = [
            orders.c.platform_order_id == name,
            *(condition & own for condition in loosely),
        ]
    await plan_afresh(tx)
    for condition in conditions:
        if found := await order_rows.by_id(tx, condition, *its, limit=_MOST_MATCHES):
            return list(found.items())
    return list((await order_search.with_parcel(tx, name, *its, limit=_MOST_MATCHES)).items())


async def describe_channel(tx: Transaction, channel: Channel, now: datetime) -> list[str]:
    """Say when the channel's platform was last asked for orders, and when it next will be."""
    if (reconciliation := await reconciliations.find(tx, channel.key)) is None:
        return story.describe_polls(channel, now)
    polled = story.describe_polls(channel, now) if channel.next_poll_at else []
    return [*polled, *story.describe_reconciliation(channel, reconciliation)]


async def _describe_unseen(tx: Transaction, channel: Channel | None, now: datetime) -> list[str]:
    if channel is None:
        return ["Name its channel to learn when that was last checked, and will next be."]
    sentences = await describe_channel(tx, channel, now)
    if channel.next_poll_at:
        sentences.append("An order is listed only once the buyer has finished checkout.")
    return sentences


async def _unapplied(
    tx: Transaction, platform_order_id: str, channel: Channel | None
) -> list[InboxRow]:
    resource = Kind.ORDER.named(platform_order_id)
    return await inbox.unapplied(tx, resource, channel.inbox_shop if channel else None)
