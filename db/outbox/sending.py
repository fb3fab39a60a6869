"""Choose an endpoint's next events, and record what became of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, fields
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select, text, update

from db import counters, jobs
from db.cipher import Cipher
from db.database import Transaction, plan_afresh
from db.jobs import Claim, Job, JobKind
from db.outbox import deliveries, events, receipts
from db.outbox import endpoints as endpoint_rows
from db.outbox.deliveries import FAILED
from db.statements import among, as_arrays, unnested
from db.tables import deliveries as rows
from db.tables import endpoints
from db.tables.columns import Document
from domain.events import Event, EventType
from domain.outbox.deliveries import Delivering, Outgoing, Tried
from domain.outbox.endpoints import Destination, Health

# A subject's later events come along with its first, so a busy one needs no trip for each.
_EVENTS_AT_ONCE = 500
_LONGEST_RUN = 50
# This lease is renewed in each round, so it runs out only for a sender that has died.
_AT_WORK = timedelta(seconds=5)

_NEXT = text(f"""
    WITH fronts AS (
        SELECT key, due_at, position FROM deliveries
        WHERE endpoint = :endpoint AND due_at <= :now AND key <> ALL(:busy)
        ORDER BY due_at, position
        LIMIT :subjects
    )
    SELECT line.tries, line.first_tried_at, e.position, e.type, e.key, e.occurred_at, e.data,
        octet_length(e.data::text) AS size
    FROM fronts, LATERAL (
        SELECT position, tries, first_tried_at FROM deliveries
        WHERE endpoint = :endpoint AND key = fronts.key AND failed_at IS NULL
        ORDER BY position
        LIMIT (SELECT least({_LONGEST_RUN}, :events / greatest(count(*), 1)) FROM fronts)
    ) line, LATERAL (SELECT * FROM events WHERE position = line.position LIMIT 1) e
    ORDER BY fronts.due_at, fronts.position, e.position
""").columns(data=Document)

_RETRIES = unnested(
    rows,
    "position",
    "tries",
    "first_tried_at",
    "last_error",
    "asked_to_wait",
    "due_at",
    "failed_at",
)
_LATEST = unnested(rows, "key", "position")


async def due_endpoints(tx: Transaction, now: datetime) -> list[str]:
    """Return the idle endpoints with due events. Signals would only bloat a busy one's history."""
    due = select(rows.c.position).where(rows.c.endpoint == endpoints.c.key, rows.c.due_at <= now)
    open_ = endpoints.c.disabled_at.is_(None) & (func.coalesce(endpoints.c.rest_until, now) <= now)
    idle = func.coalesce(endpoints.c.at_work_until, now) <= now
    first = due.order_by(rows.c.due_at).limit(1).scalar_subquery()
    return list(await tx.scalars(select(endpoints.c.key).where(open_, idle, first.is_not(None))))


async def claim(tx: Transaction, cipher: Cipher, key: str) -> tuple[Claim, Destination] | None:
    if (row := await endpoint_rows.find(tx, key, lock=True)) is None:
        return None
    return await jobs.take_over(tx, Job(JobKind.DELIVER, key)), endpoint_rows.destination(
        cipher, row
    )


async def settle(
    tx: Transaction, claim: Claim, tried: Sequence[Tried], rules: Delivering, now: datetime
) -> Health | None:
    """Record tries, given in the order of their answers. Return None if the claim was lost."""
    key = claim.job.subject
    await plan_afresh(tx)
    row = await endpoint_rows.find(tx, key, lock=True)
    if row is None or not await jobs.holds(tx, claim):
        return None
    before = Health(**{field.name: getattr(row, field.name) for field in fields(Health)})
    # The events of a batch share one answer, which counts once.
    after = rules.health_after(before, list({id(answer): answer for _, answer in tried}.values()))
    its = update(endpoints).where(endpoints.c.key == key)
    await tx.execute(its.values(at_work_until=now + _AT_WORK, **asdict(after)))
    if not tried:
        return after

    delivered = [outgoing.event for outgoing, answer in tried if answer.error is None]
    refused = [(outgoing, answer) for outgoing, answer in tried if answer.error]
    await _record_delivered(tx, key, delivered, now)
    given_up = await _record_refused(tx, key, refused, rules, now)
    await deliveries.line_up(tx, key, (outgoing.event.key for outgoing, _ in tried), now)
    if delivered and before.failing_since:
        # The receiver is back, so what failed while it was away need not wait out its back-off.
        soon = now + timedelta(seconds=rules.first_retry_seconds)
        in_outage = rows.c.first_tried_at >= before.failing_since
        await deliveries.hurry(tx, key, soon, in_outage, ~rows.c.asked_to_wait)
    counts = Counter(delivered=len(delivered), retried=len(refused) - given_up, failed=given_up)
    await counters.add(tx, counters.DELIVERIES, +counts, now)
    return after


async def take(
    tx: Transaction, endpoint: str, subjects: int, busy: Collection[str], now: datetime
) -> list[list[Outgoing]]:
    """Return the next events, in order, of each subject that is due and not busy."""
    limits = {"subjects": subjects, "events": max(subjects, _EVENTS_AT_ONCE)}
    found = await tx.execute(_NEXT, {"endpoint": endpoint, "now": now, "busy": list(busy)} | limits)
    runs = defaultdict(list)
    for row in found:
        outgoing = Outgoing(events.from_row(row), row.tries, row.first_tried_at, row.size)
        runs[row.key].append(outgoing)
    return list(runs.values())


async def release(tx: Transaction, endpoint: str) -> None:
    """Mark the sender idle. No event goes unsignalled: the sequencer waits for `settle`'s lock."""
    its = update(endpoints).where(endpoints.c.key == endpoint)
    await tx.execute(its.values(at_work_until=None))


async def next_due(tx: Transaction, endpoint: str, health: Health) -> datetime | None:
    first = select(func.min(rows.c.due_at)).where(rows.c.endpoint == endpoint)
    due_at: datetime | None = None if health.disabled_at else await tx.scalar(first)
    return due_at and max(due_at, health.rest_until or due_at)


async def _record_delivered(
    tx: Transaction, endpoint: str, delivered: Sequence[Event], now: datetime
) -> None:
    if not delivered:
        return
    its = rows.c.endpoint == endpoint
    await tx.execute(delete(rows).where(its, among(rows.c.position, (e.id for e in delivered))))
    latest = {event.key: {"key": event.key, "position": event.id} for event in delivered}
    overtaken = (its, FAILED, rows.c.key == _LATEST.c.key, rows.c.position < _LATEST.c.position)
    by = func.greatest(rows.c.overtaken_by, _LATEST.c.position)
    await tx.execute(
        update(rows).where(*overtaken).values(overtaken_by=by), as_arrays(list(latest.values()))
    )
    if imports := [event.id for event in delivered if event.type is EventType.ORDER_IMPORTED]:
        await receipts.delivered(tx, imports, endpoint, now)


async def _record_refused(
    tx: Transaction, endpoint: str, refused: Sequence[Tried], rules: Delivering, now: datetime
) -> int:
    """Schedule the retries of refused events, and return how many were given up instead."""
    ends, given_up = [], []
    for outgoing, answer in refused:
        retry_at = rules.retry_at(outgoing, answer)
        if retry_at is None:
            given_up.append(outgoing.event.id)
        ends.append(
            {
                "position": outgoing.event.id,
                "tries": outgoing.tries + 1,
                "first_tried_at": outgoing.first_tried_at or answer.at,
                "last_error": answer.error,
                "asked_to_wait": answer.retry_after_seconds > 0,
                "due_at": retry_at,
                "failed_at": None if retry_at else now,
            }
        )
    if ends:
        theirs = update(rows).where(
            rows.c.endpoint == endpoint, rows.c.position == _RETRIES.c.position
        )
        changes = {column.name: column for column in _RETRIES.c if column.name != "position"}
        await tx.execute(theirs.values(changes), as_arrays(ends))
    if given_up:
        await receipts.review(tx, given_up, now)
    return len(given_up)
