"""Wake the endpoints' senders, the recount and new answers. One worker does it at a time."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog

from db import recounts
from db.database import Database
from db.outbox import endpoints, feed, listener, sending
from db.outbox.listener import Listener
from db.reporting import heartbeats
from db.shipping import answers, waiting_line
from domain.errors import SoonerError
from domain.work import wakeups
from scheduling.signals import Signals

# This also finds the retries that have fallen due, and the senders whose wake-up was lost.
_LOOK_EVERY_SECONDS = 2
# Lets the commits of a burst share one look.
_GATHER_SECONDS = 0.03
LEASE = timedelta(seconds=5)
_RENEW_SECONDS = 1
_ANSWERS_A_LOOK = 50


class _LeaderLease:
    """A lease elects the relaying worker. Unlike a lock, it passes on if that worker freezes."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._renewed_at: datetime | None = None
        self._ask_at = 0.0

    async def is_ours(self) -> bool:
        if time.monotonic() >= self._ask_at:
            # If the renewal fails, keep the last answer: two relays only repeat a signal.
            with suppress(SoonerError):
                async with self._db.one_statement() as tx:
                    self._renewed_at = await heartbeats.lease(tx, "relay", LEASE, self._renewed_at)
            self._ask_at = time.monotonic() + _RENEW_SECONDS
        return self._renewed_at is not None

    async def release(self) -> None:
        if self._renewed_at:
            with suppress(SoonerError):
                async with self._db.one_statement() as tx:
                    await heartbeats.end_lease(tx, "relay", self._renewed_at)


async def keep_relaying(db: Database, events: Listener, signals: Signals) -> None:
    lease = _LeaderLease(db)
    try:
        await _relay(db, events, signals, lease)
    finally:
        await lease.release()


async def _relay(db: Database, events: Listener, signals: Signals, lease: _LeaderLease) -> None:
    quiet = False
    while True:
        if not await lease.is_ours():
            await asyncio.sleep(_RENEW_SECONDS)
            continue
        notification = events.next_notification()
        try:
            more = await _look(db, signals, quiet)
        except Exception:
            # The worker's other work goes on, and so does the next look.
            structlog.get_logger().exception("relay.failed")
            more = False
        await asyncio.sleep(_GATHER_SECONDS)
        if not more:
            quiet = not await listener.heard(notification, _LOOK_EVERY_SECONDS)
        elif notification.is_set():
            quiet = False


async def _look(db: Database, signals: Signals, quiet: bool) -> bool:
    """Wake the workflows that have work, and return whether there are more events to number."""
    async with db.one_statement() as tx:
        awaited = await endpoints.any_exist(tx)
        if await recounts.any_exist(tx):
            signals.wake_soon([wakeups.recount()])
        new = await answers.take_unsignalled(tx, _ANSWERS_A_LOOK)
    signals.wake_soon(waiting_line.own_jobs(new, datetime.now(UTC)))
    if not awaited:
        # No endpoint is waiting, so events are numbered only once a burst is over.
        return quiet and await feed.sequence(db)
    more = await feed.sequence(db)
    async with db.one_statement() as tx:
        due = await sending.due_endpoints(tx, datetime.now(UTC))
    signals.wake_soon(map(wakeups.deliver, due))
    return more
