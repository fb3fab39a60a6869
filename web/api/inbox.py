from pydantic import Field

from db.limits import BULK
from db.pagination import Page, page_of
from db.shops import inbox
from domain.intake.inbox import InboxRow, InboxRowWithBody, Outcome, RowState
from domain.values import OptionalName, Record, RowId, Submitted
from web.access import api_router
from web.context import DEFAULT_LIMIT, Limit, NumberCursor, Sooner

router = api_router("inbox")


class Replay(Submitted):
    ids: list[RowId] | None = Field(None, max_length=10_000, description="Else every dead row.")
    shop: OptionalName = None


class Replayed(Record):
    replayed: int


@router.get("/inbox")
async def list_rows(
    sooner: Sooner,
    state: RowState | None = None,
    shop: OptionalName = None,
    outcome: Outcome | None = None,
    after: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[InboxRow]:
    """List the webhooks received, oldest first, and what became of each."""
    async with sooner.db.transaction() as tx:
        found = await inbox.page(
            tx, state=state, after=after, limit=limit + 1, shop=shop, outcome=outcome
        )
    return page_of([(row.id, row) for row in found], limit)


@router.get("/inbox/dead")
async def list_dead_rows(
    sooner: Sooner, shop: OptionalName = None, after: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[InboxRow]:
    """List the webhooks that could not be applied."""
    return await list_rows(sooner, RowState.DEAD, shop, None, after, limit)


@router.get("/inbox/{row_id}")
async def get_row(row_id: RowId, sooner: Sooner) -> InboxRowWithBody:
    """Get a webhook, with its body."""
    async with sooner.db.transaction() as tx:
        return await inbox.get(tx, row_id)


@router.post("/inbox/replay", status_code=202)
async def replay_rows(sooner: Sooner, which: Replay | None = None) -> Replayed:
    """Try rows again. One that has been overtaken since changes nothing."""
    which = which or Replay()
    async with sooner.db.transaction(BULK) as tx:
        lanes = await inbox.replay(tx, which.ids, which.shop)
    sooner.signals.wake_lanes(lanes)
    return Replayed(replayed=lanes.total())


@router.post("/inbox/{row_id}/replay", status_code=202)
async def replay_row(row_id: RowId, sooner: Sooner) -> Replayed:
    """Try one row again."""
    return await replay_rows(sooner, Replay(ids=[row_id]))


@router.post("/inbox/{row_id}/dismiss", status_code=204)
async def dismiss_row(row_id: RowId, sooner: Sooner) -> None:
    """Set a dead row to `ignored`, which ends its alert. It can still be replayed by its id."""
    async with sooner.db.transaction() as tx:
        await inbox.dismiss(tx, row_id)
