"""What a receiver has been sent, without the bodies, which would slow it as they piled up."""

import asyncio
from dataclasses import dataclass, field

import asyncpg

from simulator.receiver import Delivery, Receiver
from tests.rig import steer


@dataclass
class Arrivals:
    receiver: Receiver
    # When each event came, and its product's id.
    products: list[tuple[float, str]] = field(default_factory=list)
    _latest: dict[str, int] = field(default_factory=dict)
    _out_of_order: int = 0

    def __len__(self) -> int:
        return len(self.products)

    @property
    def faults(self) -> int:
        """Events that were badly signed, doubled or out of order."""
        return self.receiver.unverified + self._out_of_order

    async def note(self, delivery: Delivery) -> None:
        self.receiver.deliveries.clear()
        for event in delivery.events:
            self._out_of_order += event["id"] <= self._latest.get(event["key"], 0)
            self._latest[event["key"]] = event["id"]
            self.products.append((delivery.at, event["key"].rpartition(":")[2]))

    async def until_there_are(self, events: int) -> None:
        await steer.until(lambda: len(self) >= events, timeout=600)


async def until_sent(db: asyncpg.Connection) -> None:
    """So that nothing that is left to do for one burst falls to the next."""
    unsent = """SELECT EXISTS (SELECT FROM events WHERE position IS NULL)
                    OR EXISTS (SELECT FROM deliveries)"""
    while await db.fetchval(unsent):
        await asyncio.sleep(0.1)
