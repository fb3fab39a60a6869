"""Check the token of each call to the eBay simulator, inject faults, and record the call."""

import asyncio
from collections.abc import Awaitable, Callable
from email.utils import format_datetime

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from simulator.ebay.market import APPLICATION, Call, Ebay, Fault, Resource
from simulator.ebay.search import ApiError

_QUOTA_ERROR = ApiError(429, 2001, "Too many requests.", "ACCESS")
_SERVER_ERROR = ApiError(500, 30500, "System error")


def answered(
    ebay: Ebay,
    resource: Resource,
    handler: Callable[[Request, str | None], Awaitable[Response]],
    any_of_scopes: set[str],
) -> Callable[[Request], Awaitable[Response]]:
    """Wrap a handler, which is given the token's seller, or None for the application's token."""

    async def endpoint(request: Request) -> Response:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        holder = ebay.seller_holding(bearer)
        seller = None if holder == APPLICATION else holder
        call, fault = ebay.record(resource, seller, dict(request.query_params))
        try:
            if scheme != "Bearer":
                raise ApiError(400, 1003 if scheme else 1002, "Missing access token", "OAuth")
            if holder is None:
                raise ApiError(401, 1001, "Invalid access token", "OAuth")
            if not any_of_scopes & ebay.scopes_of(holder):
                raise ApiError(403, 1100, "Access denied", "ACCESS")
            if ebay.errors[resource]:
                raise ApiError(*ebay.errors[resource].popleft())
            response = await faulty(ebay, request, fault) or await handler(request, seller)
        except ApiError as error:
            response = JSONResponse(error.body, error.status)
        if ebay.before_reply and resource in ("orders", "inventory"):
            await ebay.before_reply(call)
        return await sent(ebay, call, response)

    return endpoint


async def faulty(ebay: Ebay, request: Request, fault: Fault) -> Response | None:
    match fault:
        case Fault.QUOTA | Fault.THROTTLED:
            wait, body = ebay.retry_after_seconds, _QUOTA_ERROR.body if fault is Fault.QUOTA else {}
            return JSONResponse(body, 429, {"Retry-After": str(wait)} if wait else {})
        case Fault.SERVER_ERROR:
            return JSONResponse(_SERVER_ERROR.body, 500)
        case Fault.ERRORS_UNDER_200:
            return JSONResponse(_QUOTA_ERROR.body)
        case Fault.HTML_UNDER_200:
            return HTMLResponse("<html><body>We will be back shortly.</body></html>")
        case Fault.HANG:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            return Response(status_code=504)
        case Fault.NONE:
            return None


async def sent(ebay: Ebay, call: Call, response: Response) -> Response:
    await asyncio.sleep(ebay.latency_seconds)
    call.status = response.status_code
    response.headers["Date"] = format_datetime(ebay.now(), usegmt=True)
    return response
