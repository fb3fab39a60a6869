"""Parse a large JSON body off the event loop, which webhooks are waiting for."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from starlette.types import Receive, Scope

from domain.values import values_in

# A full portfolio has a million. As Python's objects, values are far larger than as text.
MOST_VALUES = 2_000_000
_LARGE_BYTES = 64 * 2**10
_MOST_FIELDS = 1000
_MOST_FAULTS = 100

# One body at a time, which bounds the memory.
_reader = ThreadPoolExecutor(1, "large-bodies")


class _Read(Request):
    """This request's body is already parsed into its model, which FastAPI then takes as it is."""

    def __init__(self, scope: Scope, receive: Receive, body: bytes, read: Any) -> None:
        super().__init__(scope, receive)
        self._body, self._json = body, read


async def read_ahead(request: Request, model: TypeAdapter[Any]) -> Request:
    body = await request.body()
    if len(body) < _LARGE_BYTES or "json" not in request.headers.get("content-type", "").lower():
        return request
    read = await asyncio.get_running_loop().run_in_executor(_reader, _read, body, model)
    return _Read(request.scope, request.receive, body, read)


def _read(body: bytes, model: TypeAdapter[Any]) -> Any:
    if values_in(body) > MOST_VALUES:
        raise HTTPException(422, f"The body has over {MOST_VALUES:,} values.")
    try:
        return model.validate_python(json.loads(body, object_hook=_checked))
    except ValidationError as error:
        if error.error_count() > _MOST_FAULTS:
            raise HTTPException(422, f"The body has {error.error_count():,} faults.") from None
        faults = error.errors(include_input=False, include_url=False)
        raise RequestValidationError([f | {"loc": ("body", *f["loc"])} for f in faults]) from None
    except json.JSONDecodeError as error:
        raise HTTPException(422, f"The body is not JSON (at character {error.pos}).") from None
    except (ValueError, RecursionError):
        raise HTTPException(400, "There was an error parsing the body") from None


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    """Limit an object's fields. Being Python, this also lets the event loop run between objects."""
    if len(fields) > _MOST_FIELDS:
        raise HTTPException(422, f"An object in the body has over {_MOST_FIELDS:,} fields.")
    return fields
