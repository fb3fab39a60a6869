"""Sooner in production form on one machine: two servers, two workers and two web processes."""

import asyncio
import os
import random
import secrets
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx
import psutil

from cli.children import SOONER, Child, ChildFailed, environment_without, free_port
from cli.embedded.postgres import postgres
from cli.embedded.server import Server
from cli.embedded.temporal import temporal
from runtime import settings
from runtime.home import Home
from tests.crash.cable import Cable
from tests.rig import steer

WORKERS, WEBS = ("worker-1", "worker-2"), ("web-1", "web-2")


@dataclass
class Balancer(httpx.AsyncBaseTransport):
    """As a proxy would, it tries the other web process if one takes no connection."""

    ports: list[int]
    unhealthy: int | None = None
    # The webhooks that got a 2xx.
    acknowledged: list[httpx.Request] = field(default_factory=list)

    def __post_init__(self) -> None:
        # A new connection each time, so that none is used just as its process closes it.
        self._to = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        healthy = [port for port in self.ports if port != self.unhealthy]
        for port in random.sample(healthy, len(healthy)):
            request.url = request.url.copy_with(port=port)
            with suppress(httpx.ConnectError):
                reply = await self._to.handle_async_request(request)
                if reply.is_success and request.url.path.startswith("/webhooks/"):
                    self.acknowledged.append(request)
                return reply
        return httpx.Response(502)


@dataclass
class Cluster:
    home: Home
    env: dict[str, str]
    servers: dict[str, Server]
    roles: dict[str, Child]
    balancer: Balancer
    api: httpx.AsyncClient
    metrics_urls: list[str]
    # Each worker's way to PostgreSQL.
    cables: dict[str, Cable]

    def kill(self, name: str) -> None:
        """With its helpers, as a lost machine would take them."""
        if process := self.home.process(name):
            for doomed in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    doomed.kill()

    def wipe_temporal(self) -> None:
        """The files are only moved away, since they are still to be searched for secrets."""
        for path in self.home.path.glob("temporal.db*"):
            path.rename(path.with_name(f"wiped-{path.name}"))

    async def restart(self, name: str) -> None:
        if name in self.roles:
            await self.roles[name].start()
            return
        try:
            await self.servers[name].start()
        except ChildFailed:
            # Its killed helpers may still have been letting go of its memory or its port.
            await asyncio.sleep(1)
            await self.servers[name].start()

    def ended_by_themselves(self) -> list[str]:
        return [name for name, role in self.roles.items() if not role.running]


@asynccontextmanager
async def cluster(
    folder: Path, given: Mapping[str, str], broken: Sequence[str] = ()
) -> AsyncIterator[Cluster]:
    home, embedded = Home(folder), settings.load(from_running=False).embedded
    ports = {name: free_port() for name in (*WORKERS, *WEBS)}
    async with AsyncExitStack() as running:
        servers = {
            "postgres": await running.enter_async_context(postgres(home, embedded, port=0)),
            "temporal": await running.enter_async_context(temporal(home, embedded, port=0)),
        }
        env = {
            **environment_without("SOONER_", "TEMPORAL_"),
            **given,
            "SOONER_HOME": str(folder),
            "SOONER_DATABASE_URL": servers["postgres"].address,
            "SOONER_API_KEY": secrets.token_hex(16),
            "SOONER_SUPPORT_KEY": secrets.token_hex(16),
            "SOONER_SECRET_KEY": secrets.token_hex(16),
            "SOONER_PUBLIC_URL": f"http://127.0.0.1:{ports[WEBS[0]]}",
            "TEMPORAL_ADDRESS": servers["temporal"].address,
            "TEMPORAL_CONFIG_FILE": os.devnull,
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        for command in (["migrate"], ["schedules", "sync"]):
            await steer.output_of([*SOONER, *command], env)
        breaking = (sys.executable, "-m", "tests.crash.breaking", ",".join(broken))
        roles, cables = {}, {}
        for name, port in ports.items():
            if name in WEBS:
                role, own = "web", {"SOONER_PORT": str(port)}
            else:
                role, own = "worker", {"SOONER_WORKER_METRICS_ADDRESS": f"127.0.0.1:{port}"}
                cables[name] = Cable(servers["postgres"].address)
                own["SOONER_DATABASE_URL"] = (
                    await running.enter_async_context(cables[name].laid())
                ).url
            command = [*(breaking if broken else SOONER), role]
            roles[name] = Child(
                name, home, command, env | own, logged=True, options={"cwd": folder}
            )
        running.push_async_callback(lambda: asyncio.gather(*(r.stop() for r in roles.values())))
        for child in roles.values():
            await child.start()
        for name, child in roles.items():
            await child.wait_until(partial(_has_started, name, child))
        api = httpx.AsyncClient(
            transport=(balancer := Balancer([ports[name] for name in WEBS])),
            base_url=env["SOONER_PUBLIC_URL"],
            headers={"Authorization": f"Bearer {env['SOONER_API_KEY']}"},
            timeout=30,
        )
        await running.enter_async_context(api)
        metrics_urls = [f"http://127.0.0.1:{port}/metrics" for port in ports.values()]
        yield Cluster(home, env, servers, roles, balancer, api, metrics_urls, cables)


async def _has_started(name: str, child: Child) -> bool:
    return f"{name.partition('-')[0]}.started" in child.log_path.read_text()
