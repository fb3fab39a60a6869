"""Answer the search box."""

from fastapi import Request, Response

from db.reporting import listings, lookups, why
from db.reporting.lookups import Matches
from db.sales import order_search
from domain.order_records import OrderRecord
from domain.reporting.searching import folded, order_name
from domain.values import OptionalName
from network.urls import order_path, path
from web.context import Now, Sooner
from web.dashboard.rendering import go_to, page_router, render

router = page_router()

_SHOWN = 20
# No two shops count this far, so an id of this length is the platform's own.
_UNIQUE_FROM_DIGITS = 10


@router.get("/search")
async def search(request: Request, sooner: Sooner, now: Now, q: OptionalName = None) -> Response:
    if q is None:
        return go_to("/")
    async with sooner.db.transaction() as tx:
        found = await lookups.search(tx, q)
        orders = await listings.of_orders(tx, [order_search.fitting(q)], 1, _SHOWN)
        if place := _sole_place(q, found, orders.total):
            return go_to(place)
        healths = await sooner.checkup.healths(tx, now)
        channels = await listings.of_channels(tx, healths, 1, _SHOWN, keys=found.channel_keys)
        products = await lookups.products_called(tx, q)
        is_known = found.exact or orders.total or products
        return render(
            request,
            "search",
            found=found,
            orders=orders,
            channels=channels,
            products=products,
            unseen=None if is_known else await why.explain(tx, q, None, sooner.polling, now),
            unsearched=await order_search.count_termless(tx),
        )


def _sole_place(words: str, found: Matches, orders: int) -> str | None:
    """Return the sole match's page. A number, buyer or partial name may mislead, so gets none."""
    if orders:
        is_sole = orders == 1 and not (found.channels or found.monitors or found.endpoints)
        named = [order for order in found.orders if is_sole and _is_own_name(words, order)]
        return order_path(named[0].channel, named[0].platform_order_id) if named else None
    theirs = {c.customer for c in found.channels if folded(c.customer) == folded(words)}
    others = [c for c in found.channels if c.customer not in theirs]
    places = [
        *(path("customer", name=name) for name in theirs),
        *(path("channels", channel.key) for channel in others),
        *(path("monitors", key) for key in found.monitors),
        *(path("endpoints", key) for key in found.endpoints),
    ]
    return places[0] if len(places) == 1 and not words.lstrip("#").isdigit() else None


def _is_own_name(words: str, order: OrderRecord) -> bool:
    words = order_name(words)
    is_id = words == order.platform_order_id and len(words) >= _UNIQUE_FROM_DIGITS
    return is_id or words == order.key
