"""Reading all of one channel's listings."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from db.cipher import Cipher
from db.connections.credentials import StoredTokens
from db.connections.token_rejections import park
from db.database import Database, Transaction
from db.inventory import checks
from db.inventory.checks import Check
from db.quotas import budgets
from db.quotas.budgets import Quotas
from domain import work
from domain.errors import (
    AccessDenied,
    AccessRevoked,
    DatabaseUnavailable,
    EndlessList,
    OverBudget,
    QuotaSpent,
    SoonerError,
)
from domain.inventory import deciding, levels
from domain.inventory.records import MAX_LISTINGS, Found, Reason, Syncing
from domain.platforms import Access, Platforms, inventory_quotas
from domain.polls import QUICK_TRIES
from domain.reconciliation import Nightly
from domain.run_notes import Note
from domain.tiers import Polling
from domain.work import ChannelRef, Progress
from scheduling.signals import Signals

log = structlog.get_logger()

_LATER = timedelta(hours=1)
# Every shop's recount waits while these are written.
_STORED_AT_ONCE = 500
_DROPPED_AT_ONCE = 5000


@dataclass(frozen=True)
class ListingActivities:
    db: Database
    cipher: Cipher
    platforms: Platforms
    signals: Signals
    polling: Polling
    nightly: Nightly
    syncing: Syncing
    # One at a time, or many shops' parts together would keep the recount waiting.
    storing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @activity.defn
    async def check_listings(self, of: ChannelRef) -> Progress:
        async with self.db.transaction() as tx:
            if (check := await checks.claim(tx, of.channel, datetime.now(UTC))) is None:
                return Progress()
            if not check.wanted and (until := await self._calls_kept_until(tx, check)):
                await checks.put_off(tx, check, until)
                return Progress(note=Note("Put off, to leave the day's calls to changes."))
            tokens = await StoredTokens.load(tx, self.db, self.cipher, of.channel)
        platform = self.platforms[check.channel.platform]
        quotas = Quotas(self.db, platform.limits, "listings", hurried=False)
        try:
            listed = platform.inventory.listings(Access(check.channel, tokens, quotas))
            if (count := await self._store_all(check, listed)) is None:
                return Progress(again_in_seconds=0)
        except DatabaseUnavailable:
            raise
        except SoonerError as error:
            if isinstance(error, AccessRevoked):
                await park(self.db, check.channel, tokens, error, self.polling)
            return await self._fail(check, error)
        while True:
            async with self.storing, self.db.transaction() as tx:
                if await checks.drop_unseen(tx, check, _DROPPED_AT_ONCE) < _DROPPED_AT_ONCE:
                    now = datetime.now(UTC)
                    await checks.finish(
                        tx, check, self.nightly.next_slot(f"{of.channel} listings", now), now
                    )
                    return Progress(count, note=Note(f"Listings read: {count:,}."))

    async def _store_all(self, check: Check, listed: AsyncIterator[Found]) -> int | None:
        """Store them as they come, and return how many. None if a later check has taken over."""
        count, some = 0, []
        async for each in listed:
            some.append(each)
            if (count := count + 1) > MAX_LISTINGS:
                raise EndlessList(f"The shop has over {MAX_LISTINGS:,} listings.")
            if len(some) == _STORED_AT_ONCE:
                began = time.monotonic()
                if not await self._store(check, some):
                    return None
                # A huge shop would otherwise keep the worker too busy for other shops' sell-outs.
                await asyncio.sleep(min(1, 2 * (time.monotonic() - began)))
                some = []
        return count if await self._store(check, some) else None

    async def _store(self, check: Check, some: list[Found]) -> bool:
        async with self.storing, self.db.transaction() as tx:
            is_ours = await checks.store(tx, check, some, datetime.now(UTC))
        self.signals.wake_soon([work.send_levels_job(check.channel.platform)])
        return is_ours

    async def _calls_kept_until(self, tx: Transaction, check: Check) -> datetime | None:
        for limit in inventory_quotas(self.platforms[check.channel.platform]):
            left = (await budgets.standing(tx, limit, check.began)).left_unhurried
            if not levels.may_check_again(limit, left):
                return limit.day_ends(check.began)
        return None

    async def _fail(self, check: Check, error: SoonerError) -> Progress:
        log.warning("listings.not_read", channel=check.channel.key, reason=str(error))
        is_lasting = isinstance(error, AccessDenied | EndlessList | OverBudget | QuotaSpent)
        failures = max(check.failures + 1, QUICK_TRIES * is_lasting)
        usual = _LATER if is_lasting else self.syncing.retry_delay(failures)
        delay = deciding.pause_after(error, usual)
        refusal = Reason.PERMISSION_MISSING if isinstance(error, AccessDenied) else None
        async with self.db.transaction() as tx:
            await checks.fail(tx, check, str(error), refusal, failures, datetime.now(UTC) + delay)
        return Progress(again_in_seconds=delay.total_seconds(), note=Note.failing(error))
