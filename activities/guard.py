"""Give every activity heartbeats, and errors that are safe to store in a workflow's history."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from domain.errors import SoonerError
from network import progress

log = structlog.get_logger()

# Beyond the time limit of its latest step, an activity gets this long to begin the next.
SLACK_SECONDS = 60.0


class ActivityGuard(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:  # noqa: A002
        return _Guarded(next)


class _Guarded(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:  # noqa: A002
        info = activity.info()
        try:
            async with while_progressing():
                return await super().execute_activity(input)
        except ApplicationError:
            raise
        except SoonerError as error:
            log.warning("activity.failed", workflow_id=info.workflow_id, reason=str(error))
            raise ApplicationError(str(error), type=type(error).__name__) from None
        except Exception as error:
            # A library's message can quote a row or a payload, and a history cannot be erased.
            log.exception("activity.crashed", workflow_id=info.workflow_id)
            raise ApplicationError("See the worker's log.", type=type(error).__name__) from None


class Stalled(SoonerError):
    pass


@asynccontextmanager
async def while_progressing() -> AsyncIterator[None]:
    """Send heartbeats while the block makes progress, and raise Stalled once it does not."""
    due = time.monotonic()

    def expect(seconds: float) -> None:
        nonlocal due
        due = max(due, time.monotonic() + seconds)

    async def beat() -> None:
        # Sleeping first means that a quick activity sends no heartbeat.
        while timeout := activity.info().heartbeat_timeout:
            await asyncio.sleep(timeout.total_seconds() / 4)
            if time.monotonic() > due + SLACK_SECONDS:
                return patience.reschedule(0)
            activity.heartbeat()
        return None

    progress.listener.set(expect)
    beating = asyncio.create_task(beat())
    try:
        async with asyncio.timeout(None) as patience:
            yield
    except TimeoutError:
        if patience.expired():
            raise Stalled("It had stopped making progress, and was ended.") from None
        raise
    finally:
        beating.cancel()
