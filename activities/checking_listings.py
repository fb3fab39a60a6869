"""Read all of one channel's listings."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from temporalio import activity

from db import jobs
from db.calling import Caller
from db.database import Database, Transaction
from db.inventory import checks
from db.inventory.checks import ListingCheck
from db.jobs import JobKind
from db.quotas import budgets
from domain.errors import EndlessList
from domain.failures import CallFailed, Failure
from domain.inventory import levels
from domain.inventory.records import MAX_LISTINGS, InventorySettings, ShopListing
from domain.platforms import inventory_quotas
from domain.polling.polls import QUICK_TRIES
from domain.shops.reconciliation import Nightly
from domain.work import ChannelRef, Progress, wakeups
from domain.work.run_status import RunStatus
from scheduling.signals import Signals

_LATER = timedelta(hours=1)
_UNTIL_ASKED = timedelta(days=3650)
# Every shop's recount waits while these are written.
_STORED_AT_ONCE = 500
_DROPPED_AT_ONCE = 5000


@dataclass(frozen=True)
class ListingActivities:
    db: Database
    caller: Caller
    signals: Signals
    nightly: Nightly
    syncing: InventorySettings
    # One shop stores at a time, or many shops' writes together would keep the recount waiting.
    storing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @activity.defn
    async def check_listings(self, of: ChannelRef) -> Progress:
        async with self.db.transaction() as tx:
            if (check := await checks.claim(tx, of.channel, datetime.now(UTC))) is None:
                return Progress()
            if not check.claim.reason and (until := await self._calls_kept_until(tx, check)):
                await jobs.postpone(tx, JobKind.CHECK_LISTINGS, of.channel, until)
                return Progress(note=RunStatus("Put off, to leave the day's calls to changes."))
            call = await self.caller.open(tx, check.channel, "listings", hurried=False)
        try:
            async with call as access:
                count = await self._store_all(check, call.platform.inventory.listings(access))
        except CallFailed as failure:
            return await self._fail(check, failure)
        while count is not None:
            async with self.storing, self.db.transaction() as tx:
                if await checks.drop_unseen(tx, check, _DROPPED_AT_ONCE) < _DROPPED_AT_ONCE:
                    now = datetime.now(UTC)
                    tonight = self.nightly.next_slot(f"{of.channel} listings", now)
                    next_at = tonight if check.channel.syncs_inventory else None
                    due_at = await checks.finish(tx, check, next_at, now) or (next_at and now)
                    status = RunStatus(f"Listings read: {count:,}.")
                    return Progress.until(due_at, now, count, status)
        return Progress(again_in_seconds=0)

    async def _store_all(
        self, check: ListingCheck, listed: AsyncIterator[ShopListing]
    ) -> int | None:
        """Store listings as they come. Return their count, or None if a later check took over."""
        count, some = 0, []
        try:
            async for each in listed:
                if (count := count + 1) > MAX_LISTINGS:
                    raise EndlessList(f"The shop has over {MAX_LISTINGS:,} listings.")
                some.append(each)
                if len(some) == _STORED_AT_ONCE:
                    began = time.monotonic()
                    if not await self._store(check, some):
                        return None
                    # A huge shop would otherwise keep the worker too busy for others' sell-outs.
                    await asyncio.sleep(min(1, 2 * (time.monotonic() - began)))
                    some = []
        except EndlessList:
            # Those that could be listed are kept in step all the same.
            await self._store(check, some)
            raise
        return count if await self._store(check, some) else None

    async def _store(self, check: ListingCheck, some: list[ShopListing]) -> bool:
        async with self.storing, self.db.transaction() as tx:
            is_ours = await checks.store(tx, check, some, datetime.now(UTC))
        self.signals.wake_soon([wakeups.send_levels(check.channel.platform)])
        return is_ours

    async def _calls_kept_until(self, tx: Transaction, check: ListingCheck) -> datetime | None:
        for limit in inventory_quotas(self.caller.platforms[check.channel.platform]):
            left = (await budgets.state_of(tx, limit, check.began)).left_unhurried
            if not levels.may_check_again(limit, left):
                return limit.day_ends(check.began)
        return None

    async def _fail(self, check: ListingCheck, failure: CallFailed) -> Progress:
        is_lasting = failure.kind in (Failure.DENIED, Failure.UNUSABLE, Failure.QUOTA)
        failures = max(check.claim.failures + 1, QUICK_TRIES * is_lasting)
        delay = failure.wait(_LATER if is_lasting else self.syncing.retry_delay(failures))
        if isinstance(failure.cause, EndlessList):
            # Reading such a shop every hour could take the whole quota.
            delay = timedelta(days=1)
        if failures >= QUICK_TRIES and not check.channel.syncs_inventory:
            delay = _UNTIL_ASKED
        async with self.db.transaction() as tx:
            await checks.fail(tx, check, failure, failures, datetime.now(UTC) + delay)
        return Progress(again_in_seconds=delay.total_seconds(), note=RunStatus.of(failure))
