from contextlib import suppress

from fastapi import Request, Response

from db.outbox import deliveries
from domain.errors import Conflict, NotFound
from domain.intake.inbox import RowState
from domain.outbox.deliveries import DeliveryState
from domain.roles import Role
from domain.shipping.records import OrderKey
from domain.values import Key, OptionalName, RowId
from web.api import endpoints, inbox, untaken
from web.context import Now, Sooner
from web.dashboard.actions.routers import for_operators
from web.dashboard.notices import Notice
from web.dashboard.parameters import filters_of
from web.dashboard.rendering import go_back
from web.dashboard.sessions import Form

_MOST_REPLAYED = 10_000


@for_operators.post("/inbox/replay")
async def replay_dead_rows(form: Form, sooner: Sooner) -> Response:
    return _after_replaying(form, await inbox.replay_rows(sooner))


@for_operators.post("/inbox/{row_id}/replay")
async def replay_row(row_id: RowId, form: Form, sooner: Sooner) -> Response:
    with suppress(Conflict):
        return _after_replaying(form, await inbox.replay_row(row_id, sooner))
    return go_back(form, Notice.DONE_ALREADY)


@for_operators.post("/inbox/{row_id}/dismiss")
async def dismiss_row(row_id: RowId, form: Form, sooner: Sooner) -> Response:
    try:
        await inbox.dismiss_row(row_id, sooner)
    except Conflict:
        if (await inbox.get_row(row_id, sooner)).state is not RowState.IGNORED:
            raise
    return go_back(form, Notice.ROW_DISMISSED)


@for_operators.post("/endpoints/{key}/replay")
async def replay_deliveries(
    key: Key, request: Request, form: Form, sooner: Sooner, now: Now, subject: OptionalName = None
) -> Response:
    """Replay everything, or only the given-up events that the page's filter shows."""
    if subject is None:
        await endpoints.replay_deliveries(key, sooner, now)
        return go_back(form, Notice.REPLAY)
    async with sooner.db.transaction() as tx:
        its = {"endpoint": key, "key": await filters_of(request, tx).subjects(subject, key)}
        shown = await deliveries.page(
            tx, state=DeliveryState.FAILED, after=0, limit=_MOST_REPLAYED, **its
        )
    which = endpoints.ReplayEvents(ids=[delivery.id for delivery in shown])
    return _after_replaying(form, await endpoints.replay_deliveries(key, sooner, now, which))


@for_operators.post("/endpoints/{key}/deliveries/{event_id}/replay")
async def replay_delivery(
    key: Key, event_id: RowId, form: Form, sooner: Sooner, now: Now
) -> Response:
    try:
        await endpoints.replay_deliveries(key, sooner, now, endpoints.ReplayEvents(ids=[event_id]))
    except NotFound:
        await endpoints.get_endpoint(key, sooner, now, Role.OPERATOR)
        return go_back(form, Notice.DONE_ALREADY)
    return go_back(form, Notice.REPLAY)


@for_operators.post("/endpoints/{key}/deliveries/{event_id}/dismiss")
async def dismiss_delivery(
    key: Key, event_id: RowId, form: Form, sooner: Sooner, now: Now
) -> Response:
    try:
        await endpoints.dismiss_delivery(key, event_id, sooner, now)
    except NotFound:
        async with sooner.db.transaction() as tx:
            its = {"endpoint": key, "position": event_id}
            if not await deliveries.page(
                tx, state=DeliveryState.DISMISSED, after=0, limit=1, **its
            ):
                raise
    return go_back(form, Notice.EVENT_DISMISSED)


@for_operators.post("/untaken/send")
async def send_untaken(
    form: Form, sooner: Sooner, now: Now, order: OrderKey | None = None
) -> Response:
    with suppress(Conflict):
        which = untaken.Which(orders=[order] if order else None)
        if (await untaken.send_untaken(sooner, now, which)).orders:
            return go_back(form, Notice.ORDERS_SENT)
    return go_back(form, Notice.NO_ORDER_SENT)


@for_operators.post("/untaken/dismiss")
async def dismiss_untaken(
    form: Form, sooner: Sooner, now: Now, order: OrderKey | None = None
) -> Response:
    await untaken.dismiss_untaken(sooner, now, untaken.Which(orders=[order]) if order else None)
    return go_back(form, Notice.ORDERS_DISMISSED)


def _after_replaying(form: Form, done: inbox.Replayed) -> Response:
    return go_back(form, Notice.REPLAY if done.replayed else Notice.DONE_ALREADY)
