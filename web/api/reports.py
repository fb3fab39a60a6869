from typing import Annotated

from fastapi import Query

from db.limits import BULK
from db.reporting import funnels, inventory_reports, reports, shipment_reports, waits
from domain.reporting.reports import (
    CallsReport,
    DriftReport,
    FunnelReport,
    InboxReport,
    InventoryReport,
    RevisitReport,
    ShipmentsReport,
    WaitReport,
)
from domain.values import DateOrTime
from web.access import api_router
from web.context import Now, Sooner

router = api_router("reports")


@router.get("/reports/wait")
async def wait(
    sooner: Sooner, since: DateOrTime | None = None, split_at: DateOrTime | None = None
) -> WaitReport:
    """Report how long orders waited on their platform before they were found."""
    async with sooner.db.transaction(BULK) as tx:
        return await waits.report(tx, sooner.polling, since=since, split_at=split_at)


@router.get("/reports/revisit")
async def revisit(
    sooner: Sooner,
    now: Now,
    since: DateOrTime | None = None,
    limit: Annotated[int, Query(ge=1, le=1_000_000, description="Channels to give.")] = 5000,
) -> RevisitReport:
    """Report the measured gap between each channel's polls, and between each watch's sightings."""
    async with sooner.db.transaction(BULK) as tx:
        return await reports.revisit(
            tx, sooner.platforms, sooner.polling, now, since=since, limit=limit
        )


@router.get("/reports/calls")
async def calls(sooner: Sooner, now: Now) -> CallsReport:
    """Report the HTTP calls made in each platform's current quota day."""
    async with sooner.db.transaction(BULK) as tx:
        return await reports.calls(tx, sooner.platforms, sooner.sources, sooner.polling, now)


@router.get("/reports/inbox")
async def inbox(sooner: Sooner, now: Now, since: DateOrTime | None = None) -> InboxReport:
    """Report the webhooks not yet applied, and the outcomes, by default of the last 24 hours."""
    await sooner.intake.report_counts()
    async with sooner.db.transaction(BULK) as tx:
        return await reports.webhooks(tx, now, since=since)


@router.get("/reports/drift")
async def drift(sooner: Sooner) -> DriftReport:
    """Report what each shop's latest reconciliation had to repair."""
    async with sooner.db.transaction(BULK) as tx:
        return await reports.drift(tx)


@router.get("/reports/funnel")
async def funnel(sooner: Sooner, now: Now, since: DateOrTime | None = None) -> FunnelReport:
    """Report what became of restocks detected and orders seen, by default in the last 7 days."""
    async with sooner.db.transaction(BULK) as tx:
        return await funnels.report(tx, now, since=since)


@router.get("/reports/shipments")
async def shipments(sooner: Sooner, now: Now, since: DateOrTime | None = None) -> ShipmentsReport:
    """Report what became of the shipments, by default of the last 7 days."""
    async with sooner.db.transaction(BULK) as tx:
        return await shipment_reports.report(tx, now, since=since)


@router.get("/reports/inventory")
async def inventory(sooner: Sooner, now: Now, since: DateOrTime | None = None) -> InventoryReport:
    """Report the listings' states, and how long changes took, by default in the last 24 hours."""
    async with sooner.db.transaction(BULK) as tx:
        return await inventory_reports.report(tx, sooner.platforms, now, since=since)
