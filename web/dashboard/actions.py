"""Handle signing in and out, and the buttons. Each button does just what its API route does.

A double click sends one twice, so finding that it has been done already is no failure.
"""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response

from db.connections import channels as channel_rows
from db.outbox import deliveries
from db.reporting import shipment_reports
from domain.connections.access import Permission
from domain.connections.consents import ConsentRequest
from domain.errors import Conflict, NotFound, ShipmentRefused
from domain.intake.inbox import RowState
from domain.outbox.deliveries import DeliveryState
from domain.roles import Role
from domain.shipping.records import OrderKey, ShipmentState
from domain.shipping.shippable import Refusal
from domain.values import Key, RowId
from web.access import role_of
from web.api import channels, endpoints, inbox, inventory, shipments, untaken
from web.consents import links
from web.context import Now, Sooner
from web.dashboard import sessions
from web.dashboard.notices import Notice
from web.dashboard.rendering import go_back, go_to, own_page, page_router, render
from web.dashboard.sessions import Form

Acting = Annotated[sessions.Session, Depends(sessions.acting)]

# Long enough for a seller to find the mail.
_LINK_LASTS = timedelta(days=3)

for_anyone = page_router()
for_support = page_router(Depends(sessions.acting))
for_operators = page_router(Depends(sessions.operating))


@for_anyone.get("/sign-in")
async def ask_for_key(request: Request) -> Response:
    return render(request, "sign_in", next=request.query_params.get("next", "/"), refused=False)


@for_anyone.post("/sign-in")
async def sign_in(request: Request, form: Form, sooner: Sooner) -> Response:
    role = role_of(form.get("key", ""), sooner)
    if role is None or role not in sessions.MAY_SIGN_IN:
        return render(request, "sign_in", 401, next=form.get("next", "/"), refused=True)
    response = go_to(form.get("next"))
    sessions.begin(request, response, role)
    return response


@for_support.post("/sign-out")
async def sign_out(
    request: Request,
    session: Acting,
    sooner: Sooner,
    now: Now,
) -> Response:
    await sessions.revoke(sooner, session, now)
    response = go_to("/sign-in")
    sessions.end(request, response)
    return response


@for_support.post("/channels/{key}/poll")
async def poll(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await channels.poll_channel(key, sooner, now)
    return go_back(form, Notice.POLL)


@for_support.post("/channels/{key}/reconcile")
async def reconcile(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await channels.reconcile_channel(key, sooner, now)
    return go_back(form, Notice.RECONCILE)


@for_support.post("/channels/{key}/listings/check")
async def check_listings(key: Key, form: Form, sooner: Sooner) -> Response:
    await inventory.check_listings(key, sooner)
    return go_back(form, Notice.CHECK)


@for_support.post("/channels/{key}/link")
async def make_link(
    key: Key, request: Request, session: Acting, form: Form, sooner: Sooner, now: Now
) -> Response:
    async with sooner.db.transaction() as tx:
        channel, ships = await channel_rows.get(tx, key), await shipment_reports.are_used(tx)
    if not session.may_reconnect(channel):
        raise HTTPException(403, f"Channel {key} is closed, or only an operator may reconnect it.")
    asked = ConsentRequest(
        platform=channel.platform,
        customer=channel.customer,
        channel=key,
        permissions=(Permission.SHIP,) * ships + (Permission.INVENTORY,) * channel.syncs_inventory,
        valid_seconds=_LINK_LASTS.total_seconds(),
    )
    link = await links.create_consent_link(asked, sooner, now)
    return render(request, "link", channel=channel, link=link, back=own_page(form.get("next")))


@for_operators.post("/shipments/{key}/retry")
async def retry_shipment(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    state = (await shipments.get_shipment(key, sooner)).state
    if state is ShipmentState.WITHDRAWN:
        raise Conflict(f"Shipment {key} has been withdrawn since.")
    try:
        await shipments.retry_shipment(key, sooner, now)
    except ShipmentRefused as refusal:
        if refusal.reason != Refusal.ALREADY_SENT:
            raise
    return go_back(form, Notice.RETRY)


@for_operators.post("/inbox/replay")
async def replay_dead_rows(form: Form, sooner: Sooner) -> Response:
    await inbox.replay_rows(sooner)
    return go_back(form, Notice.REPLAY)


@for_operators.post("/inbox/{row_id}/replay")
async def replay_row(row_id: RowId, form: Form, sooner: Sooner) -> Response:
    with suppress(Conflict):
        await inbox.replay_row(row_id, sooner)
    return go_back(form, Notice.REPLAY)


@for_operators.post("/inbox/{row_id}/dismiss")
async def dismiss_row(row_id: RowId, form: Form, sooner: Sooner) -> Response:
    try:
        await inbox.dismiss_row(row_id, sooner)
    except Conflict:
        if (await inbox.get_row(row_id, sooner)).state is not RowState.IGNORED:
            raise
    return go_back(form, Notice.ROW_DISMISSED)


@for_operators.post("/endpoints/{key}/replay")
async def replay_deliveries(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await endpoints.replay_deliveries(key, sooner, now)
    return go_back(form, Notice.REPLAY)


@for_operators.post("/endpoints/{key}/deliveries/{event_id}/replay")
async def replay_delivery(
    key: Key, event_id: RowId, form: Form, sooner: Sooner, now: Now
) -> Response:
    try:
        await endpoints.replay_deliveries(key, sooner, now, endpoints.ReplayEvents(ids=[event_id]))
    except NotFound:
        await endpoints.get_endpoint(key, sooner, now, Role.OPERATOR)
        return go_back(form, Notice.REPLAYED_ALREADY)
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
