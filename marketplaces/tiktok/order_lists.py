"""Read a TikTok shop's orders, as lists for a poll or a reconciliation, or singly by id."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from domain.orders import Sighting
from domain.polling.polls import Backlog, OrderPage
from domain.shops.reconciliation import Scan
from marketplaces.paging import Pages
from marketplaces.tiktok.api import Answer, Api
from marketplaces.tiktok.orders import TO_SHIP, read_order
from marketplaces.tiktok.replies import CALL_BUDGET, ApiError, shaped

NO_SUCH_ORDER = 21008111
_PAGE_SIZE = 100
_MAX_PAGES = 2000
_Filter = dict[str, Any]
# The statuses are in the sequence that an order follows, so that none slips between two lists.
_OPEN: list[_Filter] = [{"order_status": status} for status in ("ON_HOLD", *TO_SHIP)]
# It is not known whether a request to cancel counts as a change to its order.
# The same goes for a new address, which only its webhook or a list of open orders would then show.
_ASKED_TO_CANCEL: list[_Filter] = [
    {"order_status": status, "is_buyer_request_cancel": True} for status in TO_SHIP
]


class _Page(BaseModel):
    orders: list[Any] | None = None
    # How a list ends is not documented. An empty or absent token is taken for its end.
    next_page_token: str | None = None
    total_count: int | None = None


class OrderLists:
    backlog = Backlog.PLACED_EARLIER

    def __init__(self, api: Api) -> None:
        self._api = api

    def calls_per_day(self, polls_per_day: float) -> dict[str, float]:
        return {CALL_BUDGET: (1 + len(_ASKED_TO_CANCEL)) * polls_per_day}

    async def pages(
        self, access: Access, changed_since: datetime | None
    ) -> AsyncIterator[OrderPage]:
        as_of, missing = None, 0
        lists = [self._changed(changed_since), *_ASKED_TO_CANCEL] if changed_since else _OPEN
        for wanted in lists:
            seen, counted = set[str](), 0
            async for page, answer in self._read_through(access, wanted):
                as_of, sightings = as_of or answer.as_of, _sightings(page, answer)
                seen.update(sighting.platform_order_id for sighting in sightings)
                # Keep the highest count: an order that leaves the list can make us skip another.
                counted = max(counted, page.total_count or 0)
                if not page.next_page_token:
                    missing += max(0, counted - len(seen))
                yield OrderPage(sightings, as_of, missing=missing)

    async def scan(self, access: Access, since: datetime, cursor: str | None) -> Scan[Sighting]:
        """Read a page of orders. The cursor is a list's index, then TikTok's page token."""
        lists = [self._changed(since), *_OPEN]
        place, _, token = (cursor or "0 ").partition(" ")
        page, answer = await self._page(access, lists[int(place)], token)
        following = int(place) + (not page.next_page_token)
        cursor = f"{following} {page.next_page_token or ''}" if following < len(lists) else None
        return Scan(_sightings(page, answer), cursor)

    async def one(self, access: Access, id_: str) -> Sighting | None:
        found = await self.payload(access, id_)
        return read_order(*found) if found else None

    async def payload(self, access: Access, id_: str) -> tuple[Any, datetime] | None:
        """Return an order's payload and when it was asked for, or None if there is none."""
        try:
            answer = await self._api.ask(access, "GET", "/order/202507/orders", {"ids": id_})
        except ApiError as error:
            if error.code == NO_SUCH_ORDER:
                return None
            raise
        if (orders := shaped(_Page, answer.data).orders) is None:
            raise PlatformUnavailable("TikTok answered code 0, but with no list of orders.")
        its = (o for o in orders if isinstance(o, dict) and str(o.get("id")) == id_)
        return next(((order, answer.asked_at) for order in its), None)

    def _changed(self, since: datetime) -> _Filter:
        return {"update_time_ge": int(since.timestamp() - self._api.settings.overlap_seconds)}

    async def _read_through(
        self, access: Access, wanted: _Filter
    ) -> AsyncIterator[tuple[_Page, Answer]]:
        token, pages = "", Pages("TikTok's list of orders", _MAX_PAGES)
        while True:
            page, answer = await self._page(access, wanted, token)
            yield page, answer
            if not pages.go_on(token := page.next_page_token or ""):
                return

    async def _page(self, access: Access, wanted: _Filter, token: str) -> tuple[_Page, Answer]:
        # Newest first: an order that changes meanwhile then pushes the rest back, and they are read
        # twice. Oldest first would pull them forward, and one could be skipped.
        query = {"page_size": str(_PAGE_SIZE), "sort_field": "update_time", "sort_order": "DESC"}
        query |= {"page_token": token} if token else {}
        answer = await self._api.ask(access, "POST", "/order/202309/orders/search", query, wanted)
        page = shaped(_Page, answer.data)
        if page.orders is None and page.total_count is None:
            raise PlatformUnavailable("TikTok answered code 0, but with no list of orders.")
        return page, answer


def _sightings(page: _Page, answer: Answer) -> list[Sighting]:
    return [read_order(order, answer.asked_at) for order in page.orders or ()]
