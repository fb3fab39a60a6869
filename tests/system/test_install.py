"""The wheel, in an environment that cannot see the checkout. `.ci/install` does it from scratch."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from hatchling.build import build_wheel

from tests.harness import ROOT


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


def test_the_installed_demo_imports_orders_and_ends_with_the_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    installed, temporary = install(tmp_path / "env"), tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.chdir(temporary)
    env = os.environ | {"TMPDIR": str(temporary), "SOONER_HOME": str(temporary / "unused")}
    env.pop("PYTHONPATH", None)
    env["SOONER_SUPPORT_KEY"] = "the-user-s-own-support-key"

    def run(*command):
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
        assert result.returncode == 0, result.stderr
        return result.stdout

    shown = run(installed / "sooner", "demo", "--seconds", "40")

    assert str(ROOT) not in run(installed / "python", "-c", "import cli; print(cli.__file__)")
    assert re.search(r"Temporal UI +http://127.0.0.1:\d+", shown)
    assert re.search(r"order.imported +\S+ +seller-\d+ ", shown)
    assert re.search(r"order.imported +#\d+ +shop-\d+ ", shown)
    assert re.search(r"order.imported +\d+ +woo-shop ", shown)
    assert re.search(r"product.updated .* shop-\d+ +\d+ in stock", shown)
    assert re.search(r"notification +In stock: .* Price: 5,400 yen", shown)
    assert re.search(r"inventory +kettle +all 4 resellers now show", shown)
    assert "Support key  the-user-s-own-support-key" in shown
    assert "The wait, by tier" in shown
    assert list(temporary.iterdir()) == []
