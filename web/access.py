"""Check who may call the API, and how much they may send."""

import hmac
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import TypeAdapter
from starlette.types import Message

from domain.errors import InvalidInput
from domain.roles import Role
from web.context import Backend, backend_of
from web.large_bodies import read_ahead

MAX_BODY_BYTES = 32 * 2**20

_ROLES = "x-roles"
_NO_KEY = "Send your key as `Authorization: Bearer <key>`."
_WRONG_KEY = "That is none of Sooner's keys. `sooner key` prints the API key."


def api_router(tag: str, prefix: str = "/v1") -> APIRouter:
    # The dependency only describes the key in /openapi.json.
    described = Depends(
        HTTPBearer(auto_error=False, description="One of the keys in the settings.")
    )
    return APIRouter(prefix=prefix, tags=[tag], route_class=_KeyedRoute, dependencies=[described])


def limited(request: Request, max_bytes: int) -> Request:
    """Wrap the request so that reading its body raises 413 at the limit, without buffering more."""
    too_large = HTTPException(413, f"The body is over the limit of {max_bytes // 2**20} MB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)


def role_of(key: str, sooner: Backend) -> Role | None:
    given = key.strip().encode(errors="replace")
    matches = [
        role for role, own in sooner.keys.items() if hmac.compare_digest(given, own.encode())
    ]
    return matches[0] if matches else None


def only_for(*roles: Role) -> dict[str, Any]:
    """Set a route's roles in `openapi_extra`. The default is operator, plus support for GET."""
    return {_ROLES: list(roles)}


class _KeyedRoute(APIRoute):
    """This route checks the key before the body is read, which a dependency could not."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        usual = [Role.OPERATOR, Role.SUPPORT] if self.methods == {"GET"} else [Role.OPERATOR]
        allowed = (self.openapi_extra or {}).get(_ROLES, usual)
        parameters = [field.alias for field in self.dependant.query_params]
        body = self.body_field and self.body_field.field_info.annotation
        model = TypeAdapter(body) if body else None

        async def handle_with_key(request: Request) -> Response:
            sooner = backend_of(request)
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            # A header is read as Latin-1, whatever it was written in.
            role = role_of(key.encode("latin-1").decode(errors="replace"), sooner)
            if scheme.lower() != "bearer" or role is None:
                problem = _WRONG_KEY if scheme.lower() == "bearer" and key else _NO_KEY
                raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
            if role not in allowed:
                names = " or ".join(f"SOONER_{each.setting.upper()}" for each in allowed)
                off = "" if allowed[0] in sooner.keys else ", and is off until that is set"
                raise HTTPException(403, f"This route takes {names}{off}.")
            # If it were ignored, a misspelt cursor would have the same orders read forever.
            if unknown := [name for name in request.query_params if name not in parameters]:
                taken = ", ".join(parameters) or "none"
                raise InvalidInput(f"Unknown query parameter {unknown[0]!r}. It takes: {taken}.")
            request.state.role = role
            request = limited(request, MAX_BODY_BYTES)
            return await handle(await read_ahead(request, model) if model else request)

        return handle_with_key
