"""A shell that is typed into, and whose screen is read."""

import asyncio
import os
import re
import signal
import subprocess
from contextlib import asynccontextmanager, suppress

import psutil

from tests.harness import ROOT, eventually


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

    async def printed_by(self, commands):
        """Return the last line that the commands print."""
        began = len(self.text)
        self.type(f"{commands}echo '[done]'\n")
        await self.shows("[done]")
        return self.text[began:].partition("[done]")[0].rstrip().rpartition("\n")[2]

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
