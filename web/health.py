import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from fastapi import APIRouter, Response

from db import schema
from db.database import Database
from domain.errors import SoonerError
from domain.work import names
from scheduling import client, schedules
from web.context import Sooner

router = APIRouter(tags=["health"])

# Kubernetes gives a probe one second by default.
_TEMPORAL_SECONDS = 0.7


@router.get("/healthz")
async def alive() -> dict[str, bool]:
    """Confirm that the process is serving. This says nothing of the database or Temporal."""
    return {"alive": True}


@router.get(
    "/readyz", responses={503: {"description": "Some part is not ready.", "model": dict[str, bool]}}
)
async def ready(sooner: Sooner, response: Response) -> dict[str, bool]:
    """Answer 200 if this process can store webhooks, which it can without Temporal."""
    if sooner.stopping.is_set():
        response.status_code = 503
        return {"staying": False}
    of_temporal = {"temporal": client.is_up(sooner.temporal)}
    if sooner.awaited_schedules:
        of_temporal["schedules"] = schedules.all_exist(sooner.temporal, sooner.awaited_schedules)
        of_temporal["worker"] = client.has_worker(sooner.temporal, names.POLL_QUEUE)
    is_starting = bool(sooner.awaited_schedules) and not sooner.has_been_ready.is_set()
    seconds = None if is_starting else _TEMPORAL_SECONDS
    checks = {"database": _database_is_ready(sooner.db)}
    checks |= {name: _in_time(check, seconds) for name, check in of_temporal.items()}
    results = dict(zip(checks, await asyncio.gather(*checks.values()), strict=True))
    if all(results.values()):
        sooner.has_been_ready.set()
    elif is_starting or not results["database"]:
        response.status_code = 503
    return results


async def _in_time(check: Awaitable[bool], seconds: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return await check
    return False


async def _database_is_ready(db: Database) -> bool:
    with suppress(SoonerError, TimeoutError):
        async with asyncio.timeout(3), db.transaction() as tx:
            return await schema.is_current(tx)
    return False
