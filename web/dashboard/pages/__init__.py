"""These pages only read. There is a module for each subject."""

from fastapi import Depends, Request

from web.context import Now, Sooner
from web.dashboard import sessions
from web.dashboard.pages import (
    channels,
    deliveries,
    finding,
    front,
    inbox,
    inventory,
    matching,
    orders,
    shipments,
    stock,
)
from web.dashboard.rendering import page_router


async def _find_stoppages(request: Request, sooner: Sooner, now: Now) -> None:
    """Find stopped schedules for every page, since without a worker stale data can look well."""
    async with sooner.db.transaction() as tx:
        request.state.stopped = await sooner.checkup.stopped_schedules(tx, now)


SUBJECTS = (
    front,
    finding,
    orders,
    shipments,
    inventory,
    matching,
    channels,
    stock,
    inbox,
    deliveries,
)
router = page_router(Depends(sessions.require), Depends(_find_stoppages))
for _subject in SUBJECTS:
    router.include_router(_subject.router)
