"""Store every copy of an order: version guard, verdict, row and event, in one transaction.

Storing and judging take a channel that the caller's transaction has locked.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, Select, func, or_, select, text

from db import counters, limits
from db.connections import channels
from db.database import Transaction, allow
from db.locks import Lock, lock
from db.sales import erasures, judging, order_rows
from db.sales.order_rows import Records
from db.shipping import shipments
from db.shops import products, refetches
from db.statements import among, batches, upsert
from db.tables import channels as channel_rows
from db.tables import order_payloads, orders
from domain.connections.channels import Channel, IdScope
from domain.intake.notices import Kind, Refetch
from domain.order_records import OrderRecord, SkipReason
from domain.orders import Sighting
from domain.polling.tiers import Polling
from domain.sales import verdicts
from domain.sales.units.ledger import Source
from domain.sales.verdicts import Discovery
from domain.shipping.records import Shipment, units_unreported

_MANY = 1000
# A literal, so that a prepared statement can use the partial indexes.
_OPEN = orders.c.status == text("'open'")
_UNDECIDED = orders.c.imported_at.is_(None) & orders.c.imported_elsewhere_at.is_(None) & _OPEN


@dataclass(frozen=True, slots=True)
class Stored:
    before: Records
    records: Records
    imported: int
    # These are the indexes of the sightings that were older than what is stored.
    stale: set[int]
    # Each of these orders had two different copies that claimed the same second.
    tied: set[str]
    # These had a tied copy turned away, though it may be the later one, or are not routed yet.
    needs_refetch: set[str]

    def changed(self) -> list[OrderRecord]:
        """Return the orders that were new, or that now look different."""
        return [
            record
            for id_, record in self.records.items()
            if not self.before[id_].steps or verdicts.has_changed(self.before[id_], record)
        ]


async def store(
    tx: Transaction,
    channel: Channel,
    sightings: Sequence[Sighting],
    discovery: Discovery,
    polling: Polling,
    *,
    imported_elsewhere: Mapping[str, datetime] | None = None,
) -> Stored:
    now = discovery.at
    if channel.shop:
        sightings = await _with_virtual_goods(tx, channel.shop, sightings)
    if channel.service_from:
        sightings = [_until_requested(channel, sighting) for sighting in sightings]
    if channel.id_scope is IdScope.PLATFORM:
        # A buyer's erasure locks a shop's channels. Here the buyer could be any channel's.
        await lock(tx, Lock.BUYERS, channel.platform, shared=True)
    elif any(sighting.order is None or sighting.order.splittable for sighting in sightings):
        await judging.lock_shop(tx, channel)
    before = await order_rows.lock_or_create(
        tx, channel, (sighting.platform_order_id for sighting in sightings), now
    )
    row_ids = {record.platform_order_id: id_ for id_, record in before.items()}
    records = dict(before)
    to_log: dict[int, Sighting] = {}
    turned_away: Counter[str] = Counter()
    stale, tied = set(), {}
    unsent = await _unsent(tx, before)
    for place, sighting in enumerate(sightings):
        id_ = row_ids[sighting.platform_order_id]
        record = records[id_]
        if verdicts.ties(record, sighting):
            tied[place] = sighting.platform_order_id
        if verdicts.is_stale(record, sighting):
            stale.add(place)
            turned_away["older_copy"] += 1
            continue
        newly_unreadable = bool(sighting.problem and not record.problem)
        if newly_unreadable:
            turned_away["unreadable"] += 1
        # The log has one payload an order: its first, or the one that somebody will have to debug.
        if not record.steps or newly_unreadable:
            to_log[id_] = sighting
        apart = units_unreported(unsent.get(id_, ()), sighting.order)
        records[id_] = verdicts.absorb(record, sighting, discovery, channel.ship_unpaid, apart)
    for order_id, imported_at in (imported_elsewhere or {}).items():
        id_ = row_ids[order_id]
        known = before[id_] if before[id_].imported else records[id_]
        records[id_] = verdicts.hand_over(known, imported_at)
    for id_ in await erasures.covered(tx, channel, records, now):
        records[id_] = records[id_].without_buyer(now)
        to_log.pop(id_, None)

    records, imported = await judging.judge(tx, channel, before, records, now)
    await _log(tx, channel, records, to_log, now)
    await _fetch_whole(
        tx,
        channel,
        (r for id_, r in records.items() if r.skip_reason != before[id_].skip_reason),
        now,
    )
    await counters.add(tx, counters.ORDER_COPIES, turned_away, now)
    placed = [
        order.placed_at
        for id_, record in records.items()
        # An account's other channel may have stored it first.
        if (order := record.order)
        and (before[id_].order is None or channel.is_latest_order(order.placed_at))
    ]
    if placed:
        await channels.save(tx, channel.with_orders(placed, polling, now))
    needs_refetch = {id_ for place, id_ in tied.items() if place in stale}
    unrouted = (records[row_ids[each.platform_order_id]] for each in sightings if each.unrouted)
    needs_refetch |= {record.platform_order_id for record in unrouted if record.awaits_routing}
    return Stored(before, records, imported, stale, set(tied.values()), needs_refetch)


def open_at(keys: Sequence[str]) -> ColumnElement[bool]:
    """Match the open orders that these channels hold, or could still import."""
    return or_(among(orders.c.channel, keys) & _OPEN, orders.c.seen_by.overlap(keys) & _UNDECIDED)


async def judge_again(tx: Transaction, channel: Channel, now: datetime) -> int:
    """Match the channel's open orders anew, and return how many that lets in."""
    if channel.catching_up or not channel.running:
        # What is stored may be out of date. The poll that catches up calls this again.
        return 0
    theirs = select(orders.c.id).where(open_at([channel.key]))
    ids = (await tx.scalars(theirs.order_by(orders.c.id))).all()
    if ids and channel.id_scope is IdScope.SHOP:
        await judging.lock_shop(tx, channel)
    if len(ids) > _MANY:
        await allow(tx, limits.BULK)
    total = 0
    for batch in batches(ids):
        records = await order_rows.lock(tx, among(orders.c.id, batch))
        judged, imported = await judging.judge(tx, channel, records, records, now)
        total += imported + await _fetch_whole(tx, channel, judged.values(), now)
    return total


async def on_hold(
    tx: Transaction, channel: str, placed_since: datetime, unseen_since: datetime
) -> list[str]:
    """Return the open orders that may be on hold or routed away, or that lack their buyer."""
    may_be_held = orders.c.held.is_(None) & (orders.c.skip_reason == SkipReason.NOTHING_TO_SHIP)
    reasons = [SkipReason.BEING_FETCHED, SkipReason.ROUTED_AWAY, SkipReason.NOT_REQUESTED]
    awaited = among(orders.c.skip_reason, reasons)
    is_ours = orders.c.skip_reason.is_distinct_from(SkipReason.HANDLED_ELSEWHERE)
    recent = orders.c.imported_at.is_not(None) & (
        orders.c.platform_order_created_at >= placed_since
    )
    query = _open_in_shop(await channels.get(tx, channel), unseen_since)
    return list(
        await tx.scalars(query.where(is_ours, orders.c.held | may_be_held | recent | awaited))
    )


async def open_and_unseen(
    tx: Transaction, channel: Channel, since: datetime, first_seen_since: datetime
) -> list[str]:
    """Return the open orders, other than unpaid ones, of which no copy has come since then."""
    query = _open_in_shop(channel, since).where(
        orders.c.skip_reason.is_distinct_from(SkipReason.UNPAID),
        orders.c.first_seen_at >= first_seen_since,
    )
    return list(await tx.scalars(query))


def _open_in_shop(channel: Channel, unseen_since: datetime) -> Select[str]:
    # Any of a shop's channels may hold an order, and the index is by holder.
    holders = select(channel_rows.c.key).where(channel_rows.c.shop == channel.shop)
    query = select(orders.c.platform_order_id).where(
        orders.c.channel.in_(holders), order_rows.of_channel(channel), _OPEN
    )
    seen_at = func.coalesce(orders.c.observed_at, orders.c.first_seen_at)
    return query.where(seen_at < unseen_since)


async def assign_past_tiers(tx: Transaction, keys: Iterable[str], polling: Polling) -> None:
    """Give orders loaded from history the tier that their channel would have been in."""
    await tx.execute(
        text("""
            UPDATE orders SET tier = CASE WHEN past.active THEN 'active' ELSE 'quiet' END
            FROM (
                SELECT o.id,
                    extract(epoch FROM o.platform_order_created_at
                        - lag(o.platform_order_created_at)
                        OVER (PARTITION BY o.channel ORDER BY o.platform_order_created_at)
                    ) < :after_order
                    OR extract(epoch FROM o.platform_order_created_at - c.connected_at)
                        BETWEEN 0 AND :after_connect AS active
                FROM orders o JOIN channels c ON c.key = o.channel
                WHERE o.channel = ANY(:channels)
            ) past
            WHERE past.id = orders.id AND orders.found_by IS NULL
        """),
        {
            "channels": list(keys),
            "after_order": polling.active_after_order_seconds,
            "after_connect": polling.active_after_connect_seconds,
        },
    )


async def _log(
    tx: Transaction,
    channel: Channel,
    records: Records,
    first: Mapping[int, Sighting],
    now: datetime,
) -> None:
    rows = []
    for id_, sighting in first.items():
        record = records[id_]
        # Nobody can say whose goods an unreadable order has.
        may_be_others = channel.portfolio_only and record.order is None
        body = sighting.anonymous_raw() if record.buyer_dropped or may_be_others else sighting.raw
        rows += [{"order_id": id_, "logged_at": now, "body": body}] if body else []
    if rows:
        await tx.execute(upsert(order_payloads), rows)


async def _fetch_whole(
    tx: Transaction, channel: Channel, records: Iterable[OrderRecord], now: datetime
) -> int:
    """Request a refetch of the orders that lack only their buyer's details, and count them."""
    wanted = [
        (channel.key, Refetch(Kind.ORDER, record.platform_order_id))
        for record in records
        if record.skip_reason is SkipReason.BEING_FETCHED and record.channel == channel.key
    ]
    await refetches.request(tx, wanted, now)
    return len(wanted)


async def _unsent(tx: Transaction, records: Records) -> dict[int, list[Shipment]]:
    """Return, by order, the shipments that no write has been begun for."""
    with_parcels = {id_: r for id_, r in records.items() if r.ledger.units(Source.SHIPMENT)}
    return await shipments.unsent(tx, with_parcels) if with_parcels else {}


def _until_requested(channel: Channel, sighting: Sighting) -> Sighting:
    if (order := sighting.order) and channel.serves(order.placed_at):
        return replace(sighting, order=order.until_requested())
    return sighting


async def _with_virtual_goods(
    tx: Transaction, shop: str, sightings: Sequence[Sighting]
) -> Sequence[Sighting]:
    """Where an order does not say which lines need shipping, the shop's catalogue may."""
    lines = (line for sighting in sightings if sighting.order for line in sighting.order.lines)
    unknown = (line.listing_id for line in lines if line.requires_shipping is None)
    if not (virtual := await products.virtual(tx, shop, unknown)):
        return sightings
    return [replace(s, order=s.order and s.order.with_virtual(virtual)) for s in sightings]
