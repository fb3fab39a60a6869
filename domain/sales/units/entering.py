"""Enter a copy of an order, a shipment or a rejection in the order's ledger."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from domain.order_records import OrderRecord
from domain.orders import Order, Status
from domain.sales.units import bundles, requested, stock
from domain.sales.units.ledger import Entry, Ledger, Source

# Platforms count in whole seconds.
_SECOND = timedelta(seconds=1)


def after_copy(
    before: OrderRecord, order: Order, now: datetime, unsent: Mapping[str, int]
) -> Ledger:
    """Return the ledger once `order` has replaced the copy that `before` has."""
    known, ledger = before.order, before.ledger
    if known:
        ledger = ledger.after_refunds(known, order)
        ledger = requested.after_change(ledger, known, order)
    if not before.imported and ledger.taken_back(order):
        # It was never imported, so an order that is opened again is one to ship.
        ledger = Ledger()
    is_return = order.refunded_in_full and _has_all_left(before)
    if is_return != ledger.refunded_after_shipping:
        ledger = ledger.model_copy(update={"refunded_after_shipping": is_return})
    others = known.confirmed_routed_away if known else None
    return ledger.with_platform_units(order, _left_at(before, order, now), unsent, others)


def enter(
    record: OrderRecord,
    source: Source,
    key: str,
    picked: Mapping[str, int],
    at: datetime,
    *,
    off_the_shelf: bool = True,
) -> OrderRecord:
    """Enter a shipment or a rejection, replacing its old entry. Empty `picked` withdraws it."""
    order, ledger = record.order, record.ledger
    entry = entry_for(record, source, key, picked, at)
    known = ledger.find(source, key)
    if known and known.lines == entry.lines:
        return record if known.at == at else replace(record, ledger=ledger.redated(known, at))
    ledger = ledger.without(source, key)
    if picked:
        ledger = ledger.with_entry(
            entry if off_the_shelf else entry.model_copy(update={"goods": {}})
        )
        if source is Source.REJECTION:
            ledger = requested.after_rejecting(ledger, Counter(entry.lines))
    if order:
        kept = Counter({line.line_id: line.kept for line in order.lines})
        ledger = ledger.less_platform_units((ledger.settled() - kept) & ledger.taken_back(order))
        ledger = ledger.with_platform_units(order, at)
    return stock.with_goods(replace(record, ledger=ledger))


def enter_refused(
    record: OrderRecord, key: str, asked: Mapping[str, int], at: datetime
) -> OrderRecord:
    """Enter a refused parcel's cancelled or refunded units, or all such if it named none.

    The order has given them back to the stock, and the parcel may have left all the same.
    """
    order, ledger = record.order, record.ledger
    if not order or ledger.find(Source.REFUSED, key):
        return record
    ordered = Counter(
        {x.line_id: x.quantity for x in order.lines if x.requires_shipping is not False}
    )
    others = Counter(record.elsewhere) + Counter(order.routed_away) + record.units.to_collect
    lost = (
        ordered
        - others
        - ledger.units(*Source)
        - bundles.with_parts(order.lines, record.units.left)
    )
    picked = +bundles.picks(order.lines, lost, record.products)
    entry = entry_for(record, Source.REFUSED, key, picked & Counter(asked or picked), at)
    return replace(record, ledger=ledger.with_entry(entry)) if entry.goods else record


def entry_for(
    record: OrderRecord, source: Source, key: str, picked: Mapping[str, int], at: datetime
) -> Entry:
    lines = bundles.with_parts(record.order.lines if record.order else (), picked)
    return Entry(source=source, key=key, at=at, lines=lines, goods=stock.goods_of(record, picked))


def _has_all_left(record: OrderRecord) -> bool:
    if record.status.closed:
        return record.status is Status.SHIPPED
    return bool(record.ledger.units(Source.SHIPMENT)) and not record.units.left


def _left_at(before: OrderRecord, order: Order, now: datetime) -> datetime:
    """Return the latest time at which the platform's units can have left.

    A time that is too late only sells too little. The last change of an order that is first seen
    long after it was placed is no shipment, so that is bounded as its reservation would have been.
    """
    latest = order.modified_at + _SECOND
    if before.observed_at is None:
        return min(now, latest, order.placed_at + stock.RESERVATION_LASTS)
    return min(now, latest) if latest > before.observed_at else now
