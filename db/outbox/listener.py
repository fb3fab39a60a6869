"""Hearing at once that some process has committed events.

It only saves time. Whoever waits for it also looks again after a while, since it is silent while
its connection is down, and behind a pooler that shares connections between transactions.
"""

import asyncio
from contextlib import suppress

from sqlalchemy import func, select

from db.database import Database, Transaction
from domain.errors import SoonerError

_CHANNEL = "sooner_events"
_PING_SECONDS = 5


async def notify_on_commit(tx: Transaction) -> None:
    await tx.execute(select(func.pg_notify(_CHANNEL, "")))


class Listener:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._rung = asyncio.Event()
        self._listening: asyncio.Task[None] | None = None
        self.closed = False

    def next_notification(self) -> asyncio.Event:
        """Take it before looking for events, so that one which comes meanwhile is not missed."""
        if self._listening is None and not self.closed:
            self._listening = asyncio.create_task(self._listen())
        return self._rung

    async def close(self) -> None:
        self.closed = True
        self._ring()
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    def _ring(self, *_: object) -> None:
        rung, self._rung = self._rung, asyncio.Event()
        rung.set()

    async def _listen(self) -> None:
        while True:
            with suppress(SoonerError):
                async with self._db.session() as connection:
                    await connection.add_listener(_CHANNEL, self._ring)
                    # For what was committed while nobody listened.
                    self._ring()
                    while True:
                        await asyncio.sleep(_PING_SECONDS)
                        await connection.execute("SELECT", timeout=_PING_SECONDS)
            await asyncio.sleep(1)


async def heard(ring: asyncio.Event, within_seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(within_seconds):
            await ring.wait()
    return ring.is_set()
