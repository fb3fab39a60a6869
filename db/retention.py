"""Delete old rows, a bounded batch at a time, so that no delete holds its locks for long."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Column, ColumnElement, delete, select, tuple_

from db import counters
from db.database import Database
from db.inventory import movements as movement_rows
from db.inventory import stock
from db.lifecycle import privacy
from db.outbox import feed
from db.polling import gaps
from db.sales import dropping
from db.tables import (
    consents,
    detections,
    inbox,
    installations,
    inventory_waits,
    movements,
    open_units,
    order_payloads,
    poll_hours,
    polls,
    privacy_requests,
    products,
    sign_outs,
    turn_holds,
    turn_waiters,
    visits,
)
from domain.intake.inbox import RowState
from domain.polling.tiers import Polling
from domain.retention import Retention
from domain.values import DAY_SECONDS
from domain.work import Pruned

BATCH_ROWS = 5000
# Orders come in smaller batches, since each is rewritten along with its events.
_BATCH_ORDERS = 500


async def prune_once(
    db: Database, retention: Retention, polling: Polling, now: datetime, limit: int = BATCH_ROWS
) -> Pruned:
    def ago(seconds: float) -> datetime:
        return now - timedelta(seconds=seconds)

    def older(age: Column[Any], seconds: float) -> ColumnElement[bool]:
        return age < ago(seconds)

    done, settled_at = inbox.c.state == RowState.DONE, inbox.c.settled_at
    expiries = [
        (order_payloads, older(order_payloads.c.logged_at, retention.payloads_seconds)),
        (polls, older(polls.c.started_at, retention.polls_seconds)),
        (poll_hours, older(poll_hours.c.hour, retention.polls_seconds + 3600)),
        (movements, stock.is_spent(now)),
        (inventory_waits, older(inventory_waits.c.at, retention.polls_seconds)),
        (visits, older(visits.c.served_at, polling.visit_cooldown_seconds)),
        (inbox, done & older(settled_at, retention.inbox_seconds)),
        (inbox, ~done & older(settled_at, retention.inbox_unapplied_seconds)),
        (products, older(products.c.gone_at, retention.tombstones_seconds)),
        (detections, older(detections.c.detected_at, retention.detections_seconds)),
        # A link is kept a day longer, so that a late seller is still redirected with the reason.
        (consents, older(consents.c.expires_at, DAY_SECONDS)),
        (installations, installations.c.expires_at < now),
        (
            privacy_requests,
            privacy.OF_A_STRANGER & older(privacy_requests.c.received_at, retention.events_seconds),
        ),
        # These are kept a day longer, in case a web process's clock is behind.
        (sign_outs, older(sign_outs.c.expires_at, DAY_SECONDS)),
        (turn_waiters, turn_waiters.c.lease_until < now),
        (turn_holds, turn_holds.c.lease_until < now),
    ]
    async with db.transaction() as tx:
        unsummed = await gaps.sum_hours(tx, polling, now)
    counts = []
    for table, expired in expiries:
        key = table.primary_key
        batch = select(*key).where(expired).limit(limit).with_for_update(skip_locked=True)
        async with db.transaction() as tx:
            counts.append((await tx.execute(delete(table).where(tuple_(*key).in_(batch)))).rowcount)
    async with db.transaction() as tx:
        counts.append(await counters.merge_old(tx, ago(retention.tallies_seconds), limit))
    async with db.transaction() as tx:
        counts.append(await movement_rows.release(tx, open_units.c.lapses_at <= now, now, limit))
    await feed.sequence_all(db)
    async with db.transaction() as tx:
        counts.append(await feed.prune(tx, ago(retention.events_seconds), limit, now))
    erased, most = 0, min(limit, _BATCH_ORDERS)
    if retention.buyers_days:
        async with db.transaction() as tx:
            before = ago(retention.buyers_days * DAY_SECONDS)
            erased = await dropping.expire(tx, before, most, now)
    return Pruned(rows=sum(counts) + erased, more=limit in counts or erased == most or unsummed)
