"""Put each unit of an order in exactly one state.

The inputs are the platform's latest copy and the order's ledger. A unit that is in none of the
states of `Units` is void (cancelled, refunded or edited out before it left), or is not the user's.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from domain.orders import Caution, Delivery, Line, Order, Status
from domain.sales.requests import WITH_US, RequestState
from domain.sales.units import bundles, requested
from domain.sales.units.ledger import Source

if TYPE_CHECKING:
    from domain.order_records import OrderRecord


@dataclass(frozen=True, slots=True)
class Units:
    """Each field holds the units in one state, by line id."""

    to_ship: Counter[str]
    # They are the user's, or may become so, and are not to be picked now.
    held: Counter[str]
    # They would be to ship, if the order were imported.
    ready: Counter[str]
    shipped: Counter[str]
    rejected: Counter[str]
    # The buyer is to collect them, so they need no parcel and still leave the shelf.
    to_collect: Counter[str]
    # These two are among the held: nobody has asked for them, or the merchant wants them back.
    unrequested: Counter[str]
    to_cancel: Counter[str]

    @property
    def left(self) -> Counter[str]:
        """Return what a new shipment or rejection may take. A shipment waits through a hold."""
        return self.to_ship + self.held


def count(record: "OrderRecord") -> Units:
    order, ledger = record.order, record.ledger
    left = ready = held = to_collect = nothing = Counter[str]()
    if order and not (record.status.closed or order.shipped_by_platform):
        left, to_collect = _left(record, order)
        to_collect = _of(record, order, to_collect, may_be_ours=True)
    if order and left:
        free = _free(record, order, left)
        # A line that fits two products is the user's, and nobody can say what to pick.
        ready = _of(record, order, free, may_be_ours=False)
        rest = left - bundles.with_parts(order.lines, ready)
        held = _of(record, order, rest, may_be_ours=True)
    units = Units(
        to_ship=ready if record.imported else nothing,
        held=held if record.imported else held + ready,
        ready=ready,
        shipped=ledger.shipped(),
        rejected=ledger.units(Source.REJECTION),
        to_collect=to_collect,
        unrequested=nothing,
        to_cancel=nothing,
    )
    if not (order and order.by_request):
        return units
    ordered = Counter({line.line_id: line.quantity for line in order.lines})
    return replace(
        units,
        # A rejected unit that the merchant requests again is asked for anew.
        rejected=units.rejected & (ordered - units.shipped - units.left),
        unrequested=units.left - requested.open_in(order, ledger, *WITH_US),
        to_cancel=units.left & requested.open_in(order, ledger, RequestState.CANCEL_REQUESTED),
    )


def is_uncounted(record: "OrderRecord", order: Order, line: Line) -> bool:
    """Return whether somebody else has shipped a part of the line, and nobody can say how much."""
    if line.quantity_shipped is not None or Caution.PARTLY_SHIPPED_LINE not in order.oddities:
        return False
    return not record.ledger.units(Source.SHIPMENT)[line.line_id]


def _left(record: "OrderRecord", order: Order) -> tuple[Counter[str], Counter[str]]:
    """Return the units that the buyer still waits for: in a parcel, and over the counter."""
    settled, delivery = record.ledger.settled(), order.delivery
    if order.by_request:
        settled += requested.returned(order, record.ledger)
    left, to_collect = Counter[str](), Counter[str]()
    for line in order.lines if delivery is not Delivery.NONE else ():
        if line.requires_shipping is False:
            continue
        id_ = line.line_id
        # The first edition recorded only what was to be shipped.
        ordered = line.quantity_to_ship if order.edition == 1 else line.kept
        units = min(ordered, line.quantity - record.elsewhere.get(id_, 0)) - settled[id_]
        units -= order.routed_away.get(id_, 0)
        collected = units if delivery is Delivery.PICKUP else order.collected.get(id_, 0)
        to_collect[id_] = min(units, collected)
        left[id_] = units - to_collect[id_]
    return +left, +to_collect


def _free(record: "OrderRecord", order: Order, left: Counter[str]) -> Counter[str]:
    """Return those of the units left that nothing holds back."""
    if record.status is not Status.OPEN or not (order.paid or order.pays_later):
        return Counter()
    if order.by_request:
        return left & requested.open_in(order, record.ledger, RequestState.ACCEPTED)
    rejected, free = record.ledger.net_rejected(), Counter[str]()
    for line in order.lines:
        id_ = line.line_id
        if left[id_] and not is_uncounted(record, order, line):
            # A shop puts rejected units on hold, and `left` already excludes them.
            on_hold = max(0, (line.quantity_held or 0) - rejected[id_])
            unheld = line.quantity_to_ship - order.collected.get(id_, 0)
            free[id_] = min(unheld, left[id_] - on_hold)
    return +free


def _of(
    record: "OrderRecord", order: Order, units: Counter[str], *, may_be_ours: bool
) -> Counter[str]:
    """Return the user's share of these units, with each bundle or its parts, and never both."""
    if not units:
        return units
    picked = bundles.picks(order.lines, units, record.products)
    if not record.portfolio_only:
        return +picked
    ours = record.products.keys() | (record.rivals.keys() if may_be_ours else set())
    return Counter({id_: n for id_, n in picked.items() if n and id_ in ours})
