"""Bring the database's schema up to date."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text

from db.database import Database, Transaction
from db.limits import Limits
from db.locks import Lock, lock
from db.migrations import counting_units

# Another process may be migrating, for as long as that takes.
_WHILE_MIGRATING = Limits(lock=None, idle=60, transaction=None)


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    # The option goes through configparser, which would expand a percent sign in the path.
    location = str(Path(__file__).with_name("migrations")).replace("%", "%%")
    config.set_main_option("script_location", location)
    return config


async def migrate(db: Database, revision: str = "head") -> None:
    """Apply the migrations. This is safe to repeat, and to run from two processes at once."""
    async with db.transaction(_WHILE_MIGRATING) as tx:
        await lock(tx, Lock.MIGRATIONS)
        was = await tx.run_sync(lambda c: MigrationContext.configure(c).get_current_revision())
        await tx.run_sync(lambda connection: command.upgrade(alembic_config(connection), revision))
        if revision == "head" and was and was < counting_units.REVISION:
            await counting_units.count_stored_orders(tx, datetime.now(UTC))


async def is_current(tx: Transaction) -> bool:
    """Return whether the schema is current, or newer, as it is during a rolling upgrade."""
    revision: str = await tx.scalar(text("SELECT version_num FROM alembic_version"))
    return revision >= _head()


@cache
def _head() -> str:
    return ScriptDirectory.from_config(alembic_config()).get_current_head() or ""
