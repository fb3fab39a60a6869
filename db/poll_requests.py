"""Making channels due ahead of their slot.

The request is committed before Temporal is signalled. If the signal is lost, the channel is
simply overdue, and the next tick starts its poll.
"""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, case, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db import channels as channel_rows
from db import tallies
from db.channels import POLLED
from db.database import Transaction
from db.tables import channels, visits
from domain.errors import Conflict
from domain.orders import FoundBy
from domain.tiers import Polling


async def visit(tx: Transaction, customer: str, polling: Polling, now: datetime) -> list[str]:
    """Returns the channels to signal: none inside the customer's cooldown."""
    theirs = channels.c.customer == customer
    if not await tx.scalar(select(exists().where(theirs, POLLED))):
        outcome, keys = "nothing_to_poll", []
    elif await _start_cooldown(tx, customer, polling, now):
        outcome, keys = "polled", await _make_due(tx, theirs, FoundBy.VISIT, now)
    else:
        outcome, keys = "in_cooldown", []
    await tallies.add(tx, tallies.VISITS, {outcome: 1}, now)
    return keys


async def request(tx: Transaction, key: str, by: FoundBy, now: datetime) -> None:
    if not await _make_due(tx, channels.c.key == key, by, now):
        reason = (await channel_rows.get(tx, key)).why_stopped or "its platform sends its orders"
        raise Conflict(f"Channel {key} is not polled: {reason}.")


async def _start_cooldown(tx: Transaction, customer: str, polling: Polling, now: datetime) -> bool:
    # One statement, so that only one of any number of web processes wins.
    cooled = visits.c.served_at <= now - timedelta(seconds=polling.visit_cooldown_seconds)
    won = await tx.scalar(
        insert(visits)
        .values(customer=customer, served_at=now)
        .on_conflict_do_update(index_elements=["customer"], set_={"served_at": now}, where=cooled)
        .returning(visits.c.customer)
    )
    return won is not None


async def _make_due(
    tx: Transaction, which: ColumnElement[bool], by: FoundBy, now: datetime
) -> list[str]:
    locked = (
        select(channels.c.key)
        .where(which, POLLED)
        .order_by(channels.c.key)
        .with_for_update(key_share=True)
    )
    # A poll by hand asks for more than any other, so no later request replaces it.
    asker = case((channels.c.requested_by == FoundBy.MANUAL, FoundBy.MANUAL.value), else_=by.value)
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
