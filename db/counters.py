"""Keep hourly counts of the calls that were made, and of what each gate decided."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import delete, func, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from db.database import Transaction
from db.statements import among
from db.tables import tallies
from domain.values import LONG_AGO

VISITS = "visits"
ORDER_COPIES = "order_copies"
REFETCHES = "refetches"
INBOX = "inbox"
POLLS = "polls"
DELIVERIES = "deliveries"
ALERTS = "alerts"
PUSHES = "pushes"
CONSENTS = "consents"
AUTH_FAILURES = "refusals"
EVICTIONS = "evictions"
PROBES = "probes"
# These are labelled by the platform and its code.
UNKNOWN_ERRORS = "unknown_errors"
# These count the sellers who could not connect, and are labelled by the setting at fault.
MISCONFIGURED_CONSENTS = "misconfigured_consents"
# These are labelled by the route that each webhook came to, and the reason.
BAD_SIGNATURES = "bad_signatures"
GATES = (
    VISITS,
    PUSHES,
    CONSENTS,
    PROBES,
    AUTH_FAILURES,
    POLLS,
    ORDER_COPIES,
    REFETCHES,
    DELIVERIES,
    ALERTS,
    EVICTIONS,
)

_ADD = insert(tallies).on_conflict_do_update(
    index_elements=tallies.primary_key,
    set_={"total": tallies.c.total + insert(tallies).excluded.total},
)


async def add(tx: Transaction, subject: str, counts: Mapping[str, int], now: datetime) -> None:
    hour = hour_of(now)
    rows = [
        {"hour": hour, "subject": subject, "label": label, "total": count}
        for label, count in sorted(counts.items())
    ]
    if rows:
        await tx.execute(_ADD, rows)


async def totals(tx: Transaction, since: datetime, *subjects: str) -> dict[str, dict[str, int]]:
    query = (
        select(tallies.c.subject, tallies.c.label, func.sum(tallies.c.total))
        .where(tallies.c.hour >= hour_of(since), among(tallies.c.subject, subjects))
        .group_by(tallies.c.subject, tallies.c.label)
        .order_by(tallies.c.subject, tallies.c.label)
    )
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for subject, label, total in await tx.execute(query):
        found[subject][label] = int(total)
    return {subject: found[subject] for subject in subjects}


async def merge_old(tx: Transaction, before: datetime, limit: int) -> int:
    """Merge old hours into one row for each label, since a metric's count must never fall."""
    key = tallies.primary_key
    old = select(*key).where(tallies.c.hour > LONG_AGO, tallies.c.hour < before).limit(limit)
    merged = delete(tallies).where(tuple_(*key).in_(old)).returning(tallies)
    rows = (await tx.execute(merged)).all()
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        # A shop can make up any number of codes, so only the platform is kept.
        label = row.label.partition(" ")[0] if row.subject == UNKNOWN_ERRORS else row.label
        sums[row.subject][label] += row.total
    for subject, counts in sorted(sums.items()):
        await add(tx, subject, counts, LONG_AGO)
    return len(rows)


def hour_of(instant: datetime) -> datetime:
    return instant.replace(minute=0, second=0, microsecond=0)
