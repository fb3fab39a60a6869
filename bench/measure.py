"""Measuring a running Sooner: memory, processor time, Temporal's actions, and percentiles."""

import asyncio
import os
import platform
import statistics
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import psutil
from temporalio.api.enums.v1 import EventType

from cli.sandbox import Sandbox
from tests.rig.steer import temporal_of

PARTS = ("worker", "web", "temporal", "postgres")

# What Temporal Cloud bills for, as far as a history shows it. Heartbeats are billed too, and are
# not in a history, so a long activity costs more than is counted here.
_ACTIONS = (
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
    # A child's start counts twice.
    EventType.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
    EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED,
    EventType.EVENT_TYPE_TIMER_STARTED,
)


@dataclass
class Usage:
    peak_megabytes: dict[str, float] = field(default_factory=dict)
    cpu_seconds: dict[str, float] = field(default_factory=dict)

    @property
    def total_cpu_seconds(self) -> float:
        return sum(self.cpu_seconds.values())

    @property
    def largest_megabytes(self) -> float:
        return max(self.peak_megabytes.values())

    def each(self, items: int) -> str:
        """The processor time that each of so many items took, in each part."""
        parts = (f"{name} {1000 * self.cpu_seconds[name] / items:.2f}" for name in PARTS)
        return f"ms each: {', '.join(parts)}"

    def show(self) -> None:
        for name in self.cpu_seconds:
            memory, cpu = self.peak_megabytes[name], self.cpu_seconds[name]
            print(f"  {name:<9} peak {memory:4.0f} MB, {cpu:6.1f} s of processor time")


@asynccontextmanager
async def usage_of(running: Sandbox, sample_seconds: float = 1) -> AsyncIterator[Usage]:
    """Memory is each part's largest process, sampled. Processor time is that of them all."""
    processes = {name: found for name in PARTS if (found := running.home.process(name))}
    processes["up"] = psutil.Process(running.up.pid)
    usage, before = Usage(), {name: _cpu_seconds(name, p) for name, p in processes.items()}

    async def sample() -> None:
        while True:
            for name, process in processes.items():
                megabytes = max(_megabytes(p) for p in _family(name, process))
                usage.peak_megabytes[name] = max(usage.peak_megabytes.get(name, 0), megabytes)
            await asyncio.sleep(sample_seconds)

    sampling = asyncio.create_task(sample())
    try:
        yield usage
    finally:
        sampling.cancel()
    usage.cpu_seconds = {
        name: _cpu_seconds(name, p) - before[name] for name, p in processes.items()
    }


async def temporal_actions(running: Sandbox, since: datetime, *workflows: str) -> int:
    """The starts, signals, activities and timers since then: of these workflows, or of all."""
    until, client, total = datetime.now(UTC), await temporal_of(running), 0
    async for run in client.list_workflows():
        if (run.close_time or until) >= since and (not workflows or run.workflow_type in workflows):
            handle = client.get_workflow_handle(run.id, run_id=run.run_id)
            total += sum(
                event.event_type in _ACTIONS and since <= event.event_time.ToDatetime(UTC) < until
                for event in (await handle.fetch_history()).events
            )
    return total


def p95(seconds: Sequence[float]) -> float:
    return statistics.quantiles(seconds, n=20, method="inclusive")[18]


def spread(seconds: Sequence[float]) -> str:
    median = statistics.median(seconds)
    return f"median {median:.3f} s, p95 {p95(seconds):.3f} s, worst {max(seconds):.3f} s"


def median_rate(what: str, rates: Sequence[float]) -> float:
    median = statistics.median(rates)
    print(f"  {what}: {median:,.0f} a second ({min(rates):,.0f} to {max(rates):,.0f})")
    return median


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{os.cpu_count()} cores, {models[0] if models else platform.processor()}"


def _family(name: str, process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children()] if name == "postgres" else [process]


def _megabytes(process: psutil.Process) -> float:
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss / 1e6
    return 0


def _cpu_seconds(name: str, process: psutil.Process) -> float:
    seconds = 0.0
    for each in _family(name, process):
        # A child that has just ended is counted among its parent's times.
        with suppress(psutil.NoSuchProcess):
            seconds += sum(each.cpu_times()[:4])
    return seconds
