"""Order rows as records: finding, locking and saving them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select, update
from sqlalchemy.dialects.postgresql import insert

from db.database import Transaction
from db.statements import among, filters
from db.tables import order_payloads, orders
from domain.channels import Channel
from domain.order_records import OrderRecord, SkipReason, Step
from domain.orders import FoundBy, Order
from domain.tiers import Tier

_PLAIN_FIELDS = [field.name for field in fields(OrderRecord) if field.name != "order"]
_SAVE = update(orders).where(orders.c.id == bindparam("saved_id"))

Records = dict[int, OrderRecord]


async def lock_or_create(
    tx: Transaction, channel: Channel, order_ids: Iterable[str], now: datetime
) -> Records:
    """Lock these orders' rows, which start out blank.

    Two channels of one account can get here at once. The unique key makes the second wait for the
    first and then read what it wrote, which is what makes an import happen once.
    """
    ids = sorted(set(order_ids))
    blanks = [
        OrderRecord(
            platform=channel.platform,
            scope=channel.order_scope,
            platform_order_id=order_id,
            channel=channel.key,
            first_seen_at=now,
        )
        for order_id in ids
    ]
    await tx.execute(insert(orders).on_conflict_do_nothing(), [_values(r) for r in blanks])
    return await lock(tx, of_channel(channel), among(orders.c.platform_order_id, ids))


def of_channel(channel: Channel) -> ColumnElement[bool]:
    """The orders that share this channel's space of ids."""
    return (orders.c.platform == channel.platform) & (orders.c.scope == channel.order_scope)


async def lock(tx: Transaction, *conditions: ColumnElement[bool]) -> Records:
    query = select(orders).where(*conditions).order_by(orders.c.id)
    return {row.id: _record(row) for row in await tx.execute(query.with_for_update(key_share=True))}


async def save(tx: Transaction, records: Mapping[int, OrderRecord]) -> None:
    if records:
        await tx.execute(_SAVE, [_values(r) | {"saved_id": id_} for id_, r in records.items()])


async def page(
    tx: Transaction,
    *,
    after: int = 0,
    limit: int | None = None,
    imported: bool | None = None,
    **equal: object,
) -> Sequence[tuple[int, OrderRecord]]:
    wanted = filters(orders, equal)
    if imported is not None:
        reason = orders.c.skip_reason
        wanted.append(reason.is_(None) if imported else reason.is_not(None))
    query = select(orders).where(orders.c.id > after, *wanted).order_by(orders.c.id).limit(limit)
    return [(row.id, _record(row)) for row in await tx.execute(query)]


async def latest(tx: Transaction, channel: str, limit: int) -> list[OrderRecord]:
    query = select(orders).where(orders.c.channel == channel).order_by(orders.c.id.desc())
    return [_record(row) for row in await tx.execute(query.limit(limit))]


async def logged_payload(tx: Transaction, order_id: int) -> bytes | None:
    query = select(order_payloads.c.body).where(order_payloads.c.order_id == order_id)
    return (await tx.scalars(query)).one_or_none()


def _values(record: OrderRecord) -> dict[str, Any]:
    return {name: getattr(record, name) for name in _PLAIN_FIELDS} | {
        "facts": record.order,
        "status": record.status,
        "platform_order_created_at": record.order and record.order.placed_at,
        "number": record.order and record.order.number,
    }


def _record(row: Any) -> OrderRecord:
    values = {name: getattr(row, name) for name in _PLAIN_FIELDS}
    values.update(
        order=row.facts and Order.model_validate(row.facts),
        seen_by=tuple(row.seen_by),
        steps=tuple(Step.model_validate(step) for step in row.steps),
        skip_reason=row.skip_reason and SkipReason(row.skip_reason),
        found_by=row.found_by and FoundBy(row.found_by),
        tier=row.tier and Tier(row.tier),
    )
    return OrderRecord(**values)
