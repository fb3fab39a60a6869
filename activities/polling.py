"""Finding the channels that are due, and polling one."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities.slots import NoSlot, Slots
from activities.subscribing import subscribe
from activities.unparking import try_parked
from db.cipher import Cipher
from db.connections import channels, token_rejections
from db.connections.credentials import StoredTokens
from db.database import Database
from db.limits import IMPATIENT
from db.polling import plans, polls, quota_selection
from db.quotas.budgets import Quotas
from db.reporting import heartbeats
from domain import waves
from domain.errors import (
    AccessDenied,
    AccessRevoked,
    Busy,
    Misconfigured,
    OverBudget,
    PlatformUnavailable,
    QuotaSpent,
    SoonerError,
)
from domain.orders import FoundBy
from domain.platforms import Access, Platforms
from domain.polls import QUICK_TRIES, Claim, asked_pause, refusal_retry_delay, retry_delay
from domain.run_notes import Note, RunTrouble
from domain.tiers import Polling
from domain.work import (
    LONGEST_TICK,
    ChannelPoll,
    DueChannels,
    PollOutcome,
    PollResult,
    TierTick,
    tier_schedule_id,
)
from scheduling.labels import Labels

log = structlog.get_logger()

# Each child costs Temporal more, the more its parent has.
PAGE_SIZE = 50
# In a backlog. Temporal begins a workflow's runs a second apart, so a page limits the rate.
_LEAST_PAGE_SIZE, _LARGEST_PAGE_SIZE = 25, 100

_NOT_DUE = Note("There was nothing to do: the channel has just been polled, or is stopped.")


@dataclass(frozen=True)
class PollActivities:
    db: Database
    cipher: Cipher
    platforms: Platforms
    polling: Polling
    slots: Slots
    labels: Labels

    @activity.defn
    async def find_due_channels(self, tick: TierTick) -> DueChannels:
        now = datetime.now(UTC)
        until = tick.until or now + self.polling.tick
        if tick.until is None:
            for chore in (token_rejections.retry_under_new_keys, plans.refresh):
                # The next tick will do. One locked channel must not stop the polls of the rest.
                with suppress(Busy):
                    async with self.db.transaction(IMPATIENT) as tx:
                        await chore(tx, self.platforms, self.polling, now)
        async with self.db.transaction() as tx:
            probes = []
            await heartbeats.beat(tx, tier_schedule_id(tick.tier), now)
            if tick.until is None:
                admissions = await quota_selection.for_tick(
                    tx, tick.tier, self.platforms, self.polling, now
                )
                tick = replace(tick, admissions=admissions)
                probes = [admitted.probe for admitted in admissions if admitted.probe]
                probes += await token_rejections.due_tries(tx, tick.tier, self.polling, now)
            last_slot = waves.last_slot(until, self.polling.tick)
            due = await polls.due(tx, tick, last_slot, self.polling, now, _LARGEST_PAGE_SIZE + 1)
        began = until - self.polling.tick
        is_backlog = sum((poll.slot or now) <= began for poll in due) > _LEAST_PAGE_SIZE
        size = _page_size(tick, now - began) if is_backlog else PAGE_SIZE
        more = len(due) > size and now - began < LONGEST_TICK
        start_at = waves.start_times(due[:size], self.polling.tick, began, now)
        page = DueChannels([*probes, *due[:size]], until, more, tick.admissions, start_at=start_at)
        attributes = await self.labels.of_channels([poll.channel for poll in page.polls])
        return replace(page, search_attributes=attributes, dashboard_url=self.labels.dashboard_url)

    @activity.defn
    async def poll_channel(self, poll: ChannelPoll) -> PollResult:
        try:
            with ExitStack() as slot:
                return await self._poll(poll, slot)
        except NoSlot as full:
            return PollResult(PollOutcome.DEFERRED, move=full.move)

    async def _poll(self, poll: ChannelPoll, slot: ExitStack) -> PollResult:
        if poll.parked:
            async with self.db.transaction() as tx:
                parked = await channels.get(tx, poll.channel)
            slot.enter_context(self.slots.one_of(parked.platform, failing=True))
            return await try_parked(self.db, self.cipher, self.platforms, self.polling, parked.key)
        async with self.db.transaction() as tx:
            claim = await polls.claim(tx, poll, datetime.now(UTC))
            if claim is None:
                return PollResult(PollOutcome.NOT_DUE, note=_NOT_DUE)
            slot.enter_context(
                self.slots.one_of(claim.channel.platform, failing=claim.failures > 0)
            )
            tokens = await StoredTokens.load(tx, self.db, self.cipher, poll.channel)
            limits = self.platforms[claim.channel.platform].limits
            quotas = Quotas(self.db, limits, claim.found_by, claim.found_by is not FoundBy.SCHEDULE)
            if claim.may_be_paused:
                # As for the claim, the slot counts as reached.
                reached = max(claim.started_at, poll.slot or claim.started_at)
                await quotas.try_to_probe(tx, poll.channel, self.polling.tick, reached)
        try:
            result = await self._fetch(claim, tokens, quotas)
        except (OverBudget, QuotaSpent) as error:
            return await self._defer(claim, quotas, error)
        except AccessRevoked as error:
            return await self._park(claim, tokens, error)
        except (PlatformUnavailable, AccessDenied, Misconfigured) as error:
            raise await self._fail(claim, error) from None
        await self._subscribe_if_new(claim, tokens)
        return result

    async def _fetch(self, claim: Claim, tokens: StoredTokens, quotas: Quotas) -> PollResult:
        source = self.platforms[claim.channel.platform].order_source
        assert source, "only a polled platform's channels are ever due"
        access = Access(claim.channel, tokens, quotas)
        seen = imported = 0
        last_pages = []
        for changed_since in claim.lists(self.polling):
            async for page in source.pages(access, changed_since):
                if not page.sightings:
                    continue
                async with self.db.transaction() as tx:
                    now = datetime.now(UTC)
                    new = await polls.store_page(tx, claim, page, self.polling, now, source.backlog)
                if new is None:
                    return PollResult(PollOutcome.NOT_DUE, seen, imported, note=_NOT_DUE)
                seen += len(page.sightings)
                imported += new
            last_pages.append(page)
        as_of, missing = last_pages[0].as_of, max(page.missing for page in last_pages)
        async with self.db.transaction() as tx:
            now = datetime.now(UTC)
            again_at = await polls.finish(tx, claim, as_of, self.polling, now, missing)
            if quotas.probing:
                await quotas.resume(tx)
        (log.info if imported else log.debug)(
            "poll.done", channel=claim.channel.key, by=claim.found_by, seen=seen, imported=imported
        )
        note = Note(f"Orders seen: {seen:,}. Imported: {imported:,}.")
        if again_at and again_at > now:
            return PollResult(PollOutcome.POLLED, seen, imported, again_at=again_at, note=note)
        return PollResult(PollOutcome.POLLED, seen, imported, again=bool(again_at), note=note)

    async def _subscribe_if_new(self, claim: Claim, tokens: StoredTokens) -> None:
        """It never fails the poll. A later one tries again."""
        key, platform = claim.channel.key, self.platforms[claim.channel.platform]
        pushes = platform.push and not platform.push.why_off
        if pushes and claim.channel.awaits_subscription(claim.started_at):
            try:
                async with self.db.transaction() as tx:
                    channel = await channels.get(tx, key)
                await subscribe(self.db, platform, channel, tokens)
            except SoonerError as error:
                log.warning("subscription.failed", channel=key, reason=str(error))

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
        return PollResult(PollOutcome.DEFERRED, note=Note(f"Put off: {error}", RunTrouble.QUOTA))

    async def _park(self, claim: Claim, tokens: StoredTokens, error: AccessRevoked) -> PollResult:
        key, reason, now = claim.channel.key, str(error), datetime.now(UTC)
        async with self.db.transaction() as tx:
            if ours := await token_rejections.excuse(
                tx, claim.channel, tokens, error, self.polling, now
            ):
                delay = refusal_retry_delay(claim.failures + 1, self.polling)
                await polls.fail(
                    tx, claim, str(ours), self.polling, now, retry_in=delay, not_before=now + delay
                )
                return PollResult(PollOutcome.FAILED, note=Note.failing(ours))
            if not await channels.park(tx, key, tokens, reason, self.polling, now):
                return PollResult(PollOutcome.FAILED, again=True)
            await polls.log(tx, claim, PollOutcome.PARKED)
        log.warning("poll.parked", channel=key, reason=reason)
        return PollResult(PollOutcome.PARKED, note=Note.parked(reason))

    async def _fail(
        self, claim: Claim, error: PlatformUnavailable | AccessDenied | Misconfigured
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


def _page_size(tick: TierTick, taken: timedelta) -> int:
    """In a backlog, the work of a second and a half, so that a page ends before its polls do.

    Each that ends sooner is written into the page's history, which slows Temporal by a tenth.
    Even a page of 35 takes about 1.25 s, so with only that much work the rate could not rise.
    """
    a_second = (tick.started + tick.already_running) / max(taken.total_seconds(), 1)
    return min(_LARGEST_PAGE_SIZE, max(_LEAST_PAGE_SIZE, round(1.5 * a_second)))
