"""Record which channels are subscribed to their platform's push notifications."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import select

from db.connections import channels as channel_rows
from db.connections.channels import POLLED
from db.connections.credentials import StoredTokens
from db.database import Transaction
from db.tables import channels
from domain.connections.accounts import Account, Push
from domain.reporting.status import Unpushed


async def in_order(tx: Transaction, platform: str) -> list[str]:
    """Return the polled channels, longest unchecked first, so that a cut-off run can resume."""
    query = select(channels.c.key).where(POLLED, channels.c.platform == platform)
    order = (channels.c.push_checked_at.nulls_first(), channels.c.key)
    return list(await tx.scalars(query.order_by(*order)))


async def record(
    tx: Transaction,
    key: str,
    tokens: StoredTokens,
    account: Account | None,
    push: Push | None,
    now: datetime,
) -> None:
    """Store the account and push state, where known, unless the credentials were replaced."""
    channel = await channel_rows.get(tx, key, lock=True)
    if await tokens.replaced(tx):
        return
    if account:
        channel = replace(channel, account_id=account.id, account_name=account.name)
    await channel_rows.save(tx, replace(channel, push=push or channel.push, push_checked_at=now))


async def unpushed(tx: Transaction) -> list[Unpushed]:
    query = select(channels.c.key, channels.c.platform, channels.c.push).where(
        POLLED, channels.c.push != Push.SUBSCRIBED
    )
    rows = await tx.execute(query.order_by(channels.c.key))
    return [Unpushed(key, platform, Push(push)) for key, platform, push in rows]
