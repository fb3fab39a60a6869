"""Show a run's status in Temporal's UI. This adds nothing to a healthy run's history."""

from collections.abc import Awaitable
from typing import TypeVar

from temporalio import workflow
from temporalio.common import SearchAttributeKey
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from domain import work
    from domain.work import run_status
    from domain.work.run_status import RunStatus, RunTrouble

R = TypeVar("R", work.PollResult, work.Progress, work.Patrolled, work.ShipStep)

_TROUBLE = SearchAttributeKey.for_keyword(run_status.TROUBLE)


async def with_status(step: Awaitable[R]) -> R:
    """Await the step and show its run status, whether it succeeds or fails."""
    try:
        result = await step
    except ActivityError as error:
        if status := status_of(error):
            _show(status)
        else:
            workflow.set_current_details("A step failed, or its worker was lost.")
        raise
    if result.note:
        _show(result.note)
    return result


def status_of(error: ActivityError) -> RunStatus | None:
    cause = error.cause
    return (
        RunStatus(**cause.details[0])
        if isinstance(cause, ApplicationError) and cause.details
        else None
    )


def _show(status: RunStatus) -> None:
    workflow.set_current_details(status.markdown)
    marked = workflow.info().typed_search_attributes.get(_TROUBLE)
    if status.trouble and status.searchable and status.trouble != marked:
        workflow.upsert_search_attributes([_TROUBLE.value_set(RunTrouble(status.trouble).value)])
    elif marked and not status.trouble:
        workflow.upsert_search_attributes([_TROUBLE.value_unset()])
