"""Count the units of an order that is shipped on request, by line id.

The platform's requests still hold the units of a parcel or a rejection that it has yet to hear of.
"""

from collections import Counter

from domain.orders import Order
from domain.sales.requests import WITH_US, RequestState, units_in
from domain.sales.units.ledger import Ledger, total


def unreported(order: Order, ledger: Ledger) -> Counter[str]:
    """Return the units that have left since the requests were fetched, or are not reported."""
    unshown = ledger.net_shipped() - Counter(order.shipped_when_fetched)
    return unshown - Counter(ledger.unfulfilled_again)


def open_in(order: Order, ledger: Ledger, *states: RequestState) -> Counter[str]:
    """Return the units of the requests in these states that have neither left nor been rejected."""
    return units_in(order.requests, *states) - unreported(order, ledger) - ledger.net_rejected()


def returned(order: Order, ledger: Ledger) -> Counter[str]:
    """Return the rejected units that the merchant has back, and has not requested again."""
    unshipped = Counter({x.line_id: x.kept - order.shipped_of(x) for x in order.lines})
    idle = unshipped - Counter(order.routed_away) - units_in(order.requests, *WITH_US)
    return idle & Counter(ledger.rejected_then_refunded)


def last_offered(order: Order, ledger: Ledger, unrequested: Counter[str]) -> Counter[str]:
    """Return those of the unrequested units that the user may have packed, as they were offered."""
    return unrequested & (Counter(ledger.recalled) - unreported(order, ledger))


def after_change(ledger: Ledger, known: Order, order: Order) -> Ledger:
    """Return the ledger once the requests of `known` have become those of `order`."""
    if not order.by_request:
        return ledger
    ended = {each.id for each in order.requested(RequestState.RETURNED)}
    back = units_in((each for each in known.requests if each.id in ended), *WITH_US)
    recalled = Counter(ledger.recalled) + (back - ledger.net_rejected() - unreported(known, ledger))
    kept = units_in(known.requests, *WITH_US) - back
    recalled -= units_in(order.requests, *WITH_US) - kept
    ledger = ledger.after_handing_back(back).model_copy(update={"recalled": dict(recalled)})
    return _after_cancelled_fulfillments(ledger, known, order)


def after_rejecting(ledger: Ledger, units: Counter[str]) -> Ledger:
    """Count a rejection as heard if the merchant has its units back, so they can request anew."""
    heard = units & Counter(ledger.recalled)
    left = {"recalled": dict(Counter(ledger.recalled) - heard)}
    return ledger.after_handing_back(heard).model_copy(update=left) if heard else ledger


def _after_cancelled_fulfillments(ledger: Ledger, known: Order, order: Order) -> Ledger:
    shown = Counter(order.shipped_when_fetched)
    refunded = Counter({x.line_id: x.kept for x in known.lines})
    refunded -= Counter({x.line_id: x.kept for x in order.lines})
    undone = Counter(known.shipped_when_fetched) - shown - refunded
    # Another location's parcel took nothing of the user's, so it is simply forgotten.
    others = undone & total(Counter(e.routed_away) & Counter(e.lines) for e in ledger.entries)
    ledger = ledger.less_platform_units(others)
    again = (Counter(ledger.unfulfilled_again) + undone - others) & (ledger.net_shipped() - shown)
    return ledger.model_copy(update={"unfulfilled_again": dict(again)})
