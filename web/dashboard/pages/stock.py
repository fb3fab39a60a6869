"""Show monitors, their watches, and the restocks that they have detected."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fastapi import Request, Response

from db.database import Transaction
from db.monitoring import detections, monitors
from db.pagination import Listed
from db.reporting import listings, stock_reports
from domain.connections.channels import Mode
from domain.monitoring.restocks import Drop, Fate
from domain.monitors import Monitor, WatchView
from domain.reporting.reports import MonitorRevisit
from domain.reporting.status import is_overdue
from domain.values import DateOrTime, Key, OptionalName
from domain.work import names
from web.context import Backend, Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber, filters_of
from web.dashboard.rendering import page_router, render

router = page_router()

_LATEST = 15
_MONITORS_A_PAGE = 25
_UNANNOUNCED_BY: dict[str | None, Sequence[Drop]] = {
    "unannounced": list(Drop),
    "refused": [Drop.UNDELIVERABLE],
}


@dataclass(frozen=True, slots=True)
class Watched:
    watch: WatchView
    mean_gap_seconds: float | None
    overdue: bool
    # It would be overdue, but for the grace that keeps a restart from raising an alert.
    is_late: bool


@dataclass(frozen=True, slots=True)
class MonitorState:
    monitor: Monitor
    revisit: MonitorRevisit | None
    watches: list[Watched]
    is_stopped: bool
    # The error of a target, if none of them took its latest notification.
    unheard: str | None

    @property
    def overdue(self) -> int:
        return sum(each.overdue for each in self.watches)

    @property
    def tag(self) -> tuple[str, str]:
        """Return a word for its state, and that word's tone. Only a healthy live one is green."""
        monitor = self.monitor
        states = (
            (self.is_stopped, "stopped", "bad"),
            (self.overdue, "overdue", "bad"),
            (self.revisit and monitor.last_error, "failing", "bad"),
            (self.unheard, "reaching nobody", "bad"),
            (monitor.mode is not Mode.LIVE, monitor.mode, "warn"),
            (any(each.is_late for each in self.watches), "late", "warn"),
            (not monitor.targets, "notifies nobody", "warn"),
            (not any(each.watch.last_seen_at for each in self.watches), "nothing seen yet", "warn"),
        )
        return next(((word, tone) for holds, word, tone in states if holds), ("live", "good"))


@router.get("/monitors")
async def monitor_list(
    request: Request, sooner: Sooner, now: Now, page: PageNumber = 1
) -> Response:
    async with sooner.db.transaction() as tx:
        listed = Listed.of(await monitors.page(tx), page, _MONITORS_A_PAGE)
        states = await _states(tx, listed.items, request, sooner, now)
    return render(request, "monitors", listed=listed.holding(states))


@router.get("/monitors/{key}")
async def monitor(key: Key, request: Request, sooner: Sooner, now: Now) -> Response:
    async with sooner.db.transaction() as tx:
        [state] = await _states(tx, [await monitors.get(tx, key)], request, sooner, now)
        latest = await listings.of_detections(tx, 1, _LATEST, monitor=key)
    return render(
        request,
        "monitor",
        state=state,
        watches=Listed.of(state.watches, 1),
        detections=latest,
        credits=[sooner.sources[state.monitor.source].terms.credit],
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
        typed = filters_of(request, tx)
        keys, codes = await typed.monitors(monitor), await typed.codes(code)
        for found in await monitors.page(tx):
            if keys is None or found.key in keys:
                watched += (await _watched(tx, found, now, now - sooner.checkup.grace))[1]
    wanted = [
        each
        for each in watched
        if (codes is None or each.watch.code in codes)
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
    fate: OrBlank[Fate | Drop | Literal["unannounced", "refused"]] = None,
    since: OrBlank[DateOrTime] = None,
    page: PageNumber = 1,
) -> Response:
    async with sooner.db.transaction() as tx:
        typed = filters_of(request, tx)
        listed = await listings.of_detections(
            tx,
            page,
            since=since,
            unannounced_by=_UNANNOUNCED_BY.get(fate, ()),
            monitor=await typed.monitors(monitor),
            code=await typed.codes(code),
            fate=fate if isinstance(fate, Fate) else None,
            drop_reason=fate if isinstance(fate, Drop) else None,
        )
    credited = {sooner.sources[each.source].terms.credit for each in listed.items}
    return render(request, "restocks", listed=listed, drops=list(Drop), credits=sorted(credited))


async def _states(
    tx: Transaction, some: Sequence[Monitor], request: Request, sooner: Backend, now: datetime
) -> list[MonitorState]:
    refusing = await detections.unheard(tx, now)
    return [
        MonitorState(
            each,
            *await _watched(tx, each, now, now - sooner.checkup.grace),
            is_stopped=names.monitor_schedule_id(each.key) in request.state.stopped,
            unheard=refusing.get(each.key),
        )
        for each in some
    ]


async def _watched(
    tx: Transaction, monitor: Monitor, now: datetime, late_at: datetime
) -> tuple[MonitorRevisit | None, list[Watched]]:
    """Return the revisit (None if paused) and the watches, those in trouble or in stock first."""
    revisits, gaps = await stock_reports.revisits(tx, now, only=monitor)
    means = {each.code: each.mean_gap_seconds for each in gaps}
    overdue, late = (
        {each.code for each in gaps if is_overdue(each, monitor.every_seconds, at)}
        for at in (late_at, now)
    )
    watched = [
        Watched(watch, means.get(watch.code), watch.code in overdue, watch.code in late)
        for watch in (await monitors.view(tx, monitor)).watches
    ]
    watched.sort(
        key=lambda w: (not (w.overdue or w.watch.last_error), w.watch.state != "available")
    )
    return next(iter(revisits), None), watched
