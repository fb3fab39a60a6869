from datetime import timedelta

from temporalio import workflow

from workflows.draining import A_FEW_TRIES, Draining, persist

with workflow.unsafe.imports_passed_through():
    from activities.inbox import InboxActivities
    from domain import work
    from domain.work import Lane, Progress


@workflow.defn(name=work.INBOX_WORKFLOW)
class WebhookInboxWorkflow(Draining):
    """One lane of the inbox. It stays open, and applies pending rows whenever it is woken."""

    @workflow.run
    async def run(self, lane: Lane) -> int:
        return await self.drain(
            lambda: persist(self._apply_pending(lane)), lane, linger_seconds=None
        )

    async def _apply_pending(self, lane: Lane) -> Progress:
        return await workflow.execute_activity_method(
            InboxActivities.drain_lane,
            lane,
            summary="Apply pending webhooks",
            start_to_close_timeout=timedelta(minutes=15),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=A_FEW_TRIES,
        )
