"""Who is killed, and when."""

import asyncio
import itertools
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from simulator.shopify.market import Call, Shopify
from tests.crash.cluster import WEBS, WORKERS, Cluster

_LONGEST_DOWN_SECONDS = 3


@dataclass(frozen=True)
class Kill:
    victim: str
    # Since the kill before it.
    after_seconds: float
    down_seconds: float
    wipes: bool = False
    # It comes as a shop replaces a refresh token, if one does so in time.
    at_a_grant: bool = False


def plan(chance: random.Random, kills: int, apart: tuple[float, float]) -> list[Kill]:
    """Each four kills take one of each kind, so that even a short run has them all."""

    def victims() -> Iterator[str]:
        while True:
            kinds = [chance.choice(WORKERS), chance.choice(WEBS), "temporal", "postgres"]
            yield from chance.sample(kinds, len(kinds))

    chosen = list(itertools.islice(victims(), kills))

    def middle(victim: str) -> int | None:
        places = [place for place, name in enumerate(chosen) if name == victim]
        return places[len(places) // 2] if places else None

    return [
        Kill(
            victim,
            chance.uniform(*apart),
            chance.uniform(0, _LONGEST_DOWN_SECONDS),
            wipes=place == middle("temporal"),
            at_a_grant=place == middle("postgres"),
        )
        for place, victim in enumerate(chosen)
    ]


@dataclass
class Killer:
    cluster: Cluster
    shopify: Shopify
    longest_apart: float
    # Those that no kill was aimed at, and that had to be started again.
    crashed: list[str] = field(default_factory=list)
    _granting: asyncio.Event = field(default_factory=asyncio.Event)
    _killed_at: float = field(default_factory=time.monotonic)

    async def carry_out(self, kills: list[Kill]) -> None:
        self.shopify.before_reply, self._killed_at = self._note_grant, time.monotonic()
        for number, kill in enumerate(kills, 1):
            await self._wait_for(kill)
            self.crashed += (ended := self.cluster.ended_by_themselves())
            self.cluster.kill(kill.victim)
            self._killed_at = time.monotonic()
            if kill.wipes:
                self.cluster.wipe_temporal()
            print(f"  kill {number}: {kill.victim}{', and its store is wiped' * kill.wipes}")
            await asyncio.sleep(kill.down_seconds)
            for name in {kill.victim, *ended}:
                await self.cluster.restart(name)

    async def _wait_for(self, kill: Kill) -> None:
        await asyncio.sleep(self._killed_at + kill.after_seconds - time.monotonic())
        if kill.at_a_grant:
            self._granting.clear()
            with suppress(TimeoutError):
                left = self._killed_at + self.longest_apart - time.monotonic()
                async with asyncio.timeout(left):
                    await self._granting.wait()

    async def _note_grant(self, call: Call) -> None:
        if (call.operation, call.status) == ("refresh_token", 200):
            self._granting.set()
