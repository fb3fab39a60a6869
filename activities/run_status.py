"""Complete the run status that a step returns, and attach one to a step that fails."""

from dataclasses import replace
from typing import Any

from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from domain.work.run_status import RunStatus
from scheduling.labels import Labels


class StatusInterceptor(Interceptor):
    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:  # noqa: A002
        return _WithStatus(next, self._labels)


class _WithStatus(ActivityInboundInterceptor):
    def __init__(self, inner: ActivityInboundInterceptor, labels: Labels) -> None:
        super().__init__(inner)
        self._labels = labels

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:  # noqa: A002
        subject = next(iter(input.args), None)
        try:
            result = await super().execute_activity(input)
        except ApplicationError as error:
            status = next(iter(error.details), None) or RunStatus.failing(error.message)
            raise ApplicationError(
                error.message,
                await self._completed(status, subject),
                type=error.type,
                non_retryable=error.non_retryable,
                next_retry_delay=error.next_retry_delay,
            ) from None
        if status := getattr(result, "note", None):
            return replace(result, note=await self._completed(status, subject))
        return result

    async def _completed(self, status: RunStatus, subject: object) -> RunStatus:
        searchable = status.trouble is not None and await self._labels.are_searchable()
        return replace(status, link=self._labels.link(subject), searchable=searchable)
