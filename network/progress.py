"""Let a piece of work report its progress, on which its activity's heartbeats depend."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[float], None]] = ContextVar("progress", default=lambda _: None)


def next_within(seconds: float) -> None:
    """Report, before each wait, that the last step is done and the next has this time limit."""
    listener.get()(seconds)
