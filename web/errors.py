"""Send errors as `{"detail": "one line"}`. None echoes the request, which may hold a token."""

import math
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import Field

from domain.errors import (
    Conflict,
    CursorLost,
    InvalidInput,
    NotFound,
    OverBudget,
    ShipmentRefused,
    SoonerError,
)
from domain.inventory.counts import OlderCounts
from domain.shipping.shippable import Refusal
from domain.values import Record

_STATUSES = {InvalidInput: 422, NotFound: 404, Conflict: 409, OverBudget: 429}
_MOST_FAULTS = 5


class Problem(Record):
    detail: str


class LostCursor(Record):
    detail: str
    reason: Literal["pruned", "restored"]
    next: str = Field(description="The cursor from which all that is kept can be read.")


class Refused(Record):
    detail: str
    reason: Refusal


class NewerCounts(Record):
    detail: str
    products: list[str] = Field([], description="Those that have a newer count stored.")


def status_of(error: SoonerError) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503)


def install(app: FastAPI) -> None:
    @app.exception_handler(SoonerError)
    async def refused(_: Request, error: SoonerError) -> JSONResponse:
        if isinstance(error, CursorLost):
            lost = LostCursor(detail=str(error), reason=error.reason, next=error.resume)
            return JSONResponse(lost.model_dump(), 410)
        if isinstance(error, ShipmentRefused):
            return JSONResponse({"detail": str(error), "reason": error.reason}, 409)
        if isinstance(error, OlderCounts):
            return JSONResponse({"detail": str(error), "products": error.products}, 409)
        response = _detail(str(error), status_of(error))
        if isinstance(error, OverBudget) and error.retry_after_seconds:
            response.headers["Retry-After"] = str(math.ceil(error.retry_after_seconds))
        return response

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes):
            return _detail("Send the body as JSON, with Content-Type: application/json.", 422)
        faults = [
            f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg']}"
            if fault["type"] != "json_invalid"
            else f"The body is not JSON (at character {fault['loc'][-1]})."
            for fault in error.errors()[:_MOST_FAULTS]
        ]
        return _detail("; ".join(faults).replace("Value error, ", ""), 422)


def _detail(message: str, status: int) -> JSONResponse:
    return JSONResponse({"detail": message.encode(errors="replace").decode()[:2000]}, status)
