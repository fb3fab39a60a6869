"""The connection pool, and transactions whose failures are told in Sooner's own errors."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from enum import IntEnum
from typing import Any

import asyncpg
from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, event, exc, func, select
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from domain.errors import DatabaseUnavailable, Misconfigured

Transaction = AsyncConnection

_CONNECT_TIMEOUT_SECONDS = 3
_POOL_TIMEOUT_SECONDS = 20
# No connection, read-only, deadlock, no resources, lock timeout, stopping, and failing disks.
_OUTAGE_STATES = ("08", "25006", "40", "53", "55P03", "57", "58")
_BAD_LOGIN_STATES = ("28", "3D")
_OLD_SCHEMA_STATES = ("42P01", "42703")


class Lock(IntEnum):
    """The first key of each advisory lock."""

    MIGRATIONS = 0x500_0001
    SEQUENCER = 0x500_0002
    INBOX_LANE = 0x500_0003
    SHOP_TOKENS = 0x500_0004
    MONITOR_SCHEDULE = 0x500_0005
    ALERTS = 0x500_0006
    PLANS = 0x500_0007
    CONSENTS = 0x500_0008
    REFUSALS = 0x500_0009
    BUYERS = 0x500_000A
    SHARED_PORTFOLIO = 0x500_000B
    SHOP_ORDERS = 0x500_000C


class Database:
    def __init__(self, url: str, *, pool_size: int = 10) -> None:
        if not re.match(r"postgres(ql)?(\+\w+)?://", url):
            raise Misconfigured("SOONER_DATABASE_URL must start with postgresql://")
        # asyncpg reads the URL itself, so that libpq's options, such as sslmode, work.
        self._dsn = "postgresql://" + url.partition("://")[2]
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=_POOL_TIMEOUT_SECONDS,
            hide_parameters=True,
            json_serializer=lambda value: to_json(value).decode(),
            json_deserializer=from_json,
        )
        event.listen(self._engine.sync_engine, "checkout", _replace_if_closed)
        self._autocommitting = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self._most_slow = max(1, pool_size // 3)
        self._slow_turns = asyncio.Semaphore(self._most_slow)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Commits if the block succeeds."""
        with _in_our_errors():
            async with self._engine.begin() as tx:
                yield tx

    @asynccontextmanager
    async def one_statement(self) -> AsyncIterator[Transaction]:
        """Commits as it runs. That saves two round trips, during which its locks would be held."""
        with _in_our_errors():
            async with self._autocommitting.connect() as connection:
                yield connection

    @asynccontextmanager
    async def slow_transaction(self) -> AsyncIterator[Transaction]:
        """One that stays open during a call to a platform. Only a part of the pool may."""
        async with self._slow_turns, self.transaction() as tx:
            yield tx

    @asynccontextmanager
    async def session(self) -> AsyncIterator[asyncpg.Connection]:
        """A connection outside the pool, for one who keeps it."""
        with _in_our_errors():
            connection = await self._connect()
            try:
                yield connection
            finally:
                connection.terminate()

    async def close(self) -> None:
        # A slow transaction may hold a token that its platform will not give again.
        async with AsyncExitStack() as turns:
            for _ in range(self._most_slow):
                await turns.enter_async_context(self._slow_turns)
            await self._engine.dispose()

    async def _connect(self) -> asyncpg.Connection:
        name = {"application_name": "sooner"}
        return await asyncpg.connect(
            self._dsn, timeout=_CONNECT_TIMEOUT_SECONDS, server_settings=name
        )


@asynccontextmanager
async def savepoint(tx: Transaction) -> AsyncIterator[None]:
    """If the block fails, only its own work is undone."""
    with _in_our_errors():
        async with tx.begin_nested():
            yield


async def lock(
    tx: Transaction,
    name: Lock,
    which: int | str = 0,
    *,
    shared: bool = False,
    only_if: ColumnElement[bool] | None = None,
) -> None:
    """Held until the transaction ends."""
    if isinstance(which, str):
        # The second key is a signed 32-bit number.
        which = zlib.crc32(which.encode()) >> 1
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    taking = select(take(int(name), which))
    await tx.execute(taking if only_if is None else taking.where(only_if))


async def plan_afresh(tx: Transaction) -> None:
    """For a table that is often empty: a plan kept from then would read all of it for each row."""
    await tx.exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")


def failure_in_brief(error: Exception) -> str:
    """Its kind, without the message, which can quote a row."""
    state = _sqlstate(error)
    return type(error).__name__ + (f", SQLSTATE {state}" if state else "")


@contextmanager
def _in_our_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, exc.TimeoutError, asyncpg.InterfaceError) as error:
        raise _unavailable(error) from error
    except (exc.DBAPIError, asyncpg.PostgresError) as error:
        state = _sqlstate(error)
        if state.startswith(_OUTAGE_STATES) or getattr(error, "connection_invalidated", False):
            raise _unavailable(error) from error
        if state.startswith(_BAD_LOGIN_STATES):
            raise Misconfigured(
                "PostgreSQL refused the user, password or database in SOONER_DATABASE_URL."
            ) from error
        if state in _OLD_SCHEMA_STATES:
            raise Misconfigured("The database is not up to date. Run: sooner migrate") from error
        raise


def _sqlstate(error: Exception) -> str:
    return getattr(getattr(error, "orig", error), "sqlstate", None) or ""


def _unavailable(error: Exception) -> DatabaseUnavailable:
    return DatabaseUnavailable(f"PostgreSQL is not available ({failure_in_brief(error)}).")


def _replace_if_closed(connection: Any, *_: object) -> None:
    # asyncpg notices a server's restart by itself, which saves a ping on every checkout.
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError
