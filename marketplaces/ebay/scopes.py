"""List the scopes that each permission needs at eBay, and find out which a grant lacks."""

from collections.abc import Collection

from domain.connections.access import AccessProblem, Need, Permission
from domain.connections.tokens import Access
from domain.errors import AccessDenied
from marketplaces.ebay import budgets
from marketplaces.ebay.offers import Offers
from marketplaces.ebay.rest import Rest, lacks_scope, raise_if_failed
from marketplaces.ebay.settings import READING_SCOPES, SCOPE
from marketplaces.ebay.trading import Trading

_READING = ("getOrders, getOrder", "getUser", "The subscriptions for push")
NEEDS = (
    *(Need(None, scope, calls) for scope, calls in zip(READING_SCOPES, _READING, strict=True)),
    Need(Permission.SHIP, "sell.fulfillment", "createShippingFulfillment", is_probed=False),
    Need(
        Permission.INVENTORY,
        "sell.inventory",
        "getInventoryItems, getInventoryItem, getOffers, bulkUpdatePriceQuantity",
    ),
    Need(
        Permission.INVENTORY,
        SCOPE,
        "GetMyeBaySelling, GetUserPreferences, GetItem, ReviseInventoryStatus",
    ),
)


class Probes:
    def __init__(self, rest: Rest, offers: Offers, trading: Trading) -> None:
        self._rest, self._offers, self._trading = rest, offers, trading

    async def run(self, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
        url = self._rest.settings.url("/sell/fulfillment/v1/order")
        reply = await self._rest.as_seller(access, budgets.ORDERS, "GET", url, params={"limit": 1})
        if lacks_scope(reply):
            return [self._without_orders()]
        raise_if_failed(reply, may_quote=True)
        granted = access.channel.permissions
        if Permission.INVENTORY in wanted and (granted is None or Permission.INVENTORY in granted):
            try:
                await self._offers.try_reading(access)
                await self._trading.has_out_of_stock_control(access)
            except AccessDenied as error:
                message = f"{error} Send the seller a link that asks for `inventory`."
                return [
                    AccessProblem(
                        permission=Permission.INVENTORY, message=message, fixed_by="seller"
                    )
                ]
        return []

    def _without_orders(self) -> AccessProblem:
        lacks = f"The grant lacks the scope {READING_SCOPES[0]}."
        if any("sell.fulfillment" in scope for scope in self._rest.settings.scope_urls):
            message = f"{lacks} Send the seller a new link."
            return AccessProblem(permission=None, message=message, fixed_by="seller")
        message = f"{lacks} Add it to SOONER_EBAY__SCOPES, and then send the seller a new link."
        return AccessProblem(permission=None, message=message, fixed_by="you")
