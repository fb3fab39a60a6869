"""Serve any ASGI application, as one task among others."""

import asyncio
import math
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp

from domain.errors import Misconfigured
from runtime.settings import url_of


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise Misconfigured(f"Cannot listen on {host}:{port}: {reason}. Set SOONER_PORT.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def serving(
    app: ASGIApp, host: str = "127.0.0.1", port: int = 0, grace_seconds: float = 5
) -> AsyncIterator[str]:
    """Serve the app and yield its URL. On exit, requests in flight get `grace_seconds` to end."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        server_header=False,
        # A simulator sends its own Date header, by its own clock.
        date_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=math.ceil(grace_seconds),
    )
    server = _Server(config)
    with listen(host, port) as listener:
        url = url_of(host, listener.getsockname()[1])
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            server.should_exit = True
            await running


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the process, which may be doing more than serving."""
        yield
