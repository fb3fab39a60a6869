"""The one way in for orders: version guard, verdict, row and event, in the caller's transaction.

Every function here takes a channel that the transaction has locked.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, text

from db import channels, erasures, events, handovers, order_rows, portfolio, tallies
from db.database import Lock, Transaction, lock
from db.order_rows import Records
from db.statements import among, batches, upsert
from db.tables import channels as channel_rows
from db.tables import order_payloads, orders
from domain import verdicts
from domain.channels import Channel
from domain.events import Announcement, EventType
from domain.order_records import OrderRecord, SkipReason
from domain.orders import Sighting, Status
from domain.tiers import Polling
from domain.verdicts import Discovery


@dataclass(frozen=True, slots=True)
class Stored:
    before: Records
    records: Records
    imported: int
    # The places, among the sightings, of those that were older than what is stored.
    stale: set[int]
    # The orders of which two different copies claimed the same second.
    tied: set[str]
    # Those of them whose copy was turned away, though it may have been the later one.
    in_doubt: set[str]

    def changed(self) -> list[OrderRecord]:
        """Those that were new, or that now look different."""
        return [
            record
            for id_, record in self.records.items()
            if not self.before[id_].steps or record.view() != self.before[id_].view()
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
    if channel.shop is None:
        # A buyer's erasure locks a shop's channels. Without a shop, it could be any channel.
        await lock(tx, Lock.BUYERS, channel.platform, shared=True)
    before = await order_rows.lock_or_create(
        tx, channel, (sighting.platform_order_id for sighting in sightings), now
    )
    row_ids = {record.platform_order_id: id_ for id_, record in before.items()}
    records = dict(before)
    payloads: dict[int, bytes] = {}
    turned_away: Counter[str] = Counter()
    stale, tied = set(), {}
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
            payloads[id_] = sighting.raw
        records[id_] = verdicts.absorb(record, sighting, discovery)
    for order_id, imported_at in (imported_elsewhere or {}).items():
        id_ = row_ids[order_id]
        known = before[id_] if before[id_].imported else records[id_]
        records[id_] = verdicts.hand_over(known, imported_at)
    for id_ in await erasures.covered(tx, channel, records, now):
        records[id_] = records[id_].without_buyer(now)
        payloads.pop(id_, None)

    records, imported = await _judge(tx, channel, before, records, now)
    if payloads:
        rows = [{"order_id": id_, "logged_at": now, "body": raw} for id_, raw in payloads.items()]
        await tx.execute(upsert(order_payloads), rows)
    await tallies.add(tx, tallies.ORDER_COPIES, turned_away, now)
    placed = [
        order.placed_at
        for id_, record in records.items()
        # An account's other channel may have stored it first.
        if (order := record.order)
        and (before[id_].order is None or channel.is_latest_order(order.placed_at))
    ]
    if placed:
        await channels.save(tx, channel.with_orders(placed, polling, now))
    in_doubt = {id_ for place, id_ in tied.items() if place in stale}
    return Stored(before, records, imported, stale, set(tied.values()), in_doubt)


async def judge_again(tx: Transaction, channel: Channel, now: datetime) -> int:
    """Import the stored orders whose reason to be left out has gone. Returns how many."""
    if channel.catching_up or not channel.running:
        # What is stored may be out of date. The poll that catches up calls this again.
        return 0
    undecided = _undecided(channel.key)
    ids = (await tx.scalars(select(orders.c.id).where(*undecided).order_by(orders.c.id))).all()
    total = 0
    for batch in batches(ids):
        records = await order_rows.lock(tx, among(orders.c.id, batch))
        _, imported = await _judge(tx, channel, records, records, now)
        total += imported
    return total


async def on_hold(tx: Transaction, channel: str, placed_since: datetime) -> list[str]:
    """The open orders that were left out because nothing in them was waiting to be shipped."""
    query = select(orders.c.platform_order_id).where(
        *_undecided(channel),
        orders.c.skip_reason == SkipReason.ALREADY_SHIPPED,
        orders.c.platform_order_created_at >= placed_since,
    )
    return list(await tx.scalars(query))


async def open_and_unseen(
    tx: Transaction, channel: Channel, since: datetime, first_seen_since: datetime
) -> list[str]:
    """The open orders, other than unpaid ones, of which no copy has come since then."""
    # Any of a shop's channels may hold an order, and the index is by holder.
    holders = select(channel_rows.c.key).where(channel_rows.c.shop == channel.shop)
    query = select(orders.c.platform_order_id).where(
        orders.c.channel.in_(holders),
        order_rows.of_channel(channel),
        orders.c.status == Status.OPEN,
        orders.c.skip_reason.is_distinct_from(SkipReason.UNPAID),
        orders.c.first_seen_at >= first_seen_since,
        func.coalesce(orders.c.observed_at, orders.c.first_seen_at) < since,
    )
    return list(await tx.scalars(query))


def _undecided(channel: str) -> tuple[ColumnElement[bool], ...]:
    return (
        orders.c.seen_by.contains([channel]),
        orders.c.imported_at.is_(None),
        orders.c.imported_elsewhere_at.is_(None),
        # A literal, so that a prepared statement can use the partial index.
        orders.c.status == text("'open'"),
    )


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


async def _judge(
    tx: Transaction, channel: Channel, before: Records, records: Records, now: datetime
) -> tuple[Records, int]:
    undecided = [r.order for r in records.values() if r.order and not r.imported]
    products = await portfolio.covering(tx, channel.key, undecided)
    after = {id_: verdicts.judge(record, channel, products, now) for id_, record in records.items()}
    changed = {id_: record for id_, record in after.items() if record != before[id_]}
    news = [
        Announcement(type_, record.key, record.channel, record.view())
        for id_, record in sorted(changed.items(), key=lambda item: _placed(item[1], now))
        if (type_ := verdicts.announcement(before[id_], record))
    ]
    await order_rows.save(tx, changed)
    await events.append(tx, news, now)
    keys = {event.key for event in news if event.type is EventType.ORDER_IMPORTED}
    await handovers.begin(tx, [record for record in changed.values() if record.key in keys], now)
    return after, len(keys)


def _placed(record: OrderRecord, default: datetime) -> datetime:
    """Orders found together are announced oldest first, however the platform listed them."""
    return record.order.placed_at if record.order else default
