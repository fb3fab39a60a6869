from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    from activities.sweeping import SweepActivities
    from domain.work import Sweep, names


@workflow.defn(name=names.SWEEP_WORKFLOW)
class SweepWorkflow:
    """Wake the workflows whose work is due, and return how many."""

    @workflow.run
    async def run(self, sweep: Sweep) -> int:
        workflow.set_current_details("Looking for work that is due.")
        woken = await workflow.execute_activity_method(
            SweepActivities.wake_due_work,
            sweep,
            summary="Wake what is due",
            start_to_close_timeout=timedelta(minutes=2),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=RetryPolicy(maximum_attempts=2),
        )
        workflow.set_current_details(f"Workflows that were due, and were woken: {woken:,}.")
        return woken
