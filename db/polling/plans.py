"""Keep the adaptive policy's plan for each platform, and the slots that follow from it."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import Integer, case, cast, delete, func, select, update

from db.connections.channels import POLLED, in_tier
from db.database import Transaction
from db.locks import Lock, lock
from db.quotas import budgets
from db.statements import among, as_arrays, in_seconds, unnested, upsert
from db.tables import channels, orders, plans
from domain.budgets import poll_quotas
from domain.connections.channels import Channel
from domain.platforms import Platform, Platforms
from domain.polling import adaptive, demand
from domain.polling.adaptive import Allowance, Plan
from domain.polling.demand import Floats
from domain.polling.tiers import Polling, Tier, phase
from domain.values import from_unix

_NEW = unnested(channels, "key", "slot_at", "interval_seconds")
# A channel that was asked for, or is being tried again, keeps the time that it has.
_AWAITS_SLOT = channels.c.next_poll_at == channels.c.slot_at
_RETIME = (
    update(channels)
    .where(channels.c.key == _NEW.c.key)
    .values(
        next_poll_at=case(
            (_AWAITS_SLOT, _NEW.c.slot_at),
            (channels.c.slot_at.is_(None), func.least(channels.c.next_poll_at, _NEW.c.slot_at)),
            else_=channels.c.next_poll_at,
        ),
        slot_at=_NEW.c.slot_at,
        interval_seconds=_NEW.c.interval_seconds,
    )
)


async def current(tx: Transaction, platform: str) -> Plan | None:
    stored = await tx.scalar(select(plans.c.plan).where(plans.c.platform == platform))
    return stored and Plan.model_validate(stored)


async def scheduled(tx: Transaction, channel: Channel, polling: Polling, now: datetime) -> Channel:
    """Return a channel that was just polled, with its next slot under the policy in force."""
    if not polling.adaptive:
        slot = polling.next_slot(channel.key, channel.tier(polling, now), now)
        return replace(channel, next_poll_at=slot)
    plan, at = await current(tx, channel.platform), now.timestamp()
    interval = plan.interval(channel.orders_per_day(now)) if plan else polling.adaptive_range[1]
    last = channel.slot_at.timestamp() if channel.slot_at else at + phase(channel.key) * interval
    slot = from_unix(adaptive.next_slot(last, interval, at, polling.tick.total_seconds()))
    return replace(channel, next_poll_at=slot, slot_at=slot, interval_seconds=float(interval))


async def refresh(tx: Transaction, platforms: Platforms, polling: Polling, now: datetime) -> None:
    """Replan where a plan has expired, or no longer suits the fleet or the settings."""
    if not polling.adaptive:
        await _return_to_tiers(tx, polling, now)
        return
    await lock(tx, Lock.PLANS)
    paces = select(channels.c.platform, func.sum(1 / channels.c.interval_seconds)).where(POLLED)
    stored = {row.platform: row for row in await tx.execute(select(plans))}
    for name, pace in await tx.execute(paces.group_by(channels.c.platform)):
        terms = _terms(platforms[name], polling)
        if (row := stored.get(name)) and row.terms == terms:
            plan = Plan.model_validate(row.plan)
            if now < plan.expires_at and not plan.outgrown_at(pace or 0):
                continue
        if new := await _replan(tx, name, platforms[name], polling, now):
            await tx.execute(upsert(plans), {"platform": name, "terms": terms, "plan": new})


async def _replan(
    tx: Transaction, name: str, platform: Platform, polling: Polling, now: datetime
) -> Plan | None:
    its = (POLLED, channels.c.platform == name)
    numbers = (
        channels.c.order_weight,
        func.coalesce(in_seconds(channels.c.last_order_at), 0),
        in_seconds(channels.c.connected_at),
    )
    fleet = (await tx.execute(select(channels.c.key, *numbers).where(*its))).all()
    if not fleet:
        return None
    keys, *columns = zip(*fleet, strict=True)
    weight, last_order_at, connected_at = np.array(columns)
    rates = demand.orders_per_day(weight, last_order_at, connected_at, now.timestamp())
    rhythm = demand.rhythm(await _orders_by_hour(tx, name, now))
    if quotas := poll_quotas(platform.limits):
        allowances, resets_at = await _allowances(tx, platform, now), quotas[0].day_ends(now)
    else:
        active = select(func.count()).where(*its, in_tier(Tier.ACTIVE, polling, now))
        count = await tx.scalar(active) or 0
        tiers = {Tier.ACTIVE: count, Tier.QUIET: len(fleet) - count}
        allowances, resets_at = [adaptive.as_tiers_take(tiers, polling)], now + timedelta(days=1)
    plan = adaptive.make_plan(rates, rhythm, allowances, polling, now, resets_at)
    await _retime(tx, dict(zip(keys, plan.interval(rates).tolist(), strict=True)), now)
    return plan


async def _retime(tx: Transaction, intervals: dict[str, float], now: datetime) -> None:
    """Move slots to fit new intervals. A busy channel is left to its next poll or the next plan."""
    query = select(channels.c.key, channels.c.slot_at, channels.c.interval_seconds)
    free = query.where(among(channels.c.key, intervals), POLLED)
    rows = []
    for key, slot, interval in await tx.execute(
        free.with_for_update(key_share=True, skip_locked=True)
    ):
        if interval == intervals[key]:
            continue
        if slot is None:
            slot = now + timedelta(seconds=phase(key) * intervals[key])
        elif slot > now:
            moved = adaptive.retimed(slot.timestamp(), interval, intervals[key], now.timestamp())
            slot = from_unix(moved)
        rows.append({"key": key, "slot_at": slot, "interval_seconds": intervals[key]})
    if rows:
        await tx.execute(_RETIME, as_arrays(rows))


async def _allowances(tx: Transaction, platform: Platform, now: datetime) -> list[Allowance]:
    assert platform.order_source, "only a polled platform's channels have a slot"
    most = platform.order_source.calls_per_day(math.inf)
    return [
        Allowance(
            limit.scheduled_calls,
            (await budgets.state_of(tx, limit, now)).left_unhurried,
            most[limit.budget],
        )
        for limit in poll_quotas(platform.limits)
    ]


async def _orders_by_hour(tx: Transaction, platform: str, now: datetime) -> Floats:
    placed_at = orders.c.platform_order_created_at
    hour = cast(func.date_part("hour", func.timezone("UTC", placed_at)), Integer).label("hour")
    query = select(hour, func.count()).where(
        # These two are the condition of an index that holds all that is needed.
        orders.c.wait_counts,
        orders.c.wait_seconds.is_not(None),
        orders.c.platform == platform,
        placed_at >= now - timedelta(seconds=demand.RHYTHM_WINDOW_SECONDS),
    )
    counts = np.zeros(24)
    for at, count in await tx.execute(query.group_by(hour)):
        counts[at] = count
    return counts


async def _return_to_tiers(tx: Transaction, polling: Polling, now: datetime) -> None:
    """Drop the plans, and bring forward the far-off slots that no later plan would now move."""
    if not (await tx.execute(delete(plans))).rowcount:
        return
    within = case(
        (in_tier(Tier.ACTIVE, polling, now), float(polling.active_every_seconds)),
        else_=float(polling.quiet_day_every_seconds),
    )
    soon = func.to_timestamp(now.timestamp() + func.random() * within)
    planned = select(channels.c.key).where(channels.c.interval_seconds.is_not(None))
    await tx.execute(
        update(channels)
        .where(channels.c.key.in_(planned.order_by(channels.c.key).with_for_update(key_share=True)))
        .values(
            next_poll_at=case(
                (_AWAITS_SLOT, func.least(channels.c.slot_at, soon)), else_=channels.c.next_poll_at
            ),
            slot_at=None,
            interval_seconds=None,
        )
    )


def _terms(platform: Platform, polling: Polling) -> list[float]:
    calls = [limit.scheduled_calls for limit in poll_quotas(platform.limits)]
    return [*polling.adaptive_range, polling.replan_every_seconds, *calls]
