"""Each platform's share of a task queue's slots, so that no slow one can take them all.

Work that finds its share taken, or whose channel is failing, moves to its platform's own queue.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity

from domain import work


class NoSlot(Exception):
    """Raised inside the transaction that claims the work, which it undoes."""

    def __init__(self, move: work.Move) -> None:
        self.move = move


class Slots:
    def __init__(self, queue: str, share: int) -> None:
        self._queue = queue
        self._share = share
        self._taken: Counter[str] = Counter()

    @contextmanager
    def one_of(self, platform: str, *, failing: bool) -> Iterator[None]:
        if not activity.in_activity() or activity.info().task_queue != self._queue:
            yield
            return
        if failing or self._taken[platform] >= self._share:
            raise NoSlot(work.Move(work.platform_queue(self._queue, platform), failing))
        self._taken[platform] += 1
        try:
            yield
        finally:
            self._taken[platform] -= 1
