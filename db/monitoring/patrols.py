"""Choose a patrol's next watches, and record what it saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, bindparam, case, delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db import jobs
from db.database import Transaction
from db.jobs import Claim, Job, JobKind
from db.monitoring import detections
from db.monitoring import monitors as monitor_rows
from db.outbox import events
from db.statements import among, in_seconds
from db.tables import monitors, patrols, turn_waiters, watches
from domain.connections.channels import Mode
from domain.events import Announcement
from domain.monitoring.restocks import Judge
from domain.monitors import NOT_LISTED, Monitor, Offer, Watch

RUNS_KEPT = 10

_SAVE = update(watches).where(
    watches.c.monitor == bindparam("saved_monitor"), watches.c.code == bindparam("saved_code")
)


@dataclass(frozen=True, slots=True)
class PatrolRun:
    """A run may patrol its monitor until a later claim takes over."""

    monitor: Monitor
    claim: Claim
    started_at: datetime


async def claim(tx: Transaction, key: str, started_at: datetime) -> PatrolRun | None:
    """Start a run, or resume it on a retry. Return None if the monitor is paused or gone."""
    if (monitor := await _lock_unless_paused(tx, key)) is None:
        return None
    claimed = await jobs.take_over(tx, Job(JobKind.PATROL, key))
    its = patrols.c.monitor == key
    run = insert(patrols).values(monitor=key, started_at=started_at, active_at=func.now())
    lain = func.coalesce(in_seconds(func.now() - patrols.c.active_at), 0)
    resumed = {"active_at": func.now(), "idle_seconds": patrols.c.idle_seconds + lain}
    await tx.execute(run.on_conflict_do_update(index_elements=patrols.primary_key, set_=resumed))
    latest = select(patrols.c.started_at).where(its).order_by(patrols.c.started_at.desc())
    oldest_kept = latest.offset(RUNS_KEPT - 1).limit(1).correlate(None).scalar_subquery()
    await tx.execute(delete(patrols).where(its, patrols.c.started_at < oldest_kept))
    return PatrolRun(monitor, claimed, started_at)


async def still_claimed(tx: Transaction, run: PatrolRun) -> Monitor | None:
    """Lock the monitor and return it, unless it is paused or gone, or the claim was lost."""
    monitor = await _lock_unless_paused(tx, run.monitor.key)
    return monitor if monitor and await jobs.holds(tx, run.claim) else None


async def next_watches(tx: Transaction, run: PatrolRun, limit: int) -> list[Watch]:
    """Return the watches that this run has not asked about, the longest unseen first."""
    query = select(watches).where(_unasked(run)).limit(limit)
    rows = await tx.execute(query.order_by(watches.c.turn_at.nulls_first(), watches.c.position))
    return [monitor_rows.watch_from_row(row)[0] for row in rows]


async def sharing(tx: Transaction, run: PatrolRun, search: str) -> list[str]:
    query = select(watches.c.code).where(_unasked(run), watches.c.search == search)
    return list(await tx.scalars(query))


async def record(
    tx: Transaction,
    run: PatrolRun,
    monitor: Monitor,
    found: Mapping[str, Offer | str],
    judge: Judge,
    expires_at: datetime,
    now: datetime,
) -> bool:
    """Store each code's offer, or why there is none. Return whether there is an alert to send."""
    its = (watches.c.monitor == monitor.key) & among(watches.c.code, found)
    saved, news, alerts = [], [], False
    for row in await tx.execute(select(watches).where(its).order_by(watches.c.position)):
        watch, state = monitor_rows.watch_from_row(row)
        offer = found[watch.code]
        if isinstance(offer, str):
            state = state.missed(offer)
        else:
            seen = judge.see(state, offer, watch, monitor, now)
            state = seen.state
            if seen.detected:
                await detections.add(tx, monitor, watch, seen, expires_at, now)
                alerts |= seen.drop is None
            if seen.event:
                view = state.view(monitor, watch)
                news.append(Announcement(seen.event, view.key, "", view, expires_at))
        saved.append(
            {
                "saved_monitor": monitor.key,
                "saved_code": watch.code,
                "state": state,
                "asked_at": max(now, run.started_at),
                "turn_at": state.turn_at(now),
                "expires_at": row.expires_at if isinstance(offer, str) else expires_at,
            }
        )
    if saved:
        await tx.execute(_SAVE, saved)
    await events.append(tx, news, now)
    # An item that the source does not list has been asked about, and delays the others no further.
    answered = sum(isinstance(offer, Offer) or offer == NOT_LISTED for offer in found.values())
    seen_count = patrols.c.watches_seen + answered
    await tx.execute(
        update(patrols).where(_row_of(run)).values(watches_seen=seen_count, active_at=now)
    )
    return alerts


async def finish(tx: Transaction, run: PatrolRun, error: str | None, now: datetime) -> None:
    await tx.execute(update(patrols).where(_row_of(run)).values(finished_at=now))
    its = monitors.c.key == run.monitor.key
    await tx.execute(update(monitors).where(its).values(last_error=error))


async def latest_runs(tx: Transaction, key: str) -> Sequence[tuple[datetime, datetime | None, int]]:
    """Return when each run began and finished, and how many watches it saw, the latest first.

    Time without a worker is no part of a run, so one that was resumed begins that much later.
    """
    query = select(patrols).where(patrols.c.monitor == key).order_by(patrols.c.started_at.desc())
    return [
        (row.started_at + timedelta(seconds=row.idle_seconds), row.finished_at, row.watches_seen)
        for row in await tx.execute(query)
    ]


async def last_sign_of_life(tx: Transaction, key: str, now: datetime) -> datetime | None:
    """Return when a patrol was last active. Waiting for a rate-limit slot counts as active."""
    waits = exists().where(turn_waiters.c.job == key, turn_waiters.c.lease_until > now)
    at = case((waits, now), else_=func.max(patrols.c.active_at))
    found: datetime | None = await tx.scalar(select(at).where(patrols.c.monitor == key))
    return found


def _unasked(run: PatrolRun) -> ColumnElement[bool]:
    asked_at = watches.c.asked_at
    earlier = asked_at.is_(None) | (asked_at < run.started_at)
    return (watches.c.monitor == run.monitor.key) & earlier


def _row_of(run: PatrolRun) -> ColumnElement[bool]:
    return (patrols.c.monitor == run.monitor.key) & (patrols.c.started_at == run.started_at)


async def _lock_unless_paused(tx: Transaction, key: str) -> Monitor | None:
    monitor = await monitor_rows.find(tx, key, lock=True)
    return None if monitor is None or monitor.mode is Mode.PAUSED else monitor
