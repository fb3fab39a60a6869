"""Keep a channel due after a push says that an order was placed, until a poll finds that order.

A push is only a reason to poll. So orders have one way in, and a lost push only delays its order.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from sqlalchemy import select, update

from db import counters
from db.database import Transaction
from db.polling import poll_requests
from db.sales.order_rows import of_channel
from db.statements import among
from db.tables import channels, orders
from domain.connections.channels import Channel
from domain.intake.inbox import Outcome
from domain.order_records import SkipReason
from domain.orders import FoundBy
from domain.polling.polls import push_retry_delay
from domain.polling.tiers import Polling

# More need not be tracked, since a poll that finds one will find the rest.
_MOST_AWAITED = 100


async def await_order(tx: Transaction, channel: Channel, order_id: str, now: datetime) -> Outcome:
    """Request a poll for a pushed order, unless it is known. The caller has locked the channel."""
    if channel.next_poll_at is None:
        return Outcome.NOT_POLLED
    # A platform repeats itself, and sends another notice when a payment goes through.
    if await _found(tx, channel, [order_id]):
        return Outcome.UNCHANGED
    row = channels.c.key == channel.key
    awaited = await tx.scalar(select(channels.c.awaited).where(row)) or {}
    if len(awaited) < _MOST_AWAITED:
        await tx.execute(update(channels).where(row).values(awaited=awaited | {order_id: 0}))
    await poll_requests.request(tx, channel.key, FoundBy.PUSH, now)
    return Outcome.REFETCH


async def after_poll(
    tx: Transaction, channel: Channel, awaited: Mapping[str, int], polling: Polling, now: datetime
) -> tuple[dict[str, int], datetime | None]:
    """Return the orders still awaited, each with how many polls missed it, and when to retry."""
    found = await _found(tx, channel, awaited)
    missed = {id_: polls + 1 for id_, polls in awaited.items() if id_ not in found}
    delays: dict[str, timedelta] = {
        id_: delay for id_, polls in missed.items() if (delay := push_retry_delay(polls, polling))
    }
    counts = Counter(found=len(found), retried=len(delays), not_found=len(missed) - len(delays))
    await counters.add(tx, counters.PUSHES, +counts, now)
    return {id_: missed[id_] for id_ in delays}, now + min(delays.values()) if delays else None


async def _found(tx: Transaction, channel: Channel, order_ids: Iterable[str]) -> set[str]:
    query = select(orders.c.platform_order_id).where(
        of_channel(channel),
        among(orders.c.platform_order_id, order_ids),
        orders.c.skip_reason.is_distinct_from(SkipReason.UNPAID),
        # Another channel of the account may have left it out, where this one would not.
        orders.c.skip_reason.is_(None) | orders.c.seen_by.contains([channel.key]),
    )
    return set(await tx.scalars(query))
