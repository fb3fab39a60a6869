from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from workflows.draining import history_is_long

with workflow.unsafe.imports_passed_through():
    from activities.pruning import PruneActivities
    from domain.work import names

# What is left over waits for the next run.
MAX_BATCHES = 500


@workflow.defn(name=names.PRUNE_WORKFLOW)
class PruneWorkflow:
    """Delete rows that are past their retention, and return how many."""

    @workflow.run
    async def run(self, rows: int = 0, first_batch: int = 0) -> int:
        for batch in range(first_batch, MAX_BATCHES):
            if history_is_long():
                workflow.continue_as_new(args=[rows, batch])
            pruned = await workflow.execute_activity_method(
                PruneActivities.prune_batch,
                summary="Delete one batch from each table",
                start_to_close_timeout=timedelta(minutes=2),
                heartbeat_timeout=timedelta(seconds=15),
                retry_policy=RetryPolicy(maximum_attempts=3),
            )
            rows += pruned.rows
            workflow.set_current_details(f"Old rows deleted: {rows:,}.")
            if not pruned.more:
                break
        return rows
