"""The pages that only read."""

from collections import Counter
from functools import partial
from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response

from db.connections import channels
from db.intake import inbox
from db.limits import BULK
from db.monitoring import detections, monitors
from db.outbox import deliveries, endpoints
from db.reporting import funnels, lookups, stock_reports, waits, why
from db.sales import order_rows
from db.shops import reconciliations
from domain.channels import State
from domain.deliveries import DeliveryState
from domain.diagnosing import diagnose
from domain.findings import by_kind
from domain.inbox import RowState, lane_of
from domain.values import Key, Name, OptionalName, page_of
from web.context import Now, NumberCursor, Sooner
from web.dashboard import chart, sessions
from web.dashboard.rendering import go_to, order_path, page_router, path, render

router = page_router(Depends(sessions.require))

_LATEST = 15
_ROWS = 100


@router.get("/")
async def overview(
    request: Request, sooner: Sooner, now: Now, last: Literal["1h", "24h", "7d"] = "24h"
) -> Response:
    window = chart.WINDOWS[last]
    since = window.start(now)
    await sooner.intake.report_counts()
    async with sooner.db.transaction(BULK) as tx:
        status = await sooner.checkup.status(tx, now)
        points = await waits.over_time(tx, since, window.step)
        funnel = await funnels.report(tx, now, since=now - window.length)
    findings = diagnose(status, sooner.alerts)
    return render(
        request,
        "overview",
        state=status,
        troubles=by_kind(findings),
        kinds=Counter(finding.kind for finding in findings),
        subjects={finding.subject for finding in findings},
        stalled_events=sum(
            endpoint.pending
            for endpoint in status.endpoints
            if (endpoint.oldest_pending_seconds or 0) > sooner.alerts.backlog_seconds
        ),
        overdue=Counter((channel.platform, channel.tier) for channel in status.overdue),
        overdue_watches=Counter(watch.monitor for watch in status.overdue_watches()),
        windows=chart.WINDOWS,
        window=window,
        chart=chart.draw(points, window, since),
        funnel=funnel,
    )


@router.get("/search")
async def search(request: Request, sooner: Sooner, now: Now, q: OptionalName = None) -> Response:
    if q is None:
        return go_to("/")
    async with sooner.db.transaction() as tx:
        found = await lookups.search(tx, q)
        places = [
            *(order_path(order.channel, order.platform_order_id) for order in found.orders),
            *(path("channels", channel.key) for channel in found.channels),
            *(path("monitors", key) for key in found.monitors),
            *(path("endpoints", key) for key in found.endpoints),
        ]
        # A part of a name may be an order's whole id, and then the channel is not what was meant.
        if len(places) == 1 and found.exact:
            return go_to(places[0])
        unseen = None if found.exact else await why.explain(tx, q, None, sooner.polling, now)
    return render(
        request,
        "search",
        found=found,
        orders=[order.view() for order in found.orders],
        channels=[
            channel.view(sooner.polling, now) for channel in found.channels[: lookups.MOST_CHANNELS]
        ],
        unseen=unseen,
    )


@router.get("/channels")
async def channel_list(
    request: Request,
    sooner: Sooner,
    now: Now,
    state: State | None = None,
    after: OptionalName = None,
) -> Response:
    async with sooner.db.transaction() as tx:
        found = await channels.page(tx, after=after or "", limit=_ROWS + 1, state=state)
    listed = page_of([(channel.key, channel.view(sooner.polling, now)) for channel in found], _ROWS)
    return render(request, "channels", listed=listed, state=state)


@router.get("/channels/{key}")
async def channel(key: Key, request: Request, sooner: Sooner, now: Now) -> Response:
    async with sooner.db.transaction() as tx:
        found = await channels.get(tx, key)
        shops_rows = partial(inbox.page, tx, limit=_LATEST, shop=found.inbox_shop)
        return render(
            request,
            "channel",
            channel=found.view(sooner.polling, now),
            lane=lane_of(found.inbox_shop),
            story=await why.tell_channel(tx, found, now),
            orders=[order.view() for order in await order_rows.latest(tx, key, _LATEST)],
            polls=await lookups.latest_polls(tx, key, _LATEST),
            reconciliation=await reconciliations.find(tx, key),
            rows=[
                *await shops_rows(state=RowState.DEAD),
                *await shops_rows(state=RowState.WAITING),
            ],
        )


@router.get("/channels/{key}/order")
async def order(
    key: Key, id_: Annotated[Name, Query(alias="id")], request: Request, sooner: Sooner, now: Now
) -> Response:
    async with sooner.db.transaction() as tx:
        return render(request, "order", told=await why.explain(tx, id_, key, sooner.polling, now))


@router.get("/monitors/{key}")
async def monitor(key: Key, request: Request, sooner: Sooner, now: Now) -> Response:
    async with sooner.db.transaction() as tx:
        found = await monitors.get(tx, key)
        view = await monitors.view(tx, found)
        revisits, gaps = await stock_reports.revisits(tx, now, only=found)
        latest = await detections.page(tx, limit=_LATEST, latest=True, monitor=key)
    watches = sorted(view.watches, key=lambda w: (not w.last_error, w.state != "available"))
    return render(
        request,
        "monitor",
        monitor=view,
        revisit=revisits[0] if revisits else None,
        watches=watches[: 2 * _ROWS],
        gaps={watch.code: watch.mean_gap_seconds for watch in gaps},
        detections=latest,
        credit=sooner.sources[found.source].terms.credit,
    )


@router.get("/inbox")
async def set_aside(
    request: Request, sooner: Sooner, state: RowState = RowState.DEAD, after: NumberCursor = 0
) -> Response:
    async with sooner.db.transaction() as tx:
        found = await inbox.page(tx, state=state, after=after, limit=_ROWS + 1)
    return render(request, "inbox", state=state, listed=page_of([(r.id, r) for r in found], _ROWS))


@router.get("/endpoints/{key}")
async def endpoint(key: Key, request: Request, sooner: Sooner, now: Now) -> Response:
    async with sooner.db.transaction() as tx:
        its = partial(deliveries.page, tx, limit=_ROWS, endpoint=key)
        return render(
            request,
            "endpoint",
            endpoint=await endpoints.standing(tx, await endpoints.get(tx, key), now),
            failed=await its(state=DeliveryState.FAILED),
            pending=await its(state=DeliveryState.PENDING),
        )
