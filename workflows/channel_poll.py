from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError

from workflows.draining import history_is_long
from workflows.run_status import status_of, with_status

with workflow.unsafe.imports_passed_through():
    from activities.polling import PollActivities
    from domain.work import ChannelPoll, PollResult, names


@workflow.defn(name=names.POLL_WORKFLOW)
class ChannelPollWorkflow:
    """Poll one channel at its slot, or at once when hurried. The workflow id stops duplicates."""

    def __init__(self) -> None:
        self._hurried = False

    @workflow.signal(name=names.HURRY_SIGNAL)
    def hurry(self) -> None:
        self._hurried = True

    @workflow.run
    async def run(self, poll: ChannelPoll) -> PollResult:
        at_once = replace(poll, slot=None, parked=False)
        while True:
            if poll.slot:
                await self._wait_for(poll.slot)
            # Cleared before the activity, so that a signal which comes during it is not lost.
            # The database decides whether that signal still needs a fetch.
            hurried, self._hurried = self._hurried, False
            try:
                result = await with_status(self._poll(poll, hurried))
                result = await with_status(self._poll(poll, hurried)) if result.move else result
            except ActivityError as error:
                seconds = (status := status_of(error)) and status.retry_in_seconds
                if seconds:
                    # The platform may have asked for this pause, so no signal cuts it short.
                    await workflow.sleep(seconds, summary="Wait to try again")
                    self._hurried |= hurried
                elif not self._hurried:
                    raise
                poll = at_once
            else:
                if not (result.again or result.again_at or self._hurried):
                    return result
                poll = replace(at_once, slot=result.again_at)
            # A seller whose orders never stop would keep one run going.
            if history_is_long():
                workflow.continue_as_new(at_once if self._hurried else poll)

    async def _wait_for(self, slot: datetime) -> None:
        if (wait := slot - workflow.now()) > timedelta(0) and not self._hurried:
            workflow.set_current_details(f"Waiting for its slot, at {slot:%H:%M:%S} UTC.")
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._hurried, timeout=wait, timeout_summary="Wait for the slot"
                )

    async def _poll(self, poll: ChannelPoll, hurried: bool) -> PollResult:
        workflow.set_current_details("Asking the platform for orders.")
        # A local activity would cost Temporal less, but has no heartbeat to show a lost worker.
        return await workflow.execute_activity_method(
            PollActivities.poll_channel,
            poll,
            summary="Fetch and store orders",
            priority=Priority(priority_key=names.HURRIED_PRIORITY if hurried else None),
            start_to_close_timeout=timedelta(minutes=30),
            heartbeat_timeout=timedelta(seconds=15),
            # These tries are for a lost worker or database. After them the channel is still due,
            # and a later tick starts a new poll.
            retry_policy=RetryPolicy(maximum_attempts=5),
        )
