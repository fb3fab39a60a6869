"""Provide `sooner up`, which runs the whole product on one machine."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx
import structlog
import typer
from pydantic import SecretStr

from cli.children import SOONER, Child, free_port
from cli.doctor.settings import review
from cli.embedded.postgres import is_restored, postgres, record_data
from cli.embedded.temporal import temporal
from db import restoring, schema
from domain.errors import DatabaseUnavailable, Misconfigured, SoonerError
from runtime.home import KEY_NAMES, Home
from runtime.services import open_services
from runtime.serving import listen
from runtime.settings import Settings, url_of
from starter import sync_schedules

# How long a worker or web process gets to exit, beyond its own grace, before it is killed.
_EXIT_SECONDS = 10


async def up(settings: Settings) -> None:
    """Run until cancelled, and then stop everything in the reverse order."""
    home = Home(settings.home)
    async with AsyncExitStack() as running:
        running.enter_context(home.occupied())
        # The worker and the web server are separate, so that a busy worker cannot delay an answer.
        env = dict(os.environ)
        patience = settings.stop_notice_seconds + settings.stop_grace_seconds + _EXIT_SECONDS
        roles = [
            Child(role, home, [*SOONER, role], env=env, stop_timeout=patience)
            for role in ("worker", "web")
        ]
        await _stop(roles)
        listen(settings.host, settings.port).close()

        keys = {
            name: SecretStr(home.secret(name)) for name in KEY_NAMES if not getattr(settings, name)
        }
        settings = settings.model_copy(update=keys)
        settings.role_keys()
        servers, ui_url = [], None
        if settings.database_url is None:
            database = await running.enter_async_context(postgres(home, settings.embedded))
            settings.database_url = SecretStr(database.address)
            servers.append(database.child)
        if settings.temporal_address is None:
            server = await running.enter_async_context(temporal(home, settings.embedded))
            settings.temporal_address, ui_url = server.address, server.ui_url
            servers.append(server.child)

        async with open_services(settings) as services:
            own = {child.name: child for child in servers}
            await _once_it_can(
                lambda: schema.migrate(services.db), DatabaseUnavailable, own.get("postgres")
            )
            if "postgres" in own:
                await restoring.check(services.db, restored=is_restored(home))
                record_data(home)
            await _once_it_can(lambda: sync_schedules(services), Misconfigured, own.get("temporal"))
            reviewed = await review(services)
        settings.temporal_ui_url = settings.temporal_ui_url or ui_url
        settings.worker_metrics_address = (
            settings.worker_metrics_address or f"127.0.0.1:{free_port()}"
        )
        shared = settings.shareable() | {"database_url": settings.secret("database_url")}
        home.publish(shared, reviewed.model_dump_json())

        env.update(SOONER_READY_NEEDS_WORKER="true")
        running.push_async_callback(_stop, roles)
        for role in roles:
            await role.start()
        url = url_of(settings.host, settings.port)
        # The roles cannot become ready without a server that has died meanwhile.
        async with httpx.AsyncClient(trust_env=False, timeout=30) as http, _kept_running(servers):
            readiness = _Readiness(http, url)
            await asyncio.gather(*(role.wait_until(readiness.check) for role in roles))
        typer.echo(
            f"Sooner is up. Ctrl-C stops it.\n"
            f"  Dashboard    {url}  (and the API; `sooner key` prints the key)\n"
            f"  Temporal UI  {settings.temporal_ui_url or 'as your cluster provides'}\n"
            f"  Home         {home.path}"
        )
        await asyncio.gather(*(child.keep_running() for child in [*servers, *roles]))


async def _once_it_can(
    step: Callable[[], Awaitable[None]], failure: type[SoonerError], server: Child | None
) -> None:
    """Retry the step, since a server that has just started may answer and still be too slow."""
    if server is None:
        return await step()

    async def is_done() -> bool:
        try:
            await step()
        except failure as error:
            structlog.get_logger().warning("up.trying_again", reason=str(error))
            await asyncio.sleep(1)
            return False
        return True

    return await server.wait_until(is_done)


class _Readiness:
    """Each readiness check need pass only once: on a starved machine they seldom all do at once."""

    def __init__(self, http: httpx.AsyncClient, url: str) -> None:
        self._http = http
        self._url = url
        self._passed: dict[str, bool] = {}
        self._asking = asyncio.Lock()

    async def check(self) -> bool:
        async with self._asking:
            if not self._is_ready:
                with suppress(httpx.HTTPError, ValueError):
                    for part, passes in (
                        (await self._http.get(f"{self._url}/readyz")).json().items()
                    ):
                        self._passed[part] = passes or self._passed.get(part, False)
        return self._is_ready

    @property
    def _is_ready(self) -> bool:
        return "worker" in self._passed and all(self._passed.values())


@asynccontextmanager
async def _kept_running(children: list[Child]) -> AsyncIterator[None]:
    keeping = [asyncio.create_task(child.keep_running()) for child in children]
    try:
        yield
    finally:
        for task in keeping:
            task.cancel()


async def _stop(children: list[Child]) -> None:
    await asyncio.gather(*(child.stop() for child in children))
