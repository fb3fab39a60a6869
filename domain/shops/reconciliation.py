"""Define when a channel is compared with its shop, in what stages, and what was found."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from typing import Generic, TypeVar

from pydantic import Field

from domain.errors import EndlessList
from domain.orders import Sighting
from domain.polling.tiers import phase, since_midnight
from domain.retries import LONGEST_RETRY_SECONDS, backoff
from domain.shops.products import ProductCopy
from domain.values import DAY_SECONDS, Record, Seconds, Section

Item = TypeVar("Item", bound=Sighting | ProductCopy)

# A run is begun anew after this many failures in a row, so that one bad page cannot keep the
# stages before it from ever running again.
FAILURES_A_RUN = 8

# The most pages of one list. Even at ten items a page, that is a million items.
MOST_PAGES = 100_000
# The most pages in a row with nothing new. A few are normal: a plugin may hide counted items.
MOST_IDLE_PAGES = 200


class Nightly(Section):
    starts: time = Field(time(2), description="In UTC.")
    every_seconds: Seconds = Field(DAY_SECONDS, description="How often each shop is compared.")
    spread_seconds: Seconds = Field(7200, description="The window over which shops are spread.")
    first_load_seconds: Seconds = Field(
        30 * DAY_SECONDS, description="How far back a new shop's closed orders are read."
    )
    overlap_seconds: Seconds = Field(
        3 * DAY_SECONDS, description="How far behind the last run to read, since a search can lag."
    )
    first_retry_seconds: Seconds = Field(1, description="Later waits quadruple.")

    def next_slot(self, key: str, after: datetime) -> datetime:
        every = self.every_seconds
        offset = since_midnight(self.starts) + phase(key) * min(self.spread_seconds, every)
        cycle = math.floor((after.timestamp() - offset) / every) + 1
        return datetime.fromtimestamp(offset + cycle * every, UTC)

    def orders_since(self, compared_at: datetime | None, now: datetime) -> datetime:
        if compared_at:
            return compared_at - timedelta(seconds=self.overlap_seconds)
        return now - timedelta(seconds=self.first_load_seconds)

    def retry_delay(self, failures: int) -> timedelta:
        return backoff(self.first_retry_seconds, 4, failures, LONGEST_RETRY_SECONDS)


class Cause(StrEnum):
    CONNECTED = "connected"
    NIGHTLY = "nightly"
    MANUAL = "manual"
    OUTAGE = "outage"


class Stage(StrEnum):
    # In this order: webhooks flow before anything is read, and orders matter more than products.
    SUBSCRIPTIONS = "subscriptions"
    ORDERS = "orders"
    PRODUCTS = "products"
    # The products that a complete scan did not list, each checked by its id.
    MISSING = "missing"


@dataclass(frozen=True, slots=True)
class Scan(Generic[Item]):
    """A scan is one page of a list. Only the last page has no cursor."""

    items: list[Item]
    cursor: str | None
    unreadable: int = 0
    # The fields that the platform does not let this app read.
    withheld: frozenset[str] = frozenset()
    # Why the list may lack items.
    caveat: str | None = None


@dataclass(frozen=True, slots=True)
class Subscribed:
    created: int = 0
    problems: tuple[str, ...] = ()
    # The subscriptions that the platform had switched off, and that were switched on again.
    restored: int = 0
    # The shop may route an order to a fulfillment service, which no webhook would tell.
    routes_to_services: bool = False
    # The location of the channel's own fulfillment service, if it has one.
    service_location: str | None = None


class Trail(Record):
    """A trail keeps enough of a list's pages to detect that they will not end."""

    pages: int = 0
    # The pages in a row that were empty, or the same as the one before.
    idle: int = 0
    last_items: str = ""
    # The cursor of page 1, 2, 4, 8 and so on. A circle of any length comes back to one of them.
    landmark: str = ""

    def past(self, page: Scan[Item]) -> "Trail":
        """Add a page to the trail, or raise EndlessList."""
        pages, cursor = self.pages + 1, _digest(page.cursor)
        items = _digest([_id_of(item) for item in page.items]) if page.items else self.last_items
        idle = self.idle + 1 if items == self.last_items and not page.unreadable else 0
        if cursor == self.landmark:
            raise EndlessList("The shop's list led back to a page that it had already sent.")
        if idle >= MOST_IDLE_PAGES:
            raise EndlessList(f"The shop's list went on for {idle} pages with nothing new.")
        if pages >= MOST_PAGES:
            raise EndlessList(f"The shop's list ran past {pages:,} pages.")
        landmark = cursor if pages.bit_count() == 1 else self.landmark
        return Trail(pages=pages, idle=idle, last_items=items, landmark=landmark)


def _id_of(item: Sighting | ProductCopy) -> str:
    return item.platform_order_id if isinstance(item, Sighting) else item.platform_product_id


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


class Run(Record):
    cause: Cause
    started_at: datetime
    finished_at: datetime | None = None
    stage: Stage | None = Field(Stage.SUBSCRIPTIONS, description="Null once it has finished.")
    cursor: str | None = None
    trail: Trail | None = Field(None, description="Of the list that is being read.")
    orders_since: datetime
    checked: dict[str, int] = Field(default_factory=dict)
    drift: dict[str, int] = Field(default_factory=dict, description="What had to be repaired.")
    problems: tuple[str, ...] = Field((), description="What could not be compared.")
    refusal: str | None = Field(None, description="Why a whole stage was skipped.")

    def adding(
        self,
        *problems: str,
        checked: Mapping[str, int] | None = None,
        drift: Mapping[str, int] | None = None,
    ) -> "Run":
        return self.model_copy(
            update={
                "checked": dict(Counter(self.checked) + Counter(checked)),
                "drift": dict(Counter(self.drift) + Counter(drift)),
                "problems": tuple(dict.fromkeys((*self.problems, *problems))),
            }
        )

    def going_on(self, cursor: str | None = None, trail: Trail | None = None) -> "Run":
        """Move to the next page, or without a cursor to the next stage."""
        stages = [*Stage, None]
        stage = self.stage if cursor else stages[stages.index(self.stage) + 1]
        return self.model_copy(update={"stage": stage, "cursor": cursor, "trail": trail})

    def past(self, noun: str, page: Scan[Item]) -> "Run":
        """Record a page of the list of `noun` and move past it, or raise EndlessList."""
        trail = (self.trail or Trail()).past(page) if page.cursor else None
        withheld = [f"The app may not read {name} of {noun}." for name in sorted(page.withheld)]
        unreadable = [f"Some {noun} could not be read."] * bool(page.unreadable)
        checked = {noun: len(page.items), f"{noun}_unreadable": page.unreadable}
        problems = filter(None, [*withheld, *unreadable, page.caveat])
        return self.adding(*problems, checked=checked).going_on(page.cursor, trail)

    def denied(self, problem: str) -> "Run":
        """Skip a stage that cannot be read. Without a complete scan, nothing counts as missing."""
        refusal = f"{self.stage}: {problem}"
        run = (
            self.adding(refusal).going_on().model_copy(update={"refusal": self.refusal or refusal})
        )
        return run.going_on() if run.stage is Stage.MISSING else run


class Reconciliation(Record):
    channel: str
    due_at: datetime | None = Field(description="Null while the channel is stopped.")
    running: Run | None
    last: Run | None = Field(description="The latest run that reached its end.")
    last_error: str | None
