"""A monitor patrols its watches at one source, and notifies its targets of restocks."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Literal, Protocol

from pydantic import Field, StringConstraints, ValidationError

from domain.budgets import DailyLimit, GapLimit, Priority
from domain.connections.channels import Mode
from domain.errors import InvalidInput
from domain.monitoring.screen import OfficialPrice, Screening
from domain.retries import Retries
from domain.values import Changes, Money, Name, OptionalName, Record, Seconds, Submitted

MAX_WATCHES = 10_000
MAX_TITLE_CHARACTERS = 1000
NOT_LISTED = "The source's answer did not tell of this item."

WhenUncertain = Literal["notify", "hold"]
TargetUrl = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096)]


class Alerting(Retries):
    flap_window_seconds: Seconds = Field(600, description="The window for a watch's notifications.")
    alerts_a_window: int = Field(2, ge=1, description="More than this many in it are flapping.")
    timeout_seconds: Seconds = Field(15, description="The limit for one notification.")


class Watch(OfficialPrice):
    code: Name
    search: OptionalName = Field(None, description="Watches that share it share a call.")


class Rules(Submitted):
    source: Name
    priority: Priority = Priority.BATCH
    every_seconds: Seconds
    when_unverified: WhenUncertain = "notify"
    when_suspect: WhenUncertain = "notify"
    mode: Mode = Mode.LIVE


class MonitorSpec(Changes):
    """Fields that are left out are kept. A new monitor needs `source` and `every_seconds`."""

    source: Name | None = None
    priority: Priority | None = None
    every_seconds: Seconds | None = None
    when_unverified: WhenUncertain | None = None
    when_suspect: WhenUncertain | None = None
    mode: Mode | None = None
    notify: list[TargetUrl] | None = Field(
        None, max_length=50, repr=False, description="Apprise URLs."
    )
    watches: list[Watch] | None = Field(None, max_length=MAX_WATCHES, fail_fast=True)

    def rules(self, stored: Rules | None) -> Rules:
        values = dict(stored or {}) | self.given()
        try:
            return Rules(**{name: values[name] for name in values.keys() & Rules.model_fields})
        except ValidationError as error:
            raise InvalidInput.of(error) from None


class Target(Record):
    id: str
    scheme: str


class Monitor(Rules):
    key: str
    targets: tuple[Target, ...]
    last_error: str | None = None


class Offer(Record):
    """An offer is a shop's current price and availability for one item."""

    title: str
    url: str | None
    price: Money | None
    buyable: bool


class WatchView(Watch):
    key: str
    monitor: str
    source: str
    state: Literal["available", "sold_out", "unknown"]
    title: str | None
    url: str | None
    price: Money | None
    screening: Screening | None
    last_seen_at: datetime | None
    last_error: str | None


class MonitorView(Rules):
    key: str
    notify: list[str] = Field(description="Each target's scheme and id. Its URL is never shown.")
    last_error: str | None
    watches: list[WatchView]


@dataclass(frozen=True, slots=True)
class Lookup:
    """A lookup holds offers by code. A missing item was not seen, and need not be sold out."""

    offers: Mapping[str, Offer] = field(default_factory=dict)
    more: bool = False


class RateLimiter(Protocol):
    """A rate limiter gives one job its slots in a budget that has a gap between calls."""

    async def take(self, *, until_sent: bool = False) -> datetime:
        """Wait until one call may be made, and return the time booked for the next."""

    async def sent(self, booked: datetime | None = None) -> None:
        """Record that the call was sent, so that the gap counts from now."""

    async def count(self, budget: str) -> None:
        """Count a call that needs no rate-limit slot."""


@dataclass(frozen=True, slots=True)
class SourceTerms:
    credit: str
    keep_prices: timedelta
    # If false, an item's title and link are blanked along with its price.
    keeps_titles: bool = True


class Searches(Protocol):
    @property
    def codes_a_search(self) -> int: ...

    async def search(
        self, limiter: RateLimiter, words: str, codes: Sequence[str], page: int
    ) -> Lookup:
        """Fetch one page of a search for `words`, which is meant to find `codes`."""


class StockSource(Protocol):
    @property
    def limit(self) -> GapLimit: ...

    @property
    def terms(self) -> SourceTerms: ...

    @property
    def codes_a_call(self) -> int: ...

    @property
    def counted(self) -> Sequence[DailyLimit]:
        """Return the budgets of the calls that need no rate-limit slot."""

    @property
    def searches(self) -> Searches | None: ...

    @property
    def why_off(self) -> str | None: ...

    def normal_code(self, code: str) -> str:
        """Normalize the code, or raise a ValueError that says what a code looks like."""

    async def look_up(self, limiter: RateLimiter, codes: Sequence[str]) -> Lookup: ...


class StockSources(dict[str, StockSource]):
    def __missing__(self, name: str) -> StockSource:
        raise InvalidInput(f"must be one of {', '.join(self)}", field="source")

    @property
    def limits(self) -> dict[str, GapLimit]:
        return {source.limit.budget: source.limit for source in self.values()}

    @property
    def daily_limits(self) -> list[DailyLimit]:
        counted = [limit for source in self.values() for limit in source.counted]
        return [*(limit.as_daily() for limit in self.limits.values()), *counted]


class Notifier(Protocol):
    async def accepts(self, url: str) -> bool: ...

    async def send(self, url: str, title: str, body: str) -> str | None:
        """Send a notification. If it fails, return why, without any part of the URL."""


def accept(watch: Watch, source: StockSource) -> Watch:
    """Validate the watch, and normalize its code and search words."""
    try:
        code = source.normal_code(watch.code)
    except ValueError as error:
        raise InvalidInput(str(error), field="code") from None
    normal = {"code": code}
    if watch.search:
        normal["search"] = " ".join(unicodedata.normalize("NFC", watch.search).split())
    return watch.model_copy(update=normal)


def distinct(watches: Sequence[Watch], source: StockSource) -> list[Watch]:
    kept: dict[str, Watch] = {}
    for place, given in enumerate(watches):
        try:
            watch = accept(given, source)
            if kept.setdefault(watch.code, watch) != watch:
                raise InvalidInput("is given twice, with other values", field="code")
        except InvalidInput as error:
            raise InvalidInput(error.problem, field=f"watches.{place}.{error.field}") from None
    return list(kept.values())
