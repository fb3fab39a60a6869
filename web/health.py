import asyncio
from contextlib import suppress

from fastapi import APIRouter, Response

from db import schema
from db.database import Database
from domain.errors import SoonerError
from domain.work import names
from scheduling import client, schedules
from web.context import Sooner

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, bool]:
    """Confirm that the process is serving. This says nothing of the database or Temporal."""
    return {"alive": True}


@router.get(
    "/readyz", responses={503: {"description": "Some part is not ready.", "model": dict[str, bool]}}
)
async def ready(sooner: Sooner, response: Response) -> dict[str, bool]:
    if sooner.stopping.is_set():
        response.status_code = 503
        return {"staying": False}
    checks = {"database": _database_is_ready(sooner.db), "temporal": client.is_up(sooner.temporal)}
    if sooner.awaited_schedules:
        checks["schedules"] = schedules.all_exist(sooner.temporal, sooner.awaited_schedules)
        checks["worker"] = client.has_worker(sooner.temporal, names.POLL_QUEUE)
    results = dict(zip(checks, await asyncio.gather(*checks.values()), strict=True))
    if not all(results.values()):
        response.status_code = 503
    return results


async def _database_is_ready(db: Database) -> bool:
    with suppress(SoonerError, TimeoutError):
        async with asyncio.timeout(3), db.transaction() as tx:
            return await schema.is_current(tx)
    return False
