"""Pace one shop's calls. TikTok's limits are not published, so throttling is the only sign."""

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
    """Sooner's own pacing, and not TikTok, has held the call back."""


@dataclass
class Pace:
    """A pace is one process's view of one shop's rate limit."""

    gap_seconds: float
    _free_at: float = 0
    _paused_until: float = 0
    _throttles: int = 0

    async def wait(self, calls: int) -> None:
        """Wait for a rate-limit slot. A long wait is left to Temporal, to free the worker."""
        now = time.monotonic()
        slot = max(self._free_at, now - _BURST_CALLS * self.gap_seconds, self._paused_until)
        if (seconds := slot - now) > _LONGEST_WAIT_SECONDS:
            raise HeldBack("The shop's calls are being held back.", retry_after_seconds=seconds)
        self._free_at = slot + calls * self.gap_seconds
        if seconds > 0:
            progress.next_within(seconds)
            await asyncio.sleep(seconds)

    def record_throttled(self, asked_seconds: float) -> float:
        """Start a pause, and return its seconds. Jitter keeps workers from retrying together."""
        self._throttles += 1
        own = backoff(self.gap_seconds * 5, 2, self._throttles, _LONGEST_PAUSE_SECONDS)
        pause = max(capped_wait(asked_seconds), own * random.uniform(0.5, 1)).total_seconds()
        self._paused_until = max(self._paused_until, time.monotonic() + pause)
        return pause

    def record_served(self) -> None:
        self._throttles = 0
