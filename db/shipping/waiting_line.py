"""Which orders get a workflow now, and which stand in their platform's line.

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

# How many of a platform's shipments may have a run that has yet to come to its first write.
FRONT = 40

# An order's fence is at 0 until its first reading, and at 1 until what follows that.
_IS_BEGUN = order_writers.c.fence > 0
_IS_UNDER_WAY = order_writers.c.fence > 1


async def front(tx: Transaction, platform: str, now: datetime) -> tuple[list[Wakeup], bool]:
    """The orders that are next, and whether more stand behind them."""
    line = await _line(tx, platform, now)
    return own_jobs(line[:FRONT], now), len(line) > FRONT


async def jobs_for(tx: Transaction, some: Iterable[Shipment], now: datetime) -> list[Wakeup]:
    """What to wake for those that are pending: each order's own run, or a long line's."""
    pending = [each for each in some if each.due_at]
    theirs = among(order_writers.c.order_id, {each.order_id for each in pending})
    begun = set(await tx.scalars(select(order_writers.c.order_id).where(theirs, _IS_BEGUN)))
    joined = sorted({each.platform for each in pending if each.order_id not in begun})
    long = [platform for platform in joined if len(await _line(tx, platform, now)) > FRONT]
    own = (each for each in pending if each.order_id in begun or each.platform not in long)
    return [*map(wakeups.ship_line, long), *own_jobs(own, now)]


async def _line(tx: Transaction, platform: str, now: datetime) -> list[Shipment]:
    """Its front, and one more."""
    early = ~exists().where(order_writers.c.order_id == rows.c.order_id, _IS_UNDER_WAY)
    untroubled = rows.c.reason.is_(None), rows.c.platform == platform
    return await shipments.due(tx, now, early, *untroubled, limit=FRONT + 1)


def own_jobs(some: Iterable[Report], now: datetime) -> list[Wakeup]:
    """Return their orders' own runs. Rejections are too few to stand in a line."""
    return [
        wakeups.ship(
            work.OrderRef(each.order_id, each.platform, each.ship_by),
            each.platform_order_id,
            now,
            each.channel,
        )
        for each in {each.order_id: each for each in some}.values()
    ]
