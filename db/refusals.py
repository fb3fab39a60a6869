"""Refused refresh tokens: a seller's own doing, or many at once, and so the application's.

A platform gives the same answer for a revoked token as for one of another application.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select, update

from db import channels as channel_rows
from db import events
from db.credentials import StoredTokens
from db.database import Lock, Transaction, lock
from db.statements import among
from db.tables import channels, credentials
from domain.channels import Channel, State
from domain.errors import AccessRevoked, Misconfigured, TokenRefused
from domain.events import EventType
from domain.platforms import Platforms
from domain.tiers import Polling

_MANY = 5
# Time enough for every channel's token to run out, and its next poll to come.
_AT_ONCE = timedelta(hours=6)
# After this, one token that works is proof enough of the keys.
_BENEFIT_OF_DOUBT = timedelta(days=1)

_REFUSED_AT = credentials.c.refused_at
_HELD = credentials.join(channels)


async def excuse(
    tx: Transaction,
    channel: Channel,
    tokens: StoredTokens,
    error: AccessRevoked,
    polling: Polling,
    now: datetime,
) -> Misconfigured | None:
    """Note a refusal. If it is one of many, those parked before it are started again.

    Returns the error that then stands in its place, and None if the channel is to be parked.
    """
    if not isinstance(error, TokenRefused):
        return None
    await lock(tx, Lock.REFUSALS)
    its = channels.c.platform == channel.platform
    parked = await _keys(tx, its, now - _AT_ONCE < _REFUSED_AT, ~channel_rows.POLLED)
    # Channels before credentials, and in the order of their keys, as every writer locks them.
    locked = await channel_rows.get_many(tx, [channel.key, *parked], lock=True)
    await tokens.note_refusal(tx, error.application, now)
    if not await wave(tx, channel.platform, now):
        return None
    await _start_again(tx, [locked[key] for key in parked], polling, now)
    return Misconfigured(
        "Many sellers' tokens were refused at once, so the fault is in the application's keys."
    )


async def wave(tx: Transaction, platform: str, now: datetime) -> int:
    """How many channels were refused at once, if they outnumber those served since. Else 0."""
    its = channels.c.platform == platform
    latest = select(func.max(_REFUSED_AT)).select_from(_HELD).where(its).scalar_subquery()
    recent = select(_REFUSED_AT).select_from(_HELD).where(its, latest - _AT_ONCE < _REFUSED_AT)
    refusals = (await tx.scalars(recent.order_by(_REFUSED_AT.desc()))).all()
    if len(refusals) < _MANY:
        return 0

    async def served_since(at: datetime) -> int:
        query = select(func.count()).select_from(_HELD).where(its, credentials.c.granted_at > at)
        return await tx.scalar(query) or 0

    if now - refusals[0] > _BENEFIT_OF_DOUBT and await served_since(refusals[0]):
        return 0
    # The last few show a wave's beginning. All of them show it while a few tokens do work.
    for count in (_MANY, len(refusals)):
        if count > await served_since(refusals[count - 1]):
            return len(refusals)
    return 0


async def retry_under_new_keys(
    tx: Transaction, platforms: Platforms, polling: Polling, now: datetime
) -> None:
    """However few they are, those refused under other keys get another try."""
    for name, platform in platforms.items():
        if not (platform.consent and (application := platform.consent.application)):
            continue
        others = (credentials.c.refused_application != application, _REFUSED_AT.is_not(None))
        if keys := await _keys(tx, channels.c.platform == name, *others):
            locked = await channel_rows.get_many(tx, keys, lock=True)
            await forget(tx, keys)
            await _start_again(tx, list(locked.values()), polling, now)


async def forget(tx: Transaction, keys: list[str]) -> None:
    unmarked = {"refused_at": None, "refused_application": None}
    await tx.execute(update(credentials).where(among(credentials.c.channel, keys)).values(unmarked))


async def _start_again(
    tx: Transaction, refused: list[Channel], polling: Polling, now: datetime
) -> None:
    for before in refused:
        if before.state not in (State.NEEDS_ATTENTION, State.CONNECTED):
            continue
        channel = replace(before, state=State.CONNECTED, last_error=None)
        channel = replace(channel, next_poll_at=now if channel.running else None)
        await channel_rows.save(tx, channel, failures=0)
        if before.state is State.NEEDS_ATTENTION:
            news = channel_rows.news(EventType.CHANNEL_CONNECTED, channel, polling, now)
            await events.append(tx, [news], now)


async def _keys(tx: Transaction, *which: ColumnElement[bool]) -> list[str]:
    return list(await tx.scalars(select(channels.c.key).select_from(_HELD).where(*which)))
