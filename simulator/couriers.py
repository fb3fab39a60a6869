"""Deliver webhooks no more reliably than a platform promises to."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field


@dataclass
class Chaos:
    """Chaos sets the chance of each fault. Late deliveries are what reorders webhooks."""

    dropped: float = 0
    duplicated: float = 0
    late: float = 0
    latest_seconds: float = 3
    chance: random.Random = field(default_factory=lambda: random.Random(1))

    def delays(self) -> list[float]:
        """Return the delay of each copy of one webhook, or no delays if it is dropped."""
        if self.chance.random() < self.dropped:
            return []
        copies = 1 + (self.chance.random() < self.duplicated)
        return [
            self.chance.uniform(0, self.latest_seconds) * (self.chance.random() < self.late)
            for _ in range(copies)
        ]


@dataclass(kw_only=True)
class Rounds:
    chaos: Chaos = field(default_factory=Chaos)
    counts: Counter[str] = field(default_factory=Counter)
    _on_the_way: set[asyncio.Task[None]] = field(default_factory=set)

    def carry(self, deliver: Callable[[], Awaitable[None]]) -> None:
        async def after(delay: float) -> None:
            await asyncio.sleep(delay)
            await deliver()

        delays = self.chaos.delays()
        self.counts["dropped"] += not delays
        self.counts["duplicated"] += len(delays) > 1
        for delay in delays:
            self.counts["late"] += delay > 0
            task = asyncio.create_task(after(delay))
            self._on_the_way.add(task)
            task.add_done_callback(self._on_the_way.discard)

    async def finish(self) -> None:
        await asyncio.gather(*self._on_the_way)

    def stop(self) -> None:
        for task in self._on_the_way:
            task.cancel()
