"""Run Temporal's development server and its UI on loopback, with their data in the home."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import psutil

from cli.children import Child, environment_without, free_port
from cli.embedded import binaries
from cli.embedded.server import Server, started
from runtime.home import Home
from runtime.settings import Embedded
from scheduling import client

USUAL_PORT = 7233
USUAL_UI_PORT = 8233

_TUNING = (
    # A worker with a free slot is handed its workflow's activity without a trip through the queue.
    "system.enableActivityEagerExecution=true",
    # More partitions would only pass tasks to each other, within one process.
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    # By default, finished polls pile up in its memory.
    "history.hostLevelCacheMaxSize=1000",
)


@asynccontextmanager
async def temporal(
    home: Home, embedded: Embedded, port: int = USUAL_PORT, extra_options: Sequence[str] = ()
) -> AsyncIterator[Server]:
    binary = await binaries.temporal_binary(embedded)

    def on(port: int) -> Server:
        ui_port = free_port(USUAL_UI_PORT if port == USUAL_PORT else 0)
        address = f"127.0.0.1:{port}"
        child = Child(
            "temporal",
            home,
            [
                *(binary, "server", "start-dev", "--ip=127.0.0.1", "--log-level=error"),
                *(f"--port={port}", f"--ui-port={ui_port}"),
                f"--db-filename={home.path / 'temporal.db'}",
                # Several times faster. What a power cut could lose, PostgreSQL still has.
                *("--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=NORMAL"),
                f"--namespace={os.environ.get('TEMPORAL_NAMESPACE') or 'default'}",
                *(f"--dynamic-config-value={value}" for value in _TUNING),
                *extra_options,
            ],
            env=environment_without("SOONER_", "TEMPORAL_"),
            logged=True,
            stop_timeout=3,
        )

        async def is_ready() -> bool:
            # Another home's server would answer just as well, so first see whose port it is.
            listening = {port, ui_port} <= _ports_of(child)
            return listening and await client.is_up(await client.connect(address))

        return Server(child, address, is_ready, ui_url=f"http://127.0.0.1:{ui_port}")

    async with started(on, port) as server:
        yield server


def _ports_of(child: Child) -> set[int]:
    with suppress(psutil.Error):
        sockets = psutil.Process(child.pid).net_connections("tcp")
        return {s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN}
    return set()
