"""Find the channels that are due, and poll one."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities import assigned_orders, probing
from activities.rechecking import recheck
from activities.subscribing import subscribe
from db.calling import Call, Caller
from db.database import Database
from db.lifecycle import auth_failures
from db.limits import IMPATIENT
from db.polling import plans, polls, quota_selection
from db.reporting import heartbeats
from domain.connections.tokens import Access
from domain.errors import (
    Busy,
    SoonerError,
)
from domain.failures import CallFailed, Failure
from domain.orders import FoundBy
from domain.platforms import Platforms
from domain.polling import waves
from domain.polling.polls import QUICK_TRIES, Backlog, PollClaim, recheck_delay, retry_delay
from domain.polling.tiers import Polling
from domain.work import ChannelPoll, DueChannels, PollOutcome, PollResult, TierTick
from domain.work.names import LONGEST_TICK, tier_schedule_id
from domain.work.run_status import RunStatus
from scheduling.labels import Labels

log = structlog.get_logger()

# Temporal starts a workflow's runs a second apart, so a smaller page would cap the rate of polls.
# In a larger one, each child would cost Temporal more.
PAGE_SIZE = 100

_NOT_DUE = RunStatus("There was nothing to do: the channel has just been polled, or is stopped.")


@dataclass(frozen=True)
class PollActivities:
    db: Database
    caller: Caller
    platforms: Platforms
    polling: Polling
    labels: Labels

    @activity.defn
    async def find_due_channels(self, tick: TierTick) -> DueChannels:
        now = datetime.now(UTC)
        until = tick.until or now + self.polling.tick
        if tick.until is None:
            for chore in (auth_failures.retry_under_new_keys, plans.refresh):
                # The next tick tries again. One locked channel must not stop the others' polls.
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
                probes += await auth_failures.due_rechecks(tx, tick.tier, self.polling, now)
            last_slot = waves.last_slot(until, self.polling.tick)
            due = await polls.due(tx, tick, last_slot, self.polling, now, PAGE_SIZE + 1)
        began = until - self.polling.tick
        more, due = len(due) > PAGE_SIZE and now - began < LONGEST_TICK, due[:PAGE_SIZE]
        start_at = waves.start_times(due, self.polling.tick, began, now)
        page = DueChannels([*probes, *due], until, more, tick.admissions, start_at=start_at)
        attributes = await self.labels.of_channels([poll.channel for poll in page.polls])
        links = {poll.channel: self.labels.link(poll) for poll in page.polls}
        return replace(page, search_attributes=attributes, links=links)

    @activity.defn
    async def poll_channel(self, poll: ChannelPoll) -> PollResult:
        if poll.parked:
            return await recheck(self.caller, poll.channel)
        async with self.db.transaction() as tx:
            claim = await polls.claim(tx, poll, datetime.now(UTC))
            if claim is None:
                return PollResult(PollOutcome.NOT_DUE, note=_NOT_DUE)
            hurried = claim.found_by is not FoundBy.SCHEDULE
            call = await self.caller.open(tx, claim.channel, claim.found_by, hurried=hurried)
            if claim.may_be_paused:
                # The slot counts as reached, as it does for the claim.
                reached = max(claim.started_at, poll.slot or claim.started_at)
                await call.quotas.try_to_probe(tx, poll.channel, self.polling.tick, reached)
        try:
            async with call as access:
                result = await self._fetch(claim, call, access)
        except CallFailed as failure:
            return await self._fail(claim, failure)
        await self._subscribe_if_new(claim, call)
        if any(it.blocks and it.permission is None for it in claim.channel.access_problems):
            # Reading has just worked, and not every platform is reconciled.
            await probing.probe(self.caller, poll.channel)
        return result

    async def _fetch(self, claim: PollClaim, call: Call, access: Access) -> PollResult:
        source, quotas = call.platform.order_source, call.quotas
        backlog = source.backlog if source else Backlog.PLACED_EARLIER
        if source:
            lists = [source.pages(access, since) for since in claim.lists(self.polling)]
        else:
            lists = [assigned_orders.pages(call, access)]
        seen = imported = 0
        last_pages = []
        for pages in lists:
            async for page in pages:
                if not page.sightings:
                    continue
                async with self.db.transaction() as tx:
                    now = datetime.now(UTC)
                    new = await polls.store_page(tx, claim, page, self.polling, now, backlog)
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
        status = RunStatus(f"Orders seen: {seen:,}. Imported: {imported:,}.")
        if again_at and again_at > now:
            return PollResult(PollOutcome.POLLED, seen, imported, again_at=again_at, note=status)
        return PollResult(PollOutcome.POLLED, seen, imported, again=bool(again_at), note=status)

    async def _subscribe_if_new(self, claim: PollClaim, call: Call) -> None:
        """Subscribe a new channel to push. A failure never fails the poll: a later one retries."""
        push = call.platform.push
        if push and not push.why_off and claim.channel.awaits_subscription(claim.started_at):
            with suppress(SoonerError):
                await subscribe(self.caller, claim.channel.key)

    async def _fail(self, claim: PollClaim, failure: CallFailed) -> PollResult:
        """Record the failure. Failures are counted per channel, so the backoff spans runs."""
        now, failures, status = datetime.now(UTC), claim.failures + 1, RunStatus.of(failure)
        are_our_keys = failure.blames_our_keys
        backoff = (recheck_delay if are_our_keys else retry_delay)(failures, self.polling)
        delay = failure.wait(backoff)
        is_transient = failure.kind in (Failure.UNAVAILABLE, Failure.UNUSABLE)
        quick = is_transient and failures < QUICK_TRIES and delay <= timedelta(minutes=1)
        async with self.db.transaction() as tx:
            if failure.kind is Failure.QUOTA:
                await polls.defer(tx, claim, failure, now)
                return PollResult(PollOutcome.DEFERRED, note=status)
            if failure.kind is Failure.DISABLED:
                await polls.log(tx, claim, PollOutcome.PARKED)
                return PollResult(PollOutcome.PARKED, note=status)
            not_before = now + (delay if are_our_keys else failure.retry_after)
            retry_in = None if quick else delay
            await polls.fail(
                tx, claim, str(failure), self.polling, now, retry_in=retry_in, not_before=not_before
            )
        if are_our_keys:
            return PollResult(PollOutcome.FAILED, note=status)
        status = replace(status, retry_in_seconds=delay.total_seconds() if quick else None)
        type_ = type(failure.cause).__name__
        raise ApplicationError(str(failure), status, type=type_, non_retryable=True)
