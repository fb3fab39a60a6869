"""Receive the platforms' webhooks, on plain routes: FastAPI's would cost more than the commit."""

from datetime import UTC, datetime

import structlog
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from db import counters
from db.quotas.budgets import Quotas
from domain.errors import BadSignature, NotFound, OverBudget, SoonerError
from domain.intake.inbox import MAX_BODY_BYTES, Addressee, Incoming
from domain.values import Key
from web.access import limited
from web.context import Backend, backend_of

_KEY = TypeAdapter(Key)
_TURNED_AWAY = {408: "too_slow", 413: "too_large", 503: "no_room"}


async def receive(request: Request) -> Response:
    sooner, name = backend_of(request), request.path_params["platform"]
    if name not in sooner.platforms or not (webhooks := sooner.platforms[name].webhooks):
        raise NotFound("No platform of that name sends webhooks.")
    called, found = request.path_params.get("name"), None

    async def addressee() -> Addressee | None:
        nonlocal found
        found = await _addressee(sooner, name, called)
        return found

    try:
        delivery = await webhooks.accept(
            Incoming(
                platform=name,
                name=called,
                headers=request.headers,
                body=await limited(request, MAX_BODY_BYTES).body(),
                received_at=datetime.now(UTC),
                budget=Quotas(sooner.db, sooner.platforms[name].limits, "webhooks"),
                addressee=addressee,
            )
        )
    except BadSignature as error:
        if found and found.credentials is None:
            # The shop goes on sending until these refusals make it stop.
            sooner.intake.count("channel_closed")
        else:
            # Only a channel that exists is named, or a stranger could fill the table of counts.
            route = f"/webhooks/{name}" + (f"/{found.key}" if found else "")
            sooner.intake.count("bad_signature")
            sooner.intake.count(f"{route}\t{error}", counters.BAD_SIGNATURES)
        raise HTTPException(webhooks.refusal_status, str(error)) from None
    except SoonerError as error:
        sooner.intake.count("not_verified")
        # OverBudget is not logged, since anybody can cause it as often as they like.
        if not isinstance(error, OverBudget):
            structlog.get_logger().warning("webhook.not_verified", platform=name, reason=str(error))
        raise
    except HTTPException as error:
        sooner.intake.count(_TURNED_AWAY[error.status_code])
        raise
    except ClientDisconnect:
        return Response(status_code=400)
    if delivery:
        await sooner.intake.commit(delivery)
    else:
        sooner.intake.count("ping")
    return Response()


async def _addressee(sooner: Backend, platform: str, name: str | None) -> Addressee | None:
    try:
        key = _KEY.validate_python(name)
    except ValidationError:
        return None
    return await sooner.intake.addressees.find(platform, key)


async def answer_challenge(request: Request) -> Response:
    platforms, name = backend_of(request).platforms, request.path_params["platform"]
    if name not in platforms or not (push := platforms[name].push):
        raise HTTPException(405, headers={"Allow": "POST"})
    return JSONResponse(push.answer_challenge(request.query_params))


routes = [
    Route("/webhooks/{platform}", receive, methods=["POST"]),
    Route("/webhooks/{platform}/{name}", receive, methods=["POST"]),
    Route("/webhooks/{platform}", answer_challenge),
]
