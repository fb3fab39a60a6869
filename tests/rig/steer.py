"""Steering a running Sooner: its schedules, processes, commands and database."""

import asyncio
import signal
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import asyncpg
import psutil
from temporalio.client import Client, ScheduleHandle

from cli.children import SOONER
from cli.sandbox import Sandbox
from simulator.ebay.market import Ebay


async def temporal_of(running: Sandbox) -> Client:
    return await Client.connect(running.home.published()["temporal_address"])


async def pause_schedules(running: Sandbox) -> list[ScheduleHandle]:
    """Those that call the platforms."""
    client = await temporal_of(running)
    handles = [
        client.get_schedule_handle(id_) for id_ in ("tier-active", "tier-quiet", "reconcile")
    ]
    for handle in handles:
        await handle.pause()
    return handles


@asynccontextmanager
async def schedules_paused(running: Sandbox, *, trigger: bool = True) -> AsyncIterator[None]:
    """Afterwards each runs at once, or without `trigger` at its tick."""
    handles = await pause_schedules(running)
    yield
    for handle in handles:
        await handle.unpause()
        # Of two such requests that reach a schedule together, Temporal keeps only the second.
        while (await handle.describe()).schedule.state.paused:
            await asyncio.sleep(0.02)
        if trigger:
            await handle.trigger()


async def until_closed(client: Client, workflows: str) -> None:
    """`workflows` is a query, as Temporal's lists take."""
    while (await client.count_workflows(f"{workflows} AND CloseTime IS NULL")).count:
        await asyncio.sleep(0.2)


def worker_of(running: Sandbox) -> psutil.Process:
    worker = running.home.process("worker")
    assert worker, "it was ready"
    return worker


@contextmanager
def frozen(process: psutil.Process) -> Iterator[None]:
    processes = [process, *process.children()]
    for each in processes:
        each.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for each in processes:
            each.send_signal(signal.SIGCONT)


async def command(running: Sandbox, *arguments: str | Path) -> bytes:
    return await output_of([*SOONER, *arguments], running.env)


async def output_of(program: Sequence[str | Path], env: Mapping[str, str]) -> bytes:
    process = await asyncio.create_subprocess_exec(*program, env=env, stdout=subprocess.PIPE)
    printed, _ = await process.communicate()
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, program))} failed.")
    return printed


@asynccontextmanager
async def database_of(running: Sandbox) -> AsyncIterator[asyncpg.Connection]:
    connection = await asyncpg.connect(running.home.published()["database_url"])
    try:
        yield connection
    finally:
        await connection.close()


async def until(condition: Callable[[], object], timeout: float = 3600) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"Gave up after {timeout:g} s.")
        await asyncio.sleep(0.02)


# So that the orders which were placed beforehand are imported.
IMPORT_FROM = "2020-01-01T00:00:00Z"


async def load_fleet(running: Sandbox, ebay: Ebay, sellers: list[str]) -> None:
    rows = [f"{s},ebay,{s},{ebay.refresh_token(s)},false,{IMPORT_FROM}" for s in sellers]
    path = running.home.path / "channels.csv"
    header = "key,platform,customer,refresh_token,portfolio_only,import_from"
    path.write_text("\n".join([header, *rows]))
    await command(running, "import", "channels", path)


CHECKOUT = Path(__file__).parents[2]


def clone(into: Path, commit: str = "HEAD") -> Path:
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, into], check=True)
    subprocess.run(["git", "-C", into, "checkout", "--quiet", commit], check=True)
    return into
