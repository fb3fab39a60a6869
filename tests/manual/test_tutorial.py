"""The tutorial, typed into terminals as it is written. Only its ports and its folder differ."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import psutil
import pytest

from cli.children import environment_without, free_port
from tests.harness import ROOT, eventually
from tests.manual.pages import BLOCK

ACTIVATE = f". {sys.prefix}/bin/activate"


class Terminal:
    def __init__(self, shell, screen):
        self._shell, self._screen, self._read = shell, screen, 0

    def type(self, commands):
        self._shell.stdin.write(commands)
        self._shell.stdin.flush()

    async def shows(self, line):
        """After whatever it was last seen to show. Three dots stand for anything."""
        wanted = re.compile(".*".join(map(re.escape, line.split("..."))))

        def found():
            assert self._shell.poll() is None, f"A command failed:\n{self.text}"
            return wanted.search(self.text, self._read)

        self._read = (await eventually(found, timeout=180)).end()

    @property
    def text(self):
        return self._screen.read_text()


@asynccontextmanager
async def terminal(screen, env):
    with screen.open("w") as output:
        shell = subprocess.Popen(  # noqa: ASYNC220
            ["bash", "-e", "-o", "pipefail"],
            cwd=ROOT,
            env=env,
            text=True,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield Terminal(shell, screen)
    finally:
        print(screen.read_text())  # noqa: T201
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            family = psutil.Process(shell.pid).children(recursive=True)
            os.killpg(shell.pid, signal.SIGTERM)
            await asyncio.to_thread(psutil.wait_procs, family, 60)
        shell.communicate()


def tutorial(folder, sooner_port):
    port = free_port()
    text = (ROOT / "docs/start/tutorial.md").read_text()
    for written, here in {
        "/tmp/sooner-tutorial": str(folder),
        # The tests are running in what this makes.
        "```sh\nmake install\n```": "",
        ". .venv/bin/activate": ACTIVATE,
        "python -m simulator": f"python -m simulator --port {port} --sooner-port {sooner_port}",
        "127.0.0.1:9000": f"127.0.0.1:{port}",
        "127.0.0.1:8000": f"127.0.0.1:{sooner_port}",
    }.items():
        assert written in text
        text = text.replace(written, here)
    return BLOCK.findall(text)


@pytest.fixture
def folder():
    """Under root, PostgreSQL runs as another user, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="sooner-") as made:
        Path(made).chmod(0o755)
        yield Path(made)


async def test_the_tutorial_works_as_it_is_written(folder, tmp_path):
    port = free_port()
    env = environment_without("SOONER_", "TEMPORAL_") | {
        **{name: value for name, value in os.environ.items() if "SOONER_EMBEDDED__" in name},
        "SOONER_PORT": str(port),
        "TEMPORAL_CONFIG_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    async with AsyncExitStack() as opened:
        for number, (kind, block) in enumerate(tutorial(folder, port)):
            if block.startswith(ACTIVATE):
                current = await opened.enter_async_context(terminal(tmp_path / str(number), env))
            if kind == "sh":
                current.type(block)
            elif kind == "python":
                (folder / "warehouse.py").write_text(block)
            else:
                for line in block.splitlines():
                    await current.shows(line)

        told = re.findall(r"^order\.\w+(?= \d+: [A-Z]{4})", current.text, re.MULTILINE)

    changes = ["imported", "updated", "updated", "imported", "cancelled"]
    assert told == [f"order.{change}" for change in changes]
