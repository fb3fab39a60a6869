"""What each channel must ask its platform for. Requests for one thing are served by one fetch."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, select, update

from db import counters
from db.database import Transaction
from db.statements import as_arrays, filters, insert_unnested
from db.tables import refetches
from domain.notices import Kind, Refetch
from domain.retries import Retries

# With the default delays, about three hours. After that the night's reconciliation repairs it.
MAX_TRIES = 10

_REQUEST = insert_unnested(
    refetches, "channel", "kind", "platform_id", "due_at"
).on_conflict_do_update(index_elements=refetches.primary_key, set_={"asked": refetches.c.asked + 1})


@dataclass(frozen=True, slots=True)
class Wanted:
    channel: str
    what: Refetch
    asked: int
    tries: int
    due_at: datetime


async def request(tx: Transaction, wanted: Iterable[tuple[str, Refetch]], now: datetime) -> None:
    """The caller has locked the channels."""
    rows = [
        {"channel": channel, "kind": what.kind, "platform_id": what.platform_id, "due_at": now}
        for channel, what in sorted(set(wanted))
    ]
    if rows:
        await tx.execute(_REQUEST, as_arrays(rows))


async def first(tx: Transaction, channel: str) -> Wanted | None:
    query = select(refetches).where(refetches.c.channel == channel)
    row = (await tx.execute(query.order_by(refetches.c.due_at).limit(1))).first()
    if row is None:
        return None
    what = Refetch(Kind(row.kind), row.platform_id)
    return Wanted(channel, what, row.asked, row.tries, row.due_at)


async def settle(tx: Transaction, wanted: Wanted, outcome: str, now: datetime) -> None:
    served = await tx.execute(
        delete(refetches).where(_row_of(wanted), refetches.c.asked == wanted.asked)
    )
    if not served.rowcount:
        # Asked for again meanwhile. It goes to the back, or a busy product would starve the rest.
        await tx.execute(update(refetches).where(_row_of(wanted)).values(due_at=now, tries=0))
    await counters.add(tx, counters.REFETCHES, {outcome: 1}, now)


async def try_again(tx: Transaction, wanted: Wanted, retries: Retries, now: datetime) -> None:
    if (tries := wanted.tries + 1) >= MAX_TRIES:
        await settle(tx, wanted, "given_up", now)
        return
    due_at = now + retries.delay(tries)
    await tx.execute(update(refetches).where(_row_of(wanted)).values(tries=tries, due_at=due_at))


async def hold(tx: Transaction, channel: str, pause: timedelta, now: datetime) -> None:
    """Leave a shop alone for as long as it has asked."""
    sooner = (refetches.c.channel == channel) & (refetches.c.due_at < now + pause)
    await tx.execute(update(refetches).where(sooner).values(due_at=now + pause))


async def due_channels(tx: Transaction, now: datetime, limit: int, **equal: object) -> list[str]:
    query = (
        select(refetches.c.channel)
        .where(refetches.c.due_at <= now, *filters(refetches, equal))
        .group_by(refetches.c.channel)
        .order_by(func.min(refetches.c.due_at))
    )
    return list(await tx.scalars(query.limit(limit)))


async def count(tx: Transaction) -> int:
    return await tx.scalar(select(func.count()).select_from(refetches)) or 0


async def forget(tx: Transaction, channel: str) -> None:
    await tx.execute(delete(refetches).where(refetches.c.channel == channel))


def _row_of(wanted: Wanted) -> ColumnElement[bool]:
    return (
        (refetches.c.channel == wanted.channel)
        & (refetches.c.kind == wanted.what.kind)
        & (refetches.c.platform_id == wanted.what.platform_id)
    )
