"""Track each channel's reconciliation: when it is due, how far it has come, and what it found.

The run's place is a row and not workflow state, so it resumes even after the loss of Temporal.

No platform promises to deliver every webhook, so each shop is compared. Each has its own due time,
which spreads the night's load. After a missed night or an outage, a shop is simply overdue.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db import jobs
from db.connections import channels as channel_rows
from db.connections.channels import RUNNING
from db.database import Transaction
from db.jobs import Claim, Job, JobKind
from db.statements import filters, upsert
from db.tables import channels, heartbeats
from db.tables import jobs as job_rows
from db.tables import reconciliations as runs
from domain.connections.channels import Channel, State
from domain.errors import NotFound, PageTooSlow
from domain.failures import CallFailed
from domain.polling.polls import failures_after
from domain.shops.reconciliation import FAILURES_A_RUN, Cause, Nightly, Reconciliation, Run, Stage
from domain.work import ChannelRef

_WITH_JOBS = select(runs, job_rows.c.due_at, job_rows.c.last_error).join(
    job_rows, JobKind.RECONCILE.of(runs.c.channel)
)


@dataclass(frozen=True, slots=True)
class RunStep:
    """A step is one page's worth of a run, with the claim that allows it to be stored."""

    channel: Channel
    claim: Claim
    run: Run


async def start_over(tx: Transaction, keys: Sequence[str], cause: Cause, now: datetime) -> None:
    """Request new runs, and drop any in progress, since what they read may no longer hold."""
    dropped = insert(runs).on_conflict_do_update(index_elements=["channel"], set_={"running": None})
    await tx.execute(dropped, [{"channel": key} for key in keys])
    await jobs.request(tx, (Job(JobKind.RECONCILE, key) for key in keys), now, cause, restart=True)


async def request(
    tx: Transaction, cause: Cause, now: datetime, key: str | None = None
) -> list[ChannelRef]:
    """Ask for a run of that channel, or of all. Return those that are running and reconciled."""
    query = select(channels.c.key, channels.c.platform).join(runs).order_by(channels.c.key)
    found = (await tx.execute(query.where(RUNNING, *filters(channels, {"key": key})))).all()
    await jobs.request(tx, (Job(JobKind.RECONCILE, row.key) for row in found), now, cause)
    return [ChannelRef(*row) for row in found]


async def record_listening(tx: Transaction, longest_gap: timedelta, now: datetime) -> int:
    """Record that a web process takes webhooks. If none has for a while, reconcile every shop."""
    row = heartbeats.c.process == "web"
    last = await tx.scalar(select(heartbeats.c.at).where(row).with_for_update())
    await tx.execute(upsert(heartbeats), {"process": "web", "at": max(now, last or now)})
    if last is None or now - last <= longest_gap:
        return 0
    return len(await request(tx, Cause.OUTAGE, now))


async def claim(
    tx: Transaction, key: str, nightly: Nightly, now: datetime
) -> RunStep | datetime | None:
    """Claim the next step of the channel's run, or of a new one. Else return when it is due."""
    channel = await channel_rows.get(tx, key, lock=True)
    row = (await tx.execute(_WITH_JOBS.where(runs.c.channel == key))).first()
    if row is None or not channel.running:
        return None
    due_at: datetime = row.due_at
    job = Job(JobKind.RECONCILE, key)
    if (claimed := await jobs.claim(tx, job, now, resume=bool(row.running))) is None:
        return due_at
    if row.running:
        return RunStep(channel, claimed, Run.model_validate(row.running))
    since = nightly.orders_since(row.orders_compared_at, now)
    run = Run(cause=claimed.reason or Cause.NIGHTLY, started_at=now, orders_since=since)
    await _set(tx, key, running=run)
    return RunStep(channel, claimed, run)


async def still_claimed(tx: Transaction, step: RunStep) -> Channel | None:
    """Lock the channel, and return it unless it has stopped or the step's claim was lost."""
    channel = await channel_rows.get(tx, step.channel.key, lock=True)
    return channel if channel.running and await jobs.holds(tx, step.claim) else None


async def advance(
    tx: Transaction, step: RunStep, run: Run, nightly: Nightly, now: datetime
) -> bool:
    """Store where a step that is still claimed has got to. Return whether another is due now."""
    key = step.channel.key
    if step.channel.last_error != run.refusal:
        await _set_channel_error(tx, key, run.refusal)
    if run.stage:
        await _set(tx, key, running=run, largest_page=runs.c.largest_page + 1)
    else:
        last = run.model_copy(update={"finished_at": now})
        await _set(tx, key, running=None, last=last, largest_page=None)
    next_at = now if run.stage else nightly.next_slot(key, now)
    return (await jobs.finish(tx, step.claim, next_at, run.refusal) or next_at) <= now


async def largest_page(tx: Transaction, key: str) -> int | None:
    """Return the page limit. A timeout halves it, a step adds one, and a run's end clears it."""
    size: int | None = await tx.scalar(select(runs.c.largest_page).where(runs.c.channel == key))
    return size


async def shrink_pages(tx: Transaction, key: str, failure: CallFailed) -> None:
    """Halve the largest page if one was too slow. The caller has locked the channel."""
    if isinstance(failure.cause, PageTooSlow):
        half = max(1, failure.cause.size // 2)
        await _set(tx, key, largest_page=func.least(runs.c.largest_page, half))


async def record_orders_compared(tx: Transaction, key: str, at: datetime | None) -> None:
    await _set(tx, key, orders_compared_at=at)


async def fail(
    tx: Transaction, step: RunStep, failure: CallFailed, nightly: Nightly, now: datetime
) -> timedelta:
    """Record the failure of a step that is still claimed. Return the time until it is retried."""
    key, reason = step.channel.key, str(failure)
    failures = failures_after(step.claim.failures, failure.retry_after)
    delay = failure.wait(nightly.retry_delay(failures))
    await shrink_pages(tx, key, failure)
    await jobs.fail(tx, step.claim, reason, now + delay, failures)
    if failures % FAILURES_A_RUN == 0 and step.run.stage is Stage.SUBSCRIPTIONS:
        # Without its webhooks, a shop needs the comparison all the more.
        await _set(tx, key, running=step.run.denied(reason))
    elif failures % FAILURES_A_RUN == 0:
        await _set(tx, key, running=None)
        await jobs.request(tx, [step.claim.job], now + delay, step.run.cause)
    await _set_channel_error(tx, key, reason)
    return delay


async def get(tx: Transaction, key: str) -> Reconciliation:
    await channel_rows.get(tx, key)
    if found := await find(tx, key):
        return found
    raise NotFound(f"Channel {key} has no reconciliation.")


async def find(tx: Transaction, key: str) -> Reconciliation | None:
    return next(iter(await _views(tx, runs.c.channel == key)), None)


async def of_open_channels(tx: Transaction) -> list[Reconciliation]:
    return await _views(tx, channels.c.state != State.CLOSED)


async def _views(tx: Transaction, which: ColumnElement[bool]) -> list[Reconciliation]:
    state = RUNNING.label("is_running"), channels.c.last_error.label("why_stopped")
    query = _WITH_JOBS.add_columns(*state).where(runs.c.channel == channels.c.key, which)
    return [
        Reconciliation(**row)
        if row["is_running"]
        else Reconciliation(
            **{**row, "due_at": None, "running": None, "last_error": row["why_stopped"]}
        )
        for row in (await tx.execute(query.order_by(runs.c.channel))).mappings()
    ]


async def _set_channel_error(tx: Transaction, key: str, error: str | None) -> None:
    """Set the channel's `last_error`, unless it is polled: then its polls own that field."""
    if not (channel := await channel_rows.get(tx, key)).next_poll_at:
        await channel_rows.save(tx, replace(channel, last_error=error))


async def _set(tx: Transaction, key: str, **values: object) -> None:
    await tx.execute(update(runs).where(runs.c.channel == key).values(values))
