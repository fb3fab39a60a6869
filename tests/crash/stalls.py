"""Parts that stop without ending, and whether the rest goes on meanwhile."""

import asyncio
import itertools
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass

import asyncpg
import httpx
import psutil

from db.locks import Lock
from simulator.shopify.goods import Product
from tests.crash.cluster import WEBS, WORKERS, Cluster
from tests.crash.market import SELLERS, SHOPS, WOO_SHOPS, Market
from tests.rig import steer

KINDS = (
    "frozen worker",
    "cut worker",
    "frozen web",
    "locked rows",
    "frozen postgres",
    "frozen temporal",
)
_LOCKED = (SELLERS[1], SHOPS[0], WOO_SHOPS[0])
# Long enough for every time limit to run out, so that the victim wakes to find its work gone.
_LEAST_SECONDS = 30
_GIVE_UP_SECONDS = 60
_WAITING_FOR_SEQUENCER = """
    SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND classid = $1 AND NOT granted ORDER BY waitstart LIMIT 1
"""


@dataclass(frozen=True)
class Stall:
    kind: str
    # What had to go on, the longest that it took, and the longest that it may.
    what: str
    seconds: float
    limit: float


def plan(chance: random.Random, stalls: int, kinds: Sequence[str]) -> list[str]:
    """Each kind once, and then again in another order."""
    rounds = itertools.chain([kinds], (chance.sample(kinds, len(kinds)) for _ in itertools.count()))
    return list(itertools.islice(itertools.chain.from_iterable(rounds), stalls))


@dataclass
class Staller:
    cluster: Cluster
    market: Market

    async def stall(self, kind: str) -> Stall:
        orders = ("an order reaching the endpoint", 45, self._sell_everywhere)
        stalled: AbstractAsyncContextManager[None]
        probe: Callable[[], Awaitable[object]]
        match kind:
            case "frozen worker" | "frozen web":
                stalled = self._holding_sequencer(WEBS if "web" in kind else WORKERS, self._frozen)
                what, limit, probe = orders
            case "cut worker":
                stalled, (what, limit, probe) = self._holding_sequencer(WORKERS, self._cut), orders
            case "locked rows":
                # A visit can fall in its cooldown, and the scheduled poll takes up to 15 s.
                stalled, what, limit = self._rows_locked(), "another channel's order", 25
                probe = lambda: self._sell_everywhere(but=_LOCKED)  # noqa: E731
            case "frozen postgres":
                stalled, what, limit, probe = self._frozen("postgres"), "a 503", 10, self._refused
            case _:
                stalled, what, limit = self._frozen("temporal"), "a webhook's 200", 5
                probe = self._webhook_taken
        # The stall before it, or a kill, must be over.
        await _timed(self._sell_everywhere, 3 * _GIVE_UP_SECONDS)
        took: list[float] = []
        async with stalled:
            until = time.monotonic() + _LEAST_SECONDS
            while time.monotonic() < until:
                took.append(await _timed(probe, _GIVE_UP_SECONDS))
                await asyncio.sleep(1)
        print(f"  {kind}: {what} took {max(took):.1f} s at most")
        return Stall(kind, what, max(took), limit)

    async def _sell_everywhere(self, but: Collection[str] = ()) -> None:
        keys = [key for key in (*SELLERS[1:4], *SHOPS, *WOO_SHOPS) if key not in but]
        sold = {self.market.sell(key) for key in keys}
        for customer in keys:
            with suppress(httpx.HTTPError):
                await self.cluster.api.post("/v1/visits", json={"customer": customer})
        receiver = self.market.stand_ins.receiver
        while sold := sold - {e["data"].get("platform_order_id") for e in receiver.accepted()}:
            await asyncio.sleep(0.2)

    async def _refused(self) -> None:
        while (await self.cluster.api.get("/v1/channels", timeout=None)).status_code != 503:
            await asyncio.sleep(0.2)

    async def _webhook_taken(self) -> None:
        acknowledged = self.cluster.balancer.acknowledged
        before = len(acknowledged)
        self.market.stand_ins.shopify.shop(SHOPS[0]).add(Product("A late addition"))
        await steer.until(lambda: len(acknowledged) > before)

    @asynccontextmanager
    async def _holding_sequencer(
        self, names: Collection[str], stop: Callable[[str], AbstractAsyncContextManager[None]]
    ) -> AsyncIterator[None]:
        """The worst moment: it is stopped while next in line for the lock, and so is given it."""
        db = await asyncpg.connect(self.cluster.servers["postgres"].address)
        try:
            victim = None
            while victim is None:
                await db.execute("SELECT pg_advisory_unlock_all()")
                await asyncio.sleep(0.1)
                await db.execute("SELECT pg_advisory_lock($1, 0)", Lock.SEQUENCER)
                while not (port := await db.fetchval(_WAITING_FOR_SEQUENCER, Lock.SEQUENCER)):
                    await asyncio.sleep(0.02)
                victim = next((name for name in names if port in self._ports_of(name)), None)
            async with stop(victim):
                await db.close()
                yield
        finally:
            await db.close()

    def _ports_of(self, name: str) -> set[int]:
        if name in self.cluster.cables:
            return self.cluster.cables[name].ports
        sockets = psutil.Process(self.cluster.roles[name].pid).net_connections("tcp")
        return {socket.laddr.port for socket in sockets}

    @asynccontextmanager
    async def _frozen(self, name: str) -> AsyncIterator[None]:
        process, balancer = self.cluster.home.process(name), self.cluster.balancer
        assert process, f"{name} is not running"
        # A proxy's health check would take it out of service.
        balancer.unhealthy = balancer.ports[WEBS.index(name)] if name in WEBS else None
        with steer.frozen(process):
            yield
        balancer.unhealthy = None

    @asynccontextmanager
    async def _cut(self, name: str) -> AsyncIterator[None]:
        self.cluster.cables[name].cut()
        yield
        self.cluster.cables[name].mend()

    @asynccontextmanager
    async def _rows_locked(self) -> AsyncIterator[None]:
        db = await asyncpg.connect(self.cluster.servers["postgres"].address)
        try:
            await db.execute("BEGIN")
            await db.execute(
                "SELECT FROM channels WHERE key = ANY($1) ORDER BY key FOR UPDATE", _LOCKED
            )
            for key in _LOCKED:
                self.market.sell(key)
            yield
        finally:
            await db.close()


async def _timed(probe: Callable[[], Awaitable[object]], give_up: float) -> float:
    began = time.monotonic()
    with suppress(TimeoutError):
        async with asyncio.timeout(give_up):
            await probe()
    return time.monotonic() - began
