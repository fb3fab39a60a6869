"""An order's one writer. Every activity may run twice, so this decides which of them counts.

A reading begins only once no write can be on its way. A write begins only if nothing has happened
since its reading. Each moves the order's fence on, and whoever is behind it changes nothing.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, select, update

from db.database import Transaction
from db.shipping import shipments
from db.tables import order_writers
from domain.shipments.deciding import Write
from domain.shipments.records import Shipment

_ITS = order_writers.c.order_id == bindparam("order")
_LOCK = select(order_writers).where(_ITS).with_for_update(key_share=True)
_SET = update(order_writers).where(_ITS)


@dataclass(frozen=True, slots=True)
class Writer:
    """An order's, locked."""

    order_id: int
    fence: int
    intent: Write | None
    send_by: datetime | None
    unsure_until: datetime | None
    shipments: dict[str, Shipment]

    def first_due(self) -> tuple[Shipment, datetime] | None:
        """The pending shipment that can be looked at soonest, and when."""
        pending = [(each, each.due_at) for each in self.shipments.values() if each.due_at]
        if not pending:
            return None
        shipment, due_at = min(pending, key=lambda pair: pair[1])
        return shipment, max(due_at, self.unsure_until or due_at)


async def lock(tx: Transaction, order_id: int) -> Writer:
    # A restored database may lack it.
    if (row := (await tx.execute(_LOCK, {"order": order_id})).first()) is None:
        return Writer(order_id, 0, None, None, None, {})
    intent = Write.model_validate(row.intent) if row.intent else None
    theirs = await shipments.of_order(tx, order_id)
    return Writer(order_id, row.fence, intent, row.send_by, row.unsure_until, theirs)


async def begin_reading(tx: Transaction, writer: Writer) -> int:
    """Returns the fence."""
    await _set(tx, writer, fence=writer.fence + 1, intent=None, unsure_until=None)
    return writer.fence + 1


async def intend(tx: Transaction, writer: Writer, write: Write, send_by: datetime) -> None:
    await _set(tx, writer, intent=write, send_by=send_by)


async def begin_writing(tx: Transaction, writer: Writer, unsure_until: datetime) -> int:
    """Returns the fence. From here on, a crash leaves the outcome unknown."""
    await _set(tx, writer, fence=writer.fence + 1, intent=None, unsure_until=unsure_until)
    return writer.fence + 1


async def end_writing(tx: Transaction, writer: Writer, unsure_until: datetime | None) -> None:
    await _set(tx, writer, unsure_until=unsure_until)


async def _set(tx: Transaction, writer: Writer, **values: Any) -> None:
    await tx.execute(_SET, {"order": writer.order_id, **values})
