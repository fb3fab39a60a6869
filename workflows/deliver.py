from datetime import timedelta

from temporalio import workflow

from workflows.draining import A_FEW_TRIES, Draining, persist

with workflow.unsafe.imports_passed_through():
    from activities.delivering import DeliverActivities
    from domain import work
    from domain.work import EndpointRef, Progress


@workflow.defn(name=work.DELIVER_WORKFLOW)
class DeliverWorkflow(Draining):
    """One endpoint's sender, so that a slow or dead endpoint delays no other."""

    @workflow.run
    async def run(self, to: EndpointRef) -> int:
        # Temporal begins a workflow's runs a second apart, which the next event cannot spare.
        return await self.drain(lambda: persist(self._send(to)), to, linger_seconds=5)

    async def _send(self, to: EndpointRef) -> Progress:
        return await workflow.execute_activity_method(
            DeliverActivities.deliver,
            to,
            summary="Send what is due",
            start_to_close_timeout=timedelta(minutes=10),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=A_FEW_TRIES,
        )
