"""One run of the crash proof: load with kills and stalls, then calm, then the checks."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import httpx

from cli.children import SOONER
from runtime.serving import serving
from tests.crash import checks, evidence, kills, leaks, market, stalls
from tests.crash.cluster import Cluster, cluster
from tests.crash.evidence import Evidence, Json
from tests.crash.kills import Killer
from tests.crash.market import Market
from tests.crash.mishaps import Mishaps
from tests.crash.service import Service
from tests.crash.stalls import KINDS
from tests.crash.stockroom import Stockroom
from tests.crash.warehouse import Warehouse
from tests.rig import steer

MISHAP_RATE = 0.08


@dataclass(frozen=True)
class Options:
    seed: int = 1
    kills: int = 100
    apart_seconds: tuple[float, float] = (5, 20)
    changes_a_second: float = 5
    # How long Sooner has to set everything right, once all is calm.
    settle_seconds: float = 300
    broken: Sequence[str] = ()
    stalls: int = 0
    stall_kinds: Sequence[str] = KINDS
    # Of the endpoint.
    batch_size: int | None = None


@dataclass
class Outcome:
    evidence: Evidence
    faults: dict[str, list[str]]
    mishaps: Counter[str]
    settled_in_seconds: float


@dataclass
class _Run:
    options: Options
    cluster: Cluster
    market: Market
    warehouse: Warehouse
    stockroom: Stockroom
    service: Service
    mishaps: Mishaps
    killer: Killer
    read: list[Json] = field(default_factory=list)
    stalled: list[stalls.Stall] = field(default_factory=list)
    # What was seen to be wrong on the way, and would not show at the end.
    seen: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    async def storm(self, stand_ins_url: str) -> None:
        options = self.options
        self.mishaps.rate = MISHAP_RATE
        async with asyncio.TaskGroup() as tasks:
            load = [
                tasks.create_task(self.market.trade(options.changes_a_second)),
                tasks.create_task(self.warehouse.trade(options.changes_a_second / 25)),
                tasks.create_task(self.stockroom.trade(options.changes_a_second / 10)),
                tasks.create_task(self.service.trade(options.changes_a_second / 25)),
                tasks.create_task(self.market.call_in(stand_ins_url)),
            ]
            chance = random.Random(options.seed)
            await self.killer.carry_out(kills.plan(chance, options.kills, options.apart_seconds))
            # The waits that follow are to be Sooner's alone.
            self.mishaps.rate = self.market.chaos.dropped = self.market.chaos.late = 0
            staller = stalls.Staller(self.cluster, self.market)
            kinds = stalls.plan(chance, options.stalls, options.stall_kinds)
            self.stalled = [await staller.stall(kind) for kind in kinds]
            for task in load:
                task.cancel()

    async def settle(self) -> Outcome:
        calm_since, began = datetime.now(UTC), time.monotonic()
        while True:
            await asyncio.sleep(2)
            out_of_time = time.monotonic() - began > self.options.settle_seconds
            try:
                it = await evidence.gather(
                    self.cluster,
                    self.warehouse,
                    self.stockroom,
                    self.service,
                    self.mishaps,
                    self.read,
                    calm_since,
                )
            except httpx.HTTPError:
                # The last to be killed may still be starting.
                if out_of_time:
                    raise
                continue
            # In a thread, since this loop also carries the stand-ins and the workers' cables.
            unsettled = await asyncio.to_thread(checks.faults, it)
            if out_of_time or not unsettled:
                break
            [first, *_], *_ = unsettled.values()
            print(f"  not yet, after {time.monotonic() - began:.0f} s: {first}")
        settled_in_seconds = time.monotonic() - began
        it.stalls = self.stalled
        it.places = await leaks.public_places(self.cluster)
        found = checks.faults(it)
        for name in {*self.killer.crashed, *self.cluster.ended_by_themselves()}:
            self.seen["nothing_is_stuck"].append(f"{name} ended by itself.")
        for promise, told in self.seen.items():
            found[promise] = [*told, *found.get(promise, [])]
        return Outcome(it, found, self.mishaps.counts, settled_in_seconds)

    async def follow_feed(self) -> None:
        key, cursor = self.stockroom.reading, ""
        while True:
            await asyncio.sleep(0.2)
            with suppress(httpx.HTTPError):
                query: dict[str, str | int] = {"after": cursor, "wait": 5, "limit": 1000}
                reply = await self.cluster.api.get("/v1/events", params=query, headers=key)
                page = reply.raise_for_status().json()
                self.read += page["items"]
                cursor = page["next"]


async def prove(folder: Path, options: Options) -> Outcome:
    """The servers' data and every process's log are left in the folder."""
    stand_ins = market.new_stand_ins()
    mishaps = Mishaps(stand_ins.create_app(), random.Random(options.seed))
    async with AsyncExitStack() as running:
        url = await running.enter_async_context(serving(mishaps))
        settings = stand_ins.listening_at(url) | market.SETTINGS | {"no_proxy": "127.0.0.1"}
        settings["SOONER_ALERTS__NOTIFY"] = stand_ins.pager.url("operator")
        sooner = await running.enter_async_context(cluster(folder, settings, options.broken))
        shops = Market(stand_ins, sooner.api, random.Random(options.seed))
        run = _Run(
            options,
            sooner,
            shops,
            Warehouse(shops),
            Stockroom(shops, {"Authorization": f"Bearer {sooner.env['SOONER_SUPPORT_KEY']}"}),
            Service(shops),
            mishaps,
            Killer(sooner, stand_ins.shopify, options.apart_seconds[1]),
        )
        for job in (mishaps.keep_time, run.follow_feed):
            running.callback(asyncio.create_task(job()).cancel)
        await run.market.open(options.batch_size)
        running.callback(run.market.close)
        await run.warehouse.open()
        running.callback(run.warehouse.close)
        await run.stockroom.open()
        running.callback(run.stockroom.close)
        await run.service.open()
        running.callback(run.service.close)
        await steer.output_of([*SOONER, "subscribe", "--email=ops@example.com"], sooner.env)
        await run.storm(url)
        return await run.settle()
