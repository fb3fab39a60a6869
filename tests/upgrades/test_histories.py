"""A run that an earlier version began must be one that this version can go on with."""

import importlib
import pkgutil

import pytest
from temporalio import workflow
from temporalio.api.enums.v1 import EventType
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

import workflows
from domain import work
from domain.work import names
from scheduling.client import DATA_CONVERTER
from tests.upgrades import recordings
from workflows.channel_poll import ChannelPollWorkflow

WORKFLOWS = [
    found
    for module in pkgutil.iter_modules(workflows.__path__, "workflows.")
    for name, found in vars(importlib.import_module(module.name)).items()
    if name.endswith("Workflow") and found.__module__ == module.name
]


async def each(histories):
    for history in histories:
        yield history


@pytest.mark.parametrize("version", recordings.versions())
async def test_recorded_histories_replay_inside_the_sandbox(version):
    histories = recordings.histories(version)
    replayer = Replayer(workflows=WORKFLOWS, data_converter=DATA_CONVERTER)

    results = await replayer.replay_workflows(each(histories), raise_on_replay_failure=False)

    assert results.replay_failures == {}


def test_the_latest_recording_has_every_workflow_and_every_way_of_going_on():
    histories = recordings.histories(recordings.versions()[-1])
    polls = [h for h in histories if recordings.workflow_of(h) == names.POLL_WORKFLOW]

    assert {recordings.workflow_of(h) for h in histories} == {w.__name__ for w in WORKFLOWS}
    assert {
        EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
        EventType.EVENT_TYPE_TIMER_FIRED,
        EventType.EVENT_TYPE_ACTIVITY_TASK_FAILED,
    } <= {event.event_type for history in polls for event in history.events}
    assert any(
        event.event_type == EventType.EVENT_TYPE_TIMER_FIRED
        for history in histories
        if recordings.workflow_of(history) == names.TIER_WORKFLOW
        for event in history.events
    )
    assert {names.TIER_WORKFLOW, names.INBOX_WORKFLOW} <= {
        recordings.workflow_of(history)
        for history in histories
        if history.events[-1].event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW
    }


@workflow.defn(name=names.POLL_WORKFLOW)
class PollThatNeverWaits(ChannelPollWorkflow):
    @workflow.run
    async def run(self, poll: work.ChannelPoll) -> work.PollResult:
        return await super().run(work.ChannelPoll(poll.channel))


async def test_a_workflow_whose_steps_have_changed_does_not_replay():
    histories = recordings.histories(recordings.versions()[0])
    replayer = Replayer(
        workflows=[PollThatNeverWaits],
        data_converter=DATA_CONVERTER,
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    polls = [h for h in histories if recordings.workflow_of(h) == names.POLL_WORKFLOW]

    with pytest.raises(workflow.NondeterminismError):
        await replayer.replay_workflows(each(polls))
