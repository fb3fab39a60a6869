"""Define the Temporal schedules that should exist, and create, update and repair them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleDescription,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleState,
    ScheduleUpdate,
    ScheduleUpdateInput,
)
from temporalio.service import RPCError, RPCStatusCode

from domain import work
from domain.errors import SoonerError
from domain.polling.tiers import Polling, Tier
from domain.retention import Retention
from domain.values import schedule_interval
from domain.work import names
from domain.work.run_status import link_to
from scheduling import labels
from scheduling.client import PROBE_TIMEOUT, TEMPORAL_ERRORS

log = structlog.get_logger()

CHECK_EVERY = timedelta(minutes=1)
_LEAST_BETWEEN_CHECKS = timedelta(seconds=10)
_CHECK_TIMEOUT = timedelta(seconds=10)
# Distinguishes Sooner's own pause from an operator's, which Sooner must not lift.
_OUR_PAUSE = "Its mode in Sooner is paused."


@dataclass(frozen=True, kw_only=True)
class Recurring:
    id: str
    summary: str
    workflow: str
    args: Sequence[Any] = ()
    queue: str
    every: timedelta
    # How long after each whole interval it fires.
    offset: timedelta | None = None
    # Ticks are skipped while a run is open, so one that hung would silence its schedule.
    timeout: timedelta
    # A run that outlasts a tick is followed by the next at once.
    back_to_back: bool = False
    starts_at_once: bool = False
    paused: bool = False
    dashboard_url: str | None = None

    def schedule(self, state: ScheduleState | None = None) -> Schedule:
        if state is None or state.note == _OUR_PAUSE:
            state = ScheduleState()
        if self.paused and not state.paused:
            state = ScheduleState(paused=True, note=_OUR_PAUSE)
        overlap = (
            ScheduleOverlapPolicy.BUFFER_ONE if self.back_to_back else ScheduleOverlapPolicy.SKIP
        )
        page = labels.page_about(next(iter(self.args), None))
        return Schedule(
            action=ScheduleActionStartWorkflow(
                self.workflow,
                args=self.args,
                id=self.id,
                task_queue=self.queue,
                execution_timeout=self.timeout,
                static_summary=self.summary,
                static_details=link_to(self.dashboard_url and self.dashboard_url + page),
            ),
            spec=ScheduleSpec(intervals=[ScheduleIntervalSpec(self.every, self.offset)]),
            # Missed ticks need no replay: the next one finds whatever is overdue.
            policy=SchedulePolicy(overlap=overlap, catchup_window=timedelta(seconds=10)),
            state=state,
        )


def wanted(polling: Polling, retention: Retention) -> list[Recurring]:
    # Ticks and sweeps run on the inbox's queue, whose slots no slow platform can take.
    tiers = [
        Recurring(
            id=names.tier_schedule_id(tier),
            summary=f"Start the polls of {tier} channels that are due",
            workflow=names.TIER_WORKFLOW,
            args=[work.TierTick(tier)],
            queue=names.INBOX_QUEUE,
            every=polling.tick,
            timeout=names.LONGEST_TICK + timedelta(minutes=1),
            back_to_back=True,
        )
        for tier in Tier
    ]
    sweeps = [
        Recurring(
            id=subject.schedule_id,
            summary=summary,
            workflow=names.SWEEP_WORKFLOW,
            args=[work.Sweep(subject)],
            queue=names.INBOX_QUEUE,
            every=polling.tick,
            timeout=timedelta(minutes=5),
        )
        for subject, summary in (
            (work.Swept.INBOX, "Pick up webhooks whose wake-up was lost"),
            (work.Swept.RECONCILIATIONS, "Start the reconciliations that are due"),
            (work.Swept.THE_REST, "Pick up shipments and stock levels, and do the chores"),
            (work.Swept.MONITORS, "Pick up notifications, and blank old prices"),
        )
    ]
    prune = Recurring(
        id=names.PRUNE_SCHEDULE_ID,
        summary="Delete rows that are past their retention",
        workflow=names.PRUNE_WORKFLOW,
        queue=names.BATCH_QUEUE,
        every=schedule_interval(retention.prune_every_seconds),
        timeout=timedelta(minutes=30),
    )
    return [*tiers, *sweeps, prune]


async def sync(client: Client, jobs: Sequence[Recurring]) -> None:
    await asyncio.gather(*(_upsert(client, job) for job in jobs))


async def remove(client: Client, id_: str) -> None:
    try:
        await client.get_schedule_handle(id_).delete()
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise


async def all_exist(client: Client, jobs: Sequence[Recurring]) -> bool:
    with suppress(*TEMPORAL_ERRORS):
        return all(await asyncio.gather(*(describe(client, job, PROBE_TIMEOUT) for job in jobs)))
    return False


async def keep_alive(
    client: Client,
    fixed: Sequence[Recurring],
    stored: Callable[[], Awaitable[Sequence[Recurring]]],
    *,
    search_attributes: bool,
) -> None:
    """Keep repairing the schedules from outside Temporal, so losing its store costs a minute."""
    every = min(CHECK_EVERY, *(max(job.every, _LEAST_BETWEEN_CHECKS) for job in fixed))
    while True:
        try:
            if await repair(client, fixed, datetime.now(UTC)) and search_attributes:
                await labels.register(client)
            await repair(client, await stored(), datetime.now(UTC))
        except (*TEMPORAL_ERRORS, SoonerError) as error:
            log.warning("schedules.check_failed", error=type(error).__name__)
        await asyncio.sleep(every.total_seconds())


async def repair(client: Client, jobs: Sequence[Recurring], now: datetime) -> list[str]:
    """Recreate the schedules that are gone or have stopped firing, and return their ids.

    A working schedule is left as it is, or workers with different settings would fight over it.
    """
    repaired = []
    for job in jobs:
        found = await describe(client, job)
        if found and not _stalled(found, now):
            continue
        if found:
            await remove(client, job.id)
        await _create(client, job)
        log.warning("schedules.repaired", schedule=job.id, was="stalled" if found else "missing")
        repaired.append(job.id)
    return repaired


def _stalled(found: ScheduleDescription, now: datetime) -> bool:
    info, intervals = found.info, found.schedule.spec.intervals
    # An open run ends at its timeout at the latest.
    if found.schedule.state.paused or info.running_actions or not intervals:
        return False
    signs_of_life = [info.last_updated_at or info.created_at]
    signs_of_life += [action.started_at for action in info.recent_actions]
    return now - max(signs_of_life) > 2 * intervals[0].every + CHECK_EVERY


async def describe(
    client: Client, job: Recurring, timeout: timedelta = _CHECK_TIMEOUT
) -> ScheduleDescription | None:
    try:
        return await client.get_schedule_handle(job.id).describe(rpc_timeout=timeout)
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return None
        raise


async def _create(client: Client, job: Recurring) -> bool:
    try:
        await client.create_schedule(
            job.id, job.schedule(), trigger_immediately=job.starts_at_once and not job.paused
        )
    except ScheduleAlreadyRunningError:
        return False
    return True


async def _upsert(client: Client, job: Recurring) -> None:
    def keeping_state(current: ScheduleUpdateInput) -> ScheduleUpdate:
        # An update replaces the state too, which would undo an operator's pause.
        return ScheduleUpdate(job.schedule(current.description.schedule.state))

    if not await _create(client, job):
        await client.get_schedule_handle(job.id).update(keeping_state)
