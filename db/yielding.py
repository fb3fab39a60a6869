"""Working through a large batch without keeping the process's other tasks waiting."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

# A few milliseconds' work. Another task's every trip to the database waits this long at most.
_AT_A_STRETCH = 20


async def politely(items: Iterable[T]) -> AsyncIterator[T]:
    for count, item in enumerate(items, 1):
        yield item
        if count % _AT_A_STRETCH == 0:
            await asyncio.sleep(0)
