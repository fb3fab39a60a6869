"""Make channels due ahead of their slot.

The request is committed before Temporal is signalled. If the signal is lost, the channel is
simply overdue, and the next tick starts its poll.
"""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, case, delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db import counters
from db.connections import channels as channel_rows
from db.connections.channels import POLLED
from db.database import Transaction
from db.shops import reconciliations
from db.tables import channels, late_visits, visits
from domain.errors import Conflict
from domain.orders import FoundBy
from domain.polling.tiers import Polling
from domain.shops.reconciliation import Cause
from domain.work import ChannelRef, wakeups
from domain.work.wakeups import Wakeup


async def visit(
    tx: Transaction, customer: str, polling: Polling, now: datetime
) -> list[ChannelRef]:
    """Make the customer's channels due, and return those to signal: none during the cooldown."""
    theirs = channels.c.customer == customer
    polled = select(channels.c.key, channels.c.platform, channels.c.failures > 0)
    keys = {row.key: ChannelRef(*row) for row in await tx.execute(polled.where(theirs, POLLED))}
    if not keys:
        outcome = "nothing_to_poll"
    elif await _start_cooldown(tx, customer, polling, now):
        outcome, free = "polled", await _make_due(tx, theirs, FoundBy.VISIT, now, wait=False)
        if locked := [{"channel": key} for key in sorted(set(keys) - set(free))]:
            await tx.execute(insert(late_visits).on_conflict_do_nothing(), locked)
    else:
        outcome, keys = "in_cooldown", {}
    await counters.add(tx, counters.VISITS, {outcome: 1}, now)
    return list(keys.values())


async def take_late_visit(tx: Transaction, key: str, now: datetime) -> None:
    """Apply a visit that skipped this channel because it was locked. This waits for the lock."""
    its = late_visits.c.channel == key
    if await tx.scalar(select(exists().where(its))):
        await _make_due(tx, channels.c.key == key, FoundBy.VISIT, now)
        await tx.execute(delete(late_visits).where(its))


async def request(tx: Transaction, key: str, by: FoundBy, now: datetime) -> ChannelRef:
    is_due = await _make_due(tx, channels.c.key == key, by, now)
    channel = await channel_rows.get(tx, key)
    if not is_due:
        reason = channel.why_stopped or "its platform sends its orders"
        raise Conflict(f"Channel {key} is not polled: {reason}.")
    return channel.ref


async def request_reconciliation(tx: Transaction, key: str, now: datetime) -> Wakeup:
    """Request a reconciliation or, if the channel is only polled, a poll of all its open orders."""
    channel = await channel_rows.get(tx, key, lock=True)
    if channel.why_stopped:
        raise Conflict(f"Channel {key} is not reconciled: {channel.why_stopped}.")
    if await reconciliations.request(tx, Cause.MANUAL, now, key):
        return wakeups.reconcile(channel.ref)
    await channel_rows.save(tx, channel, swept_at=None)
    return wakeups.poll(await request(tx, key, FoundBy.RECONCILE, now))


async def _start_cooldown(tx: Transaction, customer: str, polling: Polling, now: datetime) -> bool:
    # This is one statement, so that only one of any number of web processes wins.
    cooled = visits.c.served_at <= now - timedelta(seconds=polling.visit_cooldown_seconds)
    won = await tx.scalar(
        insert(visits)
        .values(customer=customer, served_at=now)
        .on_conflict_do_update(index_elements=["customer"], set_={"served_at": now}, where=cooled)
        .returning(visits.c.customer)
    )
    return won is not None


async def _make_due(
    tx: Transaction, which: ColumnElement[bool], by: FoundBy, now: datetime, *, wait: bool = True
) -> list[str]:
    locked = (
        select(channels.c.key)
        .where(which, POLLED)
        .order_by(channels.c.key)
        .with_for_update(key_share=True, skip_locked=not wait)
    )
    # These polls ask for more than any other, so no later request replaces them.
    is_search = channels.c.requested_by.in_([FoundBy.MANUAL, FoundBy.CONNECTION])
    asker = case((is_search, channels.c.requested_by), else_=by.value)
    asked: dict[str, object] = {"requested_by": asker, "wants_fresh_fetch": True}
    if by is FoundBy.VISIT:
        # A visit merges with a fetch that is running. Other requests name something specific,
        # which that fetch may have missed.
        asked = {"requested_by": func.coalesce(channels.c.requested_by, by.value)}
    return list(
        await tx.scalars(
            update(channels)
            .where(channels.c.key.in_(locked))
            .values(next_poll_at=func.least(channels.c.next_poll_at, now), **asked)
            .returning(channels.c.key)
        )
    )
