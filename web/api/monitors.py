import asyncio
from typing import Annotated

import structlog
from pydantic import Field

from db.monitoring import detections, monitors
from db.pagination import Page, page_of
from domain.errors import DatabaseUnavailable, InvalidInput
from domain.monitoring.restocks import Detection, Fate
from domain.monitoring.screen import OfficialPrice, Screening, screen
from domain.monitors import MAX_TITLE_CHARACTERS, MonitorSpec, MonitorView, distinct
from domain.values import Key, Money, OptionalName, Text
from scheduling import patrol_schedules
from scheduling.client import TEMPORAL_ERRORS
from web.access import api_router
from web.context import DEFAULT_LIMIT, Backend, Limit, NumberCursor, Sooner

router = api_router("monitors")

_SCHEDULING_TIMEOUT_SECONDS = 3


class Listing(OfficialPrice):
    title: Annotated[Text, Field(max_length=MAX_TITLE_CHARACTERS)]
    price: Annotated[Money, Field(ge=0)] | None = None


@router.put("/monitors/{key}")
async def put_monitor(key: Key, spec: MonitorSpec, sooner: Sooner) -> MonitorView:
    """Create or change a monitor. What is left out keeps its stored value. Safe to repeat."""
    for place, url in enumerate(spec.notify or ()):
        if "://…" in url or not await sooner.notifier.accepts(url):
            raise InvalidInput("is not a whole URL that Apprise knows", field=f"notify.{place}")
    async with sooner.db.transaction() as tx:
        monitor = await monitors.put(tx, sooner.cipher, key, spec)
        source = sooner.sources[monitor.source]
        if source.why_off:
            raise InvalidInput(source.why_off, field="source")
        if spec.watches is not None:
            await monitors.put_watches(tx, key, distinct(spec.watches, source), replace=True)
        view = await monitors.view(tx, monitor)
    await _sync_schedule(sooner, key)
    return view


@router.get("/monitors/{key}")
async def get_monitor(key: Key, sooner: Sooner) -> MonitorView:
    """Get a monitor, with each watch's state."""
    async with sooner.db.transaction() as tx:
        return await monitors.view(tx, await monitors.get(tx, key))


@router.delete("/monitors/{key}", status_code=204)
async def delete_monitor(key: Key, sooner: Sooner) -> None:
    """Delete a monitor, its watches and its schedule. Its detections are kept."""
    async with sooner.db.transaction() as tx:
        await monitors.remove(tx, key)
    await _sync_schedule(sooner, key)


@router.get("/monitors")
async def list_monitors(
    sooner: Sooner, after: OptionalName = None, limit: Limit = DEFAULT_LIMIT
) -> Page[MonitorView]:
    """List monitors."""
    async with sooner.db.transaction() as tx:
        found = await monitors.page(tx, after=after or "", limit=limit + 1)
        return page_of([(m.key, await monitors.view(tx, m)) for m in found], limit)


@router.get("/detections")
async def list_detections(
    sooner: Sooner,
    code: OptionalName = None,
    monitor: OptionalName = None,
    fate: Fate | None = None,
    after: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Detection]:
    """List each time that a watch was found buyable, its verdict, and what became of the alert."""
    async with sooner.db.transaction() as tx:
        found = await detections.page(
            tx, after=after, limit=limit + 1, code=code, monitor=monitor, fate=fate
        )
    return page_of([(detection.id, detection) for detection in found], limit)


@router.post("/screen")
async def try_screen(listing: Listing, sooner: Sooner) -> Screening:
    """Get the price screen's verdict on a listing."""
    return screen(listing.title, listing.price, listing, sooner.thresholds)


async def _sync_schedule(sooner: Backend, key: str) -> None:
    """Update the monitor's schedule. If Temporal is down, a sweep does it once Temporal is back."""
    try:
        async with (
            monitors.scheduling(sooner.db, key) as monitor,
            asyncio.timeout(_SCHEDULING_TIMEOUT_SECONDS),
        ):
            await patrol_schedules.put(sooner.temporal, key, monitor)
    except (*TEMPORAL_ERRORS, DatabaseUnavailable) as error:
        structlog.get_logger().warning("monitor.not_scheduled", key=key, error=type(error).__name__)
