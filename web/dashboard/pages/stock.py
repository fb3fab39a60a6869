"""Show monitors, their watches, and the restocks that they have detected."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fastapi import Request, Response

from db.database import Transaction
from db.monitoring import detections, monitors
from db.pagination import Listed
from db.reporting import listings, stock_reports
from domain.monitoring.restocks import Drop, Fate
from domain.monitors import Monitor, WatchView
from domain.reporting.reports import MonitorRevisit
from domain.reporting.status import is_overdue
from domain.values import DateOrTime, Key, OptionalName
from domain.work import names
from web.context import Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber
from web.dashboard.rendering import page_router, render

router = page_router()

_LATEST = 15


@dataclass(frozen=True, slots=True)
class Watched:
    watch: WatchView
    mean_gap_seconds: float | None
    overdue: bool


@router.get("/monitors/{key}")
async def monitor(key: Key, request: Request, sooner: Sooner, now: Now) -> Response:
    async with sooner.db.transaction() as tx:
        found = await monitors.get(tx, key)
        revisit, watched = await _watched(tx, found, now, now - sooner.checkup.grace)
        latest = await listings.of_detections(tx, 1, _LATEST, monitor=key)
        refusing = await detections.unheard(tx, now)
    return render(
        request,
        "monitor",
        monitor=found,
        stopped=names.monitor_schedule_id(key) in request.state.stopped,
        unheard=refusing.get(key),
        revisit=revisit,
        overdue=sum(each.overdue for each in watched),
        watches=Listed.of(watched, 1),
        detections=latest,
        credits=[sooner.sources[found.source].terms.credit],
    )


@router.get("/watches")
async def watch_list(
    request: Request,
    sooner: Sooner,
    now: Now,
    monitor: OptionalName = None,
    code: OptionalName = None,
    state: OrBlank[Literal["overdue", "available", "sold_out", "unknown"]] = None,
    page: PageNumber = 1,
) -> Response:
    watched = []
    async with sooner.db.transaction() as tx:
        for found in [await monitors.get(tx, monitor)] if monitor else await monitors.page(tx):
            watched += (await _watched(tx, found, now, now - sooner.checkup.grace))[1]
    wanted = [
        each
        for each in watched
        if code in (None, each.watch.code)
        and (each.overdue if state == "overdue" else state in (None, each.watch.state))
    ]
    listed = Listed.of(wanted, page)
    credited = {sooner.sources[each.watch.source].terms.credit for each in listed.items}
    return render(request, "watches", listed=listed, credits=sorted(credited))


@router.get("/restocks")
async def restock_list(
    request: Request,
    sooner: Sooner,
    monitor: OptionalName = None,
    code: OptionalName = None,
    fate: OrBlank[Fate | Drop | Literal["unannounced"]] = None,
    since: OrBlank[DateOrTime] = None,
    page: PageNumber = 1,
) -> Response:
    async with sooner.db.transaction() as tx:
        listed = await listings.of_detections(
            tx,
            page,
            since=since,
            unannounced=fate == "unannounced",
            monitor=monitor,
            code=code,
            fate=fate if isinstance(fate, Fate) else None,
            drop_reason=fate if isinstance(fate, Drop) else None,
        )
    credited = {sooner.sources[each.source].terms.credit for each in listed.items}
    return render(request, "restocks", listed=listed, drops=list(Drop), credits=sorted(credited))


async def _watched(
    tx: Transaction, monitor: Monitor, now: datetime, late_at: datetime
) -> tuple[MonitorRevisit | None, list[Watched]]:
    """Return the revisit (None if paused) and the watches, those in trouble or in stock first."""
    revisits, gaps = await stock_reports.revisits(tx, now, only=monitor)
    means = {each.code: each.mean_gap_seconds for each in gaps}
    late = {each.code for each in gaps if is_overdue(each, monitor.every_seconds, late_at)}
    watched = [
        Watched(watch, means.get(watch.code), watch.code in late)
        for watch in (await monitors.view(tx, monitor)).watches
    ]
    watched.sort(
        key=lambda w: (not (w.overdue or w.watch.last_error), w.watch.state != "available")
    )
    return next(iter(revisits), None), watched
