"""What the feed's readers share, so that any number of them cost what a few do."""

import asyncio
import time
from contextlib import suppress

from db.database import Database
from db.outbox import feed
from domain.errors import Busy

_READING_AT_ONCE = 3


class FeedReaders:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._looking = asyncio.Lock()
        self._looked_at = -float("inf")
        self._head = 0
        # One event wakes them all, and the other routes need connections too.
        self.turn = asyncio.Semaphore(_READING_AT_ONCE)

    async def head(self, no_older_than: float = 0) -> int:
        """The last event's position, once what had committed that many seconds ago is numbered."""
        wanted = time.monotonic() - no_older_than
        async with self._looking:
            if self._looked_at < wanted:
                self._looked_at = time.monotonic()
                # While a frozen process has the sequencer, what has its number is still served.
                with suppress(Busy):
                    await feed.sequence(self._db)
                async with self._db.transaction() as tx:
                    self._head = await feed.head(tx)
        return self._head
