"""Encrypt every stored secret again under the current key."""

from collections import Counter

from sqlalchemy import Column, bindparam, select, update

from db.cipher import Cipher
from db.database import Database
from db.limits import BULK
from db.statements import among, batches
from db.tables import metadata
from domain.errors import Misconfigured

COLUMNS = [c for table in metadata.sorted_tables for c in table.c if c.info.get("sealed")]


async def reseal(db: Database, cipher: Cipher) -> tuple[int, Counter[str]]:
    """Move the secrets, safely beside other processes. Count those moved, and the unreadable."""
    moved, unreadable = 0, Counter[str]()
    for column in COLUMNS:
        [key] = column.table.primary_key
        async with db.transaction(BULK) as tx:
            keys = (await tx.scalars(select(key).where(column.is_not(None)))).all()
        for batch in batches(keys):
            count, failed = await _reseal_rows(db, cipher, key, column, list(batch))
            moved += count
            unreadable.update([column.table.name] * failed)
    return moved, unreadable


async def _reseal_rows(
    db: Database, cipher: Cipher, key: Column[str], column: Column[bytes], keys: list[str]
) -> tuple[int, int]:
    query = select(key, column).where(among(key, keys), column.is_not(None)).order_by(key)
    rows, failed = [], 0
    async with db.transaction(BULK) as tx:
        # Without the lock, a token that is renewed meanwhile would be overwritten by the spent one.
        for name, sealed in await tx.execute(query.with_for_update(key_share=True)):
            try:
                if (anew := cipher.resealed(sealed)) != sealed:
                    rows.append({"row": name, column.name: anew})
            except Misconfigured:
                failed += 1
        if rows:
            await tx.execute(update(column.table).where(key == bindparam("row")), rows)
    return len(rows), failed
