"""Take a lane's next batch of inbox rows, and record what became of them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime

from sqlalchemy import case, func, select, text, update

from db import counters
from db.database import Transaction
from db.locks import Lock, lock
from db.sales import dropping, erasures
from db.shops.inbox import PENDING
from db.statements import among, as_arrays, update_unnested
from db.tables import inbox
from domain.intake.inbox import LANES, Outcome, RowState, Webhook
from domain.intake.notices import Kind
from domain.retries import Retries

BATCH_ROWS = 500
BATCH_BYTES = 32 * 2**20
# Shops whose rows are all held back must not thin out the others' share.
_SMALLEST_SHARE = 25

_DELIVERY = [field.name for field in fields(Webhook)]
_NOT_HELD_BACK = """NOT EXISTS (
    SELECT FROM inbox failed
    WHERE failed.retry_at > :now
        AND failed.shop = i.shop AND failed.resource = i.resource AND failed.id <= i.id
)"""
_NEXT = text(f"""
    -- Hop from shop to shop along the index, so that a long backlog is never read whole.
    WITH RECURSIVE shops AS (
        SELECT min(shop) AS shop FROM inbox WHERE state = 'pending' AND lane = :lane
        UNION ALL
        SELECT (
            SELECT min(shop) FROM inbox
            WHERE state = 'pending' AND lane = :lane AND shop > shops.shop
        )
        FROM shops WHERE shop IS NOT NULL
    ),
    -- Each shop's oldest row, then each shop's second oldest, and so on.
    fair AS (
        SELECT oldest.*, row_number() OVER (PARTITION BY oldest.shop ORDER BY id) AS nth
        FROM shops, LATERAL (
            SELECT id, shop, resource, octet_length(body) AS bytes FROM inbox i
            WHERE state = 'pending' AND lane = :lane AND shop = shops.shop AND {_NOT_HELD_BACK}
            ORDER BY id
            LIMIT (SELECT greatest({_SMALLEST_SHARE}, :rows / greatest(count(shop), 1)) FROM shops)
        ) oldest
        ORDER BY nth, id
        LIMIT :rows
    ),
    -- An order's later rows come along, or one that has since been shipped would be imported.
    wanted AS (
        SELECT id, bytes, nth FROM fair
        UNION ALL
        SELECT later.*, latest.nth
        FROM (
            SELECT shop, resource, max(id) AS id, max(nth) AS nth FROM fair
            WHERE starts_with(resource, 'order:') GROUP BY shop, resource
        ) latest, LATERAL (
            SELECT id, octet_length(body) FROM inbox i
            WHERE state = 'pending' AND starts_with(resource, 'order:')
                AND shop = latest.shop AND resource = latest.resource AND id > latest.id
                AND {_NOT_HELD_BACK}
            ORDER BY id
            LIMIT :rows
        ) later
    )
    SELECT id, tries, {", ".join(_DELIVERY)} FROM inbox
    WHERE id = ANY(ARRAY(
        SELECT id
        FROM (SELECT id, sum(bytes) OVER (ORDER BY nth, id) - bytes AS ahead FROM wanted) sized
        WHERE ahead < :bytes
    ))
    ORDER BY id
""")

_SETTLE = update_unnested(
    inbox, "id", "state", "outcome", "problem", "tries", "retry_at", "settled_at"
)


@dataclass(frozen=True, slots=True)
class QueuedRow:
    id: int
    tries: int
    delivery: Webhook


@dataclass(frozen=True, slots=True)
class RowResult:
    outcome: Outcome
    problem: str | None = None
    # Its body has no further use, and names a person.
    forget_body: bool = False


async def take(tx: Transaction, lane: int, now: datetime) -> list[QueuedRow]:
    """Lock the lane until the transaction ends, and return its next batch of rows.

    SKIP LOCKED would let an activity's retry overtake an attempt that is still running.
    """
    await lock(tx, Lock.INBOX_LANE, lane)
    found = await tx.execute(
        _NEXT, {"lane": lane, "now": now, "rows": BATCH_ROWS, "bytes": BATCH_BYTES}
    )
    return [
        QueuedRow(id_, tries, Webhook(**dict(zip(_DELIVERY, values, strict=True))))
        for id_, tries, *values in found
    ]


async def settle(
    tx: Transaction,
    rows: list[QueuedRow],
    verdicts: Mapping[int, RowResult],
    retries: Retries,
    now: datetime,
) -> None:
    """Store each row's outcome. A row without a verdict was held back, and stays as it is."""
    ends, counts = [], Counter[str]()
    for row in rows:
        if (verdict := verdicts.get(row.id)) is None:
            continue
        tries = row.tries + 1
        again = verdict.outcome is Outcome.FAILED and tries < retries.tries
        counts["retried" if again else verdict.outcome] += 1
        ends.append(
            {
                "id": row.id,
                "state": RowState.PENDING if again else verdict.outcome.state,
                "outcome": None if again else verdict.outcome,
                "problem": verdict.problem,
                "tries": tries,
                "retry_at": now + retries.delay(tries) if again else None,
                "settled_at": None if again else now,
            }
        )
    if not ends:
        return
    await tx.execute(_SETTLE, as_arrays(ends))
    if spent := [id_ for id_, verdict in verdicts.items() if verdict.forget_body]:
        await tx.execute(update(inbox).where(among(inbox.c.id, spent)).values(erasures.BLANK_ROW))
    await erasures.blank_marked_rows(tx, among(inbox.c.id, verdicts))
    if others := [r.id for r in rows if r.id in verdicts and not _is_of_catalogue(r.delivery)]:
        await dropping.from_settled_rows(tx, others)
    await counters.add(tx, counters.INBOX, counts, now)


async def next_retry(tx: Transaction, lane: int, after: datetime) -> datetime | None:
    """Return the lane's first retry after a time. Any that is due earlier waits for a later one."""
    failing = (inbox.c.lane == lane, inbox.c.retry_at > after)
    at: datetime | None = await tx.scalar(select(func.min(inbox.c.retry_at)).where(*failing))
    return at


async def lanes_with_work(tx: Transaction) -> list[int]:
    busy = [
        case((select(inbox.c.id).where(PENDING, inbox.c.lane == lane).exists(), lane))
        for lane in range(LANES)
    ]
    return [lane for lane in (await tx.execute(select(*busy))).one() if lane is not None]


def _is_of_catalogue(delivery: Webhook) -> bool:
    return delivery.resource.startswith((Kind.PRODUCT.named(""), Kind.STOCK_ITEM.named("")))
