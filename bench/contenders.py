"""Sooner and its peers, each started for a race and each on a PostgreSQL of the same making."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import asyncpg
import httpx
import psutil
from redis.asyncio import Redis

from bench.peers import writes
from bench.shops import any_pending, connect
from cli.children import Child, free_port
from cli.embedded.postgres import postgres
from cli.sandbox import Sandbox, sandbox
from runtime import settings
from runtime.home import Home
from simulator.shopify.market import Shopify
from simulator.stand_ins import StandIns
from tests.rig import steer

# The quickest on two cores, of 1 to 8 processes for Celery, and 4 to 16 jobs in 1 to 4 processes.
CELERY_PROCESSES, PROCRASTINATE_JOBS = 4, 4

_PYTHON = (sys.executable, "-m")
_PEERS_QUANTITY = "record -> 'variants' -> 0 ->> 'inventory_quantity'"


@dataclass(frozen=True)
class Contender:
    url: httpx.URL
    db: asyncpg.Connection
    worker: psutil.Process
    is_busy: Callable[[], Awaitable[bool]]
    # A product's first quantity, as SQL.
    quantity: str

    async def until_done(self) -> None:
        # Twice over, since a job can be between two of the places that are looked in.
        while await self.is_busy() or await self.is_busy():
            await asyncio.sleep(0.05)

    async def quantities(self) -> dict[int, int]:
        rows = await self.db.fetch(f"SELECT platform_product_id, {self.quantity} FROM products")
        return {int(id_): int(quantity) for id_, quantity in rows}


@asynccontextmanager
async def sooner(shopify: Shopify) -> AsyncIterator[tuple[Contender, Sandbox]]:
    async with (
        sandbox(StandIns(shopify=shopify), {}) as running,
        steer.database_of(running) as db,
    ):
        await connect(running, list(shopify.shops.values()))
        yield (
            Contender(
                running.api.base_url,
                db,
                steer.worker_of(running),
                lambda: any_pending(db),
                "record -> 'variants' -> 0 -> 'variant' ->> 'quantity'",
            ),
            running,
        )


@asynccontextmanager
async def storing_nothing(beside: Sandbox) -> AsyncIterator[httpx.URL]:
    async with AsyncExitStack() as running:
        port = free_port()
        processes = _Processes(running, beside.home, beside.env | {"SOONER_PORT": str(port)})
        await processes.start(*_PYTHON, "bench.peers.storing_nothing", port=port)
        yield httpx.URL(f"http://127.0.0.1:{port}")


@asynccontextmanager
async def celery(
    secret: str, *, guarded: bool, endpoint: Mapping[str, str] | None = None
) -> AsyncIterator[Contender]:
    if not shutil.which("redis-server"):
        raise SystemExit("Celery needs redis-server. On Debian: apt-get install redis-server")
    async with _peer(secret, guarded, endpoint) as (processes, db):
        port = free_port()
        await processes.start(
            *("redis-server", "--bind", "127.0.0.1", "--port", str(port)),
            *("--dir", str(processes.home.path)),
            port=port,
        )
        processes.env["PEER_REDIS_URL"] = url = f"redis://127.0.0.1:{port}"
        worker = await processes.start(
            *(*_PYTHON, "celery", "--app=bench.peers.on_celery:queue", "worker"),
            *(f"--concurrency={CELERY_PROCESSES}", "--loglevel=error"),
            *("--without-gossip", "--without-mingle", "--without-heartbeat"),
        )
        async with aclosing(Redis.from_url(url)) as redis:

            async def is_busy() -> bool:
                return bool(await redis.exists("celery", "unacked"))

            web = await processes.serve("bench.peers.on_celery:web")
            yield Contender(web, db, worker, is_busy, _PEERS_QUANTITY)


@asynccontextmanager
async def procrastinate(
    secret: str, *, guarded: bool, endpoint: Mapping[str, str] | None = None
) -> AsyncIterator[Contender]:
    async with _peer(secret, guarded, endpoint) as (processes, db):
        command = (*_PYTHON, "procrastinate", "--app=bench.peers.on_procrastinate.queue")
        quiet = "--log-level=warning"
        await steer.output_of([*command, quiet, "schema", "--apply"], processes.env)
        worker = await processes.start(
            *(*command, quiet, "worker", f"--concurrency={PROCRASTINATE_JOBS}"),
            "--fetch-job-polling-interval=0.2",
        )
        unfinished = """SELECT EXISTS (SELECT FROM procrastinate_jobs WHERE status = 'todo')
                            OR EXISTS (SELECT FROM procrastinate_jobs WHERE status = 'doing')"""
        web = await processes.serve("bench.peers.on_procrastinate:web")
        yield Contender(web, db, worker, lambda: db.fetchval(unfinished), _PEERS_QUANTITY)


@dataclass
class _Processes:
    running: AsyncExitStack
    home: Home
    env: dict[str, str]
    _count: int = 0

    async def start(self, *command: str, port: int | None = None) -> psutil.Process:
        self._count += 1
        child = Child(f"peer-{self._count}", self.home, command, self.env, logged=True)
        self.running.push_async_callback(child.stop)
        await child.start()
        if port:
            await child.wait_until(lambda: _accepts(port))
        return psutil.Process(child.pid)

    async def serve(self, app: str) -> httpx.URL:
        port = free_port()
        await self.start(*_PYTHON, "uvicorn", app, f"--port={port}", "--no-access-log", port=port)
        return httpx.URL(f"http://127.0.0.1:{port}")


@asynccontextmanager
async def _peer(
    secret: str, guarded: bool, endpoint: Mapping[str, str] | None
) -> AsyncIterator[tuple[_Processes, asyncpg.Connection]]:
    async with AsyncExitStack() as running:
        home = Home(Path(running.enter_context(tempfile.TemporaryDirectory(prefix="peer-"))))
        embedded = settings.load(from_running=False).embedded
        server = await running.enter_async_context(postgres(home, embedded, port=0))
        db = await asyncpg.connect(server.address)
        running.push_async_callback(db.close)
        await db.execute(writes.TABLES)
        env = os.environ | {
            "PEER_DATABASE_URL": server.address,
            "PEER_SECRET": secret,
            "PEER_GUARD": "on" if guarded else "off",
        }
        if endpoint:
            env |= {"PEER_ENDPOINT": endpoint["url"], "PEER_ENDPOINT_SECRET": endpoint["secret"]}
        yield _Processes(running, home, env), db


async def _accepts(port: int) -> bool:
    with suppress(OSError):
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.close()
        return True
    return False
