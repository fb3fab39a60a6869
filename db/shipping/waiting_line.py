"""Decide which orders get a workflow now, and which wait in their platform's line.

With thousands of runs open at once, each one's steps would queue behind all the others', and take
the processor from orders and visits.
"""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import exists, select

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
FRONT = 40

# An order's fence moves on at its first parcel's reading, and again at what follows that.
_IS_BEGUN = order_writers.c.fence > order_writers.c.first_fence
_IS_UNDER_WAY = order_writers.c.fence > order_writers.c.first_fence + 1


async def front(tx: Transaction, platform: str, now: datetime) -> tuple[list[Wakeup], bool]:
    """Return wakeups for the orders that are next, and whether more are waiting behind them."""
    line = await _line(tx, platform, now)
    return own_jobs(line[:FRONT], now), len(line) > FRONT


async def jobs_for(tx: Transaction, some: Iterable[Shipment], now: datetime) -> list[Wakeup]:
    """Return wakeups for pending shipments: each order's own run, or its line's if that is long."""
    pending = [each for each in some if each.due_at]
    theirs = among(order_writers.c.order_id, {each.order_id for each in pending})
    begun = set(await tx.scalars(select(order_writers.c.order_id).where(theirs, _IS_BEGUN)))
    joined = sorted({each.platform for each in pending if each.order_id not in begun})
    long = [platform for platform in joined if len(await _line(tx, platform, now)) > FRONT]
    own = (each for each in pending if each.order_id in begun or each.platform not in long)
    return [*map(wakeups.ship_line, long), *own_jobs(own, now)]


async def _line(tx: Transaction, platform: str, now: datetime) -> list[Shipment]:
    """Return the first shipments in the line, plus one to show whether more are waiting."""
    early = ~exists().where(order_writers.c.order_id == rows.c.order_id, _IS_UNDER_WAY)
    untroubled = rows.c.reason.is_(None), rows.c.platform == platform
    return await shipments.due(tx, now, early, *untroubled, limit=FRONT + 1)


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
