"""Connect to Temporal, as its own TEMPORAL_* variables say."""

import asyncio
import logging
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

import structlog
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.contrib.pydantic import PydanticPayloadConverter
from temporalio.converter import CompositePayloadConverter, DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.runtime import (
    LogForwardingConfig,
    LoggingConfig,
    PrometheusConfig,
    Runtime,
    TelemetryConfig,
    TelemetryFilter,
)
from temporalio.service import RPCError, RPCStatusCode

# What the SDK raises when the server cannot be reached. A lazy connection raises RuntimeError.
TEMPORAL_ERRORS = (RPCError, RuntimeError, TimeoutError)
PROBE_TIMEOUT = timedelta(seconds=2)
_REFUSALS = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)

_CONVERTERS = PydanticPayloadConverter().converters.values()


class _SharedConverter(CompositePayloadConverter):
    """The SDK makes a converter for each run. This one reuses pydantic's costly validators."""

    def __init__(self) -> None:
        super().__init__(*_CONVERTERS)


DATA_CONVERTER = DataConverter(payload_converter_class=_SharedConverter)


async def connect(address: str, *, lazy: bool = True, metrics_at: str | None = None) -> Client:
    """Connect, by default only at first use, so that a process can start without Temporal."""
    config = ClientConfig.load_client_connect_config()
    config["target_host"] = address
    return await Client.connect(
        **config, data_converter=DATA_CONVERTER, runtime=_runtime(metrics_at), lazy=lazy
    )


async def connect_when_up(address: str, *, metrics_at: str | None = None) -> Client:
    """Retry until Temporal answers, since a worker cannot use a lazy connection."""
    while True:
        try:
            return await connect(address, lazy=False, metrics_at=metrics_at)
        except TEMPORAL_ERRORS as error:
            event = "temporal.refused" if is_refusal(error) else "temporal.unreachable"
            structlog.get_logger().warning(event, address=address)
        await asyncio.sleep(1)


@cache
def _runtime(metrics_at: str | None) -> Runtime:
    """Build a runtime that forwards the SDK core's logs, which would otherwise be unstructured."""
    forwarded = LoggingConfig(
        filter=TelemetryFilter(core_level="ERROR", other_level="ERROR"),
        forwarding=LogForwardingConfig(logging.getLogger("temporalio.core")),
    )
    if metrics_at:
        served = PrometheusConfig(
            metrics_at, counters_total_suffix=True, unit_suffix=True, durations_as_seconds=True
        )
        try:
            return Runtime(telemetry=TelemetryConfig(logging=forwarded, metrics=served))
        except (ValueError, RuntimeError):
            # A port that is taken must not stop the orders.
            structlog.get_logger().error("worker.no_metrics", cannot_listen_on=metrics_at)
    return Runtime(telemetry=TelemetryConfig(logging=forwarded))


def is_refusal(error: Exception) -> bool:
    """Return whether Temporal has answered, and refused the key."""
    if isinstance(error, RPCError):
        return error.status in _REFUSALS
    # While connecting, the SDK has the status only in its message.
    return bool(re.search("Unauthenticated|PermissionDenied", str(error)))


async def describe_namespace(client: Client) -> None:
    """Make the cheapest call that a namespace's own API key may make. The health check is not."""
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await client.workflow_service.describe_namespace(request, timeout=PROBE_TIMEOUT)


async def is_up(client: Client) -> bool:
    with suppress(*TEMPORAL_ERRORS):
        await describe_namespace(client)
        return True
    return False


async def has_worker(client: Client, queue: str) -> bool:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    with suppress(*TEMPORAL_ERRORS):
        reply = await client.workflow_service.describe_task_queue(request, timeout=PROBE_TIMEOUT)
        # A dead worker stays listed for minutes. A live one polls again every minute.
        lately = datetime.now(UTC) - timedelta(seconds=90)
        return any(poller.last_access_time.ToDatetime(UTC) > lately for poller in reply.pollers)
    return False
