"""Every change of a listing's state. The database only loads listings, and saves what comes back.

A listing holds what it should show and what it last showed, and the work is the difference. It is
marked `unsure` before each write, and only a clear result lifts that. So no crash, lost reply or
late write leaves it at the wrong number.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from domain.connections.portfolio import Match
from domain.inventory import levels
from domain.inventory.levels import Urgency
from domain.inventory.records import InventoryReason, Result, Syncing

# What one sale adds to a listing's likelihood, which is in orders a day, and what a reading keeps.
_SALE_WEIGHT = 0.1
_KEPT_A_READING = 0.9


class ListingRow(NamedTuple):
    channel: str
    id: str
    product: str | None = None
    # For a pack or a kit, the units of each product in it.
    contains: dict[str, int] | None = None
    ambiguous: bool = False
    live: bool = False
    should_show: int | None = None
    # While it is unsure, the most that it may show.
    shows: int | None = None
    unsure: bool = False
    # Counts the shop's own changes, so that one during a write is not forgotten at its end.
    sales: int = 0
    likelihood: float = 0
    refusal: InventoryReason | None = None
    detail: str | None = None
    # The calls in a row that had it in their batch, and failed.
    failures: int = 0
    # Then its refusal is lifted, and it is set again whatever it is thought to show.
    again_at: datetime | None = None
    # Since when it has shown another number than it should.
    since: datetime | None = None
    shown_at: datetime | None = None
    # Its latest sale or write. A reading that began earlier may have an older number.
    touched_at: datetime | None = None
    # When its number was last found to have moved by itself, perhaps by a sale that is unheard of.
    moved_at: datetime | None = None
    # The day on which `revisions` were made, where the platform limits them.
    revised_on: datetime | None = None
    revisions: int = 0

    @property
    def parts(self) -> dict[str, int]:
        """Return the units of each product that one unit of the listing takes."""
        return self.contains or ({self.product: 1} if self.product else {})

    @property
    def urgency(self) -> Urgency:
        return levels.urgency(self.should_show or 0, self.shows)

    def without_rising(self, number: int | None) -> int | None:
        """Return at most what it shows. While that is unknown, only a 0 is sure to be no rise."""
        if not number:
            return number
        return None if self.unsure or self.shows is None else min(number, self.shows)

    def revisions_on(self, day: datetime) -> int:
        return self.revisions if self.revised_on == day else 0


def read(
    it: ListingRow, shows: int | None, likelihood: float, began: datetime, now: datetime
) -> ListingRow:
    """A reading of the whole shop, which began then, has found it."""
    it = it._replace(
        refusal=None, detail=None, likelihood=max(likelihood, it.likelihood * _KEPT_A_READING)
    )
    if it.touched_at and it.touched_at >= began:
        return it
    moved_at = it.moved_at if shows == it.shows else now
    return _changed(it, now, shows=shows, unsure=False, moved_at=moved_at)


def matched(it: ListingRow, match: Match, *, live: bool) -> ListingRow:
    """It has been matched again. One that fits two products is listed under the first."""
    return it._replace(
        product=match.products[0] if match.products else None,
        contains={part.product: part.quantity for part in match.contains} or None,
        ambiguous=len(match.products) > 1,
        live=live,
        # Its time in shadow is no wait.
        since=it.since if it.live else None,
    )


def counted(it: ListingRow, should_show: int | None, at: datetime) -> ListingRow:
    """Its number has been worked out. What the platform said of another number no longer holds."""
    if should_show == it.should_show:
        return _changed(it, at)
    since = at if should_show == 0 else it.since
    return _changed(it, at, should_show=should_show, refusal=None, failures=0, since=since)


def moved(it: ListingRow, now: datetime, *, by_sale: bool) -> ListingRow:
    """The shop has changed its number: for a sale, a cancellation, a refund or an edit."""
    return _changed(
        it,
        now,
        unsure=True,
        sales=it.sales + 1,
        touched_at=now,
        moved_at=now,
        likelihood=it.likelihood + _SALE_WEIGHT * by_sale,
    )


def begun(it: ListingRow, landed_by: datetime, day: datetime | None, now: datetime) -> ListingRow:
    """A write is about to be made, and may land until then even if its reply is lost."""
    return it._replace(
        shows=max(it.shows or 0, it.should_show or 0),
        unsure=True,
        again_at=max(it.again_at or landed_by, landed_by),
        touched_at=now,
        revised_on=day,
        revisions=it.revisions_on(day) + 1 if day else 0,
    )


def ended(
    it: ListingRow, was: ListingRow, result: Result, syncing: Syncing, now: datetime
) -> ListingRow:
    """A call has come to a clear result. `was` is the listing as the call found it."""
    is_known = result.shows is not None
    it = _changed(
        it,
        now,
        shows=result.shows if is_known else was.shows,
        unsure=(was.unsure and not is_known) or it.sales != was.sales,
        failures=0 if is_known else it.failures,
        # An earlier write may still be on its way.
        again_at=was.again_at,
        shown_at=now if is_known and result.shows == it.should_show else it.shown_at,
        touched_at=now,
        moved_at=now if result.has_moved else it.moved_at,
    )
    if result.refusal and it.should_show == was.should_show:
        return refused(
            it, result.refusal, now + _retry_delay(result.refusal, syncing), result.detail
        )
    return it


def failed(
    it: ListingRow, detail: str, syncing: Syncing, now: datetime, *, alone: bool
) -> ListingRow:
    """A call has failed. A listing that keeps failing by itself stands aside for the others."""
    it = it._replace(failures=it.failures + 1)
    if not alone:
        return it
    return refused(it, InventoryReason.FAILING, now + syncing.retry_delay(it.failures), detail)


def refused(
    it: ListingRow, refusal: InventoryReason, until: datetime, detail: str | None = None
) -> ListingRow:
    """It is also tried again as soon as its number changes, or its shop is read."""
    return it._replace(refusal=refusal, detail=detail, again_at=max(it.again_at or until, until))


def refused_with_its_shop(
    it: ListingRow, refusal: InventoryReason, syncing: Syncing, now: datetime
) -> ListingRow:
    return refused(it, refusal, now + _retry_delay(refusal, syncing))


def retried(it: ListingRow, now: datetime) -> ListingRow:
    """Its refusal has run out, or a write whose reply was lost would have landed by now."""
    lifted: dict[str, Any] = {"again_at": None, "refusal": None, "detail": None}
    return _changed(it, now, unsure=True, moved_at=now, **lifted)


def _retry_delay(refusal: InventoryReason, syncing: Syncing) -> timedelta:
    soon = {
        InventoryReason.JUST_CHANGED: syncing.sale_news_seconds,
        InventoryReason.CHANNEL_STOPPED: 300,
    }
    return timedelta(
        seconds=soon.get(refusal, 6 * 3600 if refusal is InventoryReason.REFUSED else 3600)
    )


def _changed(it: ListingRow, at: datetime, **fields: Any) -> ListingRow:
    """Apply the change, and keep `since` true."""
    it = it._replace(**fields) if fields else it
    differs = it.should_show is not None and (it.unsure or it.shows != it.should_show)
    since = (it.since or at) if differs else None
    return it if since == it.since else it._replace(since=since)
