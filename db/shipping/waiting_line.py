"""Decide which orders get a workflow now, and which wait in their platform's line.

With thousands of runs open at once, each one's steps would queue behind all the others', and take
the processor from orders and visits.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Select, exists, func, select

from db.database import Transaction
from db.shipping import shipments
from db.statements import among
from db.tables import order_writers
from db.tables import shipments as rows
from domain import work
from domain.shipping.records import Report, Shipment
from domain.work import wakeups
from domain.work.wakeups import Wakeup

# At most this many of a platform's shipments may have a run that has yet to write.
FRONT = 80
# And this many of one channel's. Its shop may be a small server, or so slow as to hold others up.
OF_A_CHANNEL = 20

# An order's fence moves on at its first parcel's reading, and again at what follows that.
_IS_BEGUN = order_writers.c.fence > order_writers.c.first_fence
_IS_UNDER_WAY = order_writers.c.fence > order_writers.c.first_fence + 1


async def front(tx: Transaction, platform: str, now: datetime) -> tuple[list[Wakeup], bool]:
    """Return wakeups for the orders that are next, and whether more are waiting behind them."""
    place = func.row_number().over(partition_by=rows.c.channel, order_by=shipments.NEAREST_FIRST)
    line = _line(platform, now).add_columns(place.label("place")).subquery()
    firsts = rows.c.id.in_(select(line.c.id).where(line.c.place <= OF_A_CHANNEL))
    admitted = await shipments.due(tx, now, firsts, limit=FRONT)
    return own_jobs(admitted, now), await _is_longer(tx, platform, now, than=len(admitted))


async def jobs_for(tx: Transaction, some: Iterable[Shipment], now: datetime) -> list[Wakeup]:
    """Return wakeups for pending shipments: each order's own run, or its line's if that is long."""
    pending = [each for each in some if each.due_at]
    theirs = among(order_writers.c.order_id, {each.order_id for each in pending})
    begun = set(await tx.scalars(select(order_writers.c.order_id).where(theirs, _IS_BEGUN)))
    joined = sorted({each.platform for each in pending if each.order_id not in begun})
    long = [each for each in joined if await _is_longer(tx, each, now, than=OF_A_CHANNEL)]
    own = (each for each in pending if each.order_id in begun or each.platform not in long)
    return [*map(wakeups.ship_line, long), *own_jobs(own, now)]


def _line(platform: str, now: datetime) -> Select[Any]:
    early = ~exists().where(order_writers.c.order_id == rows.c.order_id, _IS_UNDER_WAY)
    untroubled = rows.c.reason.is_(None), rows.c.platform == platform
    return select(rows.c.id).where(rows.c.due_at <= now, early, *untroubled)


async def _is_longer(tx: Transaction, platform: str, now: datetime, *, than: int) -> bool:
    return await tx.scalar(_line(platform, now).offset(than).limit(1)) is not None


def own_jobs(some: Iterable[Report], now: datetime) -> list[Wakeup]:
    """Return a wakeup for each order's own run. Only parcels come in batches that need a line."""
    return [
        wakeups.ship(
            work.OrderRef(each.order_id, each.platform, each.ship_by),
            each.platform_order_id,
            now,
            each.channel,
        )
        for each in {each.order_id: each for each in some}.values()
    ]
