"""Drain one lane of the inbox. No platform is called, so no slow shop can hold a lane up."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime

import structlog
from temporalio import activity

from activities.deadlines import Deadline
from db.database import Database, Transaction, savepoint
from db.errors import failure_in_brief
from db.intake import inbox_batches, notices
from db.intake.inbox_batches import QueuedRow, RowResult
from db.yielding import politely
from domain import work
from domain.connections.accounts import AccountNotice
from domain.errors import DatabaseUnavailable, Misconfigured
from domain.intake.inbox import Outcome, Unusable
from domain.intake.notices import Notice
from domain.orders import Sighting
from domain.platforms import Platforms
from domain.polling.tiers import Polling
from domain.retries import Retries
from domain.sales.privacy import PrivacyRequest
from domain.work import Lane, Progress, wakeups
from domain.work.run_status import RunStatus
from scheduling.signals import Signals

log = structlog.get_logger()

_STEP_SECONDS = 10
# After a batch that was not full, rows get this long to gather for the next.
_GATHER_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.25
_IDLE = RunStatus("Every webhook so far is applied. Waiting for the next.")


@dataclass(frozen=True)
class InboxActivities:
    db: Database
    platforms: Platforms
    signals: Signals
    polling: Polling
    retries: Retries

    @activity.defn
    async def drain_lane(self, lane: Lane) -> Progress:
        done, deadline, pause = 0, Deadline(_STEP_SECONDS), _GATHER_SECONDS / 4
        while not deadline.passed:
            looked_at = datetime.now(UTC)
            taken, waiting = await self.apply_batch(lane.number)
            if waiting and not taken:
                # The pause starts short, since a channel is seldom locked for long.
                await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
                continue
            if not taken:
                async with self.db.transaction() as tx:
                    retry_at = await inbox_batches.next_retry(tx, lane.number, looked_at)
                status = RunStatus.failing("A webhook could not be applied.") if retry_at else _IDLE
                return Progress.until(retry_at, datetime.now(UTC), done, status)
            done += taken
            if taken < inbox_batches.BATCH_ROWS:
                await asyncio.sleep(_GATHER_SECONDS)
        return Progress(done, 0, note=RunStatus("Applying a backlog of webhooks."))

    async def apply_batch(self, lane: int) -> tuple[int, int]:
        """Commit a batch. Return how many rows it took, and how many a locked channel kept."""
        async with self.db.transaction() as tx:
            rows = await inbox_batches.take(tx, lane, datetime.now(UTC))
            if not rows:
                return 0, 0
            batch = _Batch(tx, self.platforms, self.polling, datetime.now(UTC))
            await batch.apply(rows)
            await inbox_batches.settle(tx, rows, batch.verdicts, self.retries, batch.now)
        self.signals.hurry_polls(batch.hurried)
        self.signals.wake_soon(map(wakeups.refetch, batch.refetching))
        waiting = sum(r.delivery.shop in batch.busy and r.id not in batch.verdicts for r in rows)
        return len(rows) - waiting, waiting


@dataclass
class _Batch:
    tx: Transaction
    platforms: Platforms
    polling: Polling
    now: datetime
    verdicts: dict[int, RowResult] = field(default_factory=dict)
    refetching: set[work.ChannelRef] = field(default_factory=set)
    hurried: set[work.ChannelRef] = field(default_factory=set)
    # Once one row of a shop has had to wait, so do its later ones.
    busy: set[str] = field(default_factory=set)
    _failing: set[tuple[str, str]] = field(default_factory=set)

    async def apply(self, rows: list[QueuedRow]) -> None:
        """Apply the rows together. If that fails, bisect them down to the row that is at fault."""
        rows = [row for row in rows if _resource(row) not in self._failing]
        try:
            async with savepoint(self.tx):
                await self._apply_together(rows)
        except (DatabaseUnavailable, Misconfigured):
            # No row is at fault, so none spends a try.
            raise
        except Exception as error:
            if len(rows) > 1:
                for half in _halves(rows):
                    await self.apply(half)
                return
            [row] = rows
            log.exception(
                "inbox.row_failed", row=row.id, shop=row.delivery.shop, tries=row.tries + 1
            )
            self.verdicts[row.id] = RowResult(Outcome.FAILED, failure_in_brief(error))
            self._failing.add(_resource(row))

    async def _apply_together(self, rows: list[QueuedRow]) -> None:
        readable: list[tuple[QueuedRow, Notice]] = []
        verdicts = {}
        async for row in politely(rows):
            try:
                readable.append((row, self._read(row)))
            except Unusable as error:
                verdicts[row.id] = RowResult(error.outcome, str(error))
        waiting = await notices.of_busy_channels(self.tx, readable)
        self.busy |= {row.delivery.shop for row in rows if row.id in waiting}
        readable = [(row, notice) for row, notice in readable if row.delivery.shop not in self.busy]
        applied = await notices.apply(self.tx, readable, self.polling, self.now)
        for row, notice in readable:
            outcome = applied.outcomes[row.id]
            problem = notice.problem if isinstance(notice, Sighting) else None
            is_private = isinstance(notice, PrivacyRequest | AccountNotice)
            verdicts[row.id] = RowResult(outcome, problem, forget_body=is_private)
        self.verdicts |= verdicts
        self.refetching |= applied.refetching
        self.hurried |= applied.hurried

    def _read(self, row: QueuedRow) -> Notice:
        webhooks = self.platforms[row.delivery.platform].webhooks
        assert webhooks, "only a platform that sends webhooks has rows"
        return webhooks.read(row.delivery)


def _halves(rows: list[QueuedRow]) -> tuple[list[QueuedRow], list[QueuedRow]]:
    """Halve the rows by resource if possible, so that an order is judged on all that is known."""
    resources = list(dict.fromkeys(map(_resource, rows)))
    if len(resources) == 1:
        return rows[: len(rows) // 2], rows[len(rows) // 2 :]
    first = set(resources[: len(resources) // 2])
    return [r for r in rows if _resource(r) in first], [
        r for r in rows if _resource(r) not in first
    ]


def _resource(row: QueuedRow) -> tuple[str, str]:
    return row.delivery.shop, row.delivery.resource
