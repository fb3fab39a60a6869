"""Read a WooCommerce shop's orders, as lists for a poll or a reconciliation, or singly by id.

An order that is deleted permanently is in no list, and some versions do not date a move to the
trash. If its webhook is lost too, only the reconciliation's fetch by id finds that out.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable, ReplyTooLarge
from domain.orders import Sighting
from domain.polling.polls import Backlog, OrderPage
from domain.shops.reconciliation import Scan
from domain.values import Record
from marketplaces.fields import Incidental, at
from marketplaces.paging import Pages
from marketplaces.woocommerce.orders import (
    FULFILLMENTS,
    lacks_fulfillments,
    lacks_refunded_lines,
    read_order,
)
from marketplaces.woocommerce.rest import (
    CALL_BUDGET,
    MAX_PAGES,
    PAGE_SIZE,
    ListPage,
    NoSuchStatus,
    Rest,
    latest_time,
)
from marketplaces.woocommerce.settings import WooCommerceSettings
from marketplaces.woocommerce.shapes import Gmt
from marketplaces.woocommerce.tracking import fulfillments_of

# An order that changes while its page is built keeps its place there, but shows its new time. So
# the next page starts from the earliest time among this many orders at the page's end.
_STEP_BACK = 10
# This is the size of a page for a shop whose orders are too large for the usual one.
_SMALL_PAGE = 20
_SECOND = timedelta(seconds=1)
# WordPress reads a time bound in the site's own zone, even with `dates_are_gmt`. That leaves it
# unchanged, unless the spring clock change skips that time of day. Then it moves on by this much.
_CLOCK_CHANGE = timedelta(hours=1)


class _Place(Record):
    """A place in a list is a time of change, since an offset skips an order if another changes."""

    status: str
    after: datetime | None = None
    # This exceeds 1 only after a page whose times do not advance the bound, such as an empty one.
    page: int = 1
    # The next page by offset, as a fallback in case a clock change has moved this bound.
    by_offset: "_Place | None" = None
    size: int = PAGE_SIZE

    def query(self) -> dict[str, object]:
        return {"status": self.status, "orderby": "modified", "order": "asc"} | _within(self.after)

    def left_after(self, page: ListPage) -> list["_Part"]:
        detour = [self.by_offset] if self.by_offset and self._has_moved(page) else []
        return [*detour, *self._following(page)]

    def _has_moved(self, page: ListPage) -> bool:
        """Detect a moved bound: the page should begin with orders that ended the one before."""
        first = _times(page.items[:1])
        return not (first and self.after and first[0] <= self.after + _CLOCK_CHANGE / 2)

    def _following(self, page: ListPage) -> list["_Part"]:
        if page.is_last:
            return []
        times = _times(page.items[-_STEP_BACK:])
        same: dict[str, Any] = {"status": self.status, "size": self.size}
        by_offset = _Place(**same, after=self.after, page=self.page + 1)
        # The bound leaves out its own second.
        if not times or (self.after and min(times) <= self.after):
            return [by_offset]
        if self.after and min(times) <= self.after + _SECOND:
            crowded = _CrowdedSecond(**same, at=min(times))
            return [crowded, _Place(**same, after=crowded.at)]
        return [_Place(**same, after=min(times) - _SECOND, by_offset=by_offset)]


class _CrowdedSecond(Record):
    """A whole page of orders changed in this second, so only offsets can page through them.

    Orders can only leave it, which moves the rest to earlier pages. So it is read backwards.
    """

    status: str
    at: datetime
    page: int = 1
    counted: bool = False
    size: int = PAGE_SIZE

    def query(self) -> dict[str, object]:
        bounds = _within(self.at - _SECOND, self.at + _SECOND)
        return {"status": self.status, "orderby": "id", "order": "asc"} | bounds

    def left_after(self, page: ListPage) -> list["_Part"]:
        if not self.counted and page.is_last:
            return []
        following = self.page - 1 if self.counted else page.pages
        return [self.model_copy(update={"page": following, "counted": True})] if following else []


def _within(after: datetime | None, before: datetime | None = None) -> dict[str, object]:
    """Build time bounds with no zone: a shop before 11.3 shifts one that has any, even Z."""
    bounds = {"modified_after": after, "modified_before": before}
    query = {name: f"{t.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" for name, t in bounds.items() if t}
    return {**query, "dates_are_gmt": "true"}


class _Dated(BaseModel):
    modified_at: Incidental[Gmt] = at("date_modified_gmt", default=None)


def _times(items: Sequence[dict[str, Any]]) -> list[datetime]:
    return [time for item in items if (time := _Dated(**item).modified_at)]


_Part = _Place | _CrowdedSecond


class _Cursor(Record):
    # The lists that are left to read. The first may be partly read.
    places: Sequence[_Part]


def _changed(since: datetime) -> list[_Part]:
    """Start two lists of changed orders, since `any` omits the trash even if both are asked for."""
    return [_Place(status=status, after=since - _CLOCK_CHANGE) for status in ("any", "trash")]


class OrderLists:
    backlog = Backlog.PLACED_EARLIER

    def __init__(self, rest: Rest, settings: WooCommerceSettings) -> None:
        self._rest, self._settings = rest, settings

    def calls_per_day(self, polls_per_day: float) -> dict[str, float]:
        return {CALL_BUDGET: 2 * polls_per_day}

    async def pages(
        self, access: Access, changed_since: datetime | None
    ) -> AsyncIterator[OrderPage]:
        overlap = timedelta(seconds=self._settings.overlap_seconds)
        places = _changed(changed_since - overlap) if changed_since else self._to_ship()
        as_of, left_out = None, []
        pages = Pages("The shop's list of orders", MAX_PAGES)
        while True:
            page, places = await self._step(access, places)
            as_of = as_of or page.reply.as_of
            sightings, failures = await self._sightings(access, page)
            left_out += failures
            yield OrderPage(sightings, as_of)
            if not pages.go_on(bool(places)):
                break
        # Raise only now, so that the other orders are stored but the cursor does not advance.
        if left_out:
            raise left_out[0]

    async def scan(self, access: Access, since: datetime, cursor: str | None) -> Scan[Sighting]:
        begun = cursor and _Cursor.model_validate_json(cursor).places
        page, places = await self._step(access, begun or [*_changed(since), *self._to_ship()])
        cursor = _Cursor(places=places).model_dump_json() if places else None
        sightings, failures = await self._sightings(access, page)
        return Scan(sightings, cursor, unreadable=len(failures))

    async def one(self, access: Access, id_: str) -> Sighting | None:
        if not id_.isdecimal():
            return None
        payload, reply = await self._rest.one(access, "orders", id_)
        if payload is None:
            gone_at = latest_time(reply)
            return Sighting(
                platform_order_id=id_, observed_at=gone_at, raw=lambda: b"{}", removed=True
            )
        return await self._sighting(access, payload, reply.asked_at)

    def _to_ship(self) -> list[_Part]:
        """Start one list for each status, since one unknown status fails a whole request."""
        return [_Place(status=s) for s in (*self._settings.plugins_to_ship(), "processing")]

    async def _step(self, access: Access, places: Sequence[_Part]) -> tuple[ListPage, list[_Part]]:
        place, *later = places
        try:
            page = await self._rest.page(
                access, "orders", place.page, per_page=place.size, **place.query()
            )
        except ReplyTooLarge:
            if place.size == _SMALL_PAGE:
                raise
            anew = place.model_dump(exclude={"page", "counted"}) | {"size": _SMALL_PAGE}
            return await self._step(access, [type(place)(**anew), *later])
        except NoSuchStatus:
            if not later or place.status not in self._settings.plugins_to_ship():
                raise
            return await self._step(access, later)
        return page, [*place.left_after(page), *later]

    async def _sightings(
        self, access: Access, page: ListPage
    ) -> tuple[list[Sighting], list[PlatformUnavailable]]:
        """Return the orders that could be read in full, and an error for each of the others."""
        sightings, failures = [], []
        for item in page.items:
            try:
                sightings.append(await self._sighting(access, item, page.reply.asked_at))
            except PlatformUnavailable as error:
                if error.retry_after_seconds:
                    raise
                failures.append(
                    PlatformUnavailable(f"Order {item['id']}'s refunds or parcels: {error}")
                )
        return sightings, failures

    async def _sighting(
        self, access: Access, payload: dict[str, Any], asked_at: datetime
    ) -> Sighting:
        sighting = read_order(payload, asked_at, self._settings)
        if not sighting.incomplete:
            return sighting
        id_, whole = sighting.platform_order_id, dict(payload)
        if lacks_fulfillments(sighting):
            # If the shop has since switched fulfillments off, the order is held with a caution.
            listed = await fulfillments_of(self._rest, access, id_)
            whole[FULFILLMENTS] = listed and [each.model_dump(mode="json") for each in listed]
        try:
            if payload.get("refunds"):
                whole["refunds"] = await self._rest.every(access, f"orders/{id_}/refunds")
        except PlatformUnavailable as error:
            # An order with nothing to ship must be reported even without its refund counts.
            if error.retry_after_seconds or lacks_refunded_lines(payload, self._settings):
                raise
        return replace(read_order(whole, asked_at, self._settings), incomplete=False)
