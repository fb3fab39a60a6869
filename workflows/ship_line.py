from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority

from workflows.draining import A_FEW_TRIES, Draining, persist

with workflow.unsafe.imports_passed_through():
    from activities.ship_line import ShipLineActivities
    from domain import work
    from domain.work import PlatformRef, Progress


@workflow.defn(name=work.SHIP_LINE_WORKFLOW)
class ShipLineWorkflow(Draining):
    """Lets an evening's orders of one platform in a few at a time, the nearest `ship_by` first."""

    @workflow.run
    async def run(self, of: PlatformRef) -> int:
        return await self.drain(lambda: persist(self._start_next(of)), of)

    async def _start_next(self, of: PlatformRef) -> Progress:
        return await workflow.execute_activity_method(
            ShipLineActivities.start_next_orders,
            of,
            summary="Start the orders that are next",
            priority=Priority(priority_key=work.HURRIED_PRIORITY),
            start_to_close_timeout=timedelta(minutes=5),
            heartbeat_timeout=timedelta(seconds=15),
            retry_policy=A_FEW_TRIES,
        )
