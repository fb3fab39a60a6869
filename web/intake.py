"""Commit webhooks. Requests that come together share a commit, which is most of the cost.

A webhook that cannot be committed gets a 503, so that its platform sends it again. WooCommerce
never does, and a poll or a reconciliation makes up for it.
"""

import asyncio
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog

from db import counters
from db.cipher import Cipher
from db.database import Database
from db.errors import failure_in_brief
from db.shops import inbox, reconciliations
from domain.errors import DatabaseUnavailable, SoonerError
from domain.intake.inbox import Webhook
from scheduling.signals import Signals
from web.addressees import Addressees

log = structlog.get_logger()

# Shopify gives up after five seconds, and a 503 is better than no answer.
_COMMIT_TIMEOUT_SECONDS = 4
_GROUP_BYTES = 32 * 2**20
_REPORT_EVERY_SECONDS = 1

_Waiting = tuple[Webhook, asyncio.Future[bool]]


class Intake:
    def __init__(
        self, db: Database, signals: Signals, tick: timedelta, own: Database, cipher: Cipher
    ) -> None:
        self._db = db
        # This pool is only for the queries that a webhook's reply waits for.
        self.own_db = own
        self.addressees = Addressees(own, cipher)
        self._signals = signals
        self._tick = tick
        self._waiting: deque[_Waiting] = deque()
        self._writer: asyncio.Task[None] | None = None
        # Kept in memory for a moment, so that a stranger's requests cost no write each.
        self._uncounted: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._reporting = asyncio.Lock()

    async def commit(self, delivery: Webhook) -> None:
        """Store the webhook, returning only once it or an earlier row with its id is committed."""
        committed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, committed))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        with suppress(TimeoutError):
            async with asyncio.timeout(_COMMIT_TIMEOUT_SECONDS):
                if await committed:
                    return
        self.count("not_committed")
        raise DatabaseUnavailable("The webhook could not be stored. Send it again.")

    def count(self, outcome: str, gate: str = counters.INBOX) -> None:
        self._uncounted[gate][outcome] += 1

    async def keep_watch(self) -> None:
        """Keep storing the counts, and a heartbeat whose gaps show when webhooks were not taken."""
        beat_due = 0.0
        while True:
            with suppress(SoonerError):
                await self.report_counts()
                if time.monotonic() >= beat_due:
                    await self.beat(datetime.now(UTC))
                    beat_due = time.monotonic() + self._tick.total_seconds() / 2
            await asyncio.sleep(_REPORT_EVERY_SECONDS)

    async def report_counts(self) -> None:
        async with self._reporting:
            for gate in list(self._uncounted):
                if counts := self._uncounted[gate].copy():
                    async with self._db.transaction() as tx:
                        await counters.add(tx, gate, counts, datetime.now(UTC))
                    self._uncounted[gate] -= counts

    async def beat(self, now: datetime) -> None:
        longest_gap = 2 * self._tick + timedelta(seconds=_REPORT_EVERY_SECONDS)
        async with self._db.transaction() as tx:
            due = await reconciliations.record_listening(tx, longest_gap, now)
        if due:
            log.warning("intake.back_after_outage", channels_to_reconcile=due)

    async def _write_all(self) -> None:
        while group := self._next_group():
            committed = await self._write([delivery for delivery, _ in group])
            for _, request in group:
                if not request.done():
                    request.set_result(committed)

    def _next_group(self) -> list[_Waiting]:
        group: list[_Waiting] = []
        size = 0
        while self._waiting and size < _GROUP_BYTES:
            delivery, request = self._waiting.popleft()
            if not request.done():
                group.append((delivery, request))
                size += len(delivery.body)
        return group

    async def _write(self, deliveries: list[Webhook]) -> bool:
        try:
            async with asyncio.timeout(_COMMIT_TIMEOUT_SECONDS), self.own_db.one_statement() as tx:
                new = await inbox.take_in(tx, deliveries)
        except Exception as error:
            reason = str(error) if isinstance(error, SoonerError) else failure_in_brief(error)
            log.warning("intake.not_committed", webhooks=len(deliveries), reason=reason)
            return False
        self._uncounted[counters.INBOX] += Counter(duplicate=len(deliveries) - new.total())
        self._signals.wake_lanes(new)
        return True
