"""What the dashboard looks up, beyond the reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, or_, select

from db.connections import channels as channel_rows
from db.database import Transaction
from db.reporting import why
from db.tables import channels, endpoints, monitors, polls, watches
from domain.channels import Channel
from domain.order_records import OrderRecord

MOST_CHANNELS = 100


@dataclass(frozen=True, slots=True)
class Matches:
    orders: list[OrderRecord]
    channels: list[Channel]
    monitors: Sequence[str]
    endpoints: Sequence[str]
    exact: bool


@dataclass(frozen=True, slots=True)
class PastPoll:
    started_at: datetime
    found_by: str
    outcome: str
    gap_seconds: float | None


async def search(tx: Transaction, words: str) -> Matches:
    """Exact matches. Failing any, the channels whose key, customer or shop holds the words."""
    names = (channels.c.key, channels.c.customer, channels.c.shop)
    listed = select(channels).order_by(channels.c.key).limit(MOST_CHANNELS + 1)
    watching = select(watches.c.monitor).where(watches.c.code == words)
    patrolling = _is_called(monitors.c.key, words) | monitors.c.key.in_(watching)
    orders = [record for _, record in await why.matching(tx, words)]
    found = (await tx.execute(listed.where(or_(*(name == words for name in names))))).all()
    monitor_keys = (await tx.scalars(select(monitors.c.key).where(patrolling))).all()
    endpoint_keys = (
        await tx.scalars(select(endpoints.c.key).where(_is_called(endpoints.c.key, words)))
    ).all()
    exact = bool(orders or found or monitor_keys or endpoint_keys)
    if not exact:
        alike = (name.collate("default").icontains(words, autoescape=True) for name in names)
        found = (await tx.execute(listed.where(or_(*alike)))).all()
    return Matches(
        orders, list(map(channel_rows.from_row, found)), monitor_keys, endpoint_keys, exact
    )


def _is_called(key: ColumnElement[str], words: str) -> ColumnElement[bool]:
    return func.lower(key.collate("default")) == words.lower()


async def latest_polls(tx: Transaction, channel: str, limit: int) -> list[PastPoll]:
    query = select(polls.c.started_at, polls.c.found_by, polls.c.outcome, polls.c.gap_seconds)
    latest = query.where(polls.c.channel == channel).order_by(polls.c.started_at.desc())
    return [PastPoll(*row) for row in await tx.execute(latest.limit(limit))]
