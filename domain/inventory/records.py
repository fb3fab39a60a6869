from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, ClassVar

from pydantic import Field

from domain.connections.portfolio import Part
from domain.retries import backoff
from domain.values import OptionalText, Record, Seconds, Section, Text

MAX_LISTINGS = 100_000


class InventorySettings(Section):
    concurrency: int = Field(
        20,
        ge=1,
        le=200,
        description="Shops written to at once, for each platform. Sell-outs may double it.",
    )
    send_within_seconds: Seconds = Field(
        10, description="How late a write may begin, beyond its reading's timeout."
    )
    settle_seconds: Seconds = Field(
        30, description="How long an unanswered write may take to land, beyond its timeout."
    )
    first_retry_seconds: Seconds = Field(2, description="Later waits triple, up to 15 minutes.")
    sale_news_seconds: Seconds = Field(
        5, description="How long a write waits for the order behind a listing that fell."
    )
    on_sale_seconds: Seconds = Field(
        900, description="How long a sell-out may wait before an alert."
    )

    def retry_delay(self, failures: int) -> timedelta:
        """Return the backoff: by default 2 s, 6 s, 18 s and so on, up to 15 minutes."""
        return backoff(self.first_retry_seconds, 3, failures, 900)


class InventoryReason(StrEnum):
    # These last until the shop or the portfolio is changed.
    AMBIGUOUS = "ambiguous"
    UNTRACKED = "untracked"
    SHARED_STOCK = "shared_stock"
    NO_SKU = "no_sku"
    BAD_SKU = "bad_sku"
    NO_LOCATION = "no_location"
    NOT_STOCKED = "not_stocked"
    NOT_SETTABLE = "not_settable"
    ZERO_REFUSED = "zero_refused"
    NOT_LISTED = "not_listed"
    # After these it is tried again.
    PERMISSION_MISSING = "permission_missing"
    CHANNEL_STOPPED = "channel_stopped"
    SECOND_WRITER = "second_writer"
    REVISIONS_SPENT = "revisions_spent"
    JUST_CHANGED = "just_changed"
    REPLACED = "replaced"
    GONE = "gone"
    REFUSED = "refused"
    FAILING = "failing"
    # Only a warning: the quantity is still set.
    SELLS_PAST_ZERO = "sells_past_zero"


SENTENCES: dict[str, str] = {
    "ambiguous": "It fits two products. The portfolio must say which, by the listing's id.",
    "untracked": "The shop does not count its stock. Only the seller can switch that on.",
    "shared_stock": "It shares its stock with its product's other variations.",
    "no_sku": "It is a variation without a SKU, so no update can name it.",
    "bad_sku": "The platform's API refuses its SKU. The seller must rename that.",
    "no_location": "An operator must say which location is yours (`inventory_location`).",
    "not_stocked": "It is not stocked at the channel's location.",
    "not_settable": "It is a bundle or an auction, or is in a warehouse that the platform runs.",
    "zero_refused": "It is set to 1, since a 0 needs the seller to switch on out-of-stock control.",
    "not_listed": "The portfolio has it, but no listing of the shop's fits.",
    "permission_missing": "The seller has not allowed stock updates. Send a link to reconnect.",
    "channel_stopped": "Its channel is not running.",
    "second_writer": "An older live channel is the same account. Switch one of them off.",
    "revisions_spent": "Its revisions for the day are spent, or kept for a sell-out.",
    "just_changed": "It has just changed in the shop. Sooner waits for news of a sale.",
    "replaced": "It is no longer as Sooner found it. The shop will be read again.",
    "gone": "The platform no longer has it on sale.",
    "refused": "The platform refused the quantity.",
    "failing": "A call that it needs keeps failing. It is tried again.",
    "sells_past_zero": (
        "The shop goes on selling it at 0, on backorder or from another location. "
        "Only the seller can change that."
    ),
}


class ListingState(StrEnum):
    SHOWN = "shown"
    PENDING = "pending"
    # It would be sent, if its channel were live.
    SHADOW = "shadow"
    BLOCKED = "blocked"
    NO_COUNT = "no_figure"
    UNMATCHED = "unmatched"
    # Its channel's listings have yet to be read.
    UNCHECKED = "unchecked"


class ShopListing(Record):
    """The platform has this listing or variation. Its ids are those that orders use."""

    listing_id: str
    variation_id: str | None = None
    sole_variation: bool = False
    sku: OptionalText = None
    title: Text = ""
    shows: int | None = None
    # The budget that a write counts in. Only listings of one budget and batch share a call.
    budget: str
    batch: str = ""
    # The name of its stock in the platform's webhooks, if those report Sooner's own writes.
    level_id: str | None = None
    # Data that only the platform's client reads.
    ref: dict[str, Any] = Field(default_factory=dict)
    obstacle: InventoryReason | None = None
    # If it does not, a sell-out sets it to 1.
    takes_zero: bool = True
    sells_past_zero: bool = False

    # Unlike an order's line, it is always of a variation that exists.
    variation_gone: ClassVar[bool] = False

    @property
    def id(self) -> str:
        return f"{self.listing_id}/{self.variation_id or ''}"


@dataclass(frozen=True, slots=True)
class Result:
    shows: int | None = None
    refusal: InventoryReason | None = None
    # The platform's code, and perhaps its words.
    detail: str | None = None
    # It was read at another number than Sooner knew, and no poll has looked for a sale since.
    has_moved: bool = False


class ListingView(Record):
    channel: str
    product: str | None = Field(description="Null if it fits none.")
    contains: tuple[Part, ...] = ()
    listing_id: str | None = None
    variation_id: str | None = None
    sku: str | None = None
    title: str | None = None
    should_show: int | None = None
    shows: int | None = Field(None, description="As last read or written.")
    state: ListingState
    reason: InventoryReason | None = None
    message: str | None = None
    since: datetime | None = Field(None, description="Since when it has shown another number.")


# These are listings, each with the quantity to set.
NewLevels = Sequence[tuple[ShopListing, int]]
