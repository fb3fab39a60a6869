"""Give locked orders their verdicts."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import exists, select

from db.connections import channels, portfolio
from db.database import Transaction
from db.locks import Lock, lock
from db.sales import dropping, order_rows, saving
from db.sales.order_rows import Records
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


async def lock_shop(tx: Transaction, channel: Channel) -> None:
    """Keep the shop's other channels from importing a child order while this one has its parent."""
    others = exists().where(channel_rows.c.shop == channel.shop, channel_rows.c.key != channel.key)
    await lock(tx, Lock.SHOP_ORDERS, channel.order_scope, only_if=others)


async def judge(
    tx: Transaction, channel: Channel, before: Records, records: Records, now: datetime
) -> tuple[Records, int]:
    """Judge and save the orders. Return them as they now are, and how many were imported."""
    relatives = await _relatives(tx, channel, records)
    portfolios = await _portfolios(tx, channel, records)
    before, after = relatives | before, relatives | records
    families = defaultdict(list)
    for id_, record in after.items():
        families[family_of(record)].append(id_)
    # Children first: each is one vendor's part, and can be completed by itself.
    for id_ in sorted(after, key=lambda id_: (_is_parent(after[id_]), id_)):
        record = after[id_]
        if record.order and record.order.splittable:
            family = [after[member] for member in families[family_of(record)]]
            record = replace(record, elsewhere=units_elsewhere(record, family, channel))
        if id_ in records:
            judged = verdicts.judge(record, channel, portfolios[_matcher(record, channel)], now)
            after[id_] = changes.noted(before[id_], judged, now)
        elif record.imported:
            after[id_] = record
    recalls = await _recalls(tx, channel, before, after, now)
    changed = {id_: r for id_, r in after.items() if settling.may_settle(before[id_], r)}
    await shipments.settle(tx, changed, now)
    imported = await saving.save(tx, before, after, now, recalls)
    await dropping.follow(tx, before, after)
    return {id_: after[id_] for id_ in records}, imported


async def _recalls(
    tx: Transaction, channel: Channel, before: Records, after: Records, now: datetime
) -> dict[int, EventType]:
    """Return events to stop the orders that the user may have, if a restore lost their import."""
    recalls = {
        id_: (type_, record.order.placed_at)
        for id_, record in after.items()
        if record.order and (type_ := verdicts.recall(before[id_], record, channel))
    }
    at = await tx.scalar(select(restores.c.restored_at)) if recalls else None
    if at is None or now - at > _RECALLED_FOR:
        return {}
    return {id_: type_ for id_, (type_, placed_at) in recalls.items() if placed_at < at}


async def _relatives(tx: Transaction, channel: Channel, records: Records) -> Records:
    """Lock and return the parents, children and siblings of these orders."""
    families = {family_of(r) for r in records.values() if r.order and r.order.splittable}
    if not families:
        return {}
    related = among(orders.c.parent_order_id, families) | among(
        orders.c.platform_order_id, families
    )
    others = ~among(orders.c.id, records)
    return await order_rows.lock(tx, order_rows.of_channel(channel), related, others)


async def _portfolios(tx: Transaction, channel: Channel, records: Records) -> dict[str, Portfolio]:
    to_match = [record for record in records.values() if verdicts.needs_matching(record)]
    others = {_matcher(record, channel) for record in to_match} - {channel.key}
    matchers = {channel.key: channel} | (await channels.get_many(tx, others) if others else {})
    lines = [
        (matchers[_matcher(record, channel)], line)
        for record in to_match
        for line in (record.order.lines if record.order else ())
    ]
    return await portfolio.covering(tx, lines)


def _matcher(record: OrderRecord, channel: Channel) -> str:
    """Return the channel whose portfolio applies. An imported order keeps to its own channel's."""
    return record.channel if record.imported else channel.key


def _is_parent(record: OrderRecord) -> bool:
    return family_of(record) == record.platform_order_id
