"""Run a real `sooner up` against simulated platforms, for the demo, benchmarks and tests."""

import os
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from cli.children import SOONER, Child, environment_without, free_port
from runtime.home import Home
from runtime.serving import serving
from runtime.settings import url_of
from simulator.stand_ins import StandIns


@asynccontextmanager
async def served(simulators: StandIns) -> AsyncIterator[dict[str, str]]:
    """Serve the simulators, and yield the settings that point every platform at its own."""
    async with serving(simulators.create_app()) as url:
        yield simulators.listening_at(url) | {"no_proxy": "127.0.0.1"}


@dataclass(frozen=True)
class Sandbox:
    home: Home
    up: Child
    api: httpx.AsyncClient
    env: dict[str, str]

    async def start(self) -> None:
        await self.up.start()
        await self.up.wait_until(self._is_ready)

    async def _is_ready(self) -> bool:
        with suppress(httpx.HTTPError):
            return (await self.api.get("/readyz")).is_success
        return False


@asynccontextmanager
async def sandbox(simulators: StandIns, settings: Mapping[str, str]) -> AsyncIterator[Sandbox]:
    """Run Sooner without the user's settings, so it cannot reach their data or a real platform."""
    async with AsyncExitStack() as cleanup:
        folder = Path(tempfile.mkdtemp(prefix="sooner-"))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        env = {
            **environment_without("SOONER_", "TEMPORAL_"),
            **{k: v for k, v in os.environ.items() if k.startswith("SOONER_EMBEDDED__")},
            **await cleanup.enter_async_context(served(simulators)),
            "SOONER_HOME": str(folder / "home"),
            "SOONER_PORT": str(free_port()),
            "SOONER_API_KEY": secrets.token_hex(16),
            "TEMPORAL_CONFIG_FILE": str(folder / "none.toml"),
            **settings,
        }
        env["SOONER_PUBLIC_URL"] = url_of("127.0.0.1", int(env["SOONER_PORT"]))
        simulators.register(env["SOONER_PUBLIC_URL"])
        api = httpx.AsyncClient(
            base_url=env["SOONER_PUBLIC_URL"],
            headers={"Authorization": f"Bearer {env['SOONER_API_KEY']}"},
            timeout=60,
            trust_env=False,
        )
        await cleanup.enter_async_context(api)
        up = Child(
            "sooner", Home(folder), [*SOONER, "up"], env, logged=True, options={"cwd": folder}
        )
        cleanup.push_async_callback(up.stop)
        running = Sandbox(Home(folder / "home"), up, api, env)
        # So that `sooner key` finds it, given only the home.
        running.home.keep("api_key", env["SOONER_API_KEY"])
        await running.start()
        yield running
