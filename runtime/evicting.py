"""Free the locks of a process that froze in the middle of a statement.

Workers and web processes all do it, since any of them may be the only one that is still awake.

A process that is only slow looks the same. Its transaction is undone too, and the work is retried.
"""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from db import counters, limits, stalled_sessions
from db.database import Database
from db.stalled_sessions import Stall
from domain.errors import SoonerError

log = structlog.get_logger()

# This suits every kind of transaction: a longer idle limit only covers work between statements.
PATIENCE_SECONDS = limits.IDLE_SECONDS
_LOOK_EVERY_SECONDS = 3


class Evictor:
    def __init__(self, db: Database) -> None:
        self._db = db
        # A stall is timed from here, not from its statement's start: a slow query is no freeze.
        self._first_seen: dict[Stall, float] = {}

    async def look(self, now: float) -> None:
        async with self._db.one_statement() as tx:
            found = await stalled_sessions.find(tx)
        self._first_seen = {stall: self._first_seen.get(stall, now) for stall in found}
        for stall, first_seen in self._first_seen.items():
            if now - first_seen >= PATIENCE_SECONDS:
                await self._evict(stall)

    async def _evict(self, stall: Stall) -> None:
        async with self._db.one_statement() as tx:
            if await stalled_sessions.end(tx, stall):
                log.warning("session.evicted", client=stall.client, postgres_pid=stall.pid)
                await counters.add(tx, counters.EVICTIONS, {"ended": 1}, datetime.now(UTC))


async def keep_evicting(db: Database) -> None:
    evictor = Evictor(db)
    while True:
        await asyncio.sleep(_LOOK_EVERY_SECONDS)
        try:
            # An outage is reported elsewhere.
            with suppress(SoonerError):
                await evictor.look(time.monotonic())
        except Exception:
            log.exception("evicting.failed")
