"""The wheel, in an environment that cannot see the checkout. `.ci/install` does it from scratch."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

from hatchling.build import build_wheel

from cli.demo import run
from tests.harness import ROOT, eventually

LINES = [
    r"Temporal UI +http://127.0.0.1:\d+",
    r"Support key  the-user-s-own-support-key",
    r"order.imported +\S+ +seller-\d+ ",
    r"order.imported +#\d+ +shop-\d+ ",
    r"order.imported +\d+ +woo-shop ",
    r"product.updated .* shop-\d+ +\d+ in stock",
    r"notification +In stock: .* Price: 5,400 yen",
    r"inventory +kettle +all 4 resellers now show",
]


def install(folder):
    """Its dependencies are borrowed from this environment, but not the link to the checkout."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    wheel = folder / build_wheel(str(folder))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    alone = ["--no-deps", "--no-index", "--ignore-installed", "--no-compile"]
    subprocess.run([*pip, "install", "--quiet", *alone, wheel], check=True)
    return folder / "bin"


async def test_the_installed_demo_imports_orders_and_ends_with_the_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    installed, temporary = install(tmp_path / "env"), tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.chdir(temporary)
    env = os.environ | {"TMPDIR": str(temporary), "SOONER_HOME": str(temporary / "unused")}
    env.pop("PYTHONPATH", None)
    env["SOONER_SUPPORT_KEY"] = "the-user-s-own-support-key"
    where = [installed / "python", "-c", "import cli; print(cli.__file__)"]
    assert str(ROOT) not in await asyncio.to_thread(
        subprocess.check_output, where, env=env, text=True
    )

    def has_shown_all():
        assert demo.returncode is None, screen.read_text()
        return all(re.search(line, screen.read_text()) for line in LINES)

    with (screen := tmp_path / "screen").open("w") as output:
        command = [installed / "sooner", "demo", "--seconds", "500"]
        demo = await asyncio.create_subprocess_exec(*command, env=env, stdout=output)
    try:
        await eventually(has_shown_all, timeout=300)
    finally:
        if demo.returncode is None:
            demo.send_signal(signal.SIGINT)
        await demo.wait()

    assert demo.returncode == 0
    assert "The wait, by tier" in screen.read_text()
    assert list(temporary.iterdir()) == []


async def test_the_demo_follows_the_feed_until_its_time_is_up(sooner, ebay):
    await sooner.connect()
    sale = ebay.sell("shop")
    await sooner.poll()

    await run._follow_feed(sooner.api, imported := asyncio.Queue(), until=time.monotonic() + 0.5)

    assert imported.get_nowait()["platform_order_id"] == sale.order_id
