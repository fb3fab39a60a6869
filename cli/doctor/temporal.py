"""Check Temporal: the connection, the schedules and the workers."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from domain.reporting.findings import Finding, Trouble, fault, warning
from domain.values import duration
from domain.work import names, run_status
from scheduling import client, labels, schedules
from scheduling.schedules import Recurring

_SYNC = "Run `sooner schedules sync`, with the settings that the workers have."


async def of_connection(temporal: Client, address: str) -> Finding | None:
    try:
        await client.describe_namespace(temporal)
    except client.TEMPORAL_ERRORS as error:
        if client.is_refusal(error):
            problem = f"It refused the key for the namespace {temporal.namespace}."
            remedy = "Correct TEMPORAL_API_KEY and TEMPORAL_NAMESPACE."
        elif isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND:
            problem = f"It has no namespace {temporal.namespace}."
            remedy = "Create it, or correct TEMPORAL_NAMESPACE."
        else:
            problem = f"It does not answer at {address}."
            remedy = "Start it, or correct TEMPORAL_ADDRESS and the TEMPORAL_TLS settings."
        return fault(Trouble.SETUP, "Temporal", problem, remedy)
    return None


async def of_schedules(temporal: Client, jobs: Sequence[Recurring]) -> AsyncIterator[Finding]:
    for job in jobs:
        subject, found = f"schedule {job.id}", await schedules.describe(temporal, job)
        if found is None:
            yield fault(Trouble.SETUP, subject, "It does not exist.", _SYNC)
        elif found.schedule.state.paused and not job.paused:
            remedy = "Unpause it in Temporal's UI, once the reason has passed."
            yield warning(Trouble.SETUP, subject, "It is paused.", remedy)
        elif [interval.every for interval in found.schedule.spec.intervals] != [job.every]:
            problem = f"It does not fire every {duration(job.every.total_seconds())}, as set."
            yield warning(Trouble.SETUP, subject, problem, _SYNC)


async def of_workers(temporal: Client) -> Finding | None:
    served = await asyncio.gather(*(client.has_worker(temporal, queue) for queue in names.QUEUES))
    if idle := [
        queue for queue, is_served in zip(names.QUEUES, served, strict=True) if not is_served
    ]:
        return fault(
            Trouble.SETUP,
            "workers",
            f"None is serving {', '.join(idle)}.",
            "Run `sooner worker`, with the same TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE.",
        )
    return None


async def of_search_attributes(temporal: Client) -> Finding | None:
    if await labels.are_registered(temporal):
        return None
    each = " ".join(f"--name {name} --type Keyword" for name in run_status.ATTRIBUTES)
    in_cloud = " ".join(f"--search-attribute {name}=Keyword" for name in run_status.ATTRIBUTES)
    return warning(
        Trouble.SETUP,
        "search attributes",
        "They are not registered, so Temporal's UI cannot find a customer's runs.",
        f"Run `sooner schedules sync`. If that may not add them, have Temporal's operator run "
        f"`temporal operator search-attribute create --namespace {temporal.namespace} {each}`. "
        "On Temporal Cloud, add them on the namespace's page, or run "
        f"`tcld namespace search-attributes add --namespace {temporal.namespace} {in_cloud}`. "
        "TEMPORAL_SEARCH_ATTRIBUTES=false does without.",
    )
