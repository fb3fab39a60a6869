"""What stands between Sooner and every stand-in: a ledger of calls, and things that go wrong."""

import asyncio
import random
import re
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_JSON = "application/json"
_REFUSALS = {
    "429": Response("{}", 429, {"Retry-After": "1"}, _JSON),
    "500": Response("{}", 500, media_type=_JSON),
    "502": HTMLResponse("<h1>Bad gateway</h1>", 502),
    "503": Response(status_code=503),
}
_RUBBISH = {
    "page": HTMLResponse("<h1>Back soon</h1>"),
    "cut short": Response('{"orders": [{"orderId": "1', media_type=_JSON),
    "empty object": Response("{}", media_type=_JSON),
    "null": Response("null", media_type=_JSON),
    "bytes": Response(bytes(range(256)), media_type=_JSON),
}
_HANG = "hang"
# These are the user's own, and for them any 200 means "I have it".
_OWN_SERVERS = ("/receiver/", "/pager/")
_WRITING = re.compile(
    r"shipping_fulfillment|graphql|/orders/\d|api\.dll|bulk_update|/batch|inventory/update"
)
# Times as often as the other mishaps.
_UNANSWERED = 2.5
_LATE_SECONDS = 5


@dataclass(frozen=True)
class Arrival:
    path: str
    # It came between these two, in Unix seconds: this process can be slow to notice.
    after: float
    by: float


@dataclass
class Mishaps:
    app: ASGIApp
    chance: random.Random
    rate: float = 0
    counts: Counter[str] = field(default_factory=Counter)
    arrivals: list[Arrival] = field(default_factory=list)
    _awake_at: deque[float] = field(default_factory=lambda: deque([0.0], maxlen=5))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.arrivals.append(Arrival(scope["path"], self._awake_at[0], time.time()))
        # Callers are killed in the middle of a request.
        with suppress(ClientDisconnect):
            await self._answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.chance.random() >= self.rate:
            is_to_a_shop = scope["method"] == "POST" and _WRITING.search(scope["path"])
            await (self._perhaps_unanswered if is_to_a_shop else self.app)(scope, receive, send)
            return
        replies = _REFUSALS if scope["path"].startswith(_OWN_SERVERS) else _REFUSALS | _RUBBISH
        self.counts[kind := self.chance.choice([*replies, _HANG])] += 1
        if kind == _HANG:
            while (await receive())["type"] != "http.disconnect":
                pass
        else:
            await replies[kind](scope, receive, send)

    async def _perhaps_unanswered(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A write is made, at once or a while after its caller has been told that it failed."""
        body = await Request(scope, receive).body()

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        async def drop(_: Message) -> None:
            pass

        is_write = "graphql" not in scope["path"] or re.search(
            b"mutation.*(fulfillment|inventorySet)", body
        )
        if not is_write or self.chance.random() >= _UNANSWERED * self.rate:
            await self.app(scope, replay, send)
            return
        self.counts[kind := self.chance.choice(["lost reply", "late write"])] += 1
        await Response(status_code=504)(scope, receive, send)
        await asyncio.sleep(_LATE_SECONDS if kind == "late write" else 0)
        await self.app(scope, replay, drop)

    async def keep_time(self) -> None:
        while True:
            self._awake_at.append(time.time())
            await asyncio.sleep(0.01)
