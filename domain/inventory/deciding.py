"""Decide whether to write a listing's quantity, from what the platform shows just now."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from domain.inventory.listing_rules import ListingRow
from domain.inventory.records import InventoryReason, Result, ShopListing
from domain.values import LONG_AGO

# Only reading the shop's listings again can fix these.
CALLS_FOR_A_CHECK = (InventoryReason.REPLACED, InventoryReason.GONE)
# One poll serves the writes that follow it this closely, or each SKU would cost a poll of its own.
POLL_STAYS_FRESH = timedelta(seconds=5)


@dataclass(frozen=True, slots=True)
class DueListing:
    """A due listing needs a new quantity. This is its state when its write batch began."""

    found: ShopListing
    listing: ListingRow

    @property
    def should_show(self) -> int:
        return self.listing.should_show or 0


def decide(due: DueListing, fresh: ShopListing | None) -> Result | None:
    """Return a result, or None if a write is needed. `fresh` is None if the listing is gone."""
    if fresh is None:
        return Result(0, InventoryReason.GONE)
    if fresh.sku != due.found.sku:
        return Result(refusal=InventoryReason.REPLACED)
    if fresh.obstacle or fresh.shows is None:
        return Result(refusal=fresh.obstacle or InventoryReason.UNTRACKED)
    known = due.listing
    if fresh.shows == due.should_show:
        return Result(fresh.shows, has_moved=fresh.shows != known.shows)
    if (
        due.should_show
        and not known.unsure
        and fresh.shows < min(known.shows or 0, due.should_show)
    ):
        # Most likely a sale, whose order the platform may not list for a moment.
        return Result(fresh.shows, InventoryReason.JUST_CHANGED, has_moved=True)
    return None


def needs_poll(
    due: DueListing, fresh: ShopListing | None, polled_at: datetime | None, fresh_from: datetime
) -> bool:
    """Return whether the write could put back a unit whose sale Sooner has not heard of.

    `fresh` is None where the platform cannot be read first. Any sale may then be unheard of, and
    only a poll since `fresh_from` counts.
    """
    known, polled_at = due.listing, polled_at or LONG_AGO
    if not due.should_show:
        return False
    if fresh is None:
        return polled_at < max(fresh_from, known.since or LONG_AGO, known.moved_at or LONG_AGO)
    return fresh.shows != known.shows or polled_at < (known.moved_at or LONG_AGO)


def batch_size(alike: int, failures: int, most: int) -> int:
    """Return how many of the listings that have failed equally often go into one call.

    Halving them finds the one that is at fault, if any is.
    """
    return min(most, alike if not failures else max(1, alike // 2))
