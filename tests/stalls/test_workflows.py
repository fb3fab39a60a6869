"""Runs that grow, break or hang."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio import workflow
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollWorkflowTaskQueueRequest
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError
from temporalio.testing import ActivityEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from activities import guard
from db import database
from domain import work
from domain.intake.inbox import lane_of
from domain.work import names, wakeups
from network import progress
from runtime import pausing
from runtime.queues import new_worker
from scheduling import broken_runs
from scheduling.client import connect_when_up
from simulator.shopify.goods import Product
from tests.harness import ago, eventually
from workflows import draining


@pytest.fixture
async def sooner(namespace, start):
    return await start()


async def test_a_busy_lane_starts_a_new_run_while_its_history_is_short(sooner):
    job = wakeups.lane(0)
    async with sooner.working():
        await sooner.backend.signals.wake(job)
        lane = sooner.temporal.get_workflow_handle(job.id)
        first = sooner.temporal.get_workflow_handle(job.id, run_id=(await lane.describe()).run_id)

        async def has_moved_on():
            await sooner.backend.signals.wake(job)
            return (await first.describe()).status is WorkflowExecutionStatus.CONTINUED_AS_NEW

        await eventually(has_moved_on)

    assert (await first.describe()).history_length < 2 * draining.LONGEST_HISTORY


@workflow.defn(name=names.INBOX_WORKFLOW)
class AnotherRelease:
    @workflow.run
    async def run(self, _lane: work.Lane) -> None:
        await workflow.sleep(3600)


async def test_a_run_that_does_not_fit_the_code_fails_is_replaced_and_alerts(sooner, shop):
    await sooner.connect_shop()
    await sooner.backend.signals.flush()
    lane = sooner.temporal.get_workflow_handle(wakeups.lane(lane_of(shop.domain)).id)

    async def sleeps():
        events = (await lane.fetch_history()).events
        return any(event.HasField("timer_started_event_attributes") for event in events)

    async with Worker(
        await connect_when_up(sooner.services.settings.temporal()),
        task_queue=names.INBOX_QUEUE,
        workflows=[AnotherRelease],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=0,
    ):
        await eventually(sleeps)

    async def alerts():
        await sooner.sweep(work.Swept.THE_REST)
        return (await sooner.faults()).get(f"workflow {names.INBOX_WORKFLOW}")

    await sooner.send(shop.add(Product()))
    await sooner.backend.signals.flush()
    async with sooner.working():
        with pytest.raises(WorkflowFailureError):
            await lane.result()
        await sooner.sweep(work.Swept.INBOX)
        await eventually(sooner.products)
    assert "was replaced" in await eventually(alerts)


async def test_a_run_whose_tasks_keep_timing_out_is_ended(sooner, monkeypatch):
    monkeypatch.setattr(broken_runs, "MOST_TASK_ATTEMPTS", 1)
    client, job = sooner.temporal, wakeups.lane(0)
    lane = await client.start_workflow(
        job.workflow,
        job.argument,
        id=job.id,
        task_queue=job.queue,
        task_timeout=timedelta(seconds=1),
    )
    assert await broken_runs.find(client, ago(hours=1)) == {}

    # As a worker that takes the task, and never finishes it.
    taking = PollWorkflowTaskQueueRequest(
        namespace=client.namespace, task_queue=TaskQueue(name=job.queue)
    )
    await client.workflow_service.poll_workflow_task_queue(taking)

    assert list(await eventually(lambda: broken_runs.find(client, ago(hours=1)))) == [job.workflow]
    assert (await lane.describe()).status is WorkflowExecutionStatus.TERMINATED


async def test_an_activity_beats_only_while_it_gets_on(monkeypatch):
    monkeypatch.setattr(guard, "SLACK_SECONDS", 0)
    environment, beats = ActivityEnvironment(), []
    environment.info = replace(environment.info, heartbeat_timeout=timedelta(seconds=0.04))
    environment.on_heartbeat = lambda: beats.append(None)

    async def hang(told):
        async with guard.while_progressing():
            progress.next_within(told)
            await eventually(lambda: len(beats) >= 3)

    with pytest.raises(guard.Stalled):
        await environment.run(hang, 0)
    assert not beats
    await environment.run(hang, 3600)


@pytest.mark.parametrize("was_running", [True, False])
async def test_a_worker_that_is_cut_off_takes_no_task_until_it_is_back(
    namespace, start, cable, monkeypatch, was_running
):
    monkeypatch.setattr(pausing, "PATIENCE_SECONDS", 0.1)
    sooner = await start(database_url=cable.url)
    services, built = sooner.services, []
    temporal = await connect_when_up(services.settings.temporal())

    def build():
        built.append(new_worker(temporal, names.INBOX_QUEUE, workflows=[AnotherRelease]))
        return built[-1:]

    def begin():
        return asyncio.create_task(pausing.work_while_reachable(services.db, build))

    if was_running:
        working = begin()
        await eventually(lambda: built and built[0].is_running)
    with monkeypatch.context() as patch:
        patch.setattr(database, "_CONNECT_TIMEOUT_SECONDS", 0.2)
        cable.cut()
        assert (await sooner.api.get("/v1/channels")).status_code == 503
        if not was_running:
            working = begin()
        await eventually(lambda: built and built[0].is_shutdown)
        assert len(built) == 1
    cable.mend()

    await eventually(lambda: len(built) == 2 and built[1].is_running)
    working.cancel()
    await asyncio.wait([working])
    assert built[1].is_shutdown
