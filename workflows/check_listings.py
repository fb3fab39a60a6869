from datetime import timedelta

from temporalio import workflow

from workflows.draining import A_FEW_TRIES, Draining
from workflows.telling import told

with workflow.unsafe.imports_passed_through():
    from activities.checking_listings import ListingActivities
    from domain import work
    from domain.work import ChannelRef, Progress


@workflow.defn(name=work.CHECK_LISTINGS_WORKFLOW)
class CheckListingsWorkflow(Draining):
    """Reads all of one channel's listings, to find new ones and those that were edited."""

    @workflow.run
    async def run(self, of: ChannelRef) -> int:
        return await self.drain(lambda: told(self._step(of)), of)

    async def _step(self, of: ChannelRef) -> Progress:
        return await workflow.execute_activity_method(
            ListingActivities.check_listings,
            of,
            summary="Read every listing",
            start_to_close_timeout=timedelta(hours=2),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=A_FEW_TRIES,
        )
