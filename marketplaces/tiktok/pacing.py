"""Spacing one shop's calls. TikTok's limits are not published, so a refusal is the only sign."""

import asyncio
import random
import time
from dataclasses import dataclass

from domain.errors import Throttled
from domain.retries import backoff, capped_wait
from network import progress

_BURST_CALLS = 3
_LONGEST_WAIT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 60


class HeldBack(Throttled):
    """By Sooner, and not by TikTok."""


@dataclass
class Pace:
    """One process's view of one shop."""

    gap_seconds: float
    _free_at: float = 0
    _paused_until: float = 0
    _refusals: int = 0

    async def wait(self, calls: int) -> None:
        """A long wait is left to Temporal, since it would hold a worker's slot."""
        now = time.monotonic()
        turn = max(self._free_at, now - _BURST_CALLS * self.gap_seconds, self._paused_until)
        if (seconds := turn - now) > _LONGEST_WAIT_SECONDS:
            raise HeldBack("The shop's calls are being held back.", retry_after_seconds=seconds)
        self._free_at = turn + calls * self.gap_seconds
        if seconds > 0:
            progress.next_within(seconds)
            await asyncio.sleep(seconds)

    def record_throttled(self, asked_seconds: float) -> float:
        """Returns the pause. Chance keeps the workers from all coming back at once."""
        self._refusals += 1
        own = backoff(self.gap_seconds * 5, 2, self._refusals, _LONGEST_PAUSE_SECONDS)
        pause = max(capped_wait(asked_seconds), own * random.uniform(0.5, 1)).total_seconds()
        self._paused_until = max(self._paused_until, time.monotonic() + pause)
        return pause

    def record_served(self) -> None:
        self._refusals = 0
