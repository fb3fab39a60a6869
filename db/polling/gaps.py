"""Measure the mean gap between polls, by platform and tier, over any span that is kept."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, union_all
from sqlalchemy.dialects.postgresql import insert

from db.connections.channels import tier_of
from db.counters import hour_of
from db.database import Transaction, plan_afresh
from db.tables import channels, poll_hours, polls
from domain.polling.tiers import Polling
from domain.values import LONG_AGO

_HOUR = timedelta(hours=1)
_SUMMED_AT_ONCE = timedelta(days=1)
_AT = polls.c.started_at


async def means(
    tx: Transaction, since: datetime, polling: Polling, now: datetime
) -> dict[tuple[str, str], float]:
    """Return the mean gaps, by each channel's tier now, or its tier when the hour was summed."""
    whole_from = hour_of(since) + _HOUR
    unsummed_from = max(whole_from, await _summed_until(tx))
    hours = poll_hours.c
    parts = union_all(
        _sums(polling, now).where(since <= _AT, whole_from > _AT),
        select(hours.platform, hours.tier, hours.gaps, hours.seconds).where(
            hours.hour >= whole_from, hours.hour < unsummed_from
        ),
        _sums(polling, now).where(unsummed_from <= _AT),
    ).subquery()
    mean = func.sum(parts.c.seconds) / func.sum(parts.c.gaps)
    groups = (parts.c.platform, parts.c.tier)
    await plan_afresh(tx)
    rows = await tx.execute(select(*groups, mean).group_by(*groups))
    return {(platform, tier): float(seconds) for platform, tier, seconds in rows}


async def sum_hours(tx: Transaction, polling: Polling, now: datetime) -> bool:
    """Sum the gaps of past hours, and return whether more are left."""
    unsummed = (await _summed_until(tx) <= _AT) & polls.c.gap_seconds.is_not(None)
    if (first := await tx.scalar(select(func.min(_AT)).where(unsummed))) is None:
        return False
    # The last hour waits, since a poll is logged only when it ends.
    settled = hour_of(now) - _HOUR
    until: datetime = min(settled, hour_of(first) + _SUMMED_AT_ONCE)
    hour = func.date_bin(_HOUR, _AT, LONG_AGO).label("hour")
    sums = _sums(polling, now, hour).where(first <= _AT, until > _AT)
    names = ["platform", "tier", "hour", "gaps", "seconds"]
    await tx.execute(insert(poll_hours).from_select(names, sums).on_conflict_do_nothing())
    return until < settled


async def _summed_until(tx: Transaction) -> datetime:
    last: datetime | None = await tx.scalar(select(func.max(poll_hours.c.hour)))
    return last + _HOUR if last else LONG_AGO


def _sums(
    polling: Polling, now: datetime, *also_by: ColumnElement[Any]
) -> Select[*tuple[Any, ...]]:
    tier = tier_of(polling, now)
    groups, gap = (channels.c.platform, tier.label("tier"), *also_by), polls.c.gap_seconds
    return (
        select(*groups, func.count().label("gaps"), func.sum(gap).label("seconds"))
        .join_from(polls, channels, polls.c.channel == channels.c.key)
        .where(gap.is_not(None))
        .group_by(*groups)
    )
