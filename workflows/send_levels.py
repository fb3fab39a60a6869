from datetime import timedelta

from temporalio import workflow

from workflows.draining import A_FEW_TRIES, Draining, persist

with workflow.unsafe.imports_passed_through():
    from activities.sending_levels import LevelActivities
    from domain import work
    from domain.work import InventoryRef, Progress


@workflow.defn(name=work.SEND_LEVELS_WORKFLOW)
class SendLevelsWorkflow(Draining):
    """One for all of a platform's shops, since they share its quota and sell-outs go first."""

    @workflow.run
    async def run(self, of: InventoryRef) -> int:
        # Temporal begins a workflow's runs a second apart, which the next sell-out cannot spare.
        return await self.drain(lambda: persist(self._step(of)), of, linger_seconds=5)

    async def _step(self, of: InventoryRef) -> Progress:
        return await workflow.execute_activity_method(
            LevelActivities.send_levels,
            of,
            summary="Send what differs",
            start_to_close_timeout=timedelta(hours=2),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=A_FEW_TRIES,
        )
