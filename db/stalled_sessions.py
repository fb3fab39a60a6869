"""Find and end Sooner's own sessions that stall where PostgreSQL's idle limit does not apply.

That is between preparing a statement and running it, and while its result is being sent.
"""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text

from db.database import Transaction
from db.servers import APPLICATION_NAME

_STALLED = """
    FROM pg_stat_activity
    WHERE application_name = :name AND datname = current_database() AND usename = session_user
        AND xact_start IS NOT NULL
        AND (wait_event = 'ClientRead' AND state = 'active' OR wait_event = 'ClientWrite')
"""
_FIND = text(f"SELECT pid, state_change, host(client_addr) {_STALLED}")
_END = text(f"SELECT pg_terminate_backend(pid) {_STALLED} AND pid = :pid AND state_change = :began")


@dataclass(frozen=True, slots=True)
class Stall:
    """A stall is a statement that waits for its client. Healthy ones do too, for a moment."""

    pid: int
    began: datetime
    # This is None on a Unix socket.
    client: str | None


async def find(tx: Transaction) -> list[Stall]:
    return [Stall(*row) for row in await tx.execute(_FIND, {"name": APPLICATION_NAME})]


async def end(tx: Transaction, stall: Stall) -> bool:
    """End the session, which undoes its transaction, unless it has moved on since it was found."""
    same = {"name": APPLICATION_NAME, "pid": stall.pid, "began": stall.began}
    return bool(await tx.scalar(_END, same))
