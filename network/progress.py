"""Signs that a piece of work is getting on, which its heartbeats stand for."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[float], None]] = ContextVar("progress", default=lambda _: None)


def next_within(seconds: float) -> None:
    """Say so before each wait: the last step is done, and this one has a time limit."""
    listener.get()(seconds)
