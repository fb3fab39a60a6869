"""Run child processes that end with their parent, and are restarted if they end before it."""

import asyncio
import ctypes
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import structlog

from domain.errors import SoonerError
from runtime.home import Home

log = structlog.get_logger()

# -P keeps the working directory off the path, where a folder of the user's could hide one of ours.
SOONER = (sys.executable, "-P", "-m", "cli")

# A starved machine takes minutes.
_START_TIMEOUT_SECONDS = 900
_LOG_EVERY_SECONDS = 30
_STOP_TIMEOUT_SECONDS = 30
_MAX_LOG_BYTES = 10 * 2**20
_PR_SET_PDEATHSIG = 1
# Below the system's ephemeral ports, which could be taken before the child has begun to listen.
_QUIET_PORTS = range(15_000, 32_000)


class ChildFailed(SoonerError):
    pass


@dataclass
class Child:
    name: str
    home: Home
    command: Sequence[str | Path]
    env: Mapping[str, str] | None = None
    # Without a log file of its own, it shares the parent's output.
    logged: bool = False
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL
    stop_timeout: float = _STOP_TIMEOUT_SECONDS
    before_start: Callable[[], None] = lambda: None
    options: Mapping[str, Any] = field(default_factory=dict)
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def pid(self) -> int:
        assert self._process, "not started"
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log_path(self) -> Path:
        return self.home.path / f"{self.name}.log"

    async def start(self) -> None:
        # One may be left from a parent that was killed.
        await self.stop()
        self.before_start()
        self._spawn()
        self.home.record_process(self.name, self.pid)

    async def wait_until(self, ready: Callable[[], Awaitable[bool]]) -> None:
        began = logged_at = time.monotonic()
        while not await ready():
            if not self.running:
                raise ChildFailed(f"{self.name} did not start{self._last_words()}")
            waited = time.monotonic() - began
            if waited > _START_TIMEOUT_SECONDS:
                raise ChildFailed(f"{self.name} runs, but is still not ready{self._last_words()}")
            if time.monotonic() - logged_at > _LOG_EVERY_SECONDS:
                log.warning("process.not_ready_yet", name=self.name, seconds=round(waited))
                logged_at = time.monotonic()
            # Each probe also costs the child time.
            await asyncio.sleep(min(max(0.05, waited / 20), 2))

    async def finish(self) -> None:
        """Wait for a child that is meant to end."""
        assert self._process, "not started"
        if await asyncio.to_thread(self._process.wait):
            raise ChildFailed(f"{self.name} failed{self._last_words()}")

    async def keep_running(self) -> None:
        while True:
            await asyncio.sleep(1)
            if not self.running:
                log.warning("process.restarting", name=self.name)
                await self.start()

    async def stop(self) -> None:
        if process := self.home.process(self.name):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(self.stop_signal)
                deadline = time.monotonic() + self.stop_timeout
                while self.home.process(self.name):
                    if time.monotonic() > deadline:
                        process.kill()
                    await asyncio.sleep(0.02)
        if self._process:
            self._process.wait()

    def _spawn(self) -> None:
        with ExitStack() as files:
            output = None
            if self.logged:
                full = self.log_path.exists() and self.log_path.stat().st_size > _MAX_LOG_BYTES
                output = files.enter_context(self.log_path.open("wb" if full else "ab"))
            self._process = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Ctrl-C reaches the parent alone, which then stops its children in order.
                start_new_session=True,
                preexec_fn=_on_parent_death(self.orphan_signal),
                **self.options,
            )

    def _last_words(self) -> str:
        if not self.logged:
            return "."
        lines = self.log_path.read_text(errors="replace").strip().splitlines()
        errors = [line for line in lines[-10:] if "FATAL" in line or "error" in line.lower()]
        return f": {(errors or lines or ['no output'])[-1][:300]} (see {self.log_path})"


def free_port(preferred: int = 0) -> int:
    port = preferred or secrets.choice(_QUIET_PORTS)
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return port
    return free_port()


def environment_without(*prefixes: str) -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.upper().startswith(prefixes)}


def _on_parent_death(signum: signal.Signals) -> Callable[[], object] | None:
    """Return a hook to signal an orphan. Off Linux, an orphan lives until its home's next start."""
    if sys.platform != "linux":
        return None
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signum))
