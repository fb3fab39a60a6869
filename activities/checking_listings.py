"""Reading all of one channel's listings."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from activities.shops import park
from db.cipher import Cipher
from db.connections.credentials import StoredTokens
from db.database import Database, Transaction
from db.inventory import checks
from db.inventory.checks import Check
from db.limits import BULK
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


@dataclass(frozen=True)
class ListingActivities:
    db: Database
    cipher: Cipher
    platforms: Platforms
    signals: Signals
    polling: Polling
    nightly: Nightly
    syncing: Syncing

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
        found: list[Found] = []
        try:
            async for each in platform.inventory.listings(Access(check.channel, tokens, quotas)):
                found.append(each)
                if len(found) > MAX_LISTINGS:
                    raise EndlessList(f"The shop has over {MAX_LISTINGS:,} listings.")
        except DatabaseUnavailable:
            raise
        except SoonerError as error:
            if isinstance(error, AccessRevoked):
                await park(self.db, check.channel, tokens, error, self.polling)
            return await self._fail(check, error)
        async with self.db.transaction(BULK) as tx:
            now = datetime.now(UTC)
            await checks.finish(
                tx, check, found, self.nightly.next_slot(f"{of.channel} listings", now), now
            )
        self.signals.wake_soon([work.send_levels_job(check.channel.platform)])
        return Progress(len(found), note=Note(f"Listings read: {len(found):,}."))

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
