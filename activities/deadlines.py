"""How long an activity goes on before it hands back to its workflow."""

import time

from temporalio import activity


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds

    @property
    def passed(self) -> bool:
        return time.monotonic() > self._until or worker_is_stopping()


def worker_is_stopping() -> bool:
    """What ends by itself leaves nothing half done for another worker to repeat."""
    return activity.in_activity() and activity.is_worker_shutdown()
