"""Track when each seller's access expires, and warn of it ahead of time."""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, select, update

from db.connections import channels as channel_rows
from db.database import Transaction
from db.outbox import events
from db.statements import among
from db.tables import channels
from domain.connections.channels import EXPIRY_WARNING, Channel, State
from domain.events import EventType
from domain.polling.tiers import Polling

# The rest are announced at the next tick.
_AT_ONCE = 500
_ENDS_AT = channels.c.access_expires_at


async def coming(tx: Transaction, now: datetime) -> dict[str, datetime]:
    """Return the expiries ahead, soonest first. After one, the next call disables its channel."""
    query = select(channels.c.key, _ENDS_AT).where(_ends_soon(now), now < _ENDS_AT)
    return {key: at for key, at in await tx.execute(query.order_by(_ENDS_AT, channels.c.key))}  # noqa: C416


async def record(tx: Transaction, locked: Channel, ends_at: datetime, sent_at: datetime) -> bool:
    """Store a webhook's expiry. Return False if it is an older grant's, or about the same."""
    known = locked.access_expires_at
    if sent_at < locked.installed_at or (known and abs(known - ends_at) < timedelta(days=1)):
        return False
    await channel_rows.save(tx, replace(locked, access_expires_at=ends_at))
    return True


async def announce(tx: Transaction, polling: Polling, now: datetime) -> None:
    """Announce each expiry once, even for a paused channel, since that could not resume."""
    unannounced = _ends_soon(now) & channels.c.expiry_announced.is_distinct_from(_ENDS_AT)
    query = select(channels).where(unannounced).order_by(channels.c.key).limit(_AT_ONCE)
    rows = await tx.execute(query.with_for_update(key_share=True, skip_locked=True))
    if ending := [channel_rows.from_row(row) for row in rows]:
        theirs = among(channels.c.key, [channel.key for channel in ending])
        await tx.execute(update(channels).where(theirs).values(expiry_announced=_ENDS_AT))
        kind = EventType.CHANNEL_ACCESS_EXPIRING
        await events.append(tx, [channel_rows.news(kind, c, polling, now) for c in ending], now)


def _ends_soon(now: datetime) -> ColumnElement[bool]:
    return (channels.c.state == State.CONNECTED) & (now + EXPIRY_WARNING > _ENDS_AT)
