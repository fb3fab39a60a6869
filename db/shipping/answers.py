"""Keep a row for each order whose fulfillment requests may need an answer.

The row only says that the order's writer should look. What to answer follows from the order.
"""

from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.dialects.postgresql import insert

from db.connections import channels
from db.database import Transaction
from db.outbox import listener
from db.tables import answers, order_writers
from domain.order_records import OrderRecord
from domain.shipping.answers import PendingAnswer, next_write
from domain.shipping.records import ShipmentsReason, ShipmentState
from domain.shipping.shippable import Shippable, writing_channel

_ITS = answers.c
_FIELDS = [field.name for field in fields(PendingAnswer)]
_LOCK_WRITERS = insert(order_writers).on_conflict_do_update(
    index_elements=["order_id"], set_={"by_request": True}
)
_NEW = insert(answers).excluded
# A pending answer stays as it is, unless another channel has taken its place.
_ADD = (
    insert(answers)
    .on_conflict_do_update(
        index_elements=["key"],
        set_={name: _NEW[name] for name in (*_FIELDS, "is_signalled")},
        where=_ITS.channel != _NEW.channel,
    )
    .returning(_ITS.id)
)
_UNSIGNALLED = select(_ITS.id).where(~_ITS.is_signalled).with_for_update(skip_locked=True)


async def follow(tx: Transaction, records: Mapping[int, OrderRecord], now: datetime) -> None:
    """Add the answers that these locked orders need."""
    served = {id_: r for id_, r in sorted(records.items()) if r.order and r.order.requests}
    if not served:
        return
    seers = await channels.get_many(
        tx, {k for r in served.values() for k in (r.channel, *r.seen_by)}
    )
    orders = [Shippable(id_, r, writing_channel(r, seers), {}) for id_, r in served.items()]
    due = [order for order in orders if next_write(order.record, order.channel)]
    if with_writers := [order for order in orders if order.record.imported or order in due]:
        await tx.execute(
            _LOCK_WRITERS, [{"order_id": o.id, "by_request": True} for o in with_writers]
        )
    if due and await add(tx, *(new(order, now) for order in due)):
        # The relay wakes their writers.
        await listener.notify_on_commit(tx)


def new(order: Shippable, now: datetime) -> PendingAnswer:
    return PendingAnswer(**order.new_report(order.record.key, now), lines={}, created_at=now)


async def add(tx: Transaction, *pending: PendingAnswer) -> bool:
    """Add those that are not there, and return whether any was. Their writers must be locked."""
    return bool((await tx.scalars(_ADD, [_values(each) for each in pending])).all())


async def save(tx: Transaction, answer: PendingAnswer) -> None:
    await tx.execute(update(answers).where(_ITS.key == answer.key).values(_values(answer)))


async def remove(tx: Transaction, answer: PendingAnswer) -> None:
    await tx.execute(delete(answers).where(_ITS.key == answer.key))


async def of_order(tx: Transaction, order_id: int) -> list[PendingAnswer]:
    return [*map(_from_row, await tx.execute(select(answers).where(_ITS.order_id == order_id)))]


async def due(tx: Transaction, now: datetime, limit: int) -> list[PendingAnswer]:
    query = select(answers).where(_ITS.due_at <= now).order_by(_ITS.due_at).limit(limit)
    return [*map(_from_row, await tx.execute(query))]


async def take_unsignalled(tx: Transaction, limit: int) -> list[PendingAnswer]:
    """Return new answers, each only once. If the signal is then lost, the sweep finds them."""
    taken = update(answers).where(_ITS.id.in_(_UNSIGNALLED.limit(limit))).values(is_signalled=True)
    return [*map(_from_row, await tx.execute(taken.returning(answers)))]


def _values(answer: PendingAnswer) -> dict[str, Any]:
    return {name: getattr(answer, name) for name in _FIELDS}


def _from_row(row: Any) -> PendingAnswer:
    values = {name: getattr(row, name) for name in _FIELDS}
    values.update(state=ShipmentState(row.state), reason=row.reason and ShipmentsReason(row.reason))
    return PendingAnswer(**values)
