"""Keep one writer for each order. Any activity may run twice, so this decides which run counts.

A reading begins only once no write can be on its way. A write begins only if nothing has happened
since its reading. Each moves the order's fence on, and whoever is behind it changes nothing.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, select, update

from db.database import Transaction
from db.shipping import answers, rejections, shipments
from db.tables import order_writers
from domain.shipping.answers import PendingAnswer
from domain.shipping.records import Report, Shipment
from domain.shipping.rejections import Rejection
from domain.work import ShipStep

_THIS_ORDER = order_writers.c.order_id == bindparam("order")
_LOCK = select(order_writers).where(_THIS_ORDER).with_for_update(key_share=True)
_SET = update(order_writers).where(_THIS_ORDER)


@dataclass(frozen=True, slots=True)
class Writer:
    """A writer holds an order's locked row in `order_writers`, and the order's reports."""

    order_id: int
    fence: int
    unsure_until: datetime | None
    # An answer comes first, then shipments, then rejections. The oldest of each come first.
    reports: list[Report]
    by_request: bool = False

    def named(self, step: ShipStep) -> Report | None:
        kind = PendingAnswer if step.is_answer else Rejection if step.is_rejection else Shipment
        return next(
            (r for r in self.reports if isinstance(r, kind) and r.key == step.shipment), None
        )

    def first_due(self) -> tuple[Report, datetime] | None:
        """Return the pending report that can be looked at soonest, and when."""
        pending = [(each, each.due_at) for each in self.reports if each.due_at]
        if not pending:
            return None
        report, due_at = min(pending, key=lambda pair: pair[1])
        return report, max(due_at, self.unsure_until or due_at)

    def shipments_beside(self, report: Report) -> list[Shipment]:
        return [r for r in self.reports if isinstance(r, Shipment) and r.name != report.name]

    def having(self, after: Report) -> "Writer":
        reports = [after if each.name == after.name else each for each in self.reports]
        return replace(self, reports=reports)


async def lock(tx: Transaction, order_id: int) -> Writer:
    # A restored database may lack the row.
    if (row := (await tx.execute(_LOCK, {"order": order_id})).first()) is None:
        return Writer(order_id, 0, None, [])
    reports: list[Report] = [*await answers.of_order(tx, order_id)] if row.by_request else []
    reports += (await shipments.of_order(tx, order_id)).values()
    reports += await rejections.of_order(tx, order_id) if row.has_rejections else []
    return Writer(order_id, row.fence, row.unsure_until, reports, row.by_request)


async def save(tx: Transaction, report: Report) -> None:
    if isinstance(report, Shipment):
        await shipments.save(tx, report)
    elif isinstance(report, Rejection):
        await rejections.save(tx, report)
    elif isinstance(report, PendingAnswer):
        await answers.save(tx, report)


async def begin_reading(tx: Transaction, writer: Writer) -> int:
    """Move the fence on before a reading, and return the new fencing token."""
    await _set(tx, writer, fence=writer.fence + 1, unsure_until=None)
    return writer.fence + 1


async def begin_writing(tx: Transaction, writer: Writer, settles_at: datetime) -> int:
    """Move the fence on, and return it. From here on, a crash leaves the write unconfirmed."""
    await _set(tx, writer, fence=writer.fence + 1, unsure_until=settles_at)
    return writer.fence + 1


async def end_writing(tx: Transaction, writer: Writer, settles_at: datetime | None) -> None:
    await _set(tx, writer, unsure_until=settles_at)


async def end_answering(tx: Transaction, writer: Writer, answer: PendingAnswer) -> Writer:
    """Delete the answer. An order that has had no parcel yet is to stand in line like any other."""
    await answers.remove(tx, answer)
    if not (others := [each for each in writer.reports if each.name != answer.name]):
        await _set(tx, writer, first_fence=writer.fence)
    return replace(writer, reports=others)


async def _set(tx: Transaction, writer: Writer, **values: Any) -> None:
    await tx.execute(_SET, {"order": writer.order_id, **values})
