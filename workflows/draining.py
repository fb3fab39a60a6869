"""Provide the loop that is shared by every workflow whose work is queued in the database."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError

from workflows.run_status import with_status

with workflow.unsafe.imports_passed_through():
    from domain.work import Progress, names

# Work that is further off than this is left to a sweep.
SOON_SECONDS = 120
# A worker that takes a run over must replay all of it within one workflow task's 10 seconds.
# The length is checked only between steps, so signals during a step can take a run well past this.
LONGEST_HISTORY = 150
# Endless tries of one activity would let signals grow the history without bound.
_A_FEW_TRIES = RetryPolicy(maximum_interval=timedelta(seconds=5), maximum_attempts=4)


def history_is_long() -> bool:
    info = workflow.info()
    is_long = info.get_current_history_length() > LONGEST_HISTORY
    return info.is_continue_as_new_suggested() or (is_long and workflow.patched("short-history"))


class Draining:
    """A draining workflow reads its work from the database. A signal only makes it look again."""

    # Whether an activity that keeps failing is started anew. Otherwise the run fails, its work is
    # still due, and a sweep starts another.
    persists = False
    # How long it waits for another signal before it ends. With None it never ends.
    linger_seconds: float | None = 0
    priority: int | None = None

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=names.WAKE_SIGNAL)
    def wake(self) -> None:
        self._woken = True

    async def drain(
        self, method: Callable[[Any, Any], Awaitable[Progress]], of: object, summary: str
    ) -> int:
        """Run the activity until nothing is due, and return how much was done."""
        done, step = 0, partial(self._step, method, of, summary)
        workflow.set_current_details("Working on what is due.")
        while True:
            # Cleared before the step, so that a signal which comes during it is not lost.
            self._woken = False
            progress = await step()
            progress = await step() if progress.move else progress
            done += progress.done
            wait = progress.again_in_seconds
            ending = self.linger_seconds is not None and (wait is None or wait > SOON_SECONDS)
            await self._sleep_unless_woken(self.linger_seconds if ending else wait)
            if ending and not self._woken:
                return done
            if history_is_long():
                # A new run begins with a step, so no signal needs to be carried over.
                workflow.continue_as_new(of)

    async def _step(
        self, method: Callable[[Any, Any], Awaitable[Progress]], of: object, summary: str
    ) -> Progress:
        try:
            return await with_status(
                workflow.execute_activity_method(
                    method,
                    of,
                    summary=summary,
                    priority=Priority(priority_key=self.priority),
                    # It is only a backstop, since an activity that stalls stops its heartbeats.
                    start_to_close_timeout=timedelta(hours=2),
                    heartbeat_timeout=timedelta(seconds=10),
                    retry_policy=_A_FEW_TRIES,
                )
            )
        except ActivityError:
            if not self.persists:
                raise
            return Progress(again_in_seconds=5)

    async def _sleep_unless_woken(self, seconds: float | None) -> None:
        if not self._woken and seconds != 0:
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._woken, timeout=seconds, timeout_summary="Wait for more"
                )
