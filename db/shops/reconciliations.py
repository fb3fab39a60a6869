"""Each channel's reconciliation: when it is due, how far it has come, and what it found.

The run's place is a row and not workflow state, so it resumes even after the loss of Temporal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, func, select, true, update
from sqlalchemy.dialects.postgresql import insert

from db.connections import channels as channel_rows
from db.connections.channels import RUNNING
from db.database import Transaction
from db.polling import poll_requests
from db.statements import upsert
from db.tables import channels, heartbeats
from db.tables import reconciliations as runs
from domain.channels import Channel, State
from domain.errors import Conflict, NotFound, PageTooSlow
from domain.orders import FoundBy
from domain.polls import failures_after
from domain.reconciliation import FAILURES_A_RUN, Cause, Nightly, Reconciliation, Run, Stage

_OF_RUNNING_CHANNEL = runs.c.channel.in_(select(channels.c.key).where(RUNNING))


@dataclass(frozen=True, slots=True)
class Step:
    """The right to move a run on, until a later claim takes it away."""

    channel: Channel
    number: int
    run: Run


async def start_over(tx: Transaction, keys: Sequence[str], cause: Cause, now: datetime) -> None:
    """A run in progress is dropped, since what it has read so far may no longer hold."""
    wanted = {"due_at": now, "wanted": cause}
    statement = insert(runs).on_conflict_do_update(
        index_elements=runs.primary_key,
        set_=wanted | {"running": None, "step": runs.c.step + 1, "failures": 0},
    )
    await tx.execute(statement, [{"channel": key} | wanted for key in keys])


async def request(tx: Transaction, key: str, now: datetime) -> bool:
    """A channel that is only polled asks for all its unfulfilled orders instead, and gives True."""
    channel = await channel_rows.get(tx, key, lock=True)
    if channel.why_stopped:
        raise Conflict(f"Channel {key} is not reconciled: {channel.why_stopped}.")
    if await _want(tx, runs.c.channel == key, Cause.MANUAL, now):
        return False
    await channel_rows.save(tx, channel, swept_at=None)
    await poll_requests.request(tx, key, FoundBy.RECONCILE, now)
    return True


async def request_all(tx: Transaction, cause: Cause, now: datetime) -> list[str]:
    return await _want(tx, true(), cause, now)


async def note_listening(tx: Transaction, longest_gap: timedelta, now: datetime) -> int:
    """A web process is taking webhooks. If none has for a while, every channel falls due."""
    row = heartbeats.c.process == "web"
    last = await tx.scalar(select(heartbeats.c.at).where(row).with_for_update())
    await tx.execute(upsert(heartbeats), {"process": "web", "at": max(now, last or now)})
    if last is None or now - last <= longest_gap:
        return 0
    return len(await request_all(tx, Cause.OUTAGE, now))


async def due(tx: Transaction, now: datetime, limit: int) -> list[str]:
    query = select(runs.c.channel).join(channels).where(runs.c.due_at <= now, RUNNING)
    return list(await tx.scalars(query.order_by(runs.c.due_at).limit(limit)))


async def claim(
    tx: Transaction, key: str, nightly: Nightly, now: datetime
) -> Step | datetime | None:
    """The next step of the channel's run, which is begun if there is none. Else when it is due."""
    channel = await channel_rows.get(tx, key, lock=True)
    row = await _locked(tx, key)
    if row is None or not channel.running:
        return None
    due_at: datetime = row.due_at
    if due_at > now:
        return due_at
    changes: dict[str, object] = {"step": row.step + 1}
    if row.running:
        run = Run.model_validate(row.running)
    else:
        since = nightly.orders_since(row.orders_compared_at, now)
        run = Run(cause=row.wanted or Cause.NIGHTLY, started_at=now, orders_since=since)
        changes |= {"running": run, "wanted": None}
    await _set(tx, key, **changes)
    return Step(channel, row.step + 1, run)


async def still_claimed(tx: Transaction, step: Step) -> Channel | None:
    """Locks the channel, and returns it unless the step has been overtaken."""
    channel = await channel_rows.get(tx, step.channel.key, lock=True)
    row = await _locked(tx, channel.key)
    return channel if channel.running and row.step == step.number else None


async def advance(tx: Transaction, key: str, run: Run, nightly: Nightly, now: datetime) -> bool:
    """Note a step that is still claimed. Returns whether another is due at once."""
    row = await _locked(tx, key)
    if row.last_error != run.refusal:
        await _tell_channel(tx, key, run.refusal)
    mended = {"failures": 0, "last_error": run.refusal}
    if run.stage:
        await _set(tx, key, running=run, largest_page=runs.c.largest_page + 1, **mended)
        return True
    due_at = now if row.wanted else nightly.next_slot(key, now)
    last = run.model_copy(update={"finished_at": now})
    await _set(tx, key, running=None, last=last, due_at=due_at, largest_page=None, **mended)
    return bool(row.wanted)


async def largest_page(tx: Transaction, key: str) -> int | None:
    """It is halved by a timeout, grows by one with each step, and is dropped at a run's end."""
    size: int | None = await tx.scalar(select(runs.c.largest_page).where(runs.c.channel == key))
    return size


async def shrink_pages(tx: Transaction, key: str, failure: Exception) -> None:
    """If the failure calls for it. The caller has locked the channel."""
    if isinstance(failure, PageTooSlow):
        half = max(1, failure.size // 2)
        await _set(tx, key, largest_page=func.least(runs.c.largest_page, half))


async def note_orders_compared(tx: Transaction, key: str, at: datetime | None) -> None:
    await _set(tx, key, orders_compared_at=at)


async def fail(
    tx: Transaction, step: Step, reason: str, retry_after: float, nightly: Nightly, now: datetime
) -> timedelta:
    """Note the failure of a step that is still claimed. Returns the time until it is retried."""
    key = step.channel.key
    failures = failures_after((await _locked(tx, key)).failures, timedelta(seconds=retry_after))
    delay = nightly.retry_delay(failures, retry_after)
    await _set(tx, key, failures=failures, last_error=reason, due_at=now + delay)
    if failures % FAILURES_A_RUN == 0 and step.run.stage is Stage.SUBSCRIPTIONS:
        # Without its webhooks, a shop needs the comparison all the more.
        await _set(tx, key, running=step.run.denied(reason))
    elif failures % FAILURES_A_RUN == 0:
        await _set(tx, key, running=None, wanted=step.run.cause)
    await _tell_channel(tx, key, reason)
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
    query = (
        select(runs, RUNNING.label("is_running"), channels.c.last_error.label("why_stopped"))
        .join(channels)
        .where(which)
    )
    return [
        Reconciliation(**row)
        if row["is_running"]
        else Reconciliation(
            **{**row, "due_at": None, "running": None, "last_error": row["why_stopped"]}
        )
        for row in (await tx.execute(query.order_by(runs.c.channel))).mappings()
    ]


async def _want(
    tx: Transaction, which: ColumnElement[bool], cause: Cause, now: datetime
) -> list[str]:
    locked = select(runs.c.channel).where(which, _OF_RUNNING_CHANNEL).order_by(runs.c.channel)
    return list(
        await tx.scalars(
            update(runs)
            .where(runs.c.channel.in_(locked.with_for_update(key_share=True).correlate(None)))
            .values(
                due_at=func.least(runs.c.due_at, now), wanted=func.coalesce(runs.c.wanted, cause)
            )
            .returning(runs.c.channel)
        )
    )


async def _tell_channel(tx: Transaction, key: str, error: str | None) -> None:
    """A polled channel's `last_error` is its polls'."""
    if not (channel := await channel_rows.get(tx, key)).next_poll_at:
        await channel_rows.save(tx, replace(channel, last_error=error))


async def _locked(tx: Transaction, key: str) -> Any:
    query = select(runs).where(runs.c.channel == key).with_for_update(key_share=True)
    return (await tx.execute(query)).first()


async def _set(tx: Transaction, key: str, **values: object) -> None:
    await tx.execute(update(runs).where(runs.c.channel == key).values(values))
