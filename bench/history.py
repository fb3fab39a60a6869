"""How fast `sooner import orders` loads a file, and how long a new order waits meanwhile.

python -m bench.history [--orders 20000] [--channels 2637]
"""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta

import typer

from bench import measure
from bench.neighbours import SETTINGS, Scene
from cli.sandbox import sandbox
from simulator.stand_ins import StandIns
from tests.rig import steer

IN_TIME_ORDER, BY_CHANNEL = "In time order", "Sorted by channel"


async def run(orders: int = 20_000, channels: int = 2637) -> tuple[dict[str, float], float]:
    """Returns the orders a second, by the file's order, and a new order's longest wait."""
    print(f"{orders:,} past orders of {channels:,} channels, on {measure.machine()}")
    keys, rates, waits = ["seller", *(f"seller-{n}" for n in range(1, channels))], {}, []
    async with sandbox(stand_ins := StandIns(), SETTINGS) as running:
        await steer.pause_schedules(running)
        await steer.load_fleet(running, stand_ins.ebay, keys)
        scene, path = Scene(running, stand_ins), running.home.path / "past.jsonl"
        for way in (IN_TIME_ORDER, BY_CHANNEL):
            lines = []
            for number in range(orders):
                # The channel that goes on selling has every tenth order.
                key = keys[number % channels if number % 10 else 0]
                ago = timedelta(days=300 - 200 * number / orders)
                sale = stand_ins.ebay.sell(f"old-{key}", ago=ago)
                imported_at = datetime.now(UTC) - ago + timedelta(hours=1)
                line = {"channel": key, "imported_at": imported_at.isoformat()}
                lines.append(json.dumps(line | {"payload": sale.payload}))
            path.write_text("\n".join(sorted(lines) if way == BY_CHANNEL else lines))
            async with scene.orders() as waited:
                began = time.monotonic()
                said = await steer.command(running, "import", "orders", path)
                rates[way] = orders / (time.monotonic() - began)
            waits += waited
            print(f"  {way}: {rates[way]:,.0f} a second")
            if f"Loaded {orders:,} past orders" not in said.decode():
                raise SystemExit("An order was not loaded.")
    return rates, max(waits)


def main(orders: int = 20_000, channels: int = 2637) -> None:
    asyncio.run(run(orders, channels))


if __name__ == "__main__":
    typer.run(main)
