"""Record the dashboard's sessions that were ended before their cookies expire."""

from datetime import datetime

from sqlalchemy import select

from db.database import Transaction
from db.statements import upsert
from db.tables import sign_outs


async def add(tx: Transaction, session: str, expires_at: datetime) -> None:
    await tx.execute(upsert(sign_outs), {"session": session, "expires_at": expires_at})


async def has(tx: Transaction, session: str) -> bool:
    return bool(await tx.scalar(select(sign_outs.c.session).where(sign_outs.c.session == session)))
