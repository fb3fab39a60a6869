"""Keep a job row for each kind of background work and each channel, monitor or endpoint.

A worker claims a job that is due, and gets a fencing token. Whatever it then stores, it stores
only while it `holds` that token, so an attempt that was given up for dead changes nothing.
Lock the subject's own row before its job.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, case, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db.database import Transaction
from db.statements import among, as_arrays, insert_unnested
from db.tables import channels, jobs
from db.tables.of_jobs import NEXT_TOKEN
from domain.work import ChannelRef

_JOB = jobs.c
_INSERT = insert_unnested(jobs, "kind", "subject", "item", "due_at", "requested_for", "reason")
_NEW = _INSERT.excluded
HAS_REASON = _JOB.reason.is_not(None)
_IS_REQUESTED = _JOB.requested_for.is_not(None)
_REQUEST = _INSERT.on_conflict_do_update(
    index_elements=jobs.primary_key,
    set_={
        "due_at": func.least(_JOB.due_at, _NEW.due_at),
        "requested_for": func.least(_JOB.requested_for, _NEW.due_at),
        "reason": func.coalesce(case((_IS_REQUESTED, _JOB.reason)), _NEW.reason),
    },
)
_RESTART = _INSERT.on_conflict_do_update(
    index_elements=jobs.primary_key,
    set_={name: _NEW[name] for name in ("due_at", "requested_for", "reason", "failures")}
    | {"token": NEXT_TOKEN},
)


class Job(NamedTuple):
    kind: "JobKind"
    subject: str
    # Only refetches have several jobs for one subject: one for each order or product.
    item: str = ""

    @property
    def row(self) -> ColumnElement[bool]:
        return self.kind.of(self.subject) & (_JOB.item == self.item)


class JobKind(StrEnum):
    RECONCILE = "reconcile"
    CHECK_LISTINGS = "check_listings"
    REJUDGE = "rejudge"
    SEND_LEVELS = "send_levels"
    REFETCH = "refetch"
    # A schedule or the feed starts these two, so they are never due.
    PATROL = "patrol"
    DELIVER = "deliver"

    def of(self, subject: object) -> ColumnElement[bool]:
        """Return the condition for a subject's jobs. It may be a column, to join by."""
        return (_JOB.kind == self) & (_JOB.subject == subject)


@dataclass(frozen=True, slots=True)
class Claim:
    job: Job
    token: int
    failures: int
    # This is why the job was requested, or None if its time has simply come.
    reason: str | None

    @property
    def row(self) -> ColumnElement[bool]:
        return self.job.row & (_JOB.token == self.token)


async def request(
    tx: Transaction,
    wanted: Iterable[Job],
    at: datetime,
    reason: str | None = None,
    *,
    restart: bool = False,
) -> None:
    """Make the jobs due by `at`. A running job runs again, and `restart` ends its claim."""
    asked = {"due_at": at, "requested_for": at, "reason": reason}
    if rows := [job._asdict() | asked for job in sorted(set(wanted))]:
        await tx.execute(_RESTART if restart else _REQUEST, as_arrays(rows))


async def due_channels(
    tx: Transaction, kind: JobKind, now: datetime, limit: int, *which: ColumnElement[bool]
) -> list[ChannelRef]:
    """Return the channels with a due job: requested ones first, and then the most overdue."""
    query = select(channels.c.key, channels.c.platform, func.min(_JOB.failures) > 0)
    query = query.where(kind.of(channels.c.key), _JOB.due_at <= now, *which)
    first = func.bool_or(HAS_REASON).desc(), func.min(_JOB.due_at)
    rows = await tx.execute(query.group_by(channels.c.key).order_by(*first).limit(limit))
    return [ChannelRef(*row) for row in rows]


async def first(tx: Transaction, kind: JobKind, subject: str) -> Row[Any] | None:
    """Return the subject's job that is due soonest."""
    query = select(jobs).where(kind.of(subject)).order_by(_JOB.due_at)
    return (await tx.execute(query.limit(1))).first()


async def claim(
    tx: Transaction, job: Job, now: datetime, *, until: datetime | None = None, resume: bool = False
) -> Claim | None:
    """Claim the job if it is due. Nobody else can until `until`, if that is given.

    The claim serves the requests so far, unless it only resumes a run that began before them.
    """
    changes: dict[str, Any] = {"token": NEXT_TOKEN, "due_at": until or _JOB.due_at}
    changes |= {} if resume else {"requested_for": None}
    claimed = update(jobs).where(job.row, _JOB.due_at <= now).values(changes)
    row = (await tx.execute(claimed.returning(_JOB.token, _JOB.failures, _JOB.reason))).first()
    return Claim(job, *row) if row else None


async def take_over(tx: Transaction, job: Job) -> Claim:
    """Claim the job whether or not it is due. Any earlier claim is lost."""
    taken = insert(jobs).values(token=NEXT_TOKEN, **job._asdict())
    taken = taken.on_conflict_do_update(index_elements=jobs.primary_key, set_={"token": NEXT_TOKEN})
    return Claim(job, (await tx.execute(taken.returning(_JOB.token))).scalar_one(), 0, None)


async def holds(tx: Transaction, claim: Claim) -> bool:
    """Return whether the claim is the latest. It stays so until the transaction ends."""
    query = select(_JOB.token).where(claim.row).with_for_update(key_share=True)
    return await tx.scalar(query) is not None


async def finish(
    tx: Transaction, claim: Claim, next_at: datetime | None, warning: str | None = None
) -> datetime | None:
    """End the run. Return when the job is next due, or None if it is done or the claim is lost."""
    if next_at is None:
        await tx.execute(delete(jobs).where(claim.row, ~_IS_REQUESTED))
    done = update(jobs).where(claim.row).values(failures=0, last_error=warning)
    done = done.values(
        due_at=func.least(_JOB.requested_for, next_at), reason=case((_IS_REQUESTED, _JOB.reason))
    )
    due_at: datetime | None = await tx.scalar(done.returning(_JOB.due_at))
    return due_at


async def fail(
    tx: Transaction, claim: Claim, error: str | None, retry_at: datetime, failures: int = 0
) -> bool:
    """Raise the failure count by one, or to `failures`. Return False if the claim was lost."""
    failed = update(jobs).where(claim.row).values(failures=max(claim.failures + 1, failures))
    return bool((await tx.execute(failed.values(last_error=error, due_at=retry_at))).rowcount)


async def postpone(tx: Transaction, kind: JobKind, subject: str, until: datetime) -> None:
    await tx.execute(update(jobs).where(kind.of(subject), _JOB.due_at < until).values(due_at=until))


async def forget(tx: Transaction, kind: JobKind, subjects: Iterable[str]) -> None:
    """Delete the subjects' jobs, which also ends any claim of them."""
    await tx.execute(delete(jobs).where(_JOB.kind == kind, among(_JOB.subject, subjects)))
