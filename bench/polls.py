"""A fleet that is overdue all at once, and how soon a visit reaches eBay, idle and meanwhile.

python -m bench.polls [--channels 2637] [--latency 0.8] [--tick 60] [--rounds 3] [--no-peer]
"""

import asyncio
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

import typer
import uvloop

from bench import measure
from bench.measure import Usage
from cli.sandbox import Sandbox, sandbox
from simulator.ebay.market import Ebay
from simulator.stand_ins import StandIns
from tests.rig import steer
from tests.rig.steer import load_fleet

VISITORS = [f"visitor-{number}" for number in range(20)]

# No slot comes round during the run, so that a second call for a channel is a fault.
SETTINGS = {
    "SOONER_POLLING__ACTIVE_EVERY_SECONDS": "300000000",
    "SOONER_POLLING__QUIET_DAY_EVERY_SECONDS": "300000000",
    "SOONER_POLLING__QUIET_NIGHT_EVERY_SECONDS": "300000000",
    "SOONER_POLLING__VISIT_COOLDOWN_SECONDS": "0.001",
}

_IMPORTED = "SELECT count(*) FROM orders WHERE imported_at IS NOT NULL AND channel = any($1)"


async def visit(running: Sandbox, ebay: Ebay, seller: str) -> float:
    """Seconds from sending the visit until eBay is asked for that seller's orders."""
    earlier, sent = len(ebay.calls), datetime.now(UTC)

    def calls() -> list[datetime]:
        return [c.at for c in ebay.calls[earlier:] if (c.resource, c.seller) == ("orders", seller)]

    (await running.api.post("/v1/visits", json={"customer": seller})).raise_for_status()
    await steer.until(calls, timeout=120)
    return (calls()[0] - sent).total_seconds()


async def visits_until(running: Sandbox, ebay: Ebay, enough: asyncio.Event) -> list[float]:
    delays: list[float] = []
    while not enough.is_set():
        delays.append(await visit(running, ebay, VISITORS[len(delays) % len(VISITORS)]))
        await asyncio.sleep(1)
    return delays


@dataclass(frozen=True)
class Swept:
    polls_a_second: float
    usage: Usage
    # Seconds from a visit to its call.
    idle_visits: list[float]
    busy_visits: list[float]
    # The median, over the rounds, of the polls' rate divided by that of the empty children.
    share_of_empty: float | None


async def run(
    channels: int, latency: float = 0.8, *, tick: int = 60, rounds: int = 3, peer: bool = True
) -> Swept:
    """Empty children and a new fleet take turns, since the machine's speed drifts."""
    ebay = Ebay(latency_seconds=latency, limits={"orders": 10**7, "token": 10**7})
    print(f"{channels:,} overdue channels, {latency:g} s a call, on {measure.machine()}")
    settings = SETTINGS | {"SOONER_POLLING__TICK_SECONDS": str(tick)}
    rates, shares, busy = [], [], []
    async with sandbox(StandIns(ebay), settings) as running:
        idle = await _idle_visits(running, ebay)
        for round_ in range(rounds):
            empty = (await empty_children(running, channels))[0] if peer else None
            fleet = [f"seller-{round_}-{number}" for number in range(channels)]
            rate, usage, visits = await _poll_fleet(running, ebay, fleet)
            rates.append(rate)
            shares += [rate / empty] if empty else []
            busy += visits
    rate, share = measure.median_rate("Polls", rates), median(shares) if shares else None
    if share:
        print(f"  {share:.0%} of the empty children's ({min(shares):.0%} to {max(shares):.0%})")
    usage.show()
    print(f"  visit to eBay call, idle ({len(idle)}): {measure.spread(idle)}")
    print(f"  visit to eBay call, during the backlog ({len(busy)}): {measure.spread(busy)}")
    return Swept(rate, usage, idle, busy, share)


async def _poll_fleet(
    running: Sandbox, ebay: Ebay, fleet: list[str]
) -> tuple[float, Usage, list[float]]:
    """Returns the rate, with the visits' polls, what it took, and the visits' delays."""
    sold = [ebay.sell(seller) for seller in fleet[::50]]
    async with steer.schedules_paused(running):
        await load_fleet(running, ebay, fleet)
        first = len(ebay.calls)
    await steer.until(lambda: len(ebay.calls) > first)
    visiting = asyncio.create_task(visits_until(running, ebay, swept := asyncio.Event()))
    async with measure.usage_of(running) as usage:
        await until_polled(running, ebay, fleet, first)
    swept.set()
    visits = await visiting
    async with steer.database_of(running) as db:
        imported = await db.fetchval(_IMPORTED, fleet)

    ours = set(fleet)
    calls = [call for call in ebay.asked() if call.seller in ours]
    if Counter(call.seller for call in calls) != Counter(fleet) or imported != len(sold):
        raise SystemExit("A channel was not polled exactly once, or an order is missing.")
    seconds = (calls[-1].at - ebay.calls[first].at).total_seconds() + ebay.latency_seconds
    rate = (len(fleet) + len(visits)) / seconds
    print(f"  {rate:.1f} polls a second; {usage.each(len(fleet))}")
    return rate, usage, visits


async def until_polled(running: Sandbox, ebay: Ebay, sellers: list[str], first_call: int) -> None:
    # The ledger is asked first, since the database would take processor time from the polls.
    left = set(sellers)
    while left:
        await asyncio.sleep(0.5)
        new, first_call = ebay.calls[first_call:], len(ebay.calls)
        left -= {call.seller for call in new if call.resource == "orders"}
    async with steer.database_of(running) as db:
        unpolled = "SELECT count(*) FROM channels WHERE key = any($1) AND last_polled_at IS NULL"
        while await db.fetchval(unpolled, sellers):
            await asyncio.sleep(0.2)


async def _idle_visits(running: Sandbox, ebay: Ebay) -> list[float]:
    await load_fleet(running, ebay, VISITORS)
    for seller in VISITORS:
        await running.api.post("/v1/visits", json={"customer": seller})
    # A visit during a fetch merges with it, and would have no call of its own to measure.
    await until_polled(running, ebay, VISITORS, 0)
    delays = []
    for seller in VISITORS * 3:
        delays.append(await visit(running, ebay, seller))
        await asyncio.sleep(0.2)
    return delays


async def empty_children(running: Sandbox, children: int, *options: str) -> tuple[float, float]:
    """Returns their rate, and the seconds of processor time that Temporal took for each."""
    address = running.home.published()["temporal_address"]
    async with measure.usage_of(running) as usage:
        printed = await steer.output_of(
            [sys.executable, "-m", "bench.peers.empty_workflow", address, str(children), *options],
            running.env,
        )
    rate, each = float(printed), usage.cpu_seconds["temporal"] / children
    print(f"  {rate:.1f} empty children a second, at {1000 * each:.0f} ms of Temporal's", *options)
    return rate, each


def main(
    channels: int = 2637, latency: float = 0.8, tick: int = 60, rounds: int = 3, peer: bool = True
) -> None:
    uvloop.run(run(channels, latency, tick=tick, rounds=rounds, peer=peer))


if __name__ == "__main__":
    typer.run(main)
