"""Find and save rejection rows as records."""

from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.dialects.postgresql import insert

from db.database import Transaction
from db.statements import among, filters, searchable
from db.tables import orders, rejections
from domain.errors import Busy, NotFound
from domain.shipping.records import ShipmentsReason, ShipmentState
from domain.shipping.rejections import Rejection, RejectionCause

_ITS, _NEW = rejections.c, insert(rejections).excluded
_FIELDS = [field.name for field in fields(Rejection)]
# A key never goes to another order, however two PUTs race. The note stays erased, if it was.
_SAVE = (
    insert(rejections)
    .on_conflict_do_update(
        index_elements=["key"],
        set_={name: _NEW[name] for name in _FIELDS if name != "note"},
        where=_ITS.order_id == _NEW.order_id,
    )
    .returning(_ITS.key)
)


async def find(tx: Transaction, key: str) -> Rejection | None:
    return next((each for _, each in await _read(tx, _ITS.key == key)), None)


async def get(tx: Transaction, key: str) -> Rejection:
    if found := await find(tx, key):
        return found
    raise NotFound(f"There is no rejection {key!r}.")


async def of_order(tx: Transaction, order_id: int) -> list[Rejection]:
    return [each for _, each in await _read(tx, _ITS.order_id == order_id)]


async def page(
    tx: Transaction, *, after: int, limit: int, order: str | None, channel: str | None
) -> list[tuple[int, Rejection]]:
    wanted = filters(rejections, {"channel": channel})
    if order:
        named = among(orders.c.platform_order_id, searchable([order.rpartition(":")[2]]))
        wanted += [_ITS.order_id.in_(select(orders.c.id).where(named))]
        wanted += [among(_ITS.order, searchable([order]))]
    return await _read(tx, _ITS.id > after, *wanted, limit=limit)


async def due(tx: Transaction, now: datetime, limit: int) -> list[Rejection]:
    return [each for _, each in await _read(tx, _ITS.due_at <= now, limit=limit)]


async def save(tx: Transaction, rejection: Rejection) -> None:
    """Save a rejection. The transaction must have locked its order's writer row."""
    if not await tx.scalar(_SAVE, {name: getattr(rejection, name) for name in _FIELDS}):
        raise Busy("The same key was being given to another order. Try again.")


async def remove(tx: Transaction, key: str) -> None:
    await tx.execute(delete(rejections).where(_ITS.key == key))


async def erase_notes(tx: Transaction, order_ids: Iterable[int]) -> None:
    """Erase the notes of these orders' rejections, since a note may quote an address."""
    await tx.execute(update(rejections).where(among(_ITS.order_id, order_ids)).values(note=None))


async def _read(
    tx: Transaction, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[tuple[int, Rejection]]:
    query = select(rejections).where(*conditions).order_by(_ITS.id).limit(limit)
    return [(row.id, _from_row(row)) for row in await tx.execute(query)]


def _from_row(row: Any) -> Rejection:
    values = {name: getattr(row, name) for name in _FIELDS}
    values.update(
        state=ShipmentState(row.state),
        reason=row.reason and ShipmentsReason(row.reason),
        cause=RejectionCause(row.cause),
    )
    return Rejection(**values)
