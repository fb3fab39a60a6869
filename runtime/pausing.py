"""Pause a worker that cannot reach PostgreSQL, since it would fail each task and hold others up."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import structlog
from temporalio.worker import Worker

from db import restoring
from db.database import Database
from domain.errors import SoonerError

log = structlog.get_logger()

# Longer than a restart of PostgreSQL usually takes.
PATIENCE_SECONDS = 6.0
_LOOK_EVERY_SECONDS = 0.5


async def work_while_reachable(db: Database, build: Callable[[], list[Worker]]) -> None:
    while True:
        # Check first, or a poll could skip the cancellation of an order whose import was lost.
        with suppress(SoonerError):
            await restoring.check(db)
        async with asyncio.TaskGroup() as tasks:
            for worker in (workers := build()):
                tasks.create_task(worker.run())
            while db.unreachable_seconds < PATIENCE_SECONDS:
                await asyncio.sleep(_LOOK_EVERY_SECONDS)
            log.error("worker.standing_aside", reason="PostgreSQL cannot be reached.")
            # Shut down, not cancel: a worker that is still starting would keep its queue claimed.
            await asyncio.gather(*(worker.shutdown() for worker in workers))
        await _until_reachable(db)
        log.info("worker.back_at_work")


async def _until_reachable(db: Database) -> None:
    while db.unreachable_seconds:
        await asyncio.sleep(_LOOK_EVERY_SECONDS)
        with suppress(SoonerError):
            async with db.session():
                pass
