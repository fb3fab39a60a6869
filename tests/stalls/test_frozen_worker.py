"""What a worker can still take from the others once it has frozen."""

from datetime import timedelta

import pytest
from temporalio import activity, workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.common import RetryPolicy

from domain.work import names
from runtime.queues import new_worker
from scheduling.client import connect
from tests.crash.cable import Cable
from tests.harness import eventually
from worker import build_workers


@activity.defn
async def say_which_try() -> int:
    return activity.info().attempt


@workflow.defn
class Trying:
    @workflow.run
    async def run(self) -> int:
        return await workflow.execute_activity(
            say_which_try,
            task_queue=names.POLL_QUEUE,
            start_to_close_timeout=timedelta(seconds=2),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=1)),
        )


async def is_asked_for_polls(client):
    queue = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=names.POLL_QUEUE),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    return (await client.workflow_service.describe_task_queue(queue)).pollers


@pytest.fixture
async def frozen_worker(namespace, start, temporal_server):
    """Sooner's worker of polls, whose open requests Temporal still answers."""
    sooner = await start()
    async with Cable(f"//{temporal_server.address}/").laid() as cable:
        by_cable = await connect(cable.url.strip("/"), lazy=False)
        workers = build_workers(sooner.services, by_cable, sooner.backend.signals)
        async with next(worker for worker in workers if worker.task_queue == names.POLL_QUEUE):
            await eventually(lambda: is_asked_for_polls(sooner.temporal))
            cable.cut()
            yield
            cable.mend()


async def test_a_frozen_worker_swallows_one_try_of_a_poll_at_most(frozen_worker, temporal_server):
    client = await connect(temporal_server.address, lazy=False)
    async with new_worker(client, "trying", workflows=[Trying]):
        run = await client.start_workflow(Trying.run, id="trying", task_queue="trying")

        async def is_swallowed():
            pending = (await run.describe()).raw_description.pending_activities
            return pending and pending[0].last_worker_identity

        await eventually(is_swallowed)
        async with new_worker(client, names.POLL_QUEUE, activities=[say_which_try]):
            assert await run.result() == 2
