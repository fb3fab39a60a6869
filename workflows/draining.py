"""What the workflows that work off rows of the database share."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from workflows.stepping import history_is_long
from workflows.telling import told

with workflow.unsafe.imports_passed_through():
    from domain import work
    from domain.work import Progress

# Work that is further off than this is left to a sweep.
SOON_SECONDS = 120
# With `persist`. Endless tries of one activity would let signals grow the history without bound.
A_FEW_TRIES = RetryPolicy(maximum_interval=timedelta(seconds=5), maximum_attempts=4)


async def persist(step: Awaitable[Progress]) -> Progress:
    """For a step that fails only when none of its rows is at fault, and is tried until it works."""
    try:
        return await told(step)
    except ActivityError:
        return Progress(again_in_seconds=5)


class Draining:
    """The database says what there is to do. A signal only says that it is worth asking."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=work.WAKE_SIGNAL)
    def wake(self) -> None:
        self._woken = True

    async def drain(
        self,
        step: Callable[[], Awaitable[Progress]],
        argument: object,
        *,
        linger_seconds: float | None = 0,
    ) -> int:
        """Step until nothing is due, and return how much was done.

        It waits `linger_seconds` for another signal before it ends, or with None for ever.
        """
        done = 0
        workflow.set_current_details("Working on what is due.")
        while True:
            # Cleared before the step, so that a signal which comes during it is not lost.
            self._woken = False
            progress = await step()
            done += progress.done
            wait = progress.again_in_seconds
            ending = linger_seconds is not None and (wait is None or wait > SOON_SECONDS)
            await self._sleep_unless_woken(linger_seconds if ending else wait)
            if ending and not self._woken:
                return done
            if history_is_long():
                # A new run begins with a step, so it needs to be told of no signal.
                workflow.continue_as_new(argument)

    async def _sleep_unless_woken(self, seconds: float | None) -> None:
        if not self._woken and seconds != 0:
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._woken, timeout=seconds, timeout_summary="Wait for more"
                )
