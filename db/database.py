"""Pool connections, and run transactions whose failures are raised as Sooner's own errors."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

import asyncpg
import structlog
from pydantic_core import from_json, to_json
from sqlalchemy import event, exc
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from db import limits, servers
from db.errors import in_our_errors
from db.limits import Limits
from db.urls import DatabaseUrl
from domain.errors import SoonerError, UnusableDatabase
from network import progress

Transaction = AsyncConnection

_CONNECT_TIMEOUT_SECONDS = 5
_POOL_TIMEOUT_SECONDS = 20
# While a transaction lasts, a new connection asks this often whether the server is alive at all.
_PROBE_SECONDS = 2
# After the server has failed to answer, callers are refused for this long without a new try.
_SILENT_SECONDS = 1
# The server's own timeout comes first. If even its error does not arrive, the connection is dead.
_GRACE_SECONDS = 3


class _Watch:
    """A watch closes an overdue transaction's connection, which a frozen server never would."""

    def __init__(self, connection: asyncpg.Connection) -> None:
        self.connection = connection
        self.began = time.monotonic()
        self._timer: asyncio.TimerHandle | None = None
        self.allow(limits.USUAL.transaction)

    @property
    def is_limited(self) -> bool:
        return self._timer is not None

    def allow(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if seconds:
            progress.next_within(seconds)
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(seconds + _GRACE_SECONDS, self.connection.terminate)


class Database:
    def __init__(self, url: str, *, pool_size: int = 10) -> None:
        self.url = DatabaseUrl.parse(url)
        self._checking, self._is_checked = asyncio.Lock(), False
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            pool_size=pool_size,
            max_overflow=0,
            hide_parameters=True,
            json_serializer=lambda value: to_json(value).decode(),
            json_deserializer=from_json,
        )
        event.listen(self._engine.sync_engine, "checkout", _replace_if_closed)
        self._autocommitting = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        # The pool's own queue does not wake the next in line when a connection fails to open.
        self._semaphore = asyncio.Semaphore(pool_size)
        self._most_slow = max(1, pool_size // 3)
        self._slow_semaphore = asyncio.Semaphore(self._most_slow)
        self._watches: set[_Watch] = set()
        self._pinging: asyncio.Task[None] | None = None
        self._silent_until = self._answered_at = 0.0
        # This is when the current run of failed attempts to connect began.
        self._failing_since: float | None = None

    @property
    def unreachable_seconds(self) -> float:
        """Return how long connecting has failed, with no answer on an open connection either."""
        if self._failing_since is None or self._failing_since < self._answered_at:
            return 0
        return time.monotonic() - self._failing_since

    @asynccontextmanager
    async def transaction(self, within: Limits | None = None) -> AsyncIterator[Transaction]:
        """Open a transaction, and commit it if the block succeeds."""
        async with self._watched(self._engine) as tx, tx.begin():
            if within:
                await allow(tx, within)
            yield tx

    @asynccontextmanager
    async def one_statement(self) -> AsyncIterator[Transaction]:
        """Commit each statement as it runs, which saves two round trips with its locks held."""
        async with self._watched(self._autocommitting) as connection:
            yield connection

    @asynccontextmanager
    async def slow_transaction(self) -> AsyncIterator[Transaction]:
        """Open a transaction that may span an outside call. Only a third of the pool may."""
        progress.next_within(limits.CALLING_OUT.transaction or 0)
        async with self._slow_semaphore, self.transaction(limits.CALLING_OUT) as tx:
            yield tx

    @asynccontextmanager
    async def session(self) -> AsyncIterator[asyncpg.Connection]:
        """Open a connection outside the pool, for a caller that keeps it for long."""
        with in_our_errors():
            connection = await self._connect()
            try:
                yield connection
            finally:
                connection.terminate()

    async def raise_if_unusable(self) -> None:
        """Raise only for a fault that will not pass, so that a process can start in an outage."""
        try:
            async with self.one_statement():
                pass
        except UnusableDatabase:
            raise
        except SoonerError as error:
            structlog.get_logger().warning("database.unreachable", reason=str(error))

    async def close(self) -> None:
        # A slow transaction may hold a token that its platform will not give again.
        async with AsyncExitStack() as held:
            for _ in range(self._most_slow):
                await held.enter_async_context(self._slow_semaphore)
            if self._pinging:
                self._pinging.cancel()
            with suppress(TimeoutError):
                async with asyncio.timeout(_CONNECT_TIMEOUT_SECONDS):
                    await self._engine.dispose()

    @asynccontextmanager
    async def _watched(self, engine: AsyncEngine) -> AsyncIterator[Transaction]:
        with in_our_errors():
            async with AsyncExitStack() as held:
                async with asyncio.timeout(_POOL_TIMEOUT_SECONDS):
                    await held.enter_async_context(self._semaphore)
                self._refuse_if_silent()
                # It outlasts the block, since a rollback can hang as well.
                watched = held.enter_context(ExitStack())
                tx = await held.enter_async_context(engine.connect())
                driver = (await tx.get_raw_connection()).driver_connection
                tx.info[_Watch] = watched.enter_context(self._watching(driver))
                yield tx

    @contextmanager
    def _watching(self, connection: asyncpg.Connection) -> Iterator[_Watch]:
        self._watches.add(watch := _Watch(connection))
        if self._pinging is None or self._pinging.done():
            self._pinging = asyncio.create_task(self._ping_server())
        try:
            yield watch
            self._answered_at = time.monotonic()
        finally:
            self._watches.remove(watch)
            watch.allow(None)

    async def _ping_server(self) -> None:
        """Detect a frozen server early, so that callers need not wait out their time limits."""
        while self._watches:
            await asyncio.sleep(_PROBE_SECONDS / 4)
            long_ago = time.monotonic() - _PROBE_SECONDS
            if any(watch.began < long_ago and watch.is_limited for watch in self._watches):
                with suppress(SoonerError):
                    async with self.session():
                        pass
                await asyncio.sleep(_PROBE_SECONDS / 2)

    def _refuse_if_silent(self) -> None:
        if time.monotonic() < self._silent_until:
            raise TimeoutError

    async def _connect(self) -> asyncpg.Connection:
        self._refuse_if_silent()
        asked = time.monotonic()
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_SECONDS):
                connection = await servers.connect(self.url)
                with ExitStack() as unless_set_up:
                    unless_set_up.callback(connection.terminate)
                    async with self._checking:
                        if not self._is_checked:
                            await servers.check(connection, self.url)
                            self._is_checked = True
                    # Not among the server settings, which a pooler would refuse.
                    await _set(connection, limits.USUAL, local=False)
                    unless_set_up.pop_all()
        except OSError as error:
            if not self.unreachable_seconds:
                self._failing_since = asked
            # A server that has finished other work meanwhile is slow, and not frozen.
            if isinstance(error, TimeoutError) and self._answered_at < asked:
                self._silent_until = time.monotonic() + _SILENT_SECONDS
                for watch in self._watches:
                    if watch.is_limited:
                        watch.connection.terminate()
            raise
        self._failing_since = None
        return connection


async def allow(tx: Transaction, within: Limits) -> None:
    """Change the time limits for the rest of the transaction, unless it has none."""
    watch: _Watch = tx.info[_Watch]
    if not watch.is_limited:
        return
    # The driver begins a transaction only with its first statement.
    await tx.exec_driver_sql("SELECT")
    await _set(watch.connection, within, local=True)
    watch.allow(within.transaction)


async def _set(connection: asyncpg.Connection, within: Limits, *, local: bool) -> None:
    await connection.execute(within.as_sql(connection.get_server_version().major, local=local))


@asynccontextmanager
async def savepoint(tx: Transaction) -> AsyncIterator[None]:
    """Undo only the block's own work if it fails."""
    with in_our_errors():
        async with tx.begin_nested():
            yield


async def plan_afresh(tx: Transaction, *, always: bool = True) -> None:
    """Replan each query. A plan cached while a table was empty would scan it for each row."""
    mode = "force_custom_plan" if always else "auto"
    await tx.exec_driver_sql(f"SET LOCAL plan_cache_mode = {mode}")


def _replace_if_closed(connection: Any, *_: object) -> None:
    # asyncpg notices a server's restart by itself, which saves a ping on every checkout.
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError
