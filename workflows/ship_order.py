from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError

from workflows.draining import history_is_long
from workflows.run_status import with_status

with workflow.unsafe.imports_passed_through():
    from activities.shipping import ShipActivities
    from domain.work import Next, OrderRef, ShipStep, names

_CALL_TIMEOUT = timedelta(minutes=10)
_HEARTBEAT_TIMEOUT = timedelta(seconds=15)
# These retries are for Sooner's own faults: a platform's failure is returned as a step. After
# them the run fails, its shipments are still due, and a sweep starts another.
_A_FEW_TRIES = RetryPolicy(maximum_attempts=5)


@workflow.defn(name=names.SHIP_WORKFLOW)
class ShipOrderWorkflow:
    """Report an order's parcels to the platform, once each. The id makes this the only writer."""

    @workflow.init
    def __init__(self, order: OrderRef) -> None:
        self._order = order
        self._changed = False
        self._failing = False

    @workflow.signal(name=names.WAKE_SIGNAL)
    def shipments_changed(self) -> None:
        self._changed = True

    @workflow.run
    async def run(self, order: OrderRef) -> None:
        while True:
            step = await with_status(self._read_and_write())
            if step.next is Next.WRITE:
                step = await with_status(self._write_apart(step))
            if step.next in (Next.CONFIRM, Next.FAIL):
                step = await with_status(self._record_ending(step))
            if step.next is Next.WAIT:
                await self._wait(step)
            elif not self._changed:
                return
            if history_is_long():
                workflow.continue_as_new(order)

    async def _read_and_write(self) -> ShipStep:
        # Cleared before the database is read, so that a change which comes meanwhile is not lost.
        self._changed = False
        workflow.set_current_details("Reading the order at the platform, and reporting to it.")
        return await workflow.execute_activity_method(
            ShipActivities.read_and_write,
            self._order,
            summary="Read the order, and report to it",
            task_queue=self._queue,
            priority=Priority(priority_key=self._order.priority(workflow.now())),
            start_to_close_timeout=_CALL_TIMEOUT,
            heartbeat_timeout=_HEARTBEAT_TIMEOUT,
            retry_policy=_A_FEW_TRIES,
        )

    async def _write_apart(self, step: ShipStep) -> ShipStep:
        """Replay a run of version 0.2.0, which wrote in a step of its own."""
        try:
            return await workflow.execute_activity_method(
                ShipActivities.write_to_platform, step, start_to_close_timeout=_CALL_TIMEOUT
            )
        except ActivityError:
            await workflow.sleep(step.wait_seconds)
            return ShipStep(step.order, Next.WAIT)

    async def _record_ending(self, step: ShipStep) -> ShipStep:
        self._changed = False
        # Local, since it is one short transaction, which need not queue behind calls to platforms.
        return await workflow.execute_local_activity_method(
            ShipActivities.record_ending,
            step,
            summary=f"Failed: {step.reason}" if step.reason else "Confirmed",
            start_to_close_timeout=timedelta(minutes=1),
            retry_policy=_A_FEW_TRIES,
        )

    async def _wait(self, step: ShipStep) -> None:
        """Wait out a hold, a spent quota or an outage, or until a shipment changes."""
        self._failing = step.failing
        if step.wait_seconds:
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._changed,
                    timeout=step.wait_seconds,
                    timeout_summary=f"Wait: {step.reason}",
                )

    @property
    def _queue(self) -> str:
        return names.platform_queue(names.SHIP_QUEUE, self._order.platform, failing=self._failing)
