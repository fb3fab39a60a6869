from fastapi import Request, Response

from web.access import role_of
from web.context import Now, Sooner
from web.dashboard import sessions
from web.dashboard.actions.routers import Acting, for_anyone, for_support
from web.dashboard.rendering import go_to, render
from web.dashboard.sessions import Form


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
