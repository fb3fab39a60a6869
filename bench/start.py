"""From a clone to the demo's first order, with nothing cached. And the start of a small command.

python -m bench.start [--against COMMIT]
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer

from bench import measure
from tests.rig.steer import CHECKOUT, clone

_STAGES = {
    "sooner demo": "installed",
    "Starting PostgreSQL": "imported",
    "Dashboard": "up",
    "order.imported": "first order",
}


def first_order(scratch: Path) -> float:
    caches = ("UV_CACHE_DIR", "PIP_CACHE_DIR", "SOONER_EMBEDDED__CACHE")
    env = os.environ | {name: str(scratch / name.lower()) for name in caches}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    began = time.monotonic()
    with subprocess.Popen(
        ["make", "demo"],
        cwd=clone(scratch / "demo"),
        env=env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as make:
        assert make.stdout
        for sign, stage in _STAGES.items():
            if not any(sign in line for line in make.stdout):
                raise SystemExit(f"The demo ended before it said {sign!r}.")
            print(f"  {stage} after {(seconds := time.monotonic() - began):.1f} s")
        os.killpg(make.pid, signal.SIGINT)
        make.stdout.read()
    return seconds


def command_seconds(argument: str, *checkouts: Path) -> list[float]:
    """For each, the median of five runs after one that compiles. They take turns."""
    env = {"SOONER_API_KEY": "a key that is long enough"}
    times: list[list[float]] = [[] for _ in checkouts]
    for _ in range(6):
        for checkout, its in zip(checkouts, times, strict=True):
            began, command = time.monotonic(), [sys.executable, "-m", "cli", argument]
            subprocess.run(command, cwd=checkout, env=env, check=True, capture_output=True)
            its.append(time.monotonic() - began)
    return [statistics.median(its[1:]) for its in times]


def main(against: str = "987ce81") -> None:
    print(f"`make demo` in a new clone, on {measure.machine()}")
    with tempfile.TemporaryDirectory(prefix="sooner-") as folder:
        # Under root, PostgreSQL runs as another user.
        (scratch := Path(folder)).chmod(0o755)
        first_order(scratch)
        earlier = clone(scratch / "earlier", against)
        for argument in ("--help", "key"):
            now, then = command_seconds(argument, CHECKOUT, earlier)
            print(
                f"sooner {argument}: {now:.2f} s, or {now / then:.2f} of {then:.2f} s at {against}"
            )


if __name__ == "__main__":
    typer.run(main)
