"""Decide whether an auth failure is the seller's doing or, if many come at once, Sooner's.

A platform gives the same answer for a revoked token as for one of another application. A disabled
channel whose auth failure is uncertain is rechecked, and stays disabled until its credentials work.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Select, func, select, update

from db import counters
from db.connections import channels as channel_rows
from db.connections.credentials import StoredTokens
from db.database import Transaction
from db.locks import Lock, lock
from db.outbox import events
from db.shops import reconciliations
from db.statements import among
from db.tables import channels, credentials
from domain.connections.channels import Channel, Mode, State
from domain.errors import (
    AccessRevoked,
    KeysRefused,
    Misconfigured,
    PlatformUnavailable,
    SoonerError,
    TokenRefused,
)
from domain.events import EventType
from domain.platforms import Platform, Platforms
from domain.polling.polls import recheck_delay
from domain.polling.tiers import Polling, Tier
from domain.shops.reconciliation import Cause
from domain.work import ChannelPoll

# A wave takes this many customers. One customer who leaves may revoke any number of accounts.
_MANY = 5
# This is long enough for every channel's token to run out, and its next poll to come.
_AT_ONCE = timedelta(hours=6)
# After this, one token that works is proof enough of the keys.
_UNCERTAIN_FOR = timedelta(days=1)
# With the default delays, these take two days. A shop that is gone never gives a clear answer.
MOST_TRIES = 28
_RECHECKS_A_TICK = 100

_REFUSED_AT = credentials.c.refused_at
_RETRY_AT = credentials.c.retry_at
_HELD = credentials.join(channels)
_DISABLED = channels.c.state == State.NEEDS_ATTENTION
_REFUSED = _REFUSED_AT.is_not(None) & (_DISABLED | (channels.c.state == State.CONNECTED))
_TO_RECHECK = _DISABLED & (channels.c.mode != Mode.PAUSED)


async def disable(
    tx: Transaction,
    channel: Channel,
    tokens: StoredTokens,
    error: AccessRevoked,
    polling: Polling,
    now: datetime,
) -> SoonerError | None:
    """Disable the channel whose credentials were refused, unless they are not at fault.

    In that case, return the true error. If many are refused at once, the fault is taken to be
    Sooner's own, and the channels that were disabled just before are to be rechecked.
    """
    await lock(tx, Lock.AUTH_FAILURES)
    alike = _of_app(channel.platform, channel.app)
    lately = now - _AT_ONCE < _REFUSED_AT
    untried = await _keys(tx, alike, lately, _DISABLED, _RETRY_AT.is_(None))
    # Every writer locks channels before credentials, and in the order of their keys.
    locked = await channel_rows.get_many(tx, [channel.key, *untried], lock=True)
    if await tokens.replaced(tx):
        return PlatformUnavailable("Its credentials were replaced during the call.")
    ours = None
    # Sellers who connected on one day expire on one day, and no setting would fix that.
    expired = channel.access_expires_at is not None and channel.access_expires_at <= now
    if isinstance(error, TokenRefused) and not expired:
        await tokens.record_refusal(tx, error.application, now)
        if await _wave(tx, alike, now):
            await _set(tx, untried, retry_at=now + recheck_delay(1, polling))
            ours = Misconfigured(
                "Many customers' credentials were refused at once, so the fault is likely to be "
                "in Sooner's settings or at the platform."
            )
        if isinstance(error, KeysRefused):
            ours = Misconfigured(str(error))
        if not ours:
            await _set(tx, [channel.key], retry_at=None)
    else:
        await forget(tx, [channel.key])
    if not ours:
        await channel_rows.disable(tx, locked[channel.key], str(error), polling, now)
    await counters.add(tx, counters.AUTH_FAILURES, {"excused" if ours else "upheld": 1}, now)
    return ours


async def wave(tx: Transaction, platform: str, now: datetime) -> int:
    """Count the platform's channels that are in a continuing wave of auth failures."""
    refused = select(channels.c.app).select_from(_HELD).where(_REFUSED)
    apps = await tx.scalars(refused.where(channels.c.platform == platform).distinct())
    return sum([await _wave(tx, _of_app(platform, app), now) for app in apps.all()])


async def _wave(tx: Transaction, alike: ColumnElement[bool], now: datetime) -> int:
    """Count the channels that failed at once, or 0 unless more customers failed than work since."""
    last = func.max(_REFUSED_AT)
    refused = select(last).select_from(_HELD).where(alike, _REFUSED)
    recent = refused.where(refused.correlate(None).scalar_subquery() - _AT_ONCE < _REFUSED_AT)
    by_customer = recent.add_columns(func.count()).group_by(channels.c.customer)
    rows = (await tx.execute(by_customer.order_by(last.desc()))).all()
    failed_at = [at for at, _ in rows]
    if len(failed_at) < _MANY:
        return 0

    async def served_since(at: datetime) -> int:
        query = select(func.count(channels.c.customer.distinct())).select_from(_HELD)
        served = (credentials.c.granted_at > at, _REFUSED_AT.is_(None))
        return await tx.scalar(query.where(alike, *served)) or 0

    if now - failed_at[0] > _UNCERTAIN_FOR and await served_since(failed_at[0]):
        return 0
    # The last few show a wave's beginning. All of them show it while a few tokens do work.
    for count in (_MANY, len(failed_at)):
        if count > await served_since(failed_at[count - 1]):
            return sum(its_channels for _, its_channels in rows)
    return 0


async def retry_under_new_keys(
    tx: Transaction, platforms: Platforms, polling: Polling, now: datetime
) -> None:
    """Recheck the channels, however few, that failed under other application keys."""
    kinds = (channels.c.platform, channels.c.app, credentials.c.refused_application)
    found = await tx.execute(select(*kinds).select_from(_HELD).where(_REFUSED).distinct())
    in_use: dict[str, str] = {}
    for name, app, refused in found.all():
        if (application := platforms[name].application(app)) and application != refused:
            which = (_of_app(name, app), _REFUSED, credentials.c.refused_application == refused)
            in_use |= dict.fromkeys(await _keys(tx, *which), application)
    if not in_use:
        return
    locked = await channel_rows.get_many(tx, in_use, lock=True)
    # A seller may have been found to have withdrawn access while the locks were awaited.
    for key in await _keys(tx, among(channels.c.key, in_use), _REFUSED):
        channel = locked[key]
        if channel.state is State.CONNECTED:
            await _start_again(tx, channel, platforms[channel.platform], now)
        else:
            # The failure keeps its date, or years of dead tokens would come back as a wave.
            await _set(tx, [key], refused_application=in_use[key], retry_at=now)
            await channel_rows.save(tx, channel, failures=0)


async def due_rechecks(
    tx: Transaction, tier: Tier, polling: Polling, now: datetime
) -> list[ChannelPoll]:
    query = _due_for_recheck(now).where(channel_rows.in_tier(tier, polling, now))
    keys = await tx.scalars(query.order_by(_RETRY_AT, channels.c.key).limit(_RECHECKS_A_TICK))
    return [ChannelPoll(key, parked=True, failing=True) for key in keys]


async def claim_recheck(
    tx: Transaction, key: str, polling: Polling, now: datetime
) -> Channel | None:
    """Claim a recheck if one is due. Schedule the next now, in case this one is inconclusive."""
    channel = await channel_rows.get(tx, key, lock=True)
    due = _due_for_recheck(now).where(channels.c.key == key)
    tries = await tx.scalar(due.with_only_columns(channels.c.failures + 1))
    if tries is None:
        return None
    await channel_rows.save(tx, channel, failures=tries)
    await _set(tx, [key], retry_at=now + recheck_delay(tries + 1, polling))
    return channel


async def give_up_if_tried_out(tx: Transaction, key: str, now: datetime) -> None:
    """Stop rechecking the channel if its last allowed recheck was inconclusive."""
    await channel_rows.get(tx, key, lock=True)
    if await _keys(tx, channels.c.key == key, _DISABLED, channels.c.failures >= MOST_TRIES):
        await _set(tx, [key], retry_at=None)
        await counters.add(tx, counters.AUTH_FAILURES, {"given_up": 1}, now)


async def enable(
    tx: Transaction,
    key: str,
    tokens: StoredTokens,
    platform: Platform,
    polling: Polling,
    now: datetime,
) -> bool:
    """Enable a channel whose recheck worked, unless its credentials were replaced or withdrawn."""
    before = await channel_rows.get(tx, key, lock=True)
    still_tried = await _keys(tx, channels.c.key == key, _DISABLED, _RETRY_AT.is_not(None))
    if not still_tried or await tokens.replaced(tx):
        return False
    channel = await _start_again(tx, before, platform, now)
    news = channel_rows.news(EventType.CHANNEL_CONNECTED, channel, polling, now)
    await events.append(tx, [news], now)
    await counters.add(tx, counters.AUTH_FAILURES, {"overturned": 1}, now)
    return True


async def forget(tx: Transaction, keys: list[str]) -> None:
    await _set(tx, keys, refused_at=None, refused_application=None, retry_at=None)


async def _start_again(
    tx: Transaction, locked: Channel, platform: Platform, now: datetime
) -> Channel:
    channel = replace(locked, state=State.CONNECTED, last_error=None)
    if channel.running and (platform.order_source or channel.fulfillment_service):
        channel = replace(channel, next_poll_at=now)
    await channel_rows.save(tx, channel, failures=0)
    await forget(tx, [channel.key])
    if channel.running and platform.shop_source:
        # It also makes up for the refetches that were dropped meanwhile.
        await reconciliations.start_over(tx, [channel.key], Cause.CONNECTED, now)
    return channel


def _of_app(platform: str, app: str | None) -> ColumnElement[bool]:
    """Match one app's channels. Apps have their own keys, so one's tokens say nothing of others."""
    return (channels.c.platform == platform) & channels.c.app.is_not_distinct_from(app)


def _due_for_recheck(now: datetime) -> Select[str]:
    return select(channels.c.key).select_from(_HELD).where(_TO_RECHECK, now >= _RETRY_AT)


async def _keys(tx: Transaction, *which: ColumnElement[bool]) -> list[str]:
    query = select(channels.c.key).select_from(_HELD).where(*which)
    return list(await tx.scalars(query.order_by(channels.c.key)))


async def _set(tx: Transaction, keys: Collection[str], **values: object) -> None:
    if keys:
        its = among(credentials.c.channel, keys)
        await tx.execute(update(credentials).where(its).values(values))
