"""The tutorial and the guides, typed into terminals as they are written.

Only the ports and the folder differ. With REWRITE=1, a response that differs replaces its copy.
"""

import json
import os
import re
import sys
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest

from cli.children import environment_without, free_port
from tests.manual.pages import BLOCK, DOCS
from tests.manual.responses import laid_out, steady
from tests.manual.terminals import terminal

REWRITE = bool(os.environ.get("REWRITE"))
ACTIVATE = f". {sys.prefix}/bin/activate"
GUIDES = ("connect-resellers", "receive-orders", "ship", "stock", "move-in", "monitors")
IN_ORDER = ["tutorial.md", *(f"guides/{name}.md" for name in GUIDES), "reference/events.md"]
IN_ORDER += ["platforms/tiktok.md"]
# A reader takes longer to turn the page than a shop takes to get its webhooks.
SUBSCRIBED = """for shop in bert cleo; do
  while api /channels/$shop/reconciliation | grep -q '"last":null'; do sleep 0.1; done
done
until api /channels/anna | grep -q '"push":"subscribed"'; do sleep 0.1; done
"""
# A last line that only reads can be repeated until Sooner has caught up.
READS = re.compile(r"^(api (?!.* -[dX] ).*|sim .* -X GET)\n\Z", re.MULTILINE)


@pytest.fixture
def folder():
    """Under root, PostgreSQL runs as another user, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="sooner-") as made:
        Path(made).chmod(0o755)
        yield Path(made)


def replaced(text, pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


async def response_to(shell, commands, written, ports):
    """Return the response once it is as written, or else the last one."""
    deadline, read = time.monotonic() + (4 if REWRITE else 90), READS.search(commands)
    while True:
        printed = await shell.printed_by(commands)
        with suppress(ValueError):
            printed = json.loads(replaced(printed, map(reversed, ports)))
        if not read or steady(printed) == steady(written) or time.monotonic() > deadline:
            return printed
        commands = read[0]


async def follow(page, shells, here, ports, folder):
    """Type a page's commands into the latest shell, and check what the page says they print."""
    text = (DOCS / page).read_text()
    blocks, rewritten = list(BLOCK.finditer(text)), text
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        kind, body = block[1], replaced(block[2], [*here, *ports])
        if body.startswith(ACTIVATE):
            await shells.open()
        if kind == "sh" and following and following[1].startswith("json"):
            written = json.loads(following[2] or "null")
            response = await response_to(shells.latest, body, written, ports)
            if steady(response) != steady(written):
                assert REWRITE, f"{page} differs. `make docs` would write:\n{laid_out(response)}"
                before = text[block.start() : following.start(2)]
                old, new = f"{before}{following[2]}```", f"{before}{laid_out(response)}\n```"
                rewritten = rewritten.replace(old, new)
        elif kind == "sh" and body != "make install\n":
            shells.latest.type(body)
        elif kind == "python":
            (folder / "warehouse.py").write_text(body)
        elif kind == "text":
            for line in body.splitlines():
                await shells.latest.shows(line)
    await shells.latest.printed_by("")
    if rewritten != text:
        (DOCS / page).write_text(rewritten)


class Shells(AsyncExitStack):
    def __init__(self, screens, env):
        super().__init__()
        self._screens, self._env = screens, env

    async def open(self):
        self.latest = await self.enter_async_context(terminal(next(self._screens), self._env))


@pytest.mark.timeout(600)
async def test_the_tutorial_and_the_guides_work_as_they_are_written(folder, tmp_path):
    port, simulator = free_port(), free_port()
    env = environment_without("SOONER_", "TEMPORAL_") | {
        **{name: value for name, value in os.environ.items() if "SOONER_EMBEDDED__" in name},
        "SOONER_PORT": str(port),
        "TEMPORAL_CONFIG_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    here = [
        ("/tmp/sooner-tutorial", str(folder)),
        (". .venv/bin/activate", ACTIVATE),
        ("python -m simulator", f"python -m simulator --port {simulator} --sooner-port {port}"),
    ]
    ports = [
        (f"127.0.0.1{colon}{written}", f"127.0.0.1{colon}{free}")
        for colon in (":", "%3A")
        for written, free in ((9000, simulator), (8000, port))
    ]
    async with Shells((tmp_path / name for name in "123"), env) as shells:
        for page in IN_ORDER:
            await follow(page, shells, here, ports, folder)
            if page.endswith("connect-resellers.md"):
                await shells.latest.printed_by(SUBSCRIBED)

        picked = re.findall(r"^order\.\w+(?= \d+: [A-Z]{4})", shells.latest.text, re.MULTILINE)

    changes = ["imported", "updated", "updated", "imported", "cancelled"]
    assert picked == [f"order.{change}" for change in changes]


@pytest.mark.parametrize(
    "other",
    [
        {"state": "failed", "lines": [{"quantity": 1}]},
        {"state": "pending", "lines": [{"quantity": 2}]},
        {"state": "pending", "lines": [{"quantity": 1, "product": None}]},
    ],
)
def test_a_response_that_differs_would_be_seen(other):
    assert steady({"state": "pending", "lines": [{"quantity": 1}]}) != steady(other)
