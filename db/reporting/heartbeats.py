"""Record when each schedule last did its work, a lease was renewed, or a workflow broke.

A schedule's work proves that Temporal, the schedule and a worker are all running.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert

from db.database import Transaction
from db.statements import among, upsert
from db.tables import heartbeats, monitors, patrols, watches
from domain.connections.channels import Mode
from domain.reporting.status import ScheduleHealth
from domain.work import names

_SCHEDULE = "schedule:"
_BROKEN = "broken:"


async def beat(tx: Transaction, schedule: str, now: datetime) -> None:
    await tx.execute(upsert(heartbeats), {"process": _SCHEDULE + schedule, "at": now})


async def lease(
    tx: Transaction, name: str, lasting: timedelta, renewed_at: datetime | None
) -> datetime | None:
    """Take or renew a lease. Return the next `renewed_at`, or None if another process holds it."""
    now = func.clock_timestamp()
    available = (heartbeats.c.at == renewed_at) | (heartbeats.c.at < now - lasting)
    taking = insert(heartbeats).values(process=f"lease:{name}", at=now)
    renewing = taking.on_conflict_do_update(
        index_elements=["process"], set_={"at": now}, where=available
    )
    at: datetime | None = await tx.scalar(renewing.returning(heartbeats.c.at))
    return at


async def end_lease(tx: Transaction, name: str, renewed_at: datetime) -> None:
    ours = (heartbeats.c.process == f"lease:{name}", heartbeats.c.at == renewed_at)
    await tx.execute(delete(heartbeats).where(*ours))


async def record_broken(tx: Transaction, workflows: Mapping[str, datetime]) -> None:
    if rows := [{"process": _BROKEN + name, "at": at} for name, at in sorted(workflows.items())]:
        await tx.execute(upsert(heartbeats), rows)


async def broken_since(tx: Transaction, since: datetime) -> list[str]:
    process = heartbeats.c.process
    query = select(process).where(process.startswith(_BROKEN), heartbeats.c.at > since)
    return [name.removeprefix(_BROKEN) for name in await tx.scalars(query.order_by(process))]


async def expect(tx: Transaction, fixed: Mapping[str, float], now: datetime) -> None:
    """Start the clock of each schedule that should run, so that one which never does is noticed."""
    names = [_SCHEDULE + id_ for id_ in (*fixed, *await _of_monitors(tx))]
    process = heartbeats.c.process
    await tx.execute(
        delete(heartbeats).where(process.startswith(_SCHEDULE), ~among(process, names))
    )
    rows = [{"process": name, "at": now} for name in names]
    await tx.execute(insert(heartbeats).on_conflict_do_nothing(), rows)


async def of_schedules(
    tx: Transaction, fixed: Mapping[str, float], now: datetime
) -> list[ScheduleHealth]:
    """Return each schedule's health. `fixed` has the intervals of those that are no monitor's."""
    beats = {row.process: row.at for row in await tx.execute(select(heartbeats))}
    expected = {id_: (every, None) for id_, every in fixed.items()} | await _of_monitors(tx)
    return [
        ScheduleHealth(id_, every, max(0, (now - max(beat, worked or beat)).total_seconds()))
        for id_, (every, worked) in expected.items()
        if (beat := beats.get(_SCHEDULE + id_))
    ]


async def _of_monitors(tx: Transaction) -> dict[str, tuple[float, datetime | None]]:
    """Return each monitor's interval and last activity, since a run may outlast its interval."""
    began = select(func.max(patrols.c.started_at)).where(patrols.c.monitor == monitors.c.key)
    asked = select(func.max(watches.c.asked_at)).where(watches.c.monitor == monitors.c.key)
    worked = func.greatest(began.scalar_subquery(), asked.scalar_subquery())
    query = select(monitors.c.key, monitors.c.every_seconds, worked).order_by(monitors.c.key)
    rows = await tx.execute(query.where(monitors.c.mode != Mode.PAUSED))
    return {names.monitor_schedule_id(key): (every, at) for key, every, at in rows}
