"""Show the overview, and the troubles that it has no room for."""

from collections import Counter
from typing import Literal

from fastapi import Request, Response

from db.limits import BULK
from db.outbox import feed
from db.pagination import Listed
from db.reporting import funnels, reports, shipment_reports, waits
from domain.reporting.diagnosing import diagnose
from domain.reporting.findings import Trouble, by_kind
from domain.values import LONG_AGO
from web.context import Now, Sooner
from web.dashboard import answers, chart
from web.dashboard.parameters import OrBlank, PageNumber
from web.dashboard.rendering import page_router, render

router = page_router()


@router.get("/")
async def overview(
    request: Request, sooner: Sooner, now: Now, last: Literal["10m", "1h", "24h", "7d"] = "24h"
) -> Response:
    window = chart.WINDOWS[last]
    since = window.start(now)
    await sooner.intake.report_counts()
    # With no worker running, nothing else would queue new events for the endpoints.
    await feed.sequence(sooner.db)
    async with sooner.db.transaction(BULK) as tx:
        status = await sooner.checkup.status(tx, now)
        points = await waits.over_time(tx, since, window.step, LONG_AGO)
        funnel = await funnels.report(tx, now, since=since)
        inbox = await reports.webhooks(tx, now, since=since)
        shipments = await shipment_reports.report(tx, now, since=since)
        tiers = await reports.tiers(tx, status.calls.stretched, sooner.polling, now, since)
    findings = diagnose(status, sooner.alerts)
    return render(
        request,
        "overview",
        state=status,
        late=answers.late(status, findings, sooner.alerts),
        dropped=answers.dropped(status, funnel, inbox),
        troubles=by_kind(findings),
        subjects={finding.subject for finding in findings},
        tiers=tiers,
        backlog_seconds=sooner.alerts.backlog_seconds,
        overdue=Counter((channel.platform, channel.tier) for channel in status.overdue),
        overdue_watches=Counter(watch.monitor for watch in status.overdue_watches()),
        windows=chart.WINDOWS,
        window=window,
        since=answers.in_query(since),
        chart=chart.draw(points, window, since),
        funnel=funnel,
        inbox=inbox,
        shipments=shipments,
    )


@router.get("/troubles")
async def troubles(
    request: Request, sooner: Sooner, now: Now, kind: OrBlank[Trouble] = None, page: PageNumber = 1
) -> Response:
    async with sooner.db.transaction(BULK) as tx:
        groups = by_kind(diagnose(await sooner.checkup.status(tx, now), sooner.alerts))
    wanted = [found for alike in groups for found in alike if kind in (None, found.kind)]
    kinds = dict.fromkeys([*(alike[0].kind for alike in groups), *filter(None, [kind])])
    return render(request, "troubles", listed=Listed.of(wanted, page), kinds=list(kinds))
