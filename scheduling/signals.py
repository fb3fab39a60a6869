"""Telling workflows that the database has work for them.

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
from scheduling.client import TEMPORAL_ERRORS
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
        self._unannounced: dict[work.Job, int] = {}
        self._flushing = asyncio.Event()

    def hurry_polls(self, channels: Iterable[str]) -> None:
        for channel in channels:
            self._in_background(self.hurry_poll(channel))

    async def hurry_poll(self, channel: str) -> bool:
        """Wake the channel's poll, or start one. False if Temporal could not be told."""
        return await self._signal_with_start(
            work.POLL_WORKFLOW,
            work.ChannelPoll(channel),
            channel,
            id=work.poll_workflow_id(channel),
            task_queue=work.POLL_QUEUE,
            static_summary=work.poll_summary(channel),
            start_signal=work.HURRY_SIGNAL,
            priority=Priority(priority_key=work.HURRIED_PRIORITY),
        )

    def wake_lanes(self, new_rows: Mapping[int, int]) -> None:
        for lane, rows in new_rows.items():
            self.wake_soon([work.lane_job(lane)], rows)

    def wake_soon(self, jobs: Iterable[work.Job], rows: int = 1) -> None:
        """The first wake-up goes at once. Those on its heels are merged, and the last is sent."""
        for job in jobs:
            if job not in self._unannounced:
                self._in_background(self._wake_while_wanted(job))
            self._unannounced[job] = self._unannounced.get(job, 0) + rows

    async def wake(self, job: work.Job) -> bool:
        """Wake the job's workflow, or start it. False if Temporal could not be told."""
        return await self._signal_with_start(
            job.workflow,
            job.argument,
            job.channel,
            id=job.id,
            task_queue=job.queue,
            static_summary=job.summary,
            start_signal=work.WAKE_SIGNAL if job.signals else None,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            priority=Priority(priority_key=job.priority),
            request_eager_start=not job.signals,
        )

    async def wake_all(self, jobs: Iterable[work.Job]) -> int:
        """In their order, a few at a time. Returns how many Temporal was told of."""
        woken, waiting = 0, iter(jobs)
        while some := list(islice(waiting, _AT_ONCE)):
            if not (told := sum(await asyncio.gather(*map(self.wake, some)))):
                break
            woken += told
        return woken

    async def flush(self) -> None:
        """Send what is held back, without waiting out the gaps."""
        self._flushing.set()
        try:
            await asyncio.gather(*self._sending)
        finally:
            self._flushing.clear()

    async def _wake_while_wanted(self, job: work.Job) -> None:
        try:
            while rows := self._unannounced[job]:
                self._unannounced[job] = 0
                await self.wake(job)
                gap = _BURST_GAP_SECONDS if rows >= _BURST_ROWS else _GAP_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(gap):
                        await self._flushing.wait()
        finally:
            del self._unannounced[job]

    def _in_background(self, sending: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(sending)
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    async def _signal_with_start(
        self, workflow: str, argument: object, channel: str | None, **options: Any
    ) -> bool:
        start = partial(
            self._client.start_workflow, workflow, argument, rpc_timeout=_TIMEOUT, **options
        )
        try:
            async with asyncio.timeout(_TIMEOUT.total_seconds()):
                try:
                    await start(**await self.labels.for_start(argument, channel))
                except RPCError as error:
                    if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                        raise
                    # The search attributes have only just been registered, or removed.
                    await start()
        except TEMPORAL_ERRORS as error:
            log.warning("signal.not_sent", workflow_id=options["id"], error=type(error).__name__)
            return False
        return True
