from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from workflows.draining import Draining
from workflows.stepping import in_a_slot

with workflow.unsafe.imports_passed_through():
    from activities.refetching import RefetchActivities
    from domain import work
    from domain.work import ChannelRef, Progress


@workflow.defn(name=work.REFETCH_WORKFLOW)
class RefetchWorkflow(Draining):
    """Asks one channel's shop for whatever its webhooks left in doubt."""

    @workflow.run
    async def run(self, of: ChannelRef) -> int:
        return await self.drain(lambda: self._refetch(of), of)

    async def _refetch(self, of: ChannelRef) -> Progress:
        return await in_a_slot(
            RefetchActivities.refetch,
            of,
            summary="Fetch what is in doubt",
            start_to_close_timeout=timedelta(minutes=15),
            heartbeat_timeout=timedelta(seconds=15),
            # After these tries the rows are still due, and a sweep starts a new run.
            retry_policy=RetryPolicy(maximum_attempts=5),
        )
