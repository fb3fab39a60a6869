"""Put a deadline on each request's body, and a bound on the bytes that all of them hold."""

import asyncio
from collections import Counter

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

DEADLINE_SECONDS = 30.0
# The bound is for each kind of body, so that large ones cannot shut the webhooks out.
MOST_BYTES = 64 * 2**20
_SMALL_BYTES = 256 * 2**10
_CLOSE = {"Connection": "close"}


class Uploads:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._held: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        deadline: float | None = asyncio.get_running_loop().time() + DEADLINE_SECONDS
        # The API reads a body only once it has seen a key.
        is_keyed, size = scope["path"].startswith("/v1/"), 0
        held: Counter[str] = Counter()

        async def receive_within_limits() -> Message:
            nonlocal deadline, size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                late = f"The body did not arrive within {DEADLINE_SECONDS:g} s."
                raise HTTPException(408, late, _CLOSE) from None
            deadline = deadline if message.get("more_body") else None
            size += (chunk := len(message.get("body", b"")))
            kind = "small" if size <= _SMALL_BYTES else "large"
            kind += ", keyed" * is_keyed
            if self._held[kind] + chunk > MOST_BYTES:
                full = "Too much is being uploaded at once. Send it again."
                raise HTTPException(503, full, _CLOSE | {"Retry-After": "5"})
            self._held[kind] += chunk
            held[kind] += chunk
            return message

        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._held -= held
