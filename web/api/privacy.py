from db.lifecycle import privacy
from db.limits import BULK
from db.pagination import Page, page_of
from domain.sales.privacy import Export, PrivacyRequestView
from domain.values import RowId
from web.access import api_router
from web.context import DEFAULT_LIMIT, Limit, NumberCursor, Sooner

router = api_router("privacy")


@router.get("/privacy/requests")
async def list_requests(
    sooner: Sooner, after: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[PrivacyRequestView]:
    """List the erasures that were carried out, and the requests for a buyer's data."""
    async with sooner.db.transaction(BULK) as tx:
        found = await privacy.page(tx, after=after, limit=limit + 1)
    return page_of([(request.id, request) for request in found], limit)


@router.get("/privacy/requests/{request_id}/export")
async def export(request_id: RowId, sooner: Sooner) -> Export:
    """Export all that Sooner holds about the buyer who asked, for you to send to the merchant."""
    async with sooner.db.transaction(BULK) as tx:
        return await privacy.export(tx, request_id)
