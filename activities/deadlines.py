"""Limit how long an activity runs before it returns to its workflow."""

import time

from temporalio import activity


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds

    @property
    def passed(self) -> bool:
        return time.monotonic() > self._until or worker_is_stopping()


def worker_is_stopping() -> bool:
    """Return whether to end early, so that no half-done work is left for another worker."""
    return activity.in_activity() and activity.is_worker_shutdown()
