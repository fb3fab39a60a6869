"""Give locked orders their verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from sqlalchemy import func, select, union

from db.connections import channels, portfolio
from db.database import Transaction
from db.locks import Lock, lock
from db.sales import dropping, order_rows, saving
from db.sales.order_rows import OrderName, Records
from db.shipping import shipments
from db.statements import among
from db.tables import channels as channel_rows
from db.tables import orders, restores
from domain.connections.channels import Channel
from domain.connections.portfolio import Portfolio
from domain.events import EventType
from domain.order_records import OrderRecord
from domain.sales import changes, verdicts
from domain.sales.split_orders import family_of, units_elsewhere
from domain.shipping import settling

# A shop whose tokens were replaced since the backup is read only once it has connected again.
_RECALLED_FOR = timedelta(days=30)


async def lock_shops(tx: Transaction, of: Iterable[Channel]) -> None:
    """Keep a shop's other channels from importing a child order while one has its parent."""
    if scopes := {channel.shop: channel.order_scope for channel in of}:
        shared = select(channel_rows.c.shop).where(among(channel_rows.c.shop, scopes))
        shared = shared.group_by(channel_rows.c.shop).having(func.count() > 1)
        for shop in sorted(await tx.scalars(shared)):
            await lock(tx, Lock.SHOP_ORDERS, scopes[shop])


async def judge(
    tx: Transaction, judges: Mapping[int, Channel], before: Records, records: Records, now: datetime
) -> tuple[Records, set[int]]:
    """Judge each order by its channel, and save it. Return them, and those that it imported.

    All the orders of one shop must have the same channel.
    """
    relatives = await _relatives(tx, records)
    portfolios = await _portfolios(tx, judges, records)
    by_scope = {(c.platform, c.order_scope): c for c in judges.values()}
    judges = {id_: by_scope[r.platform, r.scope] for id_, r in relatives.items()} | dict(judges)
    before, after = relatives | before, relatives | records
    families = defaultdict(list)
    for id_, record in after.items():
        families[_family(record)].append(id_)
    # Children first: each is one vendor's part, and can be completed by itself.
    for id_ in sorted(after, key=lambda id_: (_is_parent(after[id_]), id_)):
        record, channel = after[id_], judges[id_]
        if record.order and record.order.splittable:
            family = [after[member] for member in families[_family(record)]]
            record = record.but(elsewhere=units_elsewhere(record, family, channel))
        if id_ in records:
            judged = verdicts.judge(record, channel, portfolios[_matcher(record, channel)], now)
            after[id_] = changes.noted(before[id_], judged, now)
        elif record.imported:
            after[id_] = record
    recalls = await _recalls(tx, judges, before, after, now)
    changed = {id_: r for id_, r in after.items() if settling.may_settle(before[id_], r)}
    await shipments.settle(tx, changed, now)
    imported = await saving.save(tx, before, after, now, recalls)
    await dropping.follow(tx, before, after)
    return {id_: after[id_] for id_ in records}, imported


async def _recalls(
    tx: Transaction, judges: Mapping[int, Channel], before: Records, after: Records, now: datetime
) -> dict[int, EventType]:
    """Return events to stop the orders that the user may have, if a restore lost their import."""
    recalls = {
        id_: (type_, record.order.placed_at)
        for id_, record in after.items()
        if record.order and (type_ := verdicts.recall(before[id_], record, judges[id_]))
    }
    at = await tx.scalar(select(restores.c.restored_at)) if recalls else None
    if at is None or now - at > _RECALLED_FOR:
        return {}
    return {id_: type_ for id_, (type_, placed_at) in recalls.items() if placed_at < at}


async def _relatives(tx: Transaction, records: Records) -> Records:
    """Lock and return the parents, children and siblings of these orders."""
    families = {_family(r) for r in records.values() if r.order and r.order.splittable}
    if not families:
        return {}
    parents = families - set(map(order_rows.name_of, records.values()))
    related = union(
        select(orders.c.id).where(order_rows.named(parents)),
        select(orders.c.id).where(order_rows.named(families, by="parent_order_id")),
    )
    others = set(await tx.scalars(related)) - records.keys()
    return await order_rows.lock(tx, among(orders.c.id, others)) if others else {}


async def _portfolios(
    tx: Transaction, judges: Mapping[int, Channel], records: Records
) -> dict[str, Portfolio]:
    to_match = [
        (_matcher(record, judges[id_]), record.order)
        for id_, record in records.items()
        if record.order and verdicts.needs_matching(record)
    ]
    matchers = {channel.key: channel for channel in judges.values()}
    if others := {key for key, _ in to_match} - matchers.keys():
        matchers |= await channels.get_many(tx, others)
    return await portfolio.covering(
        tx, [(matchers[key], line) for key, order in to_match for line in order.lines]
    )


def _family(record: OrderRecord) -> OrderName:
    return family_of(record), record.platform, record.scope


def _matcher(record: OrderRecord, channel: Channel) -> str:
    """Return the channel whose portfolio applies. An imported order keeps to its own channel's."""
    return record.channel if record.imported else channel.key


def _is_parent(record: OrderRecord) -> bool:
    return family_of(record) == record.platform_order_id
