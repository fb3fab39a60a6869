from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from workflows.run_status import with_status

with workflow.unsafe.imports_passed_through():
    from activities.patrolling import LONGEST_RUN, PatrolActivities
    from domain.work import Patrol, Patrolled, names


@workflow.defn(name=names.PATROL_WORKFLOW)
class StockPatrolWorkflow:
    """Run a monitor once. Its schedule ensures that runs follow each other and never overlap."""

    @workflow.run
    async def run(self, patrol: Patrol) -> Patrolled:
        workflow.set_current_details("Checking each watch, as the budget allows.")
        return await with_status(
            workflow.execute_activity_method(
                PatrolActivities.patrol,
                # With the run's own time, a retry asks only about what the first attempt left.
                replace(patrol, started_at=workflow.now()),
                summary="Check each watch, the longest unseen first",
                start_to_close_timeout=2 * LONGEST_RUN,
                heartbeat_timeout=timedelta(seconds=8),
                retry_policy=RetryPolicy(maximum_attempts=3),
            )
        )
