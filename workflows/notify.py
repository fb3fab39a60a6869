from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from workflows.draining import Draining
from workflows.telling import told

with workflow.unsafe.imports_passed_through():
    from activities.notifying import NotifyActivities
    from domain import work
    from domain.work import Progress, TargetRef


@workflow.defn(name=work.NOTIFY_WORKFLOW)
class NotifyWorkflow(Draining):
    """Sends one target its notifications, so that a slow or dead one delays no other."""

    @workflow.run
    async def run(self, of: TargetRef) -> int:
        # Temporal begins a workflow's runs a second apart, which the next alert cannot spare.
        return await self.drain(lambda: told(self._send(of)), of, linger_seconds=2)

    async def _send(self, of: TargetRef) -> Progress:
        return await workflow.execute_activity_method(
            NotifyActivities.notify_target,
            of,
            summary="Send what is due",
            start_to_close_timeout=timedelta(minutes=10),
            heartbeat_timeout=timedelta(seconds=10),
            # After these tries the rows are still due, and a sweep starts a new run.
            retry_policy=RetryPolicy(maximum_attempts=5),
        )
