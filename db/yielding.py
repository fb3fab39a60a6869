"""Work through a large batch without keeping the process's other tasks waiting."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

# This is a few milliseconds' work, and the most that another task's database trip waits.
_AT_A_STRETCH = 20


async def politely(items: Iterable[T]) -> AsyncIterator[T]:
    for count, item in enumerate(items, 1):
        yield item
        if count % _AT_A_STRETCH == 0:
            await asyncio.sleep(0)
