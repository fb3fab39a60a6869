"""Load a platform's polled channels and the times of their orders, for a replay."""

from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

from db.connections.channels import POLLED
from db.database import Transaction
from db.statements import in_seconds
from db.tables import channels, orders
from domain.polling.replay.trace import Seller


async def sellers(tx: Transaction, platform: str, since: datetime, now: datetime) -> list[Seller]:
    placed_at = orders.c.platform_order_created_at
    seconds = in_seconds(placed_at)
    placed = select(func.array_agg(aggregate_order_by(seconds, placed_at))).where(
        orders.c.channel == channels.c.key, placed_at.between(since, now)
    )
    query = select(channels.c.key, channels.c.connected_at, placed.scalar_subquery()).where(
        channels.c.platform == platform, POLLED
    )
    found = []
    for key, connected_at, times in await tx.execute(query.order_by(channels.c.key)):
        # One that sold before it was connected here was polled by another system.
        found.append(Seller(key, times or [], min([connected_at.timestamp(), *(times or [])[:1]])))
    return found
