"""63 urgent watches beside four batch monitors and a slow Amazon one, on two workers.

python -m bench.patrols [--scale 0.2]

Every time in the settings is multiplied by the scale. Revisits are printed at full scale.
"""

import asyncio
import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import typer

from bench import measure
from cli.children import SOONER, Child
from cli.sandbox import Sandbox, sandbox
from simulator.stand_ins import StandIns
from simulator.stock.amazon import Amazon
from simulator.stock.rakuten import Rakuten
from simulator.stock.shelves import Call
from tests.rig import steer

GAP, WAIT_LIMIT, LATENCY = 1.5, 60, 0.3
WATCHES = [f"urgent:{number}" for number in range(63)]
FEW = [f"few:{number}" for number in range(3)]
BATCHES = {f"batch{n}": [f"batch{n}:{number}" for number in range(40)] for n in range(4)}
ASINS = [f"B{number:09}" for number in range(150)]
FLOOR = len(WATCHES) * GAP


@dataclass
class Bench:
    running: Sandbox
    stand_ins: StandIns
    scale: float

    async def put(
        self, key: str, codes: Sequence[str], priority: str, every: float, **fields: object
    ) -> None:
        search = {"search": fields.pop("search", None)}
        monitor = {
            "source": "rakuten_ichiba",
            "priority": priority,
            "every_seconds": every * self.scale,
            "notify": [self.stand_ins.pager.url()],
            "watches": [{"code": code, "official_price": "5400"} | search for code in codes],
        }
        reply = await self.running.api.put(f"/v1/monitors/{key}", json=monitor | fields)
        reply.raise_for_status()

    async def calls_during(self, seconds: float) -> list[Call]:
        # What was asked for under the last arrangement is let pass first.
        await asyncio.sleep(10 * self.scale)
        first = len(self.stand_ins.rakuten.calls)
        await asyncio.sleep(seconds * self.scale)
        return self.stand_ins.rakuten.calls[first:]

    def revisits(self, calls: Iterable[Call], codes: Sequence[str]) -> str:
        seen = defaultdict(list)
        for call in calls:
            for code in set(call.codes) & set(codes):
                seen[code].append(call.at / self.scale)
        gaps = [b - a for times in seen.values() for a, b in itertools.pairwise(times)]
        again = sum(len(times) > 1 for times in seen.values())
        return (
            f"median {statistics.median(gaps):.1f} s, worst {max(gaps):.1f} s "
            f"({max(gaps) / FLOOR:.3f} times the floor; {again} of {len(codes)} items seen again)"
        )

    def longest_batch_wait(self, calls: Sequence[Call]) -> float:
        waits = []
        for name in BATCHES:
            times = [c.at for c in calls if c.asked.get("itemCode", "").startswith(name)]
            waits += [b - a for a, b in itertools.pairwise([calls[0].at, *times, calls[-1].at])]
        return max(waits) / self.scale

    async def restock(self, codes: Iterable[str], every: float) -> None:
        for code in codes:
            await asyncio.sleep(every * self.scale)
            self.stand_ins.rakuten.stock(code, in_stock=True)

    def alert_delays(self) -> list[float]:
        """From the call that saw a restock, which includes Rakuten's latency, to the receiver."""
        delays = []
        for page in self.stand_ins.pager.pages:
            code = ":".join(page.message.partition("rakuten.example/")[2].split("/")[:2])
            seen = next(call for call in self.stand_ins.rakuten.calls if code in call.in_stock)
            delays.append(page.at - seen.at)
        return delays


async def compare(bench: Bench) -> None:
    await bench.put("urgent", WATCHES, "urgent", every=5)
    for name, codes in BATCHES.items():
        await bench.put(name, codes, "batch", every=30)
    await bench.put("amazon", ASINS, "batch", every=300, source="amazon")

    restocking = asyncio.create_task(bench.restock(WATCHES[::2], every=6))
    calls = await bench.calls_during(3.5 * FLOOR)
    await restocking
    print(f"  each alone, with priority: {bench.revisits(calls, WATCHES)}")
    print(f"    a batch monitor's longest wait: {bench.longest_batch_wait(calls):.1f} s")

    await bench.put("few", FEW, "urgent", every=10)
    calls = await bench.calls_during(1.5 * FLOOR)
    print(f"  a second urgent monitor of 3, beside them: {bench.revisits(calls, FEW)}")
    print(f"    a batch monitor's longest wait: {bench.longest_batch_wait(calls):.1f} s")

    await bench.put("urgent", WATCHES, "urgent", every=5, search="拡張パック")
    calls = await bench.calls_during(1.5 * FLOOR)
    print(f"  with a shared search: {bench.revisits(calls, WATCHES)}")
    print(f"    the second monitor meanwhile: {bench.revisits(calls, FEW)}")

    await bench.running.api.delete("/v1/monitors/few")
    await bench.put("urgent", WATCHES, "batch", every=5)
    calls = await bench.calls_during(6 * FLOOR)
    print(f"  each alone, with equal sharing: {bench.revisits(calls, WATCHES)}")


async def run(scale: float) -> None:
    rakuten = Rakuten(least_gap_seconds=1 * scale, latency_seconds=LATENCY * scale)
    amazon = Amazon(least_gap_seconds=1 * scale, latency_seconds=25 * scale)
    for code in itertools.chain(WATCHES, FEW, *BATCHES.values()):
        rakuten.stock(code)
    for code in ASINS:
        amazon.stock(code)
    stand_ins = StandIns(rakuten=rakuten, amazon=amazon)
    settings = {
        "SOONER_RAKUTEN__CALL_GAP_SECONDS": str(GAP * scale),
        "SOONER_RAKUTEN__BATCH_WAIT_LIMIT_SECONDS": str(WAIT_LIMIT * scale),
        "SOONER_AMAZON__CALL_GAP_SECONDS": str(1.1 * scale),
        "SOONER_AMAZON__CALLS_PER_DAY": str(round(8640 / scale)),
        "SOONER_AMAZON__TIMEOUT_SECONDS": "60",
    }
    async with sandbox(stand_ins, settings) as running:
        second = Child("worker-2", running.home, [*SOONER, "worker"], running.env, logged=True)
        await second.start()
        try:
            await steer.until(lambda: "worker.started" in second.log_path.read_text())
            print(f"At {scale:g} of real time, on {measure.machine()}. The floor is {FLOOR:g} s.")
            await compare(bench := Bench(running, stand_ins, scale))
            funnel = (await running.api.get("/v1/reports/funnel")).json()
        finally:
            await second.stop()

    closest, delays = min(rakuten.gaps()), bench.alert_delays()
    refused = sum(call.status != 200 for call in (*rakuten.calls, *amazon.calls))
    print(f"  closest two of {len(rakuten.calls):,} calls: {closest:.4f} s, ", end="")
    print(f"for a gap of {GAP * scale:g} s; {refused} refused")
    print(f"  restock seen to notification, in real time ({len(delays)}): {measure.spread(delays)}")
    if refused or not len(delays) == funnel["delivered"] == len(WATCHES[::2]):
        raise SystemExit("A call was refused, or a restock was not announced exactly once.")


def main(scale: float = 0.2) -> None:
    asyncio.run(run(scale))


if __name__ == "__main__":
    typer.run(main)
