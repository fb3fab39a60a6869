"""Store every copy of an order: version guard, verdict, row and event, in one transaction.

Storing takes channels that the caller's transaction has locked.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from db import counters
from db.connections import channels
from db.database import Transaction
from db.locks import Lock, lock
from db.sales import erasures, judging, order_rows
from db.sales.order_rows import OrderName, Records
from db.shipping import shipments
from db.shops import products, refetches
from db.statements import as_arrays, insert_unnested, upsert
from db.tables import order_payloads
from db.yielding import politely
from domain.connections.channels import Channel, IdScope
from domain.intake.notices import Kind, Refetch
from domain.order_records import OrderRecord, SkipReason
from domain.orders import Sighting
from domain.polling.tiers import Polling
from domain.sales import verdicts
from domain.sales.units.ledger import Source
from domain.sales.verdicts import Discovery
from domain.shipping.records import Shipment, units_unreported

_LOG = upsert(order_payloads, insert_unnested(order_payloads, "order_id", "logged_at", "body"))


@dataclass(frozen=True, slots=True)
class Copies:
    """These are the copies of orders that one channel has been given."""

    channel: Channel
    sightings: Sequence[Sighting]
    discovery: Discovery
    # By order id, when another system imported it.
    imported_elsewhere: Mapping[str, datetime] = field(default_factory=dict)

    def names(self) -> list[OrderName]:
        return [order_rows.name_at(self.channel, s.platform_order_id) for s in self.sightings]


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
) -> Stored:
    copies = Copies(channel, sightings, discovery)
    return (await store_all(tx, [copies], polling, discovery.at))[0]


async def store_all(
    tx: Transaction, given: Sequence[Copies], polling: Polling, now: datetime
) -> list[Stored]:
    """Store different channels' copies, in as many statements as one channel's would take."""
    return [each for some in _unrelated(given) for each in await _store(tx, some, polling, now)]


async def fetch_whole(
    tx: Transaction, judges: Mapping[int, Channel], records: Records, now: datetime
) -> int:
    """Request a refetch of the orders that lack only their buyer's details, and count them."""
    wanted = [
        (record.channel, Refetch(Kind.ORDER, record.platform_order_id))
        for id_, record in records.items()
        if record.skip_reason is SkipReason.BEING_FETCHED and record.channel == judges[id_].key
    ]
    await refetches.request(tx, wanted, now)
    return len(wanted)


def _unrelated(given: Iterable[Copies]) -> Iterator[list[Copies]]:
    """Split where a shop or an order comes again: its second channel must see the first's work."""
    some: list[Copies] = []
    taken: set[object] = set()
    for copies in given:
        channel = copies.channel
        its = {*copies.names(), *([channel.order_scope] if channel.order_scope else ())}
        if not taken.isdisjoint(its):
            yield some
            some, taken = [], set()
        some.append(copies)
        taken |= its
    if some:
        yield some


@dataclass
class _Absorbed:
    """This is what became of one channel's copies, before the orders were judged."""

    copies: Copies
    # By order id, its row's.
    row_ids: dict[str, int]
    stale: set[int] = field(default_factory=set)
    # By a copy's index, its order's id.
    tied: dict[int, str] = field(default_factory=dict)
    to_log: dict[int, Sighting] = field(default_factory=dict)
    turned_away: Counter[str] = field(default_factory=Counter)

    def apply(self, records: Records, unsent: Mapping[int, list[Shipment]]) -> None:
        copies, before = self.copies, {id_: records[id_] for id_ in self.row_ids.values()}
        for place, sighting in enumerate(copies.sightings):
            record = records[id_ := self.row_ids[sighting.platform_order_id]]
            if verdicts.ties(record, sighting):
                self.tied[place] = sighting.platform_order_id
            if verdicts.is_stale(record, sighting):
                self.stale.add(place)
                self.turned_away["older_copy"] += 1
                continue
            if newly_unreadable := bool(sighting.problem and not record.problem):
                self.turned_away["unreadable"] += 1
            # The log has one payload an order: its first, or one that somebody will have to debug.
            if not record.steps or newly_unreadable:
                self.to_log[id_] = sighting
            apart = units_unreported(unsent.get(id_, ()), sighting.order)
            records[id_] = verdicts.absorb(
                record, sighting, copies.discovery, copies.channel.ship_unpaid, apart
            )
        for order_id, imported_at in copies.imported_elsewhere.items():
            id_ = self.row_ids[order_id]
            known = before[id_] if before[id_].imported else records[id_]
            records[id_] = verdicts.hand_over(known, imported_at)

    def payloads(self, records: Records) -> Iterator[tuple[int, bytes]]:
        for id_, sighting in self.to_log.items():
            record = records[id_]
            # Nobody can say whose goods an unreadable order has.
            may_be_others = self.copies.channel.portfolio_only and record.order is None
            is_anonymous = record.buyer_dropped or may_be_others
            yield id_, sighting.anonymous_raw() if is_anonymous else sighting.raw()

    def newly_placed(self, before: Records, records: Records) -> list[datetime]:
        return [
            order.placed_at
            for id_ in sorted(self.row_ids.values())
            # An account's other channel may have stored it first.
            if (order := records[id_].order)
            and (before[id_].order is None or self.copies.channel.is_latest_order(order.placed_at))
        ]

    def result(self, before: Records, records: Records, imported: set[int]) -> Stored:
        ids = sorted(self.row_ids.values())
        needs_refetch = {id_ for place, id_ in self.tied.items() if place in self.stale}
        unrouted = (each.platform_order_id for each in self.copies.sightings if each.unrouted)
        needs_refetch |= {id_ for id_ in unrouted if records[self.row_ids[id_]].awaits_routing}
        return Stored(
            {id_: before[id_] for id_ in ids},
            {id_: records[id_] for id_ in ids},
            len(imported.intersection(ids)),
            self.stale,
            set(self.tied.values()),
            needs_refetch,
        )


async def _store(
    tx: Transaction, given: Sequence[Copies], polling: Polling, now: datetime
) -> list[Stored]:
    given = await _completed(tx, given)
    before = await _lock(tx, given, now)
    row_ids = {order_rows.name_of(record): id_ for id_, record in before.items()}
    parts = [_Absorbed(each, {name[0]: row_ids[name] for name in each.names()}) for each in given]
    records, unsent = dict(before), await _unsent(tx, before)
    async for part in politely(parts):
        part.apply(records, unsent)
    for id_ in (erased := await erasures.covered(tx, records, now)):
        records[id_] = records[id_].without_buyer(now)

    judges = {id_: part.copies.channel for part in parts for id_ in part.row_ids.values()}
    records, imported = await judging.judge(tx, judges, before, records, now)
    payloads = {id_: body for part in parts for id_, body in part.payloads(records)}
    if rows := [
        {"order_id": id_, "logged_at": now, "body": payloads[id_]}
        for id_ in sorted(payloads.keys() - erased)
        if payloads[id_]
    ]:
        await tx.execute(_LOG, as_arrays(rows))
    turned = {id_: r for id_, r in records.items() if r.skip_reason != before[id_].skip_reason}
    await fetch_whole(tx, judges, turned, now)
    turned_away = sum((part.turned_away for part in parts), Counter[str]())
    await counters.add(tx, counters.ORDER_COPIES, turned_away, now)
    placed = ((part.copies.channel, part.newly_placed(before, records)) for part in parts)
    await channels.save_demand(tx, [c.with_orders(at, polling, now) for c, at in placed if at])
    return [part.result(before, records, imported) for part in parts]


async def _lock(tx: Transaction, given: Sequence[Copies], now: datetime) -> Records:
    by_platform = {c.channel.platform for c in given if c.channel.id_scope is IdScope.PLATFORM}
    for platform in sorted(by_platform):
        # A buyer's erasure locks a shop's channels. Here the buyer could be any channel's.
        await lock(tx, Lock.BUYERS, platform, shared=True)
    may_be_split = (
        each.channel
        for each in given
        if each.channel.id_scope is IdScope.SHOP
        and any(s.order is None or s.order.splittable for s in each.sightings)
    )
    await judging.lock_shops(tx, may_be_split)
    wanted = {name: each.channel for each in given for name in each.names()}
    return await order_rows.lock_or_create(tx, wanted, now)


async def _unsent(tx: Transaction, records: Records) -> dict[int, list[Shipment]]:
    """Return, by order, the shipments that no write has been begun for."""
    with_parcels = {id_: r for id_, r in records.items() if r.ledger.units(Source.SHIPMENT)}
    return await shipments.unsent(tx, with_parcels) if with_parcels else {}


async def _completed(tx: Transaction, given: Sequence[Copies]) -> list[Copies]:
    """Add what no copy tells: which goods need no shipping, and whether it awaits a request."""
    unknown = (
        (shop, line.listing_id)
        for each in given
        if (shop := each.channel.shop)
        for sighting in each.sightings
        for line in (sighting.order.lines if sighting.order else ())
        if line.requires_shipping is None
    )
    virtual = await products.virtual(tx, unknown)

    def completed(channel: Channel, sighting: Sighting) -> Sighting:
        if (order := sighting.order) is None:
            return sighting
        if goods := virtual.get(channel.inbox_shop):
            order = order.with_virtual(goods)
        if channel.service_from and channel.serves(order.placed_at):
            order = order.until_requested()
        return sighting if order is sighting.order else replace(sighting, order=order)

    return [replace(c, sightings=[completed(c.channel, s) for s in c.sightings]) for c in given]
