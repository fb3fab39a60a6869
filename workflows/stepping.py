"""What the workflows that repeat an activity share."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import Priority

from workflows.telling import told

with workflow.unsafe.imports_passed_through():
    from domain import work

R = TypeVar("R", work.PollResult, work.Progress)

# A worker that takes a run over must replay all of it within one workflow task's 10 seconds.
LONGEST_HISTORY = 150


def history_is_long() -> bool:
    info = workflow.info()
    is_long = info.get_current_history_length() > LONGEST_HISTORY
    return info.is_continue_as_new_suggested() or (is_long and workflow.patched("short-history"))


async def in_a_slot(method: Callable[[Any, Any], Awaitable[R]], of: object, **options: Any) -> R:
    """Runs an activity, and again on its platform's own queue if it is sent there."""
    result: R = await told(workflow.execute_activity_method(method, of, **options))
    if move := result.move:
        last = {"priority": Priority(priority_key=work.FAILING_PRIORITY)} if move.failing else {}
        options |= last | {"task_queue": move.queue}
        result = await told(workflow.execute_activity_method(method, of, **options))
    return result
