"""The platforms' door. It is a plain route: FastAPI's own would cost more than the commit."""

from datetime import UTC, datetime

import structlog
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from db.budgets import Quotas
from domain.errors import BadSignature, NotFound, OverBudget, SoonerError
from domain.inbox import MAX_BODY_BYTES, Incoming
from web.access import limited
from web.context import backend_of


async def receive(request: Request) -> Response:
    sooner, name = backend_of(request), request.path_params["platform"]
    if name not in sooner.platforms or not (webhooks := sooner.platforms[name].webhooks):
        raise NotFound("No platform of that name sends webhooks.")
    try:
        delivery = await webhooks.accept(
            Incoming(
                platform=name,
                name=request.path_params.get("name"),
                headers=request.headers,
                body=await limited(request, MAX_BODY_BYTES).body(),
                received_at=datetime.now(UTC),
                budget=Quotas(sooner.db, sooner.platforms[name].limits, "webhooks"),
            )
        )
    except BadSignature as refusal:
        sooner.intake.count("bad_signature")
        raise HTTPException(webhooks.refusal_status, str(refusal)) from None
    except SoonerError as error:
        sooner.intake.count("not_verified")
        # Anybody can bring about the other, and as often as they like.
        if not isinstance(error, OverBudget):
            structlog.get_logger().warning("webhook.not_verified", platform=name, reason=str(error))
        raise
    except HTTPException:
        sooner.intake.count("too_large")
        raise
    except ClientDisconnect:
        return Response(status_code=400)
    await sooner.intake.commit(delivery)
    return Response()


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
