"""These rules make every change to a listing's state. The database only loads and saves it.

A listing holds what it should show and what it last showed, and the work is the difference. It is
marked unconfirmed (`unsure`) before each write, and only a clear result lifts that. So no crash,
lost reply or late write leaves it at the wrong number.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from domain.connections.portfolio import Match
from domain.inventory import levels
from domain.inventory.levels import Urgency
from domain.inventory.records import InventoryReason, InventorySettings, Result

# A sale adds the first to a listing's likelihood (orders a day). A reading scales it by the second.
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
    # While the listing is unconfirmed, the most that it may show.
    shows: int | None = None
    unsure: bool = False
    # Counts the shop's own changes, so that one during a write is not forgotten at its end.
    sales: int = 0
    likelihood: float = 0
    refusal: InventoryReason | None = None
    detail: str | None = None
    # The calls in a row that had it in their batch, and failed.
    failures: int = 0
    # When its refusal is lifted, and it is set again whatever it is thought to show.
    again_at: datetime | None = None
    # Since when it has shown another number than it should.
    since: datetime | None = None
    shown_at: datetime | None = None
    # Its latest sale or write. A reading that began earlier may have an older number.
    touched_at: datetime | None = None
    # When its quantity was last found changed by the shop, perhaps by a sale not yet seen.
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
        """Cap `number` at what is shown. If that is unknown, allow only 0, which is no rise."""
        if not number:
            return number
        return None if self.unsure or self.shows is None else min(number, self.shows)

    def revisions_on(self, day: datetime) -> int:
        return self.revisions if self.revised_on == day else 0


def read(
    it: ListingRow, shows: int | None, likelihood: float, began: datetime, now: datetime
) -> ListingRow:
    """Apply what a reading of the whole shop, begun at `began`, found for this listing."""
    it = it._replace(
        refusal=None, detail=None, likelihood=max(likelihood, it.likelihood * _KEPT_A_READING)
    )
    if it.touched_at and it.touched_at >= began:
        return it
    moved_at = it.moved_at if shows == it.shows else now
    return _changed(it, now, shows=shows, unsure=False, moved_at=moved_at)


def matched(it: ListingRow, match: Match, *, live: bool) -> ListingRow:
    """Apply a new portfolio match. A listing that fits two products goes under the first."""
    return it._replace(
        product=match.products[0] if match.products else None,
        contains={part.product: part.quantity for part in match.contains} or None,
        ambiguous=len(match.products) > 1,
        live=live,
        # Time spent in shadow mode does not count as waiting.
        since=it.since if it.live else None,
    )


def counted(it: ListingRow, should_show: int | None, at: datetime) -> ListingRow:
    """Set the quantity to show. A new one clears the refusal and failures of the old one."""
    if should_show == it.should_show:
        return _changed(it, at)
    since = at if should_show == 0 else it.since
    return _changed(it, at, should_show=should_show, refusal=None, failures=0, since=since)


def changed_at_shop(it: ListingRow, now: datetime, *, by_sale: bool) -> ListingRow:
    """Record that the shop changed the quantity, for a sale, cancellation, refund or edit."""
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
    """Mark the listing unconfirmed before a write, which may land as late as `landed_by`."""
    return it._replace(
        shows=max(it.shows or 0, it.should_show or 0),
        unsure=True,
        again_at=max(it.again_at or landed_by, landed_by),
        touched_at=now,
        revised_on=day,
        revisions=it.revisions_on(day) + 1 if day else 0,
    )


def ended(
    it: ListingRow, was: ListingRow, result: Result, syncing: InventorySettings, now: datetime
) -> ListingRow:
    """Apply a call's clear result. `was` is the listing as it was when the call began."""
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
    it: ListingRow, detail: str, syncing: InventorySettings, now: datetime, *, alone: bool
) -> ListingRow:
    """Count a failed call. A listing that fails alone backs off, so that the others can go on."""
    it = it._replace(failures=it.failures + 1)
    if not alone:
        return it
    return refused(it, InventoryReason.FAILING, now + syncing.retry_delay(it.failures), detail)


def refused(
    it: ListingRow, refusal: InventoryReason, until: datetime, detail: str | None = None
) -> ListingRow:
    """Hold the listing back until then, or until its quantity changes or its shop is read."""
    return it._replace(refusal=refusal, detail=detail, again_at=max(it.again_at or until, until))


def refused_with_its_shop(
    it: ListingRow, refusal: InventoryReason, syncing: InventorySettings, now: datetime
) -> ListingRow:
    return refused(it, refusal, now + _retry_delay(refusal, syncing))


def retried(it: ListingRow, now: datetime) -> ListingRow:
    """Queue the listing again, once its refusal has expired or a lost write would have landed."""
    lifted: dict[str, Any] = {"again_at": None, "refusal": None, "detail": None}
    return _changed(it, now, unsure=True, moved_at=now, **lifted)


def _retry_delay(refusal: InventoryReason, syncing: InventorySettings) -> timedelta:
    soon = {
        InventoryReason.JUST_CHANGED: syncing.sale_news_seconds,
        InventoryReason.CHANNEL_STOPPED: 300,
    }
    return timedelta(
        seconds=soon.get(refusal, 6 * 3600 if refusal is InventoryReason.REFUSED else 3600)
    )


def _changed(it: ListingRow, at: datetime, **fields: Any) -> ListingRow:
    """Apply the change, and keep `since` up to date."""
    it = it._replace(**fields) if fields else it
    differs = it.should_show is not None and (it.unsure or it.shows != it.should_show)
    since = (it.since or at) if differs else None
    return it if since == it.since else it._replace(since=since)
