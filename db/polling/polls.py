"""Find the polls that are due, claim them, store their pages, and finish or fail them.

Two attempts at one poll may run at once. Both may store pages, which is harmless, but only the
later claim moves the cursor. Unlike a job of `db.jobs`, a poll keeps its due time and fencing token
in the channel's own row, since every poll locks that anyway.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Select, bindparam, exists, func, insert, select, tuple_, update

from db import counters
from db.connections import channels as channel_rows
from db.connections.channels import POLLED
from db.database import Transaction
from db.polling import plans, poll_requests, pushes, quota_selection
from db.sales import orders, storing
from db.tables import budgets, channels, late_visits, polls, reconciliations
from domain.errors import QuotaSpent
from domain.failures import CallFailed
from domain.orders import FoundBy
from domain.polling.polls import Backlog, OrderPage, PollClaim, failures_after
from domain.polling.tiers import Polling
from domain.sales.verdicts import Discovery
from domain.work import ChannelPoll, PollOutcome, TierTick

# Every poll runs these, and building one takes longer than running it.
_THIS_CHANNEL = channels.c.key == bindparam("polled")
_LATE_VISIT = exists().where(late_visits.c.channel == bindparam("polled"))
_WANTED = (channels.c.next_poll_at <= bindparam("reached")) | (
    POLLED & channels.c.requested_by.is_not(None)
)
_CLAIM = (
    update(channels)
    .where(_THIS_CHANNEL, _WANTED)
    .values(claim=channels.c.claim + 1, wants_fresh_fetch=False)
    .returning(channels, exists().where(budgets.c.paused_since.is_not(None)).label("any_paused"))
)
_CLAIM_UNLESS_VISITED = _CLAIM.where(~_LATE_VISIT)
_STILL_CLAIMED = (
    select(channels)
    .where(_THIS_CHANNEL, channels.c.claim == bindparam("number"), POLLED)
    .with_for_update(key_share=True)
)
_LOG = insert(polls)


def due_query(
    tick: TierTick, until: datetime, polling: Polling, now: datetime
) -> Select[Any, Any, Any, Any]:
    """Select a tier's channels that fall due before `until`, the most overdue first."""
    order = (channels.c.next_poll_at, channels.c.key)
    query = select(*order, channels.c.platform, channels.c.failures > 0).where(
        channels.c.next_poll_at < until,
        channel_rows.in_tier(tick.tier, polling, now),
        quota_selection.admitted(tick.admissions),
    )
    if tick.after:
        query = query.where(tuple_(*order) > (tick.after.slot, tick.after.channel))
    return query.order_by(*order)


async def due(
    tx: Transaction, tick: TierTick, until: datetime, polling: Polling, now: datetime, limit: int
) -> list[ChannelPoll]:
    rows = await tx.execute(due_query(tick, until, polling, now).limit(limit))
    return [ChannelPoll(key, slot, False, *its) for slot, key, *its in rows]


async def claim(tx: Transaction, poll: ChannelPoll, now: datetime) -> PollClaim | None:
    """Claim a poll, unless the channel is stopped or its slot and all its requests are served."""
    # The slot counts as reached, even if this machine's clock is behind Temporal's.
    which = {"polled": poll.channel, "reached": max(now, poll.slot or now)}
    if (row := (await tx.execute(_CLAIM_UNLESS_VISITED, which)).first()) is None:
        await poll_requests.take_late_visit(tx, poll.channel, now)
        if (row := (await tx.execute(_CLAIM, which)).first()) is None:
            return None
    return PollClaim(
        channel=channel_rows.from_row(row),
        number=row.claim,
        started_at=now,
        found_by=FoundBy(row.requested_by or FoundBy.SCHEDULE),
        cursor=row.cursor,
        swept_at=row.swept_at,
        failures=row.failures,
        short_since=row.short_since,
        may_be_paused=row.any_paused,
    )


async def read_through(tx: Transaction, key: str) -> datetime | None:
    """Return the time up to which a poll, or else a reconciliation, has read its orders."""
    compared = select(reconciliations.c.orders_compared_at).where(reconciliations.c.channel == key)
    known = func.coalesce(channels.c.cursor, compared.scalar_subquery())
    at: datetime | None = await tx.scalar(select(known).where(channels.c.key == key))
    return at


async def store_page(
    tx: Transaction,
    claim: PollClaim,
    page: OrderPage,
    polling: Polling,
    now: datetime,
    backlog: Backlog,
) -> int | None:
    """Store a page. Return the number imported, or None if the channel was stopped meanwhile."""
    channel = await channel_rows.get(tx, claim.channel.key, lock=True)
    if not channel.running:
        return None
    is_new_name = page.account_name and page.account_name not in channel.account.aliases
    # A poll that was overtaken may have read another account.
    if is_new_name and await _still_claimed(tx, claim):
        channel = replace(channel, account_name=page.account_name)
        await channel_rows.save(tx, channel)
    # Use the tier that made these orders wait, before the first of them promoted the channel.
    tier = claim.channel.tier(polling, claim.started_at)
    discovery = Discovery.of_poll(
        channel, claim.found_by, tier, now, backlog, is_first=claim.cursor is None
    )
    stored = await storing.store(tx, channel, page.sightings, discovery, polling)
    if stored.needs_refetch:
        # A copy of the same second came during the fetch. Only a later fetch shows which is newer.
        await poll_requests.request(tx, channel.key, FoundBy.PUSH, now)
    return stored.imported


async def finish(
    tx: Transaction,
    claim: PollClaim,
    as_of: datetime,
    polling: Polling,
    now: datetime,
    missing: int,
) -> datetime | None:
    """Move the cursor and the slot on. If a request is still unserved, return when to poll."""
    if (row := await _still_claimed(tx, claim)) is None:
        return None
    before = channel_rows.from_row(row)
    # A channel that was paused and resumed during the fetch has still to catch up.
    behind = before.catching_up and not claim.channel.catching_up
    awaited, again_at = row.awaited, now if row.wants_fresh_fetch or behind else None
    if awaited and not again_at:
        awaited, again_at = await pushes.after_poll(tx, before, awaited, polling, now)
    scheduled = await plans.scheduled(tx, before, polling, now)
    channel = replace(
        scheduled,
        last_error=None,
        last_polled_at=claim.started_at,
        next_poll_at=again_at or scheduled.next_poll_at,
        catching_up=behind,
    )
    await channel_rows.save(
        tx,
        channel,
        **await _progress(tx, claim, as_of, missing, polling, now),
        failures=0,
        requested_by=row.requested_by if again_at else None,
        awaited=awaited or None,
    )
    if before.catching_up:
        await orders.judge_again(tx, channel, now)
    previous = before.last_polled_at
    await log(tx, claim, PollOutcome.POLLED, claim.started_at - previous if previous else None)
    return again_at


async def fail(
    tx: Transaction,
    claim: PollClaim,
    reason: str,
    polling: Polling,
    now: datetime,
    *,
    retry_in: timedelta | None,
    not_before: datetime,
) -> None:
    """Record a failure. Without `retry_in` the channel stays due, for the workflow's own retry."""
    await log(tx, claim, PollOutcome.FAILED)
    if (row := await _still_claimed(tx, claim)) is None:
        return
    channel = replace(channel_rows.from_row(row), last_error=reason)
    if retry_in is not None:
        slot = (await plans.scheduled(tx, channel, polling, now)).next_poll_at
        soonest = min(now + retry_in, slot or now)
        channel = replace(channel, next_poll_at=max(soonest, not_before))
    await channel_rows.save(tx, channel, failures=failures_after(row.failures, not_before - now))


async def defer(tx: Transaction, claim: PollClaim, failure: CallFailed, now: datetime) -> None:
    """Record a failure that is not the channel's fault. It keeps its place among the overdue."""
    if row := await _still_claimed(tx, claim):
        await channel_rows.save(tx, replace(channel_rows.from_row(row), last_error=str(failure)))
    if isinstance(failure.cause, QuotaSpent):
        await log(tx, claim, PollOutcome.FAILED)
    await counters.add(tx, counters.POLLS, {PollOutcome.DEFERRED: 1}, now)


async def log(
    tx: Transaction, claim: PollClaim, outcome: PollOutcome, gap: timedelta | None = None
) -> None:
    await tx.execute(
        _LOG,
        {
            "channel": claim.channel.key,
            "started_at": claim.started_at,
            "found_by": claim.found_by,
            "outcome": outcome,
            "gap_seconds": None if gap is None else gap.total_seconds(),
        },
    )


async def _progress(
    tx: Transaction,
    claim: PollClaim,
    as_of: datetime,
    missing: int,
    polling: Polling,
    now: datetime,
) -> dict[str, object]:
    """Return how far the channel has been read. The cursor waits a while for a missing order."""
    lists, short_since = claim.lists(polling), claim.short_since or now
    waits = missing and (now - short_since).total_seconds() < polling.missing_order_seconds
    # A full poll cannot see what was shipped, so it only starts a cursor.
    moves = any(lists) and not waits
    progress: dict[str, object] = {
        "cursor": as_of if moves else claim.cursor or as_of,
        "short_since": short_since if waits else None,
    }
    if None in lists:
        progress["swept_at"] = claim.started_at
    if missing:
        counts = {"came_short": 1} if waits else {"orders_given_up": missing}
        await counters.add(tx, counters.POLLS, counts, now)
        progress |= {} if waits else {"shortfall_passed_at": now}
    return progress


async def _still_claimed(tx: Transaction, claim: PollClaim) -> Any:
    claimed = {"polled": claim.channel.key, "number": claim.number}
    return (await tx.execute(_STILL_CLAIMED, claimed)).first()
