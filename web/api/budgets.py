import asyncio
from datetime import UTC, datetime

from fastapi import Request
from pydantic import Field

from db.quotas.budgets import Quotas
from db.quotas.rate_limiter import SharedRateLimiter
from domain.budgets import Priority
from domain.errors import NotFound, OverBudget
from domain.values import Name, Record, Submitted
from web.access import api_router
from web.context import Sooner

router = api_router("budgets")

# The caller makes its call some time after this route answers.
_TRAVEL_SECONDS = 0.1


class Asking(Submitted):
    job: Name
    priority: Priority = Priority.BATCH
    timeout_seconds: float = Field(300, gt=0, le=3600)


class Granted(Record):
    budget: str
    job: str
    granted_at: datetime


@router.post("/budgets/{name}/acquire", responses={429: {"description": "No slot is free."}})
async def acquire(name: Name, asking: Asking, request: Request, sooner: Sooner) -> Granted:
    """Wait for one call's rate-limit slot. Make the call as soon as this answers."""
    if gap := sooner.sources.limits.get(name):
        limiter = SharedRateLimiter(sooner.db, gap, asking.job, asking.priority)
        await _wait_for_slot(limiter, request, asking.timeout_seconds)
        await limiter.hold_off(gap.gap_seconds + min(_TRAVEL_SECONDS, gap.gap_seconds / 5))
    else:
        quotas = {lim.budget: p.limits for p in sooner.platforms.values() for lim in p.limits}
        if name not in quotas:
            known = ", ".join([*quotas, *sooner.sources.limits])
            raise NotFound(f"There is no budget {name!r}. There are: {known}.")
        hurried = asking.priority is Priority.URGENT
        await Quotas(sooner.db, quotas[name], asking.job, hurried).spend(name)
    return Granted(budget=name, job=asking.job, granted_at=datetime.now(UTC))


async def _wait_for_slot(limiter: SharedRateLimiter, request: Request, timeout: float) -> None:
    """Wait for a slot. A caller who hangs up leaves the queue, or its slot would be wasted."""
    taking, hung_up = asyncio.create_task(limiter.take()), asyncio.ensure_future(request.receive())
    try:
        done, _ = await asyncio.wait(
            [taking, hung_up], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        taking.cancel()
        hung_up.cancel()
        await asyncio.wait([taking])
    if taking not in done:
        raise OverBudget(f"No rate-limit slot came within {timeout:g} s.")
    taking.result()
