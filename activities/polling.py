"""Finding the channels that are due, and polling one."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from db import admission, channels, heartbeats, plans, polls
from db.budgets import Quotas
from db.cipher import Cipher
from db.credentials import StoredTokens
from db.database import Database
from domain.errors import AccessRevoked, Misconfigured, OverBudget, PlatformUnavailable, QuotaSpent
from domain.orders import FoundBy
from domain.platforms import Access, Platforms
from domain.polls import QUICK_TRIES, Claim, asked_pause, retry_delay
from domain.tiers import Polling
from domain.work import (
    ChannelPoll,
    DueChannels,
    PollOutcome,
    PollResult,
    TierTick,
    tier_schedule_id,
)

log = structlog.get_logger()

# Temporal begins a workflow's runs a second apart, so this also paces a sweep.
PAGE_SIZE = 100


@dataclass(frozen=True)
class PollActivities:
    db: Database
    cipher: Cipher
    platforms: Platforms
    polling: Polling

    @activity.defn
    async def find_due_channels(self, tick: TierTick) -> DueChannels:
        now = datetime.now(UTC)
        until = tick.until or now + self.polling.tick
        if tick.until is None:
            async with self.db.transaction() as tx:
                await plans.refresh(tx, self.platforms, self.polling, now)
        async with self.db.transaction() as tx:
            probes = []
            if tick.until is None:
                await heartbeats.beat(tx, tier_schedule_id(tick.tier), now)
                admissions = await admission.for_tick(
                    tx, tick.tier, self.platforms, self.polling, now
                )
                tick = replace(tick, admissions=admissions)
                probes = [admitted.probe for admitted in admissions if admitted.probe]
            due = await polls.due(tx, tick, until, self.polling, now, PAGE_SIZE + 1)
        return DueChannels(
            [*probes, *due[:PAGE_SIZE]], until, len(due) > PAGE_SIZE, tick.admissions
        )

    @activity.defn
    async def poll_channel(self, poll: ChannelPoll) -> PollResult:
        async with self.db.transaction() as tx:
            claim = await polls.claim(tx, poll, datetime.now(UTC))
            if claim is None:
                return PollResult(PollOutcome.NOT_DUE)
            tokens = await StoredTokens.load(tx, self.db, self.cipher, poll.channel)
            limits = self.platforms[claim.channel.platform].limits
            quotas = Quotas(self.db, limits, claim.found_by, claim.found_by is not FoundBy.SCHEDULE)
            # As for the claim, the slot counts as reached.
            reached = max(claim.started_at, poll.slot or claim.started_at)
            await quotas.try_to_probe(tx, poll.channel, self.polling.tick, reached)
        try:
            return await self._fetch(claim, tokens, quotas)
        except (OverBudget, QuotaSpent) as error:
            return await self._defer(claim, quotas, error)
        except AccessRevoked as error:
            return await self._park(claim, tokens, str(error))
        except (PlatformUnavailable, Misconfigured) as error:
            raise await self._fail(claim, error) from None

    async def _fetch(self, claim: Claim, tokens: StoredTokens, quotas: Quotas) -> PollResult:
        source = self.platforms[claim.channel.platform].order_source
        assert source, "only a polled platform's channels are ever due"
        access = Access(claim.channel, tokens, quotas)
        seen = imported = 0
        async for page in source.pages(access, claim.changed_since(self.polling)):
            if not page.sightings:
                continue
            async with self.db.transaction() as tx:
                new = await polls.store_page(tx, claim, page, self.polling, datetime.now(UTC))
            if new is None:
                return PollResult(PollOutcome.NOT_DUE, seen, imported)
            seen += len(page.sightings)
            imported += new
        async with self.db.transaction() as tx:
            again = await polls.finish(tx, claim, page.as_of, self.polling, datetime.now(UTC))
            if quotas.probing:
                await quotas.resume(tx)
        (log.info if imported else log.debug)(
            "poll.done", channel=claim.channel.key, by=claim.found_by, seen=seen, imported=imported
        )
        return PollResult(PollOutcome.POLLED, seen, imported, again)

    async def _defer(
        self, claim: Claim, quotas: Quotas, error: OverBudget | QuotaSpent
    ) -> PollResult:
        now, key = datetime.now(UTC), claim.channel.key
        async with self.db.transaction() as tx:
            await polls.defer(tx, claim, str(error), now)
            if isinstance(error, QuotaSpent):
                asked = timedelta(seconds=asked_pause(error.retry_after_seconds))
                await quotas.pause(
                    tx, key, max(claim.started_at + self.polling.tick, now + asked), now
                )
                await polls.log(tx, claim, PollOutcome.FAILED)
                log.warning("polls.paused", platform=claim.channel.platform, reason=str(error))
        return PollResult(PollOutcome.DEFERRED)

    async def _park(self, claim: Claim, tokens: StoredTokens, reason: str) -> PollResult:
        key = claim.channel.key
        async with self.db.transaction() as tx:
            if not await channels.park(tx, key, tokens, reason, self.polling, datetime.now(UTC)):
                return PollResult(PollOutcome.FAILED, again=True)
            await polls.log(tx, claim, PollOutcome.PARKED)
        log.warning("poll.parked", channel=key, reason=reason)
        return PollResult(PollOutcome.PARKED)

    async def _fail(
        self, claim: Claim, error: PlatformUnavailable | Misconfigured
    ) -> ApplicationError:
        """The count of failures is the channel's, so back-off carries on from run to run."""
        now, failures = datetime.now(UTC), claim.failures + 1
        transient = isinstance(error, PlatformUnavailable)
        retry_after = error.retry_after_seconds if isinstance(error, PlatformUnavailable) else 0
        delay = retry_delay(failures, retry_after, self.polling)
        quick = transient and failures < QUICK_TRIES and delay <= timedelta(minutes=1)
        async with self.db.transaction() as tx:
            await polls.fail(
                tx,
                claim,
                str(error),
                self.polling,
                now,
                retry_in=None if quick else delay,
                not_before=now + timedelta(seconds=asked_pause(retry_after)),
            )
        log.warning("poll.failed", channel=claim.channel.key, reason=str(error), in_a_row=failures)
        return ApplicationError(
            str(error), type=type(error).__name__, non_retryable=not quick, next_retry_delay=delay
        )
