import asyncio
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

from temporalio import workflow
from temporalio.common import (
    RetryPolicy,
    SearchAttributeKey,
    SearchAttributePair,
    TypedSearchAttributes,
)
from temporalio.exceptions import WorkflowAlreadyStartedError

with workflow.unsafe.imports_passed_through():
    from activities.polling import PollActivities
    from domain.work import ChannelPoll, DueChannels, TierTick, names, wakeups
    from domain.work.run_status import link_to


@workflow.defn(name=names.TIER_WORKFLOW)
class ChannelTierWorkflow:
    """Run one tick of a tier: start a poll for each channel that is due before the next tick."""

    @workflow.run
    async def run(self, tick: TierTick) -> TierTick:
        workflow.set_current_details("Finding the channels that are due.")
        due = await workflow.execute_activity_method(
            PollActivities.find_due_channels,
            tick,
            summary="Find the channels that are due",
            start_to_close_timeout=timedelta(seconds=10),
            retry_policy=RetryPolicy(maximum_attempts=3),
        )
        started = await self._start_in_waves(due)
        tick = replace(
            tick,
            until=due.until,
            admissions=due.admissions,
            started=tick.started + started.count(True),
            already_running=tick.already_running + started.count(False),
        )
        workflow.set_current_details(
            f"Polls started: {tick.started:,}. Already running: {tick.already_running:,}."
        )
        if due.more:
            # A run may have only 2,000 open children, abandoned ones included.
            workflow.continue_as_new(replace(tick, after=due.polls[-1]))
        return tick

    async def _start_in_waves(self, due: DueChannels) -> list[bool]:
        waves: dict[datetime, list[ChannelPoll]] = defaultdict(list)
        for poll in due.polls:
            waves[due.start_at.get(poll.channel, workflow.now())].append(poll)
        started: list[bool] = []
        for at, polls in sorted(waves.items()):
            if at > workflow.now():
                workflow.set_current_details(f"The next polls are due at {at:%H:%M:%S} UTC.")
                await workflow.sleep(at - workflow.now(), summary="Wait for the next slots")
            started += await asyncio.gather(*(self._start(poll, due) for poll in polls))
        return started

    async def _start(self, poll: ChannelPoll, due: DueChannels) -> bool:
        its = wakeups.poll(poll)
        attributes = [
            SearchAttributePair(SearchAttributeKey.for_keyword(name), value)
            for name, value in due.search_attributes.get(poll.channel, {}).items()
        ]
        try:
            await workflow.start_child_workflow(
                its.workflow,
                poll,
                id=its.id,
                task_queue=its.queue,
                static_summary=its.summary,
                static_details=link_to(due.links.get(poll.channel)),
                search_attributes=TypedSearchAttributes(attributes),
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
        except WorkflowAlreadyStartedError:
            return False
        return True
