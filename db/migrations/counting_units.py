"""Count the units of the orders that a release before 0.3.0 stored.

This needs the counting rule itself, which SQL cannot repeat. So it runs once the schema is at its
head, in the transaction that migrated it.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from sqlalchemy import bindparam, exists, select, update

from db import recounts
from db.connections import channels
from db.database import Transaction
from db.inventory import movements, stock
from db.outbox import events
from db.sales import order_rows
from db.sales.order_rows import Records
from db.shipping import shipments
from db.statements import among, batches
from db.tables import events as event_rows
from db.tables import orders, stock_counts
from db.tables import shipments as shipment_rows
from db.tables.of_inventory import UNNUMBERED
from domain.connections.channels import Channel
from domain.events import Announcement, EventType
from domain.inventory.counts import OLDEST_COUNT
from domain.order_records import OrderRecord, SkipReason
from domain.orders import Delivery
from domain.sales import skipping
from domain.sales.units import bundles, entering
from domain.sales.units import stock as unit_stock
from domain.sales.units.ledger import Ledger, Source
from domain.shipping.records import Shipment, ShipmentState

REVISION = "0017"

_RAISE = (
    update(stock_counts)
    .where(stock_counts.c.product == bindparam("its"))
    .values(on_hand=stock_counts.c.on_hand + bindparam("by"))
)


async def count_stored_orders(tx: Transaction, now: datetime) -> None:
    """Count the units, leaving each product what it had available, less any new reservations."""
    has_parcels = exists().where(shipment_rows.c.order_id == orders.c.id)
    is_open = orders.c.status.in_(["open", "cancel_requested"])
    left_lately = (orders.c.observed_at > now - OLDEST_COUNT) & orders.c.imported_at.is_not(None)
    wanted = select(orders.c.id).where(is_open | has_parcels | left_lately).order_by(orders.c.id)
    newly_reserved = Counter[str]()
    for ids in batches((await tx.scalars(wanted)).all(), 1000):
        newly_reserved += await _count(tx, await order_rows.lock(tx, among(orders.c.id, ids)), now)
    after = ""
    while page := await stock.page(tx, after, 5000):
        # Each `on_hand` still holds what was available, which allowed for the imported orders.
        taken = {s.product: s.on_hand - s.available - newly_reserved[s.product] for s in page}
        if raised := [{"its": product, "by": units} for product, units in taken.items() if units]:
            await tx.execute(_RAISE, raised)
        after = page[-1].product
    await recounts.for_products(
        tx, [(recounts.Trigger.COUNT, p, None) for p in newly_reserved], now
    )


async def _count(tx: Transaction, stored: Records, now: datetime) -> Counter[str]:
    """Return, by product, what the orders that were never imported now reserve."""
    theirs = await shipments.of_orders(tx, stored)
    holders = await channels.get_many(tx, {record.channel for record in stored.values()})
    counted = {
        id_: _with_true_reason(
            _with_shipments(record, theirs[id_].values()), holders[record.channel]
        )
        for id_, record in stored.items()
    }
    imports = await _imports(tx, counted.values())
    account, reserved = movements.Movements(), Counter[str]()
    for id_, record in counted.items():
        taken = unit_stock.taken(record, now)
        # A cursor allows for an order if it is past its import, whose event may have been pruned.
        anchor = imports.get(record.key, (None, 0)) if record.imported else (None, None)
        account.add(id_, unit_stock.Taken(), taken, now, anchor, anchor)
        reserved.update({} if record.imported else taken.reserved)
    await order_rows.save(tx, counted)
    await account.save(tx)
    news = [
        Announcement(EventType.ORDER_UPDATED, record.key, record.channel, record.view())
        for record in counted.values()
        if record.imported and not record.status.closed and record.units.to_ship != _as_sent(record)
    ]
    await events.append(tx, news, now)
    return reserved


def _with_shipments(record: OrderRecord, theirs: Iterable[Shipment]) -> OrderRecord:
    kept = [each for each in theirs if each.state is not ShipmentState.WITHDRAWN]
    if not kept:
        return record
    order = record.order
    whole = Counter({line.line_id: line.quantity for line in order.lines} if order else {})
    # The platform's units are entered last, so that they are only those beyond the user's.
    ledger = Ledger()
    # A failed shipment's units used to be free, and a later one may have taken them.
    for each in sorted(kept, key=lambda each: each.can_be_superseded):
        lines = Counter(each.lines)
        lines &= whole - ledger.shipped() if each.can_be_superseded else lines
        if lines:
            ledger = ledger.with_entry(
                entering.entry_for(record, Source.SHIPMENT, each.key, lines, each.created_at)
            )
    if order:
        ledger = ledger.with_platform_units(
            order, min(order.modified_at, record.observed_at or order.modified_at)
        )
    return unit_stock.with_goods(replace(record, ledger=ledger))


def _with_true_reason(record: OrderRecord, channel: Channel) -> OrderRecord:
    """Replace two old, vague skip reasons with the exact one, without importing the order."""
    vague = (SkipReason.BEFORE_IMPORT_FROM, SkipReason.NOTHING_TO_SHIP)
    if record.skip_reason not in vague or (reason := skipping.reason(record, channel)) is None:
        return record
    last = record.steps[-1].model_copy(update={"skip_reason": reason})
    return replace(record, skip_reason=reason, steps=(*record.steps[:-1], last))


def _as_sent(record: OrderRecord) -> Counter[str]:
    """Return `quantity_to_ship` as the order's last event had it, taken from the platform."""
    if (order := record.order) is None or order.delivery is not Delivery.SHIP:
        return Counter()
    waiting = {
        line.line_id: min(
            line.quantity_to_ship - order.collected.get(line.line_id, 0),
            line.quantity - record.elsewhere.get(line.line_id, 0),
        )
        for line in order.lines
    }
    return +bundles.picks(order.lines, +Counter(waiting), record.products)


async def _imports(tx: Transaction, records: Iterable[OrderRecord]) -> dict[str, movements.Anchor]:
    its = event_rows.c
    about = events.about_orders(record.key for record in records) & (
        its.type == EventType.ORDER_IMPORTED
    )
    found = await tx.execute(select(its.key, its.id, its.position).where(about))
    return {key: (id_, position or UNNUMBERED) for key, id_, position in found}
