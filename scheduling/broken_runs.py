"""Find the runs that cannot continue. None holds any state, so the next sweep replaces them."""

from datetime import UTC, datetime, timedelta

import structlog
from temporalio.client import Client, WorkflowExecution, WorkflowHistoryEventFilterType

from domain.work import names
from scheduling.client import TEMPORAL_ERRORS

log = structlog.get_logger()

_TIMEOUT = timedelta(seconds=5)
_MOST_LISTED = 1000
_MOST_READ = 100
# A task that times out this often in a row is not just waiting for one frozen worker.
MOST_TASK_ATTEMPTS = 5
# These run once for each channel, order or monitor, so there are too many to check for hangs.
_NUMEROUS = (
    *(names.POLL_WORKFLOW, names.REFETCH_WORKFLOW, names.RECONCILE_WORKFLOW),
    *(names.CHECK_LISTINGS_WORKFLOW, names.SHIP_WORKFLOW, names.PATROL_WORKFLOW),
)


async def find(client: Client, failed_since: datetime) -> dict[str, datetime]:
    """Return when a run of each workflow type last broke, and terminate the runs that hang."""
    broken: dict[str, datetime] = {}
    try:
        for run in await _listed(client, "Running", f"WorkflowType NOT IN {_NUMEROUS}"):
            if await _end_if_hanging(client, run):
                _record(broken, run, "It could not be replayed in time.")
        failed = await _listed(client, "Failed", f"CloseTime > '{failed_since.isoformat()}'")
        # A poll also fails when its platform does, so there can be many.
        failed.sort(key=lambda run: run.workflow_type == names.POLL_WORKFLOW)
        for run in failed[:_MOST_READ]:
            if await _failed_by_itself(client, run):
                _record(broken, run, "Its history does not fit the code, or the code has a fault.")
    except TEMPORAL_ERRORS as error:
        log.warning("workflows.not_inspected", error=type(error).__name__)
    return broken


async def _listed(client: Client, status: str, condition: str) -> list[WorkflowExecution]:
    query = f"ExecutionStatus = '{status}' AND {condition}"
    listed = client.list_workflows(query, limit=_MOST_LISTED, rpc_timeout=_TIMEOUT)
    return [run async for run in listed if run.task_queue.startswith(names.QUEUES)]


async def _end_if_hanging(client: Client, run: WorkflowExecution) -> bool:
    handle = client.get_workflow_handle(run.id, run_id=run.run_id)
    described = (await handle.describe(rpc_timeout=_TIMEOUT)).raw_description
    if hangs := described.pending_workflow_task.attempt > MOST_TASK_ATTEMPTS:
        await handle.terminate(reason="Its tasks keep timing out.", rpc_timeout=_TIMEOUT)
    return hangs


async def _failed_by_itself(client: Client, run: WorkflowExecution) -> bool:
    """Return whether the run itself failed. An activity's failure is reported elsewhere."""
    ends = client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history_events(
        event_filter_type=WorkflowHistoryEventFilterType.CLOSE_EVENT, rpc_timeout=_TIMEOUT
    )
    failure = (await anext(ends)).workflow_execution_failed_event_attributes.failure
    return not failure.HasField("activity_failure_info")


def _record(broken: dict[str, datetime], run: WorkflowExecution, reason: str) -> None:
    log.error("workflow.broken", workflow_id=run.id, run_id=run.run_id, reason=reason)
    at = run.close_time or datetime.now(UTC)
    broken[run.workflow_type] = max(at, broken.get(run.workflow_type, at))
