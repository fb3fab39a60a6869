"""Report what became of each restock that was detected, and of each order that was seen."""

from datetime import datetime, timedelta

from sqlalchemy import false, func, select, true

from db.database import Transaction
from db.monitoring import detections
from db.tables import handovers, orders
from domain.monitoring.restocks import Fate
from domain.outbox.handovers import HandoverFate
from domain.reporting.reports import FunnelReport, OrderFunnel

_WEEK = timedelta(days=7)


async def report(tx: Transaction, now: datetime, *, since: datetime | None = None) -> FunnelReport:
    since = since or now - _WEEK
    fates = await detections.fates(tx, since)
    return FunnelReport(
        since=since,
        detected=sum(fates.values()),
        delivered=fates.get((Fate.DELIVERED, None), 0),
        in_flight=fates.get((Fate.IN_FLIGHT, None), 0),
        dropped={drop: count for (_, drop), count in fates.items() if drop},
        notifications=await detections.notification_counts(tx, since),
        orders=await _of_orders(tx, since),
        unannounced=await detections.count_unannounced(tx, since),
    )


async def _of_orders(tx: Transaction, since: datetime) -> OrderFunnel:
    verdict, fate = orders.c.skip_reason, handovers.c.fate
    judged = select(false(), verdict, func.count()).where(orders.c.first_seen_at >= since)
    handed = select(true(), fate, func.count()).where(handovers.c.first_seen_at >= since)
    # This is one statement, so that both stages are counted at the same instant.
    rows = (await tx.execute(judged.group_by(verdict).union_all(handed.group_by(fate)))).all()
    verdicts = {name: count for is_fate, name, count in rows if not is_fate}
    fates = {name: count for is_fate, name, count in rows if is_fate}
    dismissed = handovers.c.dismissed_at.is_not(None) & (handovers.c.first_seen_at >= since)
    dismissed &= fate != HandoverFate.IN_FLIGHT
    return OrderFunnel(
        seen=sum(verdicts.values()),
        imported=verdicts.pop(None, 0),
        skipped=dict(sorted(verdicts.items())),
        delivered=fates.pop(HandoverFate.DELIVERED, 0),
        in_flight=fates.pop(HandoverFate.IN_FLIGHT, 0),
        dropped=dict(sorted(fates.items())),
        dismissed=await tx.scalar(select(func.count()).where(dismissed)) or 0,
    )
