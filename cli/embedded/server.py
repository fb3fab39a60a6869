"""Start an embedded server on its usual port, or on a free one."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cli.children import Child, ChildFailed, free_port

_TRIES = 4


@dataclass(frozen=True)
class Server:
    child: Child
    address: str
    is_ready: Callable[[], Awaitable[bool]]
    ui_url: str | None = None

    async def start(self) -> None:
        await self.child.start()
        await self.child.wait_until(self.is_ready)


@asynccontextmanager
async def started(on_port: Callable[[int], Server], usual_port: int) -> AsyncIterator[Server]:
    # A leftover of this home must go first, or it would look like a stranger on the usual port.
    server = on_port(usual_port)
    await server.child.stop()
    try:
        for tries_left in reversed(range(_TRIES)):
            server = on_port(free_port(usual_port))
            try:
                await server.start()
                break
            except ChildFailed:
                # Another home can take a port between the look and the start, and a killed
                # server's helpers can still be letting go of its files.
                if not tries_left or server.child.running:
                    raise
                usual_port = 0
                await asyncio.sleep(1)
        yield server
    finally:
        await server.child.stop()
