"""Listen for the notification that some process has committed events.

The listener only saves time. Whoever waits for it also looks again after a while, since it hears
nothing while its connection is down, or behind a pooler that shares connections.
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
        self._notified = asyncio.Event()
        self._listening: asyncio.Task[None] | None = None
        self.closed = False

    def next_notification(self) -> asyncio.Event:
        """Return what the next notification sets. Call this before looking, so none is missed."""
        if self._listening is None and not self.closed:
            self._listening = asyncio.create_task(self._listen())
        return self._notified

    async def close(self) -> None:
        self.closed = True
        self._notify()
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    def _notify(self, *_: object) -> None:
        notified, self._notified = self._notified, asyncio.Event()
        notified.set()

    async def _listen(self) -> None:
        while True:
            with suppress(SoonerError):
                async with self._db.session() as connection:
                    await connection.add_listener(_CHANNEL, self._notify)
                    # Events may have been committed while nobody listened.
                    self._notify()
                    while True:
                        await asyncio.sleep(_PING_SECONDS)
                        await connection.execute("SELECT", timeout=_PING_SECONDS)
            await asyncio.sleep(1)


async def heard(notification: asyncio.Event, within_seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(within_seconds):
            await notification.wait()
    return notification.is_set()
