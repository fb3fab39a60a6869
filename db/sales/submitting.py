"""Take the user's shipments and rejections, and count their orders' units anew."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, update
from sqlalchemy.dialects.postgresql import insert

from db.connections import channels
from db.database import Transaction
from db.sales import order_rows, saving
from db.shipping import rejections, shipments
from db.statements import among
from db.tables import order_writers
from domain.errors import Busy, ShipmentRefused
from domain.platforms import Platforms
from domain.shipping import accepting
from domain.shipping.records import Shipment, ShipmentSpec, ShipmentState
from domain.shipping.rejections import Rejection, RejectionSpec
from domain.shipping.shippable import Refusal, Shippable, writing_channel

_LOCK = insert(order_writers).on_conflict_do_update(
    index_elements=["order_id"], set_={"fence": order_writers.c.fence}
)


@dataclass
class Submission:
    """A submission holds what became of each shipment, by its key."""

    accepted: dict[str, Shipment] = field(default_factory=dict)
    unchanged: set[str] = field(default_factory=set)
    refused: dict[str, ShipmentRefused] = field(default_factory=dict)


async def put(
    tx: Transaction,
    platforms: Platforms,
    specs: Mapping[str, ShipmentSpec],
    now: datetime,
    *,
    from_file: bool = False,
) -> Submission:
    """Accept or refuse the shipments in order, so that each finds what earlier ones have left."""
    known, done = await _lock(tx, {spec.order for spec in specs.values()}), Submission()
    stored, orders = await shipments.get_many(tx, specs), dict(known)
    for key, spec in specs.items():
        try:
            order = _named(orders, spec.order)
            shipper = platforms[order.record.platform].shipper
            before = order.shipments.get(key) or stored.get(key)
            order = accepting.accept(
                key,
                spec,
                before,
                order,
                now,
                most_corrections=shipper.most_corrections,
                from_file=from_file,
            )
            if order.shipments[key] == before:
                done.unchanged.add(key)
            else:
                shipper.check(order.shipments[key])
        except ShipmentRefused as error:
            done.refused[key] = error
            if its := orders.get(spec.order):
                orders[spec.order] = accepting.refused(key, spec, error, its, now)
        else:
            done.accepted[key], orders[spec.order] = order.shipments[key], order
    await _save(tx, [(known[key], order) for key, order in orders.items()], now)
    return done


async def retry(tx: Transaction, key: str, now: datetime) -> Shipment:
    before, order = await _lock_one(tx, key)
    await _save(tx, [(order, after := accepting.retried(before, order, now))], now)
    return after.shipments[key]


async def withdraw(tx: Transaction, key: str, now: datetime, *, voided: bool = False) -> Shipment:
    """Withdraw a shipment, and return it as it was."""
    before, order = await _lock_one(tx, key)
    after = (accepting.voided if voided else accepting.withdrawn)(before, order, now)
    await _save(tx, [(order, after)], now)
    return before


async def reject(
    tx: Transaction, platforms: Platforms, key: str, spec: RejectionSpec, now: datetime
) -> Rejection:
    order = _named(await _lock(tx, [spec.order]), spec.order)
    before = await rejections.find(tx, key)
    is_sent = bool(platforms[order.record.platform].rejecter)
    after = accepting.reject(key, spec, before, order, now, is_told=is_sent)
    if after != before:
        await rejections.save(tx, after)
        await tx.execute(update(order_writers).where(_of([order.id])).values(has_rejections=True))
        await _save_rejection(tx, order, after, now)
    return after


async def take_back(tx: Transaction, key: str, now: datetime) -> Rejection:
    """Delete a rejection, and return it as it was.

    Nothing is undone in the shop. Its note stays, and so does its hold until the merchant ends it.
    """
    its = (await rejections.get(tx, key)).order
    order = (await _lock(tx, [its]))[its]
    if (before := await rejections.get(tx, key)).order != its:
        raise Busy("The same key was being given to another order. Try again.")
    await rejections.remove(tx, key)
    await _void_intents(tx, [order.id])
    await _save_rejection(tx, order, before.ended(ShipmentState.WITHDRAWN, now), now)
    return before


async def _save(
    tx: Transaction, changes: Sequence[tuple[Shippable, Shippable]], now: datetime
) -> None:
    """Save the shipments that differ, and their orders, whose units are counted anew."""
    changed = [
        (shipment, key in before.shipments)
        for before, after in changes
        for key, shipment in after.shipments.items()
        if shipment != before.shipments.get(key)
    ]
    await shipments.save(tx, *(shipment for shipment, _ in changed))
    await _void_intents(tx, {shipment.order_id for shipment, was_there in changed if was_there})
    await saving.save(
        tx, {b.id: b.record for b, _ in changes}, {a.id: a.record for _, a in changes}, now
    )


async def _save_rejection(
    tx: Transaction, order: Shippable, rejection: Rejection, now: datetime
) -> None:
    after = accepting.with_rejection(order.record, rejection)
    await saving.save(tx, {order.id: order.record}, {order.id: after}, now)


def _named(orders: Mapping[str, Shippable], key: str) -> Shippable:
    if key not in orders:
        raise ShipmentRefused(
            Refusal.UNKNOWN_ORDER, "No order has that key. Give the `key` that its events have."
        )
    return orders[key]


async def _lock_one(tx: Transaction, key: str) -> tuple[Shipment, Shippable]:
    while True:
        its = (await shipments.get(tx, key)).order
        order = (await _lock(tx, [its]))[its]
        # If it is missing, the shipment has just been given to another order.
        if key in order.shipments:
            return order.shipments[key], order


async def _lock(tx: Transaction, keys: Collection[str]) -> dict[str, Shippable]:
    """Lock the orders that have these keys, and their writers."""
    records = await order_rows.lock(tx, order_rows.with_keys(keys))
    if imported := [{"order_id": id_} for id_, record in records.items() if record.imported]:
        await tx.execute(_LOCK, imported)
    theirs = await shipments.of_orders(tx, records)
    seers = await channels.get_many(
        tx, {key for r in records.values() for key in (r.channel, *r.seen_by)}
    )
    return {
        record.key: Shippable(id_, record, writing_channel(record, seers), theirs[id_])
        for id_, record in records.items()
    }


async def _void_intents(tx: Transaction, order_ids: Collection[int]) -> None:
    """Move these orders' fences on, so that no write that was decided earlier is sent."""
    if order_ids:
        await tx.execute(
            update(order_writers).where(_of(order_ids)).values(fence=order_writers.c.fence + 1)
        )


def _of(order_ids: Collection[int]) -> ColumnElement[bool]:
    return among(order_writers.c.order_id, order_ids)
