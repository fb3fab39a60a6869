"""One page of a list that people read, which says how long the whole is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")

PAGE_ROWS = 100


@dataclass(frozen=True, slots=True)
class Listed(Generic[T]):
    total: int
    # From 1.
    page: int
    size: int
    items: Sequence[T] = ()

    @classmethod
    def at(cls, page: int, total: int, size: int = PAGE_ROWS) -> "Listed[T]":
        """A page past the end gives the last, since a list can shrink while it is read."""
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
