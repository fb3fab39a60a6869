"""Count the units of an order that is shipped on request, by line id.

The platform's requests still hold the units of a parcel or a rejection that it has yet to hear of.
"""

from collections import Counter

from domain.orders import Order
from domain.sales.requests import WITH_US, RequestState, units_in
from domain.sales.units.ledger import Ledger


def unreported(order: Order, ledger: Ledger) -> Counter[str]:
    """Return the units that have left since the requests were fetched, or are not reported."""
    return ledger.net_shipped() - Counter(order.shipped_when_fetched)


def open_in(order: Order, ledger: Ledger, *states: RequestState) -> Counter[str]:
    """Return the units of the requests in these states that have neither left nor been rejected."""
    return units_in(order.requests, *states) - unreported(order, ledger) - ledger.net_rejected()


def returned(order: Order, ledger: Ledger) -> Counter[str]:
    """Return the rejected units that the merchant has back, and has not requested again."""
    unshipped = Counter({x.line_id: x.kept - order.shipped_of(x) for x in order.lines})
    idle = unshipped - Counter(order.routed_away) - units_in(order.requests, *WITH_US)
    return idle & Counter(ledger.rejected_then_refunded)


def handed_back(known: Order, order: Order) -> Counter[str]:
    """Return the units of the requests that were returned between two copies."""
    ended = {each.id for each in order.requested(RequestState.RETURNED)}
    return units_in((each for each in known.requests if each.id in ended), *WITH_US)
