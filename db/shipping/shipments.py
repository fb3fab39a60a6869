"""Find and save shipment rows as records."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Text,
    any_,
    bindparam,
    case,
    func,
    literal_column,
    select,
    text,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from db.database import Transaction
from db.outbox import events
from db.statements import among, filters, searchable
from db.tables import answers, channels, order_writers, orders, rejections, shipments
from db.tables import events as event_rows
from db.tables.of_shipments import PLAIN_NUMBER
from domain.connections.access import Permission
from domain.connections.channels import Channel
from domain.errors import Busy, NotFound
from domain.events import Announcement, EventType
from domain.order_records import OrderRecord
from domain.shipping import settling
from domain.shipping.records import Report, Shipment, ShipmentFilter, ShipmentsReason, ShipmentState

PENDING = shipments.c.due_at.is_not(None)
# A literal, so that a prepared statement can use the partial index.
UNCONFIRMED = shipments.c.state != text("'confirmed'")

_FIELDS = [field.name for field in fields(Shipment)]
_OF_ORDER = select(shipments).where(shipments.c.order_id == bindparam("id")).order_by("id")
_NEW = insert(shipments).excluded
# A key goes to another order only once it is withdrawn, however two PUTs race.
_SAVE = (
    insert(shipments)
    .on_conflict_do_update(
        index_elements=["key"],
        set_={name: _NEW[name] for name in _FIELDS},
        where=(shipments.c.order_id == _NEW.order_id) | (shipments.c.state == text("'withdrawn'")),
    )
    .returning(shipments.c.key)
)
_EVENTS = {
    ShipmentState.CONFIRMED: EventType.SHIPMENT_CONFIRMED,
    ShipmentState.FAILED: EventType.SHIPMENT_FAILED,
}
NEAREST_FIRST = (shipments.c.ship_by, shipments.c.id)


async def get(tx: Transaction, key: str) -> Shipment:
    if found := await get_many(tx, [key]):
        return found[key]
    raise NotFound(f"There is no shipment {key!r}.")


async def get_many(tx: Transaction, keys: Iterable[str]) -> dict[str, Shipment]:
    return {each.key: each for _, each in await _read(tx, among(shipments.c.key, keys))}


async def of_order(tx: Transaction, order_id: int) -> dict[str, Shipment]:
    """Return the order's shipments by key, the oldest first."""
    return {row.key: from_row(row) for row in await tx.execute(_OF_ORDER, {"id": order_id})}


async def of_orders(tx: Transaction, ids: Iterable[int]) -> dict[int, dict[str, Shipment]]:
    """Return the shipments by order and key, the oldest first."""
    found: dict[int, dict[str, Shipment]] = defaultdict(dict)
    for _, each in await _read(tx, among(shipments.c.order_id, ids)):
        found[each.order_id][each.key] = each
    return found


async def unsent(tx: Transaction, records: Mapping[int, OrderRecord]) -> dict[int, list[Shipment]]:
    """Return, by order, the shipments whose units the platform's copy cannot have as shipped."""
    its, found = shipments.c, defaultdict(list)
    # Nobody else can ship a service's units, so a parcel is there only if its number is.
    is_served = among(its.order_id, [id_ for id_, record in records.items() if record.by_request])
    is_traced = ~its.sent | its.tracking_number.is_not(None)
    lacking = (PENDING & ~its.sent) | (is_served & is_traced & its.state.in_(["pending", "failed"]))
    for _, each in await _read(tx, among(its.order_id, records), lacking):
        found[each.order_id].append(each)
    return found


async def with_numbers(
    tx: Transaction, numbers: Iterable[str], channel: str | None = None
) -> list[Shipment]:
    """Return the shipments that have any of these numbers, which must be in their normal form."""
    named = literal_column(PLAIN_NUMBER) == any_(
        bindparam(None, list(searchable(numbers)), ARRAY(Text))
    )
    return [each for _, each in await _read(tx, named, *filters(shipments, {"channel": channel}))]


async def page(
    tx: Transaction, wanted: ShipmentFilter, *, after: int, limit: int
) -> list[tuple[int, Shipment]]:
    its = shipments.c
    found = filters(shipments, {"channel": wanted.channel, "state": wanted.state})
    if wanted.state not in (None, ShipmentState.CONFIRMED):
        found.append(UNCONFIRMED)
    if order := wanted.order:
        named = among(orders.c.platform_order_id, searchable([order.rpartition(":")[2]]))
        found += [its.order_id.in_(select(orders.c.id).where(named))]
        found += [among(its.order, searchable([order]))]
    if wanted.customer:
        theirs = select(channels.c.key).where(channels.c.customer == wanted.customer)
        found.append(its.channel.in_(theirs))
    if wanted.shipped_from:
        found.append(its.shipped_at >= wanted.shipped_from)
    if wanted.shipped_to:
        found.append(its.shipped_at < wanted.shipped_to)
    return await _read(tx, its.id > after, *found, limit=limit)


async def settle(tx: Transaction, records: Mapping[int, OrderRecord], now: datetime) -> None:
    """Settle the failed shipments of these locked orders by what the orders now show."""
    has_failed = among(shipments.c.order_id, records) & (shipments.c.state == text("'failed'"))
    failed = select(shipments.c.order_id).where(has_failed)
    if not (records and (ids := set(await tx.scalars(failed)))):
        return
    writers = select(order_writers.c.order_id).where(among(order_writers.c.order_id, ids))
    await tx.execute(writers.order_by(order_writers.c.order_id).with_for_update(key_share=True))
    for id_, its in (await of_orders(tx, ids)).items():
        for each in settling.settled(records[id_], list(its.values()), now):
            await (end(tx, each, now) if each.state in _EVENTS else save(tx, each))


async def save(tx: Transaction, *changed: Shipment) -> None:
    """Save shipments. The transaction must have locked their orders' writer rows."""
    rows = [{name: getattr(each, name) for name in _FIELDS} for each in changed]
    if rows and len((await tx.scalars(_SAVE, rows)).all()) < len(rows):
        raise Busy("The same key was being given to another order. Try again.")


async def end(tx: Transaction, ended: Shipment, now: datetime) -> None:
    await save(tx, ended)
    news = Announcement(_EVENTS[ended.state], f"shipment:{ended.key}", ended.channel, ended.view())
    await events.append(tx, [news], now)


async def resume(tx: Transaction, running: Sequence[Channel], now: datetime) -> None:
    """Make due what waited for these channels to run or get permission. The sweep wakes it."""
    allowed = [c.key for c in running if not c.lacks(Permission.SHIP)]
    for table in (shipments, rejections, answers) if allowed else ():
        its = table.c
        waited = its.reason.in_(
            [ShipmentsReason.PERMISSION_MISSING, ShipmentsReason.CHANNEL_STOPPED]
        )
        theirs = among(its.channel, allowed), its.state != text("'confirmed'"), waited
        since = case((its.due_at.is_not(None), its.since), else_=now)
        begun = {"state": ShipmentState.PENDING, "since": since, "due_at": now}
        await tx.execute(update(table).where(*theirs).values(reason=None, detail=None, **begun))


async def hold_all(tx: Transaction, now: datetime) -> None:
    """Make every report that would still be sent wait for the user, after a restore."""
    for table in (shipments, rejections):
        its = table.c
        unsent = its.due_at.is_not(None) | (its.reason == ShipmentsReason.PERMISSION_MISSING)
        writers = order_writers.c.order_id.in_(select(its.order_id).where(unsent))
        voided = {"fence": order_writers.c.fence + 1}
        await tx.execute(update(order_writers).where(writers).values(voided))
        held = {"state": ShipmentState.PENDING, "reason": ShipmentsReason.RESTORED, "detail": None}
        await tx.execute(update(table).where(unsent).values(due_at=now, **held))


async def count_held(tx: Transaction) -> int:
    counts = (
        select(func.count()).where(
            table.c.due_at.is_not(None), table.c.reason == ShipmentsReason.RESTORED
        )
        for table in (shipments, rejections)
    )
    return sum([await tx.scalar(count) or 0 for count in counts])


async def due(
    tx: Transaction, now: datetime, *conditions: ColumnElement[bool], limit: int
) -> list[Shipment]:
    """Return the shipments that are due, the nearest `ship_by` first."""
    query = select(shipments).where(shipments.c.due_at <= now, *conditions)
    return [from_row(row) for row in await tx.execute(query.order_by(*NEAREST_FIRST).limit(limit))]


async def due_sooner(tx: Transaction, shipment: Report, most: int) -> int:
    """Count the platform's shipments that have an earlier `ship_by`, and could be sent."""
    ship_by, reason = shipments.c.ship_by, shipments.c.reason
    sooner = ship_by < shipment.ship_by if shipment.ship_by else ship_by.is_not(None)
    able = reason.is_(None) | (reason == ShipmentsReason.QUOTA)
    theirs = select(shipments.c.id).where(
        PENDING, sooner, able, shipments.c.platform == shipment.platform
    )
    return await tx.scalar(select(func.count()).select_from(theirs.limit(most).subquery())) or 0


async def erase(tx: Transaction, order_ids: Sequence[int]) -> None:
    """Erase tracking numbers, which lead to buyers. The channels are closed, so none is resent."""
    blank: dict[str, Any] = {"tracking_number": "", "tracking_url": None, "warning": None}
    theirs = update(shipments).where(among(shipments.c.order_id, order_ids))
    erased = await tx.execute(
        theirs.values(replaces=[], **blank).returning(shipments.c.key, shipments.c.channel)
    )
    if rows := erased.all():
        about = among(event_rows.c.key, [f"shipment:{row.key}" for row in rows])
        about &= (
            among(event_rows.c.channel, {row.channel for row in rows}) & events.NOT_ABOUT_ORDERS
        )
        await events.rewrite(tx, about, lambda _, data: data | blank)


async def _read(
    tx: Transaction, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[tuple[int, Shipment]]:
    query = select(shipments).where(*conditions).order_by(shipments.c.id).limit(limit)
    return [(row.id, from_row(row)) for row in await tx.execute(query)]


def from_row(row: Any) -> Shipment:
    values = row._asdict()
    del values["id"]
    values.update(
        state=ShipmentState(row.state),
        reason=row.reason and ShipmentsReason(row.reason),
        replaces=tuple(row.replaces),
    )
    return Shipment(**values)
