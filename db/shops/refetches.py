"""Queue what each channel must fetch again. One fetch serves all requests for the same thing."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import func, select

from db import counters, jobs
from db.database import Transaction
from db.jobs import Claim, Job, JobKind
from db.tables import jobs as job_rows
from domain.intake.notices import Kind, Refetch
from domain.retries import Retries

# With the default delays, these take three hours. After that the night's reconciliation repairs it.
MAX_TRIES = 10


async def request(tx: Transaction, wanted: Iterable[tuple[str, Refetch]], now: datetime) -> None:
    """Request refetches for channels that the caller has locked."""
    named = (Job(JobKind.REFETCH, key, it.kind.named(it.platform_id)) for key, it in wanted)
    await jobs.request(tx, named, now)


async def claim_next(tx: Transaction, channel: str, now: datetime) -> Claim | datetime | None:
    """Claim the channel's first refetch. If that is not due yet, return when it is."""
    if (row := await jobs.first(tx, JobKind.REFETCH, channel)) is None:
        return None
    due_at: datetime = row.due_at
    return await jobs.claim(tx, Job(JobKind.REFETCH, channel, row.item), now) or due_at


def wanted_by(claim: Claim) -> Refetch:
    kind, _, platform_id = claim.job.item.partition(":")
    return Refetch(Kind(kind), platform_id)


async def settle(tx: Transaction, claim: Claim, outcome: str, now: datetime) -> None:
    await jobs.finish(tx, claim, None)
    await counters.add(tx, counters.REFETCHES, {outcome: 1}, now)


async def try_again(tx: Transaction, claim: Claim, retries: Retries, now: datetime) -> None:
    if claim.failures + 1 >= MAX_TRIES:
        await settle(tx, claim, "given_up", now)
    else:
        await jobs.fail(tx, claim, None, now + retries.delay(claim.failures + 1))


async def count(tx: Transaction) -> int:
    return await tx.scalar(select(func.count()).where(job_rows.c.kind == JobKind.REFETCH)) or 0
