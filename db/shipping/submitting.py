"""Creating, correcting, retrying and withdrawing shipments, one or thousands at a time."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import update
from sqlalchemy.dialects.postgresql import insert

from db.connections import channels
from db.database import Transaction
from db.sales import order_rows
from db.shipping import shipments
from db.statements import among, searchable
from db.tables import order_writers, orders
from domain.channels import Channel, State
from domain.errors import ShipmentRefused
from domain.order_records import OrderRecord
from domain.platforms import Platforms
from domain.shipments import accepting
from domain.shipments.accepting import Refusal, Shippable
from domain.shipments.records import Shipment, ShipmentSpec

_LOCK = insert(order_writers).on_conflict_do_update(
    index_elements=["order_id"], set_={"fence": order_writers.c.fence}
)


@dataclass
class Submission:
    """Each by its key."""

    accepted: dict[str, Shipment] = field(default_factory=dict)
    unchanged: set[str] = field(default_factory=set)
    refused: dict[str, ShipmentRefused] = field(default_factory=dict)


async def put(
    tx: Transaction, platforms: Platforms, specs: Mapping[str, ShipmentSpec], now: datetime
) -> Submission:
    """In their order, so that each finds what the earlier ones have left."""
    known, done = await _lock(tx, {spec.order for spec in specs.values()}), Submission()
    stored = await shipments.get_many(tx, specs)
    for key, spec in specs.items():
        try:
            if (order := known.get(spec.order)) is None:
                raise ShipmentRefused(
                    Refusal.UNKNOWN_ORDER,
                    "No order has that key. Give the `key` that its events have.",
                )
            shipper, before = platforms[order.record.platform].shipper, stored.get(key)
            after = accepting.accept(key, spec, before, order, now, corrects=shipper.corrects)
            if after == before:
                done.unchanged.add(key)
            else:
                shipper.check(after)
        except ShipmentRefused as error:
            done.refused[key] = error
        else:
            done.accepted[key] = order.shipments[key] = after
    changed = [each for key, each in done.accepted.items() if key not in done.unchanged]
    await shipments.save(tx, *changed)
    await _void_intents(tx, [each for each in changed if each.key in stored])
    return done


async def retry(tx: Transaction, key: str, now: datetime) -> Shipment:
    before, order = await _lock_one(tx, key)
    await shipments.save(tx, after := accepting.retried(before, order, now))
    await _void_intents(tx, [after])
    return after


async def withdraw(tx: Transaction, key: str, now: datetime) -> Shipment:
    """Returns it as it was."""
    before, _ = await _lock_one(tx, key)
    await shipments.save(tx, after := accepting.withdrawn(before, now))
    await _void_intents(tx, [after])
    return before


async def _lock_one(tx: Transaction, key: str) -> tuple[Shipment, Shippable]:
    while True:
        its = (await shipments.get(tx, key)).order
        order = (await _lock(tx, [its]))[its]
        # Or else it has just been given to another order.
        if key in order.shipments:
            return order.shipments[key], order


async def _lock(tx: Transaction, keys: Collection[str]) -> dict[str, Shippable]:
    """The orders that have these keys."""
    ids = searchable(key.rpartition(":")[2] for key in keys)
    alike = await order_rows.by_id(tx, among(orders.c.platform_order_id, ids))
    records = {id_: record for id_, record in alike.items() if record.key in keys}
    if imported := [{"order_id": id_} for id_, record in records.items() if record.imported]:
        await tx.execute(_LOCK, imported)
    theirs = await shipments.of_orders(tx, records)
    seers = await channels.get_many(
        tx, {key for r in records.values() for key in (r.channel, *r.seen_by)}
    )
    return {
        record.key: Shippable(id_, record, _writing_channel(record, seers), theirs[id_])
        for id_, record in records.items()
    }


def _writing_channel(record: OrderRecord, seers: Mapping[str, Channel]) -> Channel:
    """The one that imported it, or else one that has taken its place."""
    own = seers[record.channel]
    same_customers = (c for key in record.seen_by if (c := seers[key]).customer == own.customer)
    return next((c for c in (own, *same_customers) if c.state is not State.CLOSED), own)


async def _void_intents(tx: Transaction, changed: Iterable[Shipment]) -> None:
    """What was decided for them as they were must not be written."""
    if ids := {each.order_id for each in changed}:
        theirs = update(order_writers).where(among(order_writers.c.order_id, ids))
        await tx.execute(theirs.values(fence=order_writers.c.fence + 1))
