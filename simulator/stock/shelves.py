"""Hold a simulated stock source's listings, rate limit and log of calls."""

import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any


@dataclass
class Listing:
    code: str
    title: str = "サンプルカードゲーム 拡張パック 第1弾 BOX"
    price: int = 5400
    in_stock: bool = False
    # Searches by keyword find it.
    indexed: bool = True


@dataclass
class Call:
    """A call is recorded when it arrives. `at` is by this machine's monotonic clock."""

    at: float
    asked: dict[str, Any]
    status: int = 0
    # The codes that the answer listed, and those of them that were in stock.
    codes: list[str] = field(default_factory=list)
    in_stock: list[str] = field(default_factory=list)


@dataclass
class Shelves:
    # Both platforms allow one call a second.
    least_gap_seconds: float = 1
    latency_seconds: float = 0
    listings: dict[str, Listing] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    # For the next calls: an HTTP status, a whole body to send with a 200, or None for no fault.
    faults: deque[int | dict[str, Any] | None] = field(default_factory=deque)
    before_reply: Callable[[Call], Awaitable[None]] | None = None

    def stock(self, code: str, **details: Any) -> Listing:
        listing = self.listings.setdefault(code, Listing(code))
        vars(listing).update(details)
        return listing

    def gaps(self) -> list[float]:
        return [later.at - earlier.at for earlier, later in pairwise(self.calls)]

    def record(self, asked: dict[str, Any]) -> tuple[Call, int | dict[str, Any] | None]:
        """Record a call, and return it with its fault, if any."""
        call = Call(time.monotonic(), asked)
        too_soon = bool(self.calls) and call.at - self.calls[-1].at < self.least_gap_seconds
        self.calls.append(call)
        return call, 429 if too_soon else self.faults.popleft() if self.faults else None


def record_answer(call: Call, listings: list[Listing]) -> None:
    call.codes = [listing.code for listing in listings]
    call.in_stock = [listing.code for listing in listings if listing.in_stock]
