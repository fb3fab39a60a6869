"""Receive Apprise's json:// notifications. Each path is a target of its own."""

import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route


@dataclass(frozen=True)
class Page:
    # By this machine's monotonic clock.
    at: float
    target: str
    title: str
    message: str


@dataclass
class Pager:
    # The pager's host, port and path.
    address: str = ""
    pages: list[Page] = field(default_factory=list)
    # The statuses with which each target refuses its next notifications.
    faults: dict[str, deque[int]] = field(default_factory=lambda: defaultdict(deque))
    before_reply: Callable[[Page], Awaitable[None]] | None = None

    def url(self, target: str = "phone") -> str:
        return f"json://{self.address}/{target}"


def create_app(pager: Pager) -> Starlette:
    async def receive(request: Request) -> Response:
        target, body = request.path_params["target"], await request.json()
        if pager.faults[target]:
            return Response(None, pager.faults[target].popleft(), {"Location": "sign-in"})
        pager.pages.append(page := Page(time.monotonic(), target, body["title"], body["message"]))
        if pager.before_reply:
            await pager.before_reply(page)
        return Response()

    async def sign_in(_: Request) -> Response:
        return Response("Who are you?")

    return Starlette(
        routes=[Route("/{target}", receive, methods=["POST"]), Route("/sign-in", sign_in)]
    )
