"""Take advisory locks. docs/architecture.md gives the order in which to take them."""

import zlib
from enum import IntEnum

from sqlalchemy import func, select

from db.database import Transaction


class Lock(IntEnum):
    """Each value is the first of an advisory lock's two keys."""

    MIGRATIONS = 0x500_0001
    SEQUENCER = 0x500_0002
    INBOX_LANE = 0x500_0003
    SHOP_TOKENS = 0x500_0004
    MONITOR_SCHEDULE = 0x500_0005
    ALERTS = 0x500_0006
    PLANS = 0x500_0007
    CONSENTS = 0x500_0008
    AUTH_FAILURES = 0x500_0009
    BUYERS = 0x500_000A
    SHARED_PORTFOLIO = 0x500_000B
    SHOP_ORDERS = 0x500_000C
    STOCK_COUNTS = 0x500_000D
    LISTINGS = 0x500_000E
    RESTORES = 0x500_000F


async def lock(tx: Transaction, name: Lock, which: int | str = 0, *, shared: bool = False) -> None:
    """Take an advisory lock, which is held until the transaction ends."""
    if isinstance(which, str):
        # The second key is a signed 32-bit number.
        which = zlib.crc32(which.encode()) >> 1
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    await tx.execute(select(take(int(name), which)))
