"""Limit how many pages of a list are read."""

from collections.abc import Hashable

from domain.errors import EndlessList


class Pages:
    """A page counter stops a broken shop or cache from offering a next page forever."""

    def __init__(self, name: str, most: int) -> None:
        self._name, self._most, self._count = name, most, 0
        self._cursors: set[Hashable] = set()

    def go_on(self, cursor: Hashable) -> bool:
        """Return whether to read on, given the next cursor or a bool. May raise `EndlessList`."""
        if cursor and cursor is not True and cursor in self._cursors:
            raise EndlessList(f"{self._name} led back to a page that it had already sent.")
        self._cursors.add(cursor)
        self._count += 1
        if cursor and self._count >= self._most:
            raise EndlessList(f"{self._name} ran past {self._most:,} pages.")
        return bool(cursor)
