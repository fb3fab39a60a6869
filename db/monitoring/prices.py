"""Blanking the prices that a source's terms no longer allow to be kept."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlalchemy import Table, bindparam, select, update

from db.database import Transaction
from db.tables import detections, events, watches
from domain.restocks import EXPIRED_REASON, WatchState

BATCH_ROWS = 2000


async def blank_expired(tx: Transaction, before: datetime) -> bool:
    """One batch from each table. Returns whether there may be more."""
    counts = [
        await _blank(
            tx,
            watches,
            before,
            lambda row: {"state": WatchState.model_validate(row.state).blanked()},
        ),
        await _blank(
            tx,
            detections,
            before,
            lambda row: {"offer": row.offer | {"price": None}, "screening": _bare(row.screening)},
        ),
        await _blank(
            tx,
            events,
            before,
            lambda row: {
                "data": row.data | {"price": None, "screening": _bare(row.data["screening"])}
            },
        ),
    ]
    return BATCH_ROWS in counts


def _bare(screening: dict[str, Any] | None) -> dict[str, Any] | None:
    """The verdict stays. Its reason quotes the price."""
    return screening and screening | {"reason": EXPIRED_REASON}


async def _blank(
    tx: Transaction, table: Table, before: datetime, blanked: Callable[[Any], dict[str, Any]]
) -> int:
    expired = select(table).where(table.c.expires_at <= before).limit(BATCH_ROWS)
    key = table.primary_key.columns
    rows = [
        blanked(row) | {"expires_at": None} | {f"its_{c.name}": row._mapping[c] for c in key}
        for row in await tx.execute(expired.with_for_update(key_share=True, skip_locked=True))
    ]
    if rows:
        await tx.execute(update(table).where(*(c == bindparam(f"its_{c.name}") for c in key)), rows)
    return len(rows)
