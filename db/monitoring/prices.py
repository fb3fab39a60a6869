"""Blank the prices, titles and links that a source's terms no longer allow to be kept."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlalchemy import Table, bindparam, select, update

from db.database import Transaction
from db.tables import detections, events, watches
from domain.monitoring.restocks import EXPIRED_REASON, WatchState
from domain.monitors import StockSources

BATCH_ROWS = 2000


async def blank_expired(tx: Transaction, sources: StockSources, before: datetime) -> bool:
    """Blank one batch from each table, and return whether there may be more."""

    def blanks(source: str) -> dict[str, None]:
        keeps_titles = sources[source].terms.keeps_titles
        return dict.fromkeys(["price"] if keeps_titles else ["price", "title", "url"])

    def watch(row: Any) -> dict[str, Any]:
        return {"state": WatchState.model_validate(row.state).blanked()}

    def detection(row: Any) -> dict[str, Any]:
        return {"offer": row.offer | blanks(row.source), "screening": _bare(row.screening)}

    def event(row: Any) -> dict[str, Any]:
        data = row.data
        return {"data": data | blanks(data["source"]) | {"screening": _bare(data["screening"])}}

    counts = [
        await _blank(tx, table, before, blanked)
        for table, blanked in ((watches, watch), (detections, detection), (events, event))
    ]
    return BATCH_ROWS in counts


def _bare(screening: dict[str, Any] | None) -> dict[str, Any] | None:
    """Keep a screening's verdict but replace its reason, which quotes the price."""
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
