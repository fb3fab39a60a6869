"""Show a load's progress: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

LINE_EVERY_SECONDS = 2.0


def with_progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    total = len(items) if isinstance(items, Sized) else total
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, label, total, console=console, transient=True)
        return
    shown_at = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - shown_at >= LINE_EVERY_SECONDS:
            share = f"{done / total:.0%}" if total else f"{done:,}"
            console.out(f"{label}: {share}", highlight=False)
            shown_at = time.monotonic()
