"""Store the problems that last, and who has been notified of them."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select

from db.database import Transaction
from db.locks import Lock
from db.statements import among, as_arrays, insert_unnested, upsert
from db.tables import alerts, heartbeats
from domain.reporting.alerts import Alert

_CHECKER = "watchdog"
_SAVE = upsert(alerts, insert_unnested(alerts, "key", "record"))


async def try_lock(tx: Transaction, least_gap: timedelta, now: datetime) -> bool:
    """Return whether this process is the one to check now. It holds the lock until it commits."""
    if not await tx.scalar(select(func.pg_try_advisory_xact_lock(int(Lock.ALERTS), 0))):
        return False
    last = await tx.scalar(select(heartbeats.c.at).where(heartbeats.c.process == _CHECKER))
    if last and abs(now - last) < least_gap:
        return False
    await tx.execute(upsert(heartbeats), {"process": _CHECKER, "at": now})
    return True


async def load(tx: Transaction) -> dict[str, Alert]:
    rows = await tx.execute(select(alerts).order_by(alerts.c.key))
    return {row.key: Alert.model_validate(row.record) for row in rows}


async def save(tx: Transaction, before: Mapping[str, Alert], after: Mapping[str, Alert]) -> None:
    if gone := before.keys() - after.keys():
        await tx.execute(delete(alerts).where(among(alerts.c.key, gone)))
    if rows := [
        {"key": k, "record": alert} for k, alert in after.items() if alert != before.get(k)
    ]:
        await tx.execute(_SAVE, as_arrays(rows))
