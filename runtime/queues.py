"""Build a Temporal worker with the settings that all of Sooner's workers share."""

from datetime import timedelta
from importlib.metadata import version
from typing import Any

from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

# How many requests for workflow tasks a worker keeps open.
USUAL_POLLERS = 2
BUSY_POLLERS = 4

# By default the SDK hashes every module that is loaded, which takes most of a second.
_BUILD_ID = f"sooner-{version('sooner')}"


def new_worker(
    temporal: Client, queue: str, pollers: int = USUAL_POLLERS, **options: Any
) -> Worker:
    return Worker(
        temporal,
        task_queue=queue,
        build_id=_BUILD_ID,
        # The sandbox imports a workflow anew for each run. The replay tests keep it on.
        workflow_runner=UnsandboxedWorkflowRunner(),
        # How long a workflow's next step waits for a worker that has died.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
        # Each poll that a frozen worker leaves open swallows a task for a time.
        workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(pollers),
        # First tries mostly skip the queue, so a second poll would swallow the same task's retry.
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        # Temporal would otherwise retry a broken run forever, and the run would keep its id.
        workflow_failure_exception_types=[Exception],
        **options,
    )
