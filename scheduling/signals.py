"""Signal workflows that the database has work for them.

A signal only saves time. Its work is committed first, and a schedule finds it if the signal is
lost, so nobody waits for Temporal here.
"""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any

import structlog
from temporalio.client import Client
from temporalio.common import Priority, WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from domain import work
from domain.work import wakeups
from domain.work.wakeups import Wakeup
from scheduling.client import TEMPORAL_ERRORS, is_refusal
from scheduling.labels import Labels

log = structlog.get_logger()

_TIMEOUT = timedelta(seconds=5)
# The least time between two signals to one workflow, and the same during a burst.
_GAP_SECONDS = 0.2
_BURST_GAP_SECONDS = 1
_BURST_ROWS = 10
_AT_ONCE = 10


class Signals:
    def __init__(self, client: Client, labels: Labels) -> None:
        self.labels = labels
        self._client = client
        self._sending: set[asyncio.Task[object]] = set()
        self._unannounced: dict[Wakeup, int] = {}
        self._flushing = asyncio.Event()

    def hurry_polls(self, channels: Iterable[work.ChannelRef]) -> None:
        """Wake the channels' polls at once. Unlike other wake-ups, these are never merged."""
        for channel in channels:
            self._in_background(self.wake(wakeups.poll(channel)))

    def wake_lanes(self, new_rows: Mapping[int, int]) -> None:
        for lane, rows in new_rows.items():
            self.wake_soon([wakeups.lane(lane)], rows)

    def wake_soon(self, wanted: Iterable[Wakeup], rows: int = 1) -> None:
        """Send a workflow's first wake-up at once, and merge those that follow closely into one."""
        for wakeup in wanted:
            if wakeup not in self._unannounced:
                self._in_background(self._wake_while_wanted(wakeup))
            self._unannounced[wakeup] = self._unannounced.get(wakeup, 0) + rows

    async def wake(self, wakeup: Wakeup) -> bool:
        """Wake the workflow, or start it. Return False if Temporal could not be reached."""
        start = partial(
            self._client.start_workflow,
            wakeup.workflow,
            wakeup.argument,
            id=wakeup.id,
            task_queue=wakeup.queue,
            static_summary=wakeup.summary,
            start_signal=wakeup.signal,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            priority=Priority(priority_key=wakeup.priority),
            request_eager_start=wakeup.signal is None,
            rpc_timeout=_TIMEOUT,
        )
        try:
            async with asyncio.timeout(_TIMEOUT.total_seconds()):
                try:
                    await start(**await self.labels.for_start(wakeup.argument, wakeup.channel))
                except RPCError as error:
                    if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                        raise
                    # The search attributes have only just been registered, or removed.
                    await start()
        except TEMPORAL_ERRORS as error:
            why = "refused" if is_refusal(error) else type(error).__name__
            log.warning("signal.not_sent", workflow_id=wakeup.id, error=why)
            return False
        return True

    async def wake_all(self, wanted: Iterable[Wakeup]) -> int:
        """Wake the workflows in order, a few at a time, and return how many were woken."""
        woken, waiting = 0, iter(wanted)
        while some := list(islice(waiting, _AT_ONCE)):
            if not (sent := sum(await asyncio.gather(*map(self.wake, some)))):
                break
            woken += sent
        return woken

    async def flush(self) -> None:
        """Send what is held back, without waiting out the gaps."""
        self._flushing.set()
        try:
            await asyncio.gather(*self._sending)
        finally:
            self._flushing.clear()

    async def _wake_while_wanted(self, wakeup: Wakeup) -> None:
        try:
            while rows := self._unannounced[wakeup]:
                self._unannounced[wakeup] = 0
                await self.wake(wakeup)
                gap = _BURST_GAP_SECONDS if rows >= _BURST_ROWS else _GAP_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(gap):
                        await self._flushing.wait()
        finally:
            del self._unannounced[wakeup]

    def _in_background(self, sending: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(sending)
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)
