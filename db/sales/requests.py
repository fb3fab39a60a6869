"""Store what is learnt of a fulfillment service's requests, by a poll or by answering one."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import func, select

from db.connections import channels
from db.database import Transaction
from db.sales import judging, order_rows
from db.tables import orders
from domain.connections.channels import Channel
from domain.order_records import SkipReason
from domain.sales.requests import RequestState, RequestStates, has_news
from domain.shipping import answers
from domain.shipping.deciding import Write


async def to_fetch(
    tx: Transaction, channel: Channel, listed: Mapping[str, RequestStates]
) -> list[str]:
    """Return the ids of the orders that differ from the platform's list, requested ones first.

    Comparing the whole list needs no cursor, and also finds a request that has vanished.
    """
    # An older order's payment is left to its webhook and the reconciliation, to save calls.
    is_recent = orders.c.first_seen_at > func.now() - timedelta(days=1)
    is_unpaid = (orders.c.skip_reason == SkipReason.UNPAID) & is_recent
    query = select(orders.c.platform_order_id, orders.c.requests, is_unpaid)
    rows = await tx.execute(
        query.where(order_rows.of_channel(channel), orders.c.requests.is_not(None))
    )
    stored, unpaid = {}, set()
    for id_, states, awaits_payment in rows:
        stored[id_] = states
        # The list does not show a payment, for which an answer may be waiting.
        is_wanted = channel.request_fulfillment or RequestState.SUBMITTED in states.values()
        unpaid |= {id_} if awaits_payment and is_wanted and id_ in listed else set()
    ids = {*stored, *listed}
    changed = {id_ for id_ in ids if has_news(stored.get(id_, {}), listed.get(id_, {}))} | unpaid
    return sorted(
        changed, key=lambda id_: (RequestState.SUBMITTED not in listed.get(id_, {}).values(), id_)
    )


async def record_answer(
    tx: Transaction, key: str, order_id: int, write: Write, now: datetime
) -> None:
    """Apply an answer that the platform has taken. An acceptance imports the order."""
    channel = await channels.get(tx, key, lock=True)
    before = await order_rows.lock(tx, orders.c.id == order_id)
    after = {id_: answers.after_writing(record, write, now) for id_, record in before.items()}
    await judging.judge(tx, dict.fromkeys(before, channel), before, after, now)
