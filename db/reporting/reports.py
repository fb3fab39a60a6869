"""Build the reports on revisits, calls, webhooks and drift."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Double, case, func, select

from db import counters
from db.connections.channels import POLLED, tier_of
from db.database import Transaction
from db.polling import gaps, quota_selection
from db.quotas import budgets
from db.reporting import stock_reports
from db.shops import inbox, reconciliations, refetches
from db.statements import in_seconds
from db.tables import channels, polls
from domain.intake.inbox import RowState
from domain.monitors import StockSources
from domain.platforms import Platforms
from domain.polling.stretching import Stretch
from domain.polling.tiers import Polling, Tier
from domain.reporting.reports import (
    BudgetCalls,
    CallsReport,
    ChannelRevisit,
    DriftReport,
    InboxReport,
    RevisitReport,
    TierRevisit,
)
from domain.work import PollOutcome

_DAY = timedelta(days=1)


async def revisit(
    tx: Transaction,
    platforms: Platforms,
    polling: Polling,
    now: datetime,
    *,
    since: datetime | None = None,
    limit: int | None = None,
) -> RevisitReport:
    """Report the gaps of the polled channels and of every watch, the longest first."""
    since = since or now - _DAY
    measured = (
        select(
            polls.c.channel,
            func.count().filter(polls.c.outcome == PollOutcome.POLLED).label("polls"),
            func.count().filter(polls.c.outcome == PollOutcome.FAILED).label("failures"),
            func.avg(polls.c.gap_seconds).label("mean_gap"),
            func.max(polls.c.gap_seconds).label("max_gap"),
        )
        .where(polls.c.started_at >= since)
        .group_by(polls.c.channel)
        .subquery()
    )
    stretched = await stretches(tx, platforms, polling, now)
    tier = tier_of(polling, now)
    target = _target_seconds(tier, polling, stretched)
    overdue = func.greatest(0, in_seconds(now - channels.c.next_poll_at))
    open_gap = in_seconds(now - channels.c.last_polled_at)
    lateness = func.greatest(measured.c.max_gap, open_gap, overdue, type_=Double) / target
    rows = await tx.execute(
        select(
            channels.c.key.label("channel"),
            tier.label("tier"),
            target.label("target_seconds"),
            channels.c.interval_seconds,
            func.coalesce(measured.c.polls, 0).label("polls"),
            func.coalesce(measured.c.failures, 0).label("failures"),
            measured.c.mean_gap.label("mean_gap_seconds"),
            measured.c.max_gap.label("max_gap_seconds"),
            channels.c.last_polled_at,
            overdue.label("overdue_seconds"),
        )
        .outerjoin(measured, measured.c.channel == channels.c.key)
        .where(POLLED)
        .order_by(lateness.desc(), channels.c.key)
        .limit(limit)
    )
    monitors, watches = await stock_reports.revisits(tx, now)
    return RevisitReport(
        since=since,
        channels_polled=await tx.scalar(select(func.count()).where(POLLED)) or 0,
        channels=[ChannelRevisit(**row) for row in rows.mappings()],
        stretched=stretched,
        monitors=monitors,
        watches=watches,
        tiers=await tiers(tx, stretched, polling, now, since),
    )


async def tiers(
    tx: Transaction,
    stretched: Mapping[str, Stretch],
    polling: Polling,
    now: datetime,
    since: datetime,
) -> list[TierRevisit]:
    means = await gaps.means(tx, since, polling, now)
    groups = (channels.c.platform, tier_of(polling, now).label("tier"))
    sizes = select(*groups, func.count()).where(POLLED).group_by(*groups).order_by(*groups)
    return [
        TierRevisit(
            platform=platform,
            tier=its,
            channels=size,
            target_seconds=stretched.get(platform, Stretch()).target_seconds(Tier(its), polling),
            mean_gap_seconds=means.get((platform, its)),
        )
        for platform, its, size in await tx.execute(sizes)
    ]


def _target_seconds(
    tier: ColumnElement[str], polling: Polling, stretched: Mapping[str, Stretch]
) -> ColumnElement[float]:
    def under(stretch: Stretch) -> ColumnElement[float]:
        return case({t: stretch.target_seconds(t, polling) for t in Tier}, value=tier)

    if not stretched:
        return under(Stretch())
    by_platform = {platform: under(stretch) for platform, stretch in stretched.items()}
    return case(by_platform, value=channels.c.platform, else_=under(Stretch()))


async def stretches(
    tx: Transaction, platforms: Platforms, polling: Polling, now: datetime
) -> dict[str, Stretch]:
    outlooks = await quota_selection.outlooks(tx, platforms, polling, now)
    return {name: each.stretch for name, each in outlooks.items() if each.stretch != Stretch()}


async def calls(
    tx: Transaction, platforms: Platforms, sources: StockSources, polling: Polling, now: datetime
) -> CallsReport:
    found = []
    for limit in (*platforms.limits, *sources.daily_limits):
        since = limit.day_started(now)
        jobs = (await counters.totals(tx, since, limit.budget))[limit.budget]
        found.append(
            BudgetCalls(
                budget=limit.budget,
                since=since,
                calls=sum(jobs.values()),
                limit=limit.calls,
                reserve=limit.reserved_calls,
                paused_since=(await budgets.state_of(tx, limit, now)).paused_since,
                by_job=jobs,
            )
        )
    return CallsReport(
        budgets=found,
        stretched=await stretches(tx, platforms, polling, now),
        gates=await counters.totals(tx, now - _DAY, *counters.GATES),
    )


async def webhooks(tx: Transaction, now: datetime, *, since: datetime | None = None) -> InboxReport:
    since = since or now - _DAY
    pending, oldest = await inbox.backlog(tx)
    set_aside = await inbox.set_aside(tx)
    return InboxReport(
        pending=pending,
        dead=set_aside[RowState.DEAD],
        waiting=set_aside[RowState.WAITING],
        oldest_pending_seconds=max(0, (now - oldest).total_seconds()) if oldest else None,
        since=since,
        outcomes=(await counters.totals(tx, since, counters.INBOX))[counters.INBOX],
        refetches_pending=await refetches.count(tx),
    )


async def drift(tx: Transaction) -> DriftReport:
    found = await reconciliations.of_open_channels(tx)
    total: Counter[str] = Counter()
    for channel in found:
        total.update(channel.last.drift if channel.last else {})
    found.sort(
        key=lambda c: (
            not (c.last_error or (c.last and c.last.problems)),
            -sum(c.last.drift.values()) if c.last else 0,
        )
    )
    return DriftReport(drift=dict(sorted(total.items())), channels=found)
