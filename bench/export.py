"""The time and the memory that `sooner export` takes for a large installation.

python -m bench.export [--orders 100000]
"""

import asyncio
import csv
import time
from contextlib import suppress
from pathlib import Path

import psutil
import typer

from bench import measure
from bench.fleet import Fleet
from bench.pages import store_samples
from cli.children import SOONER
from cli.sandbox import Sandbox, sandbox
from simulator.stand_ins import StandIns
from tests.rig import steer


def export(running: Sandbox, file: Path, what: str, *options: str) -> float:
    began, most = time.monotonic(), 0
    process = psutil.Popen([*SOONER, "export", what, str(file), *options], env=running.env)
    while process.poll() is None:
        with suppress(psutil.Error):
            most = max(most, sum(p.memory_info().rss for p in (process, *process.children())))
        time.sleep(0.1)
    seconds = time.monotonic() - began
    with file.open(encoding="utf-8", newline="") as sheet:
        rows = sum(1 for _ in csv.DictReader(sheet))
    print(" ", what, *options, end=": ")
    print(
        f"{rows:,} rows in {seconds:.1f} s, with {most / 1e6:.0f} MB at most in all its processes"
    )
    return rows / seconds


async def run(orders: int = 100_000) -> tuple[float, float]:
    """Return the rows a second, and that as a share of COPY, which writes the rows as stored."""
    stand_ins = StandIns()
    async with sandbox(stand_ins, {}) as running, steer.database_of(running) as db:
        await store_samples(running, stand_ins)
        await steer.pause_schedules(running)
        await (fleet := Fleet(db, sellers=2600, shops=1, orders=orders)).fill()
        await fleet.ship()
        print(f"{orders:,} orders of 30 days, on {measure.machine()}")
        file = running.home.path / "orders.csv"
        rate = await asyncio.to_thread(export, running, file, "orders")
        await asyncio.to_thread(export, running, file, "shipments")
        await asyncio.to_thread(
            export, running, file, "orders", "--imported-from=yesterday", "--imported-to=today"
        )
        began = time.monotonic()
        await db.copy_from_table("orders", output=file, format="csv")
        copied = orders / (time.monotonic() - began)
    print(f"  {rate:,.0f} rows a second, or {rate / copied:.1%} of COPY's {copied:,.0f}")
    return rate, rate / copied


def main(orders: int = 100_000) -> None:
    asyncio.run(run(orders))


if __name__ == "__main__":
    typer.run(main)
