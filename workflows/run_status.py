"""Showing an operator how a run stands. For a healthy run that adds nothing to its history."""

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
    """Shows the step's note, whether it works or fails."""
    try:
        result = await step
    except ActivityError as error:
        if isinstance(cause := error.cause, ApplicationError) and cause.details:
            _show(RunStatus(**cause.details[0]))
        else:
            workflow.set_current_details("A step failed, or its worker was lost.")
        raise
    if result.note:
        _show(result.note)
    return result


def _show(note: RunStatus) -> None:
    workflow.set_current_details(note.markdown)
    marked = workflow.info().typed_search_attributes.get(_TROUBLE)
    if note.trouble and note.searchable and note.trouble != marked:
        workflow.upsert_search_attributes([_TROUBLE.value_set(RunTrouble(note.trouble).value)])
    elif marked and not note.trouble:
        workflow.upsert_search_attributes([_TROUBLE.value_unset()])
