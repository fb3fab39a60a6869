"""Work out what an order takes from each product's stock."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from domain.order_records import OrderRecord, SkipReason
from domain.orders import Delivery, Order
from domain.sales.units import bundles
from domain.sales.units.ledger import Entry, Source

# An order that has not become the user's by then gives its reservation up.
RESERVATION_LASTS = timedelta(days=14)
_WAITING = (
    *(SkipReason.ON_HOLD, SkipReason.CANCEL_REQUESTED, SkipReason.NOT_REQUESTED),
    *(SkipReason.BEING_FETCHED, SkipReason.BEING_ACCEPTED),
)


@dataclass(frozen=True, slots=True)
class Taken:
    """An order takes these units from stock, by product."""

    committed: Counter[str] = field(default_factory=Counter)
    reserved: Counter[str] = field(default_factory=Counter)
    # When the reservation ends by itself, if it does.
    lapses_at: datetime | None = None
    # By product and the time at which they left the shelf.
    gone: Counter[tuple[str, datetime]] = field(default_factory=Counter)


def taken(record: OrderRecord, now: datetime) -> Taken:
    gone = Counter[tuple[str, datetime]]()
    for entry in record.ledger.entries:
        gone.update({(product, entry.at): units for product, units in entry.goods.items()})
    order = record.order
    if order is None or not (record.products or record.rivals) or not _uses_stock(order):
        return Taken(gone=gone)
    units, lapses_at = record.units, _lapses_at(record, order)
    certain = Counter({id_: n for id_, n in units.to_ship.items() if id_ in record.products})
    reserved = goods_of(record, units.held + units.to_collect + (units.to_ship - certain))
    if order.payment_failed or (lapses_at and lapses_at <= now):
        reserved = Counter()
    return Taken(goods_of(record, certain), reserved, lapses_at if reserved else None, gone)


def goods_of(record: OrderRecord, picked: Mapping[str, int]) -> Counter[str]:
    """Return the units by product. A line that fits two products takes from both."""
    goods = Counter[str]()
    for line_id, units in picked.items():
        if parts := record.contains.get(line_id):
            goods.update({part.product: part.quantity * units for part in parts})
        elif product := record.products.get(line_id):
            goods[product] += units
        else:
            goods.update(dict.fromkeys(record.rivals.get(line_id, ()), units))
    return +goods


def with_goods(record: OrderRecord) -> OrderRecord:
    """Name the products of the units that the platform has as shipped, once they are matched."""
    order, entries = record.order, record.ledger.entries
    if order is None or not entries or not _uses_stock(order):
        return record

    def named(entry: Entry) -> Entry:
        if entry.source is not Source.PLATFORM or (entry.goods and record.imported):
            return entry
        # A parent's units that a child order repeats are the child's to count.
        repeated = Counter({} if order.parent_order_id else record.elsewhere)
        # A platform counts a bundle beside its parts, so the parts alone say what has left.
        whole = {line.line_id: line.quantity for line in order.lines}
        outer = {id_: whole[id_] for line in order.lines if (id_ := line.part_of)}
        ours = Counter(entry.lines) - Counter(entry.routed_away)
        units = dict(ours & (Counter(whole) - repeated)) | outer
        goods = goods_of(record, bundles.picks(order.lines, units, record.products))
        return entry.model_copy(update={"goods": dict(goods)})

    ledger = record.ledger.model_copy(update={"entries": tuple(map(named, entries))})
    return record if ledger == record.ledger else replace(record, ledger=ledger)


def _uses_stock(order: Order) -> bool:
    return not (order.test or order.shipped_by_platform or order.delivery is Delivery.NONE)


def _lapses_at(record: OrderRecord, order: Order) -> datetime | None:
    """Return when the reservation ends: never, if a paid order only awaits a hold or request."""
    is_waiting = record.skip_reason in _WAITING
    if record.imported or (is_waiting and order.paid and order.delivery is Delivery.SHIP):
        return None
    return order.placed_at + RESERVATION_LASTS
