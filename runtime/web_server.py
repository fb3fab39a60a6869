"""Serving the web application."""

import asyncio
import math
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import structlog
import uvicorn
from starlette.types import ASGIApp

from domain.errors import Misconfigured, SoonerError
from runtime import watchdog
from runtime.services import Services
from runtime.settings import url_of as url_of
from web.app import create_app
from web.context import Backend
from web.feed_readers import FeedReaders
from web.intake import Intake


async def build_backend(services: Services) -> Backend:
    settings = services.settings
    temporal = await services.temporal()
    signals = await services.signals(temporal)
    beside = settings.ready_needs_worker and settings.worker_metrics_address
    return Backend(
        keys=settings.role_keys(),
        db=services.db,
        bell=services.bell,
        temporal=temporal,
        signals=signals,
        intake=Intake(services.db, signals, settings.polling.tick, services.intake_db),
        feed_readers=FeedReaders(services.db),
        platforms=services.platforms,
        sources=services.sources,
        notifier=services.notifier,
        cipher=services.cipher,
        polling=settings.polling,
        thresholds=settings.screen,
        channel_setup=services.channel_setup,
        checkup=services.checkup,
        alerts=settings.alerts,
        temporal_ui_url=settings.temporal_ui_url,
        worker_metrics_url=f"http://{beside}/metrics" if beside else None,
        awaited_schedules=services.schedules if settings.ready_needs_worker else [],
    )


async def serve_until_cancelled(services: Services) -> None:
    settings = services.settings
    backend = await build_backend(services)
    try:
        async with serving(
            create_app(backend), settings.host, settings.port, settings.stop_grace_seconds
        ) as url:
            structlog.get_logger().info("web.started", url=url)
            try:
                await asyncio.gather(backend.intake.keep_watch(), watchdog.keep_checking(services))
            finally:
                backend.stopping.set()
                await asyncio.sleep(settings.stop_notice_seconds)
                # Readers who are waiting for events get their answer before the server stops.
                await backend.bell.close()
    finally:
        await backend.signals.flush()
        with suppress(SoonerError):
            await backend.intake.report_counts()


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
    """Yields the URL. Requests in flight get the grace to finish when the block ends."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        server_header=False,
        # A stand-in sends its own, by its own clock.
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
        """Signals are the business of the process, which may be doing more than serving."""
        yield
