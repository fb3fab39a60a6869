"""Split lists into pages: numbered ones for the dashboard, and ones with a cursor for the API."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from domain.values import Record

T = TypeVar("T")
U = TypeVar("U")

PAGE_ROWS = 100


@dataclass(frozen=True, slots=True)
class Listed(Generic[T]):
    total: int
    # Pages are numbered from 1.
    page: int
    size: int
    items: Sequence[T] = ()

    @classmethod
    def at(cls, page: int, total: int, size: int = PAGE_ROWS) -> "Listed[T]":
        """Locate a page. One past the end gives the last, since a list can shrink meanwhile."""
        return cls(total, max(1, min(page, math.ceil(total / size))), size)

    @classmethod
    def of(cls, whole: Sequence[T], page: int, size: int = PAGE_ROWS) -> "Listed[T]":
        place = cls.at(page, len(whole), size)
        return place.holding(whole[place.skipped : place.skipped + size])

    @property
    def skipped(self) -> int:
        return (self.page - 1) * self.size

    @property
    def pages(self) -> int:
        return math.ceil(self.total / self.size)

    def holding(self, items: Sequence[U]) -> "Listed[U]":
        return Listed(self.total, self.page, self.size, items)


class Page(Record, Generic[T]):
    items: list[T]
    next: str | None


def page_of(rows: Sequence[tuple[int | str, T]], limit: int) -> Page[T]:
    """Make a page from up to `limit + 1` items with cursors. An extra one means there are more."""
    return Page(
        items=[item for _, item in rows[:limit]],
        next=str(rows[limit - 1][0]) if len(rows) > limit else None,
    )
