from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from workflows.draining import Draining
from workflows.stepping import in_a_slot

with workflow.unsafe.imports_passed_through():
    from activities.reconciling import ReconcileActivities
    from domain import work
    from domain.work import ChannelRef, Progress


@workflow.defn(name=work.RECONCILE_WORKFLOW)
class ReconcileWorkflow(Draining):
    """Compares one channel with its shop, a page at a time, and repairs what differs."""

    @workflow.run
    async def run(self, of: ChannelRef) -> int:
        return await self.drain(lambda: self._compare_a_page(of), of)

    async def _compare_a_page(self, of: ChannelRef) -> Progress:
        return await in_a_slot(
            ReconcileActivities.reconcile_step,
            of,
            summary="Compare one page",
            start_to_close_timeout=timedelta(hours=1),
            heartbeat_timeout=timedelta(seconds=15),
            # After these tries the channel is still due, and a sweep resumes it at the same page.
            retry_policy=RetryPolicy(maximum_attempts=5),
        )
