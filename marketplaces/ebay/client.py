"""Read a seller's orders with the Fulfillment API's getOrders."""

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from domain.connections.tokens import Access
from domain.errors import AccessRevoked, PlatformUnavailable
from domain.orders import Caution, Sighting
from domain.polling.polls import Backlog, OrderPage
from domain.sales.units.ledger import total
from domain.values import DAY_SECONDS
from marketplaces.ebay import budgets, one_order
from marketplaces.ebay.orders import read_order, seller_of
from marketplaces.ebay.rest import Rest, lacks_scope, raise_if_failed
from marketplaces.ebay.tokens import EXPIRY_MARGIN_SECONDS, TOKEN_LIFETIME_SECONDS
from marketplaces.http import Reply
from marketplaces.paging import Pages

# Each pass over a list has its own page size, so that the page boundaries differ.
_PAGE_SIZES = (200, 191, 181, 173)
_MAX_PAGES = 500
# Without it, `total` lacks the tax that eBay collects.
_WITH_TAX = {"fieldGroups": "TAX_BREAKDOWN"}
_UNFULFILLED = "orderfulfillmentstatus:{NOT_STARTED|IN_PROGRESS}"
# eBay refuses a range of over two years.
_FURTHEST_REACH = timedelta(days=720)


class EbayOrders:
    backlog = Backlog.FIRST_POLL

    def __init__(self, rest: Rest) -> None:
        self._rest, self._settings = rest, rest.settings

    def calls_per_day(self, polls_per_day: float) -> dict[str, float]:
        # An upper bound: a token is replaced only by a poll that finds it expired.
        tokens_per_day = DAY_SECONDS / (TOKEN_LIFETIME_SECONDS - EXPIRY_MARGIN_SECONDS)
        return {
            budgets.ORDERS: polls_per_day,
            budgets.REFRESHES: min(polls_per_day, tokens_per_day),
        }

    async def pages(
        self, access: Access, changed_since: datetime | None
    ) -> AsyncIterator[OrderPage]:
        """Yield the pages of changed orders, or of unfulfilled ones if no time is given.

        Offsets index a live list in no promised order, so an order can slip between pages. The sign
        of that is fewer distinct orders than eBay's `total`. The list is then read again, until the
        count is met or a whole pass finds nothing new. Orders also leave the unfulfilled list, and
        one that has left can make up the count, so that list is read twice. eBay also counts an
        order that it could not load, which is reported as missing.
        """
        criterion = self._criterion(changed_since)
        as_of = None
        seen: set[str] = set()
        expected = 0
        for reading, size in enumerate(_PAGE_SIZES):
            known, pages, listed = len(seen), 0, set[str]()
            async for reply in self._read_through(access, criterion, size):
                as_of = as_of or reply.as_of
                sightings = [await self._sighting(access, each, reply) for each in _orders(reply)]
                listed.update(sighting.platform_order_id for sighting in sightings)
                seen.update(sighting.platform_order_id for sighting in sightings)
                expected = max(expected, _total(reply))
                pages += 1
                # An order that left the list before it was reached is not missing.
                missing = max(0, min(expected - len(seen), _total(reply) - len(listed)))
                yield OrderPage(sightings, as_of, seller_of(_orders(reply)), missing)
            counted = len(seen) >= expected and (reading > 0 or criterion != _UNFULFILLED)
            if pages == 1 or counted or len(seen) == known:
                return
        raise PlatformUnavailable("eBay's list of orders kept changing while it was read.")

    async def one(self, access: Access, id_: str) -> Sighting | None:
        reply = await one_order.get(self._rest, access, id_, params=_WITH_TAX)
        return await self._sighting(access, reply.body, reply) if reply else None

    async def _sighting(self, access: Access, payload: object, reply: Reply) -> Sighting:
        """Read an order, and fetch its parcels to count the units of a partly shipped line."""
        sighting = read_order(payload, reply.asked_at)
        if (order := sighting.order) and Caution.PARTLY_SHIPPED_LINE in order.oddities:
            # Without the parcels the line is held with a caution, and the other orders go on.
            with suppress(PlatformUnavailable):
                parcels = await one_order.parcels(self._rest, access, order)
                if packed := total(parcel.lines or {} for parcel in parcels):
                    return read_order(payload, reply.asked_at, packed)
        return sighting

    def _criterion(self, changed_since: datetime | None) -> str:
        if changed_since is None:
            return _UNFULFILLED
        start = changed_since - timedelta(seconds=self._settings.overlap_seconds)
        start = max(start, datetime.now(UTC) - _FURTHEST_REACH).astimezone(UTC)
        # The end stays open, since eBay refuses one that is in the future by its own clock.
        return f"lastmodifieddate:[{start:%Y-%m-%dT%H:%M:%S}.000Z..]"

    async def _read_through(
        self, access: Access, criterion: str, size: int
    ) -> AsyncIterator[Reply]:
        query = {"filter": criterion, **_WITH_TAX, "limit": str(size)}
        offset, pages = 0, Pages("eBay's list of orders", _MAX_PAGES)
        while True:
            # The `next` link is not followed: a token goes to the configured host and no other.
            reply = await self._get(access, query | {"offset": str(offset)})
            offset += len(_orders(reply))
            linked = reply.body.get("next")
            if linked and not _orders(reply):
                raise PlatformUnavailable("eBay sent an empty page before the end of the list.")
            yield reply
            if not pages.go_on(bool(linked or (_orders(reply) and _total(reply) > offset))):
                return

    async def _get(self, access: Access, query: dict[str, str]) -> Reply:
        url = self._settings.url("/sell/fulfillment/v1/order")
        reply = await self._rest.as_seller(access, budgets.ORDERS, "GET", url, params=query)
        _raise_unless_listing(reply)
        return reply


def _raise_unless_listing(reply: Reply) -> None:
    if lacks_scope(reply):
        raise AccessRevoked(
            "The seller's grant does not cover orders (eBay error 1100). "
            "The seller must connect the account again."
        )
    raise_if_failed(reply, may_quote=True)
    # The specification requires no field, so a total of 0 without `orders` is an empty list.
    if not (isinstance(reply.body.get("orders"), list) or reply.body.get("total") == 0):
        raise PlatformUnavailable(f"eBay answered {reply.status}, but not with a list of orders.")


def _orders(reply: Reply) -> list[object]:
    orders = reply.body.get("orders")
    return orders if isinstance(orders, list) else []


def _total(reply: Reply) -> int:
    total = reply.body.get("total")
    return total if isinstance(total, int) else 0
