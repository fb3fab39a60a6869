"""Signing in and out, and the buttons. Each does just what its route in the API does."""

from typing import Annotated

from fastapi import Depends, Request, Response

from domain.values import Key, RowId
from web import channels, endpoints, inbox
from web.access import role_of
from web.context import Now, Sooner
from web.dashboard import sessions
from web.dashboard.rendering import go_to, page_router, render
from web.dashboard.sessions import Form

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
    session: Annotated[sessions.Session, Depends(sessions.acting)],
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
    return go_to(form.get("next"), done="poll")


@for_operators.post("/channels/{key}/reconcile")
async def reconcile(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await channels.reconcile_channel(key, sooner, now)
    return go_to(form.get("next"), done="reconcile")


@for_operators.post("/inbox/replay")
async def replay_dead_rows(form: Form, sooner: Sooner) -> Response:
    await inbox.replay_rows(sooner)
    return go_to(form.get("next"), done="replay")


@for_operators.post("/inbox/{row_id}/replay")
async def replay_row(row_id: RowId, form: Form, sooner: Sooner) -> Response:
    await inbox.replay_row(row_id, sooner)
    return go_to(form.get("next"), done="replay")


@for_operators.post("/inbox/{row_id}/dismiss")
async def dismiss_row(row_id: RowId, form: Form, sooner: Sooner) -> Response:
    await inbox.dismiss_row(row_id, sooner)
    return go_to(form.get("next"), done="dismiss")


@for_operators.post("/endpoints/{key}/replay")
async def replay_deliveries(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await endpoints.replay_deliveries(key, sooner, now)
    return go_to(form.get("next"), done="replay")


@for_operators.post("/endpoints/{key}/deliveries/{event_id}/replay")
async def replay_delivery(
    key: Key, event_id: RowId, form: Form, sooner: Sooner, now: Now
) -> Response:
    await endpoints.replay_deliveries(key, sooner, now, endpoints.ReplayEvents(ids=[event_id]))
    return go_to(form.get("next"), done="replay")


@for_operators.post("/endpoints/{key}/deliveries/{event_id}/dismiss")
async def dismiss_delivery(
    key: Key, event_id: RowId, form: Form, sooner: Sooner, now: Now
) -> Response:
    await endpoints.dismiss_delivery(key, event_id, sooner, now)
    return go_to(form.get("next"), done="dismiss")
