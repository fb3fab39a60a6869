"""An empty database for each test. Making one and warming its connections costs more than most
tests do, so one that a test has left in its old shape is emptied, and lent again."""

import copy
import math
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass

import asyncpg

from db.database import Database

_SHAPE = " UNION ALL ".join(
    f"SELECT count(*), sum(xmin::text::bigint) FROM {catalogue}"
    for catalogue in (
        "pg_class",
        "pg_attribute WHERE attrelid > 16000",
        "pg_proc WHERE oid > 16000",
        "pg_trigger",
        "pg_constraint",
        "pg_statistic",
        "pg_db_role_setting",
    )
)
_USED_TABLES = """
    SELECT relname FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND pg_relation_size(oid) > 0
        AND relname NOT IN ('alembic_version', 'feed')
"""
_AS_NEW = """
    UPDATE feed SET pruned_through = 0;
    SELECT setval(seqrelid, seqstart, false) FROM pg_sequence;
"""
_HELD = """
    SELECT EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid() AND state <> 'idle'
    )
"""


@dataclass
class _Kept:
    url: str
    db: Database
    keeper: asyncpg.Connection
    shape: list

    async def emptied(self):
        if await self.keeper.fetchval(_HELD) or await self.keeper.fetch(_SHAPE) != self.shape:
            return False
        used = [name for (name,) in await self.keeper.fetch(_USED_TABLES)]
        await self.keeper.execute("".join(f"DELETE FROM {name};" for name in used) + _AS_NEW)
        if used:
            await self.keeper.execute(f"VACUUM (PROCESS_TOAST false) {', '.join(used)}")
        return True


class Databases:
    def __init__(self, server_url, admin):
        self._server_url = server_url
        self._admin = admin
        self._kept = None

    async def create(self, template="template1"):
        name = f"test_{uuid.uuid4().hex}"
        await self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self._server_url.replace("/postgres?", f"/{name}?")

    async def drop(self, url):
        name = url.rpartition("/")[2].partition("?")[0]
        await self._admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @asynccontextmanager
    async def lent(self):
        """Its URL, and a pool of connections to it."""
        kept, self._kept = self._kept or await self._new(), None
        db = copy.copy(kept.db)
        yield kept.url, db
        # Whatever the test has left running is refused from now on.
        db._silent_until = math.inf
        if not kept.keeper.is_closed() and await kept.emptied():
            self._kept = kept
        else:
            await self._discard(kept)

    async def discard_the_kept(self):
        if self._kept:
            await self._discard(self._kept)
            self._kept = None

    async def _new(self):
        url = await self.create()
        # Without foreign keys, the tables can be emptied in any order.
        keeper = await asyncpg.connect(url, server_settings={"session_replication_role": "replica"})
        assert await keeper.fetch(_USED_TABLES) == [], "a migration has put rows in another table"
        return _Kept(url, Database(url), keeper, await keeper.fetch(_SHAPE))

    async def _discard(self, kept):
        kept.keeper.terminate()
        await self.drop(kept.url)
        await kept.db.close()
