"""Pace queries to fit a shop's bucket of cost points, which each reply reports."""

import time
from dataclasses import dataclass, field

from pydantic import BaseModel

from marketplaces.fields import at
from marketplaces.shopify.queries import Query

_MOST_A_QUERY_MAY_COST = 1000
_LARGEST_PAGE = 250
# The bucket is the whole app's, so this share is left for the app's other programs.
_SPARED = 0.2
_WITHHELD_FOR_SECONDS = 60


class Cost(BaseModel):
    requested: float = at("requestedQueryCost", gt=0)
    capacity: float = at("throttleStatus.maximumAvailable", gt=0)
    available: float = at("throttleStatus.currentlyAvailable")
    refill: float = at("throttleStatus.restoreRate", gt=0)


@dataclass
class Pace:
    """A pace is one process's view of one shop. The next reply shows what others have spent."""

    _last: Cost | None = None
    _available: float = 0
    _at: float = 0
    _sizes: dict[Query, int] = field(default_factory=dict)
    _costs: dict[Query, float] = field(default_factory=dict)
    _withheld_until: dict[str, float] = field(default_factory=dict)

    def withheld(self) -> set[str]:
        """Return the recently denied fields. Asking again would double every page's cost."""
        return {name for name, until in self._withheld_until.items() if until > time.monotonic()}

    def withhold(self, names: set[str]) -> None:
        self._withheld_until |= dict.fromkeys(names, time.monotonic() + _WITHHELD_FOR_SECONDS)

    def forget_withheld(self) -> None:
        self._withheld_until.clear()

    def page_size(self, query: Query, largest: int | None = None) -> int | None:
        """Return the page size, capped at `largest` since a cheap page can still be slow."""
        size = self._sizes.get(query, query.first)
        return min(size, largest) if size and largest else size

    def reserve(self, query: Query, size: int | None = None) -> float:
        """Take the query's expected cost, and return the seconds until the bucket has it."""
        if (last := self._last) is None:
            return 0
        now = time.monotonic()
        level = min(last.capacity, self._available + (now - self._at) * last.refill)
        # A paged query whose cost is not known yet is assumed to cost a whole page.
        cost = self._costs.get(query, _page_cost(last) if query.first else 10)
        if size and (priced := self.page_size(query)):
            cost *= size / priced
        self._available, self._at = level - cost, now
        return max(0, min(last.capacity, cost + _SPARED * last.capacity) - level) / last.refill

    def record_cost(self, query: Query, size: int | None, cost: Cost) -> None:
        self._last, self._available, self._at = cost, cost.available, time.monotonic()
        self._costs[query] = cost.requested
        if size:
            fitting = max(1, min(_LARGEST_PAGE, int(size * _page_cost(cost) / cost.requested)))
            self._sizes[query] = fitting
            self._costs[query] *= fitting / size

    def shrink(self, query: Query, size: int) -> None:
        self._sizes[query] = min(self._sizes.get(query, size), max(1, size // 2))


def _page_cost(cost: Cost) -> float:
    """Return what a page should cost. A larger bucket refills faster than small pages empty it."""
    usual = min(cost.capacity, _MOST_A_QUERY_MAY_COST) / 2
    return max(usual, min(cost.capacity / 4, 0.9 * _MOST_A_QUERY_MAY_COST))
