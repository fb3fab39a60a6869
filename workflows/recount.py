from datetime import timedelta

from temporalio import workflow

from workflows.draining import A_FEW_TRIES, Draining, persist

with workflow.unsafe.imports_passed_through():
    from activities.recounting import RecountActivities
    from domain import work
    from domain.work import InventoryRef, Progress


@workflow.defn(name=work.RECOUNT_WORKFLOW)
class RecountWorkflow(Draining):
    """Works out what each listing should show. It calls no platform, so none can hold it up."""

    @workflow.run
    async def run(self, of: InventoryRef) -> int:
        # Temporal begins a workflow's runs a second apart, which the next sell-out cannot spare.
        return await self.drain(lambda: persist(self._step(of)), of, linger_seconds=5)

    async def _step(self, of: InventoryRef) -> Progress:
        return await workflow.execute_activity_method(
            RecountActivities.recount,
            of,
            summary="Recount for what has changed",
            start_to_close_timeout=timedelta(minutes=15),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=A_FEW_TRIES,
        )
