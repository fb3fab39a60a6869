"""Find, lock and save order rows as records."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from pydantic_core import from_json
from sqlalchemy import JSON, ColumnElement, Text, any_, cast, literal, literal_column, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from db.database import Transaction, plan_afresh
from db.statements import (
    among,
    among_rows,
    as_arrays,
    filters,
    searchable,
    unnested,
    update_unnested,
)
from db.tables import channels, order_payloads, orders
from db.tables.of_orders import KEY
from domain.connections.channels import Channel
from domain.connections.portfolio import parts_in
from domain.errors import NotFound
from domain.order_records import OrderRecord, SkipReason, Step
from domain.orders import EDITION, FoundBy, Order, Status
from domain.polling.tiers import Tier
from domain.reporting import searching
from domain.sales.order_filters import OrderFilter
from domain.sales.requests import states_of
from domain.sales.units import stock
from domain.sales.units.ledger import Ledger

_NAME = ("platform_order_id", "platform", "scope")
_FIXED = (*_NAME, "first_seen_at")
_PLAIN_FIELDS = [field.name for field in fields(OrderRecord) if field.name in orders.c]
_SAVED_FIELDS = [name for name in _PLAIN_FIELDS if name not in _FIXED]
_CUSTOMER = select(channels.c.customer).where(channels.c.key == orders.c.channel)
_READ = {name: orders.c[name] for name in ("id", "facts", *_PLAIN_FIELDS)} | {
    "customer": _CUSTOMER.scalar_subquery().label("customer")
}
_RECORDS = select(*_READ.values())
_DOCUMENTS = [name for name, column in _READ.items() if isinstance(column.type, JSON)]
_UNDECODED = select(*(cast(c, Text) if name in _DOCUMENTS else c for name, c in _READ.items()))
_SAVE = update_unnested(orders, *(c.name for c in orders.c if c.name not in _FIXED))

_GIVEN = unnested(orders, *_NAME, "channel", "first_seen_at")
_BLANK = {
    "seen_by": "'{}'",
    "products": "'{}'",
    "steps": "'[]'",
    "status": "'open'",
    "skip_reason": "'unreadable'",
    "terms": "'{}'",
    "wait_counts": "false",
    "dormant": "false",
    "buyer_dropped": "false",
}
_CREATE = (
    insert(orders)
    .from_select([*_GIVEN.c.keys(), *_BLANK], select(_GIVEN, *map(literal_column, _BLANK.values())))
    .on_conflict_do_nothing()
    .returning(orders.c.id, *(orders.c[name] for name in _NAME))
)

Records = dict[int, OrderRecord]
# An order's id, its platform, and the scope within which that id is unique.
OrderName = tuple[str, str, str]


async def lock_or_create(
    tx: Transaction, wanted: Mapping[OrderName, Channel], now: datetime
) -> Records:
    """Lock these orders' rows. One that is new starts out blank, as that channel's.

    Two channels of one account can get here at once. The unique key makes the second wait for the
    first and then read what it wrote, which is what makes an import happen once.
    """
    rows = [
        dict(zip(_NAME, name, strict=True)) | {"channel": channel.key, "first_seen_at": now}
        for name, channel in sorted(wanted.items())
    ]
    records, others = {}, set(wanted)
    for id_, order_id, platform, scope in (
        await tx.execute(_CREATE, as_arrays(rows)) if rows else ()
    ):
        others.remove(name := (order_id, platform, scope))
        channel = wanted[name]
        records[id_] = OrderRecord(
            platform=platform,
            scope=scope,
            platform_order_id=order_id,
            channel=channel.key,
            customer=channel.customer,
            first_seen_at=now,
        )
    return records | (await lock(tx, named(others)) if others else {})


def name_at(channel: Channel, platform_order_id: str) -> OrderName:
    return platform_order_id, channel.platform, channel.order_scope


def name_of(record: OrderRecord) -> OrderName:
    return record.platform_order_id, record.platform, record.scope


def named(names: Iterable[OrderName], by: str = "platform_order_id") -> ColumnElement[bool]:
    return among_rows([orders.c[by], orders.c.platform, orders.c.scope], names)


def of_channel(channel: Channel) -> ColumnElement[bool]:
    """Match the orders that share this channel's scope of ids."""
    return (orders.c.platform == channel.platform) & (orders.c.scope == channel.order_scope)


async def lock(tx: Transaction, *conditions: ColumnElement[bool]) -> Records:
    query = _RECORDS.where(*conditions).order_by(orders.c.id)
    return {
        row.id: _record(row._mapping)
        for row in await tx.execute(query.with_for_update(key_share=True))
    }


async def save(tx: Transaction, records: Mapping[int, OrderRecord]) -> None:
    if records:
        await tx.execute(_SAVE, as_arrays([_values(id_, r) for id_, r in records.items()]))


async def page(
    tx: Transaction,
    *,
    after: int = 0,
    limit: int | None = None,
    imported: bool | None = None,
    **equal: object,
) -> Sequence[tuple[int, OrderRecord]]:
    return await _page(tx, [*filters(orders, equal), *_by_verdict(imported)], after, limit)


async def filtered(
    tx: Transaction, wanted: OrderFilter, after: int, limit: int, *also: ColumnElement[bool]
) -> Sequence[tuple[int, OrderRecord]]:
    # The best index depends on how wide the times are.
    await plan_afresh(tx)
    return await _page(tx, [*passing(wanted), *also], after, limit)


async def undecoded(
    tx: Transaction, wanted: OrderFilter, after: int, limit: int, *also: ColumnElement[bool]
) -> list[tuple[Any, ...]]:
    """Return a page's rows, each with its id first, so that another process can decode them."""
    await plan_afresh(tx)
    query = _UNDECODED.where(orders.c.id > after, *passing(wanted), *also)
    return list(map(tuple, await tx.execute(query.order_by(orders.c.id).limit(limit))))


def decoded(row: Sequence[Any]) -> OrderRecord:
    columns = dict(zip(_READ, row, strict=True))
    return _record(columns | {n: from_json(columns[n]) for n in _DOCUMENTS if columns[n]})


def passing(wanted: OrderFilter) -> list[ColumnElement[bool]]:
    equal = {name: value for name, value in wanted if name in orders.c}
    conditions = [
        *filters(orders, equal),
        *_by_verdict(wanted.imported),
        *_within(orders.c.platform_order_created_at, wanted.placed_from, wanted.placed_to),
        *_within(orders.c.imported_at, wanted.imported_from, wanted.imported_to),
    ]
    if wanted.customer:
        theirs = select(channels.c.key).where(channels.c.customer == wanted.customer)
        conditions.append(orders.c.channel.in_(theirs))
    return conditions


async def read(tx: Transaction, *conditions: ColumnElement[bool]) -> list[OrderRecord]:
    return [record for _, record in await _page(tx, conditions, 0, None)]


async def by_id(
    tx: Transaction, *conditions: ColumnElement[bool], limit: int | None = None
) -> Records:
    return dict(await _page(tx, conditions, 0, limit))


async def get(tx: Transaction, order_id: int) -> OrderRecord:
    if found := await read(tx, orders.c.id == order_id):
        return found[0]
    raise NotFound("There is no such order.")


def with_keys(keys: Collection[str]) -> ColumnElement[bool]:
    ids = searchable(key.rpartition(":")[2] for key in keys)
    return among(orders.c.platform_order_id, ids) & (
        any_(literal(list(searchable(keys)), ARRAY(Text))) == KEY
    )


async def with_key(tx: Transaction, key: str) -> OrderRecord:
    # A proxy may merge the two slashes after a shop's `https:`.
    if found := await read(tx, with_keys({key, re.sub(r"(https?:/)(?!/)", r"\1/", key, count=1)})):
        return found[0]
    raise NotFound("No order has that key. Give the `key` that its events have.")


async def latest(tx: Transaction, channel: str, limit: int) -> list[OrderRecord]:
    query = _RECORDS.where(orders.c.channel == channel).order_by(orders.c.id.desc())
    return [_record(row._mapping) for row in await tx.execute(query.limit(limit))]


async def logged_payload(tx: Transaction, order_id: int) -> bytes | None:
    query = select(order_payloads.c.body).where(order_payloads.c.order_id == order_id)
    return (await tx.scalars(query)).one_or_none()


async def _page(
    tx: Transaction, conditions: Sequence[ColumnElement[bool]], after: int, limit: int | None
) -> list[tuple[int, OrderRecord]]:
    query = _RECORDS.where(orders.c.id > after, *conditions).order_by(orders.c.id).limit(limit)
    return [(row.id, _record(row._mapping)) for row in await tx.execute(query)]


def _by_verdict(imported: bool | None) -> list[ColumnElement[bool]]:
    reason = orders.c.skip_reason
    return [] if imported is None else [reason.is_(None) if imported else reason.is_not(None)]


def _within(
    time: ColumnElement[Any], start: datetime | None, end: datetime | None
) -> list[ColumnElement[bool]]:
    return [*([time >= start] if start else []), *([time < end] if end else [])]


def _values(id_: int, record: OrderRecord) -> dict[str, Any]:
    order = record.order
    return {name: getattr(record, name) for name in _SAVED_FIELDS} | {
        "id": id_,
        "facts": order,
        "has_units_to_ship": record.imported and bool(record.units.to_ship),
        "is_ambiguous": record.is_ambiguous,
        "has_unmatched": record.status is Status.OPEN and bool(record.unmatched_lines),
        "status": record.status,
        "platform_order_created_at": order and order.placed_at,
        "number": order and order.number,
        "ship_by": order and order.ship_by,
        "terms": searching.terms_of(order),
        "parent_order_id": order and order.parent_order_id,
        "requests": (order and not record.void and states_of(order.requests)) or None,
        "held": order.is_held if order and order.edition == EDITION else None,
    }


def _record(row: Mapping[Any, Any]) -> OrderRecord:
    values = {name: row[name] for name in _PLAIN_FIELDS}
    # Orders of the first edition were stored without an edition number.
    order = row["facts"] and Order.model_validate({"edition": 1} | row["facts"])
    ledger = Ledger.model_validate(row["ledger"] or {})
    if order and row["ledger"] is None:
        ledger = ledger.with_platform_units(order, min(order.modified_at, row["observed_at"]))
    values.update(
        customer=row["customer"],
        order=order,
        ledger=ledger,
        contains={id_: parts_in(parts) for id_, parts in row["contains"].items()},
        seen_by=tuple(row["seen_by"]),
        steps=tuple(map(Step.model_validate, row["steps"])),
        skip_reason=row["skip_reason"] and SkipReason(row["skip_reason"]),
        found_by=row["found_by"] and FoundBy(row["found_by"]),
        tier=row["tier"] and Tier(row["tier"]),
    )
    record = OrderRecord(**values)
    return stock.with_goods(record) if row["ledger"] is None else record
