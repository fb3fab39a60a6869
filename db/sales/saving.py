"""Save changed orders, with the events, stock movements and answers that follow.

Copies, shipments, rejections and changes to a portfolio all save their orders here, so that none of
them can miss its event or its effect on stock.
"""

from collections.abc import Mapping
from datetime import datetime

from db.database import Transaction
from db.inventory import movements
from db.outbox import events, listener, receipts
from db.sales import order_rows
from db.sales.order_rows import Records
from db.shipping import answers
from domain.events import Announcement, EventType
from domain.order_records import OrderRecord
from domain.sales import verdicts


async def save(
    tx: Transaction,
    before: Records,
    after: Records,
    now: datetime,
    recalls: Mapping[int, EventType] = {},
) -> set[int]:
    """Save those of the locked orders that differ. Return those that were imported just now.

    `recalls` has the events for orders that are not imported.
    """
    changed = {id_: record for id_, record in after.items() if record != before[id_]}
    news = {
        id_: Announcement(type_, record.key, record.channel, record.view())
        for id_, record in sorted(changed.items(), key=lambda item: _placed(item[1], now))
        if (type_ := verdicts.announcement(before[id_], record) or recalls.get(id_))
    }
    await order_rows.save(tx, changed)
    # An unchanged order can need an answer too, once its channel has changed.
    await answers.follow(tx, after, now)
    event_ids = await events.append(tx, list(news.values()), now)
    announced = {id_: event_ids[event.key] for id_, event in news.items()}
    if await movements.record(tx, before, changed, announced, now) and not news:
        # The notification also wakes the recount, so it is needed even without an event.
        await listener.notify_on_commit(tx)
    imported = [id_ for id_ in news if id_ not in recalls and not before[id_].imported]
    await receipts.begin(tx, [changed[id_] for id_ in imported], now)
    turned = [r for id_, r in changed.items() if r.status.closed != before[id_].status.closed]
    await receipts.follow(tx, [record for record in turned if record.imported])
    return set(imported)


def _placed(record: OrderRecord, default: datetime) -> datetime:
    """Return the order's time, so that orders found together are announced oldest first."""
    return record.order.placed_at if record.order else default
