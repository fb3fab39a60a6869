"""Store detections and their notifications. Each ends as delivered, or dropped with a reason."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, func, insert, select, update
from sqlalchemy.dialects.postgresql import distinct_on

from db.database import Transaction
from db.monitoring import monitors
from db.statements import among, filters
from db.tables import detections, notifications, watches
from domain.connections.channels import Mode
from domain.monitoring.restocks import TOO_OLD, Detection, Drop, Fate, Notification, Seen, explain
from domain.monitors import Monitor, Watch

_PENDING = notifications.c.due_at.is_not(None)
_RESTOCK = func.coalesce(detections.c.retry_of, detections.c.id)
# Up to this many tries, a target's failure may be a passing one.
_UNCERTAIN_TRIES = 3
# Only the next restock would show that a target has been fixed, and there may be none.
_FAILING_TARGETS_REPORTED_FOR = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Attempt:
    detection: Detection
    target: str
    number: int
    expired: bool


async def add(
    tx: Transaction, monitor: Monitor, watch: Watch, seen: Seen, expires_at: datetime, now: datetime
) -> None:
    restock = select(_RESTOCK).where(
        detections.c.monitor == monitor.key, detections.c.code == watch.code
    )
    latest = restock.order_by(detections.c.id.desc()).limit(1).scalar_subquery()
    id_ = await tx.scalar(
        insert(detections)
        .values(
            monitor=monitor.key,
            source=monitor.source,
            code=watch.code,
            detected_at=now,
            offer=seen.state.offer,
            screening=seen.state.screening,
            official_price=watch.official_price,
            fate=Fate.DROPPED if seen.drop else Fate.IN_FLIGHT,
            drop_reason=seen.drop,
            retry_of=latest if seen.is_retry else None,
            expires_at=expires_at,
        )
        .returning(detections.c.id)
    )
    if seen.drop is None:
        rows = [
            {"detection": id_, "target": target.id, "scheme": target.scheme, "due_at": now}
            for target in monitor.targets
        ]
        await tx.execute(insert(notifications), rows)


async def page(
    tx: Transaction,
    *,
    after: int = 0,
    limit: int | None = None,
    latest: bool = False,
    **equal: object,
) -> list[Detection]:
    wanted = filters(detections, equal)
    query = select(detections).where(detections.c.id > after, *wanted)
    order = detections.c.id.desc() if latest else detections.c.id.asc()
    return await views(tx, (await tx.execute(query.order_by(order).limit(limit))).all())


async def views(tx: Transaction, rows: Sequence[Any]) -> list[Detection]:
    sent = defaultdict(list)
    theirs = select(notifications).where(among(notifications.c.detection, (r.id for r in rows)))
    for row in await tx.execute(theirs.order_by(notifications.c.target)):
        state = "delivered" if row.delivered_at else "pending" if row.due_at else "failed"
        sent[row.detection].append(Notification.model_validate({**row._mapping, "state": state}))
    return [_view(row, sent[row.id]) for row in rows]


async def begin_attempt(
    tx: Transaction, target: str, lease: timedelta, now: datetime
) -> Attempt | datetime | None:
    """Lease the target's next notification, or else return when one will be due.

    It falls due again when the lease ends, so a crash while sending repeats it and never loses it.
    """
    query = select(notifications).where(notifications.c.target == target, _PENDING)
    order = (notifications.c.due_at, notifications.c.detection)
    row = (await tx.execute(query.order_by(*order).limit(1).with_for_update())).first()
    if row is None or row.due_at > now:
        return row.due_at if row else None
    taken = update(notifications).where(_row_of(row.detection, target))
    await tx.execute(taken.values(tries=row.tries + 1, due_at=now + lease))
    [detection] = await page(tx, id=row.detection)
    expires_at = await tx.scalar(
        select(detections.c.expires_at).where(detections.c.id == detection.id)
    )
    return Attempt(detection, target, row.tries + 1, expired=expires_at is None)


async def end_attempt(
    tx: Transaction, attempt: Attempt, error: str | None, retry_at: datetime | None, now: datetime
) -> None:
    found, id_ = attempt.detection, attempt.detection.id
    its = detections.c.id == id_
    # The lock keeps a patrol from writing the watch's state at the same time as `_rearm`.
    await monitors.find(tx, found.monitor, lock=True)
    # Without this lock, two targets that fail together would each leave the drop to the other.
    await tx.execute(select(detections.c.id).where(its).with_for_update(key_share=True))
    await tx.execute(
        update(notifications)
        .where(_row_of(id_, attempt.target), notifications.c.delivered_at.is_(None))
        .values(due_at=retry_at, last_error=error, delivered_at=None if error else now)
    )
    if error is None:
        await tx.execute(
            update(detections).where(its).values(fate=Fate.DELIVERED, drop_reason=None)
        )
        return
    hope = select(notifications.c.target).where(notifications.c.detection == id_, _PENDING)
    dropped = await tx.execute(
        update(detections)
        .where(its, detections.c.fate == Fate.IN_FLIGHT, ~hope.exists())
        .values(fate=Fate.DROPPED, drop_reason=Drop.UNDELIVERABLE)
    )
    if dropped.rowcount:
        await _rearm(tx, found)


async def _rearm(tx: Transaction, found: Detection) -> None:
    """Let the watch alert again at its next sighting, since nobody was notified of this one."""
    its = (watches.c.monitor == found.monitor) & (watches.c.code == found.code)
    state = await tx.scalar(select(watches.c.state).where(its))
    if state and state["standing"] == "announced":
        rearmed = state | {"standing": Drop.UNDELIVERABLE}
        await tx.execute(update(watches).where(its).values(state=rearmed))


async def due_targets(tx: Transaction, now: datetime) -> list[str]:
    query = select(notifications.c.target).where(notifications.c.due_at <= now)
    return list(await tx.scalars(query.distinct()))


async def refusing_targets(tx: Transaction, since: datetime) -> dict[str, str]:
    """Return the error of each target that refused its latest notification with a clear outcome."""
    sent = notifications.c
    refused = (sent.last_error != TOO_OLD) & (~_PENDING | (sent.tries > _UNCERTAIN_TRIES))
    latest = (
        select(sent.target, sent.last_error)
        .join_from(notifications, detections)
        .where(detections.c.detected_at >= since, sent.delivered_at.is_not(None) | refused)
        .ext(distinct_on(sent.target))
        .order_by(sent.target, sent.detection.desc())
    )
    return {target: error for target, error in await tx.execute(latest) if error}


async def unheard(tx: Transaction, now: datetime) -> dict[str, str]:
    """Return the monitors whose every target refuses its notifications, each with one error."""
    errors = await refusing_targets(tx, now - _FAILING_TARGETS_REPORTED_FOR)
    return {
        monitor.key: errors[monitor.targets[0].id]
        for monitor in (await monitors.page(tx) if errors else ())
        if monitor.mode is Mode.LIVE
        and monitor.targets
        and all(target.id in errors for target in monitor.targets)
    }


async def fates(tx: Transaction, since: datetime) -> dict[tuple[Fate, Drop | None], int]:
    groups = (detections.c.fate, detections.c.drop_reason)
    query = select(*groups, func.count()).where(detections.c.detected_at >= since)
    rows = await tx.execute(query.group_by(*groups).order_by(*groups))
    return {(Fate(fate), drop and Drop(drop)): count for fate, drop, count in rows}


def unannounced(since: datetime, drops: Collection[Drop] = (Drop.UNDELIVERABLE,)) -> Select[int]:
    """Select the latest detection dropped so, of each restock that no target has taken."""
    failed = func.max(detections.c.id).filter(detections.c.drop_reason.in_(drops))
    never = ~func.bool_or(detections.c.fate == Fate.DELIVERED)
    restocks = select(failed).where(detections.c.detected_at >= since).group_by(_RESTOCK)
    return restocks.having(never, failed.is_not(None)).correlate(None)


async def count_unannounced(tx: Transaction, since: datetime) -> int:
    return await tx.scalar(select(func.count()).select_from(unannounced(since).subquery())) or 0


async def notification_counts(tx: Transaction, since: datetime) -> dict[str, int]:
    delivered = notifications.c.delivered_at.is_not(None)
    query = select(
        func.count().filter(delivered).label("delivered"),
        func.count().filter(_PENDING).label("pending"),
        func.count().filter(~delivered & ~_PENDING).label("failed"),
    ).select_from(notifications.join(detections))
    return dict((await tx.execute(query.where(detections.c.detected_at >= since))).mappings().one())


def _row_of(detection: int, target: str) -> ColumnElement[bool]:
    return (notifications.c.detection == detection) & (notifications.c.target == target)


def _view(row: Any, sent: list[Notification]) -> Detection:
    explanation = explain(Fate(row.fate), row.drop_reason and Drop(row.drop_reason), sent)
    return Detection(
        **{**row._mapping, **row.offer, **row.screening},
        explanation=explanation,
        notifications=sent,
    )
