"""Share work between the feed's readers, so that any number of them cost what a few do."""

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
        # One event wakes every reader, and the other routes need connections too.
        self.semaphore = asyncio.Semaphore(_READING_AT_ONCE)

    async def head(self, no_older_than: float = 0) -> int:
        """Number what had committed `no_older_than` seconds ago, and return the last position."""
        wanted = time.monotonic() - no_older_than
        async with self._looking:
            if self._looked_at < wanted:
                self._looked_at = time.monotonic()
                # While a frozen process holds the sequencer, numbered events are still served.
                with suppress(Busy):
                    await feed.sequence(self._db)
                async with self._db.transaction() as tx:
                    self._head = await feed.head(tx)
        return self._head
