"""Choose which due channels a tick may poll when a platform's quota is short.

Slots are not moved. A stretched tier starts fewer polls a tick, the most overdue first, so the
spending stays even and a change of limit or fleet takes effect at the next tick. The adaptive
policy's slots already fit the quota.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, and_, false, func, or_, select, true, tuple_

from db.connections.channels import POLLED, in_tier
from db.database import Transaction
from db.polling import plans
from db.quotas import budgets
from db.quotas.budgets import BudgetState
from db.tables import channels
from domain.budgets import poll_quotas
from domain.platforms import Platforms
from domain.polling import stretching
from domain.polling.stretching import Stretch
from domain.polling.tiers import Polling, Tier
from domain.work import Admission, ChannelPoll

_ORDER = (channels.c.next_poll_at, channels.c.key)
_REQUESTED = channels.c.requested_by.is_not(None)
_NEVER_POLLED = channels.c.last_polled_at.is_(None) & (channels.c.failures == 0)


@dataclass(frozen=True, slots=True)
class Outlook:
    fleet: Mapping[Tier, int]
    stretch: Stretch
    # There is one for each of the platform's poll quotas. A pause is kept with the first.
    states: list[BudgetState]


async def outlooks(
    tx: Transaction, platforms: Platforms, polling: Polling, now: datetime
) -> dict[str, Outlook]:
    """Return an outlook for each polled platform that has channels and a quota."""
    active = in_tier(Tier.ACTIVE, polling, now).label("active")
    polled = select(channels.c.platform, active).where(POLLED)
    tiers = polled.subquery()
    fleets: dict[str, dict[Tier, int]] = {}
    for name, is_active, count in await tx.execute(select(tiers, func.count()).group_by(*tiers.c)):
        fleets.setdefault(name, {})[Tier.ACTIVE if is_active else Tier.QUIET] = count

    found = {}
    for name, fleet in fleets.items():
        source = platforms[name].order_source
        if source and (limits := poll_quotas(platforms[name].limits)):
            states = {lim.budget: await budgets.state_of(tx, lim, now) for lim in limits}
            left = {budget: state.left_unhurried for budget, state in states.items()}
            resets_at = limits[0].day_ends(now)
            if polling.adaptive:
                plan = await plans.current(tx, name)
                stretch = Stretch.evenly(plan.stretch if plan else 1)
            else:
                stretch = stretching.fit(fleet, source.calls_per_day, left, polling, now, resets_at)
            found[name] = Outlook(fleet, stretch, list(states.values()))
    return found


async def for_tick(
    tx: Transaction, tier: Tier, platforms: Platforms, polling: Polling, now: datetime
) -> list[Admission]:
    """Return an admission for each platform whose due channels may not all be polled."""
    admissions = []
    for name, outlook in (await outlooks(tx, platforms, polling, now)).items():
        due = (channels.c.platform == name) & (channels.c.next_poll_at < now + polling.tick)
        first, by = outlook.states[0], outlook.stretch.of(tier)
        if first.paused_since:
            probe = await _probe(tx, due, tier, first, polling, now)
            admissions.append(Admission(name, probe=probe))
        elif min(state.left_unhurried for state in outlook.states) <= 0:
            admissions.append(Admission(name, requested=first.left > 0))
        elif by > 1 and not polling.adaptive:
            share = stretching.polls_this_tick(outlook.fleet.get(tier, 0), tier, by, polling, now)
            in_line = (due, in_tier(tier, polling, now), ~_REQUESTED, ~_NEVER_POLLED)
            query = select(*_ORDER).where(*in_line).order_by(*_ORDER).limit(share)
            rows = (await tx.execute(query)).all()
            last = ChannelPoll(rows[-1].key, rows[-1].next_poll_at) if rows else None
            admissions.append(Admission(name, through=last, requested=True, never_polled=True))
    return admissions


def admitted(admissions: list[Admission]) -> ColumnElement[bool]:
    return and_(true(), *(or_(channels.c.platform != a.platform, *_let_in(a)) for a in admissions))


def _let_in(admission: Admission) -> list[ColumnElement[bool]]:
    last = admission.through
    return [
        tuple_(*_ORDER) <= (last.slot, last.channel) if last else false(),
        _REQUESTED if admission.requested else false(),
        _NEVER_POLLED if admission.never_polled else false(),
    ]


async def _probe(
    tx: Transaction,
    due: ColumnElement[bool],
    tier: Tier,
    paused: BudgetState,
    polling: Polling,
    now: datetime,
) -> ChannelPoll | None:
    """Pick the due channel after the last one probed, in case the limit was that seller's own."""
    if paused.probe_at and paused.probe_at >= now + polling.tick:
        return None
    tried = channels.c.key <= (paused.probed_channel or "")
    query = select(channels.c.key, channels.c.next_poll_at, in_tier(tier, polling, now)).where(due)
    row = (await tx.execute(query.order_by(tried, channels.c.key).limit(1))).first()
    # Both tiers' ticks pick the same channel, and the one whose tier it is in starts it.
    if row is None or not row[2]:
        return None
    return ChannelPoll(row.key, max(row.next_poll_at, paused.probe_at or now))
