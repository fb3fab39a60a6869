"""Simulate the user's event endpoints. The Standard Webhooks library verifies each request."""

import base64
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route


@dataclass
class Delivery:
    # By this machine's monotonic clock.
    at: float
    endpoint: str
    headers: dict[str, str]
    # The body, which for an endpoint that takes batches has the events as its `items`.
    event: dict[str, Any]
    status: int | None = None

    @property
    def events(self) -> list[dict[str, Any]]:
        return list(self.event.get("items", [self.event]))


@dataclass
class Receiver:
    address: str = ""
    secret: str = "whsec_" + base64.b64encode(b"the stand-in receiver's secret").decode()
    deliveries: list[Delivery] = field(default_factory=list)
    unverified: int = 0
    # Gives a status or a whole reply. None accepts the event.
    answer: Callable[[Delivery], Awaitable[int | Response | None]] | None = None

    def endpoint(self, name: str = "erp") -> dict[str, str]:
        """Return the body for PUT /v1/endpoints/{key}."""
        return {"url": f"{self.address}/{name}", "secret": self.secret}

    def accepted(self, name: str = "erp") -> list[dict[str, Any]]:
        taken = (d for d in self.deliveries if (d.endpoint, d.status) == (name, 204))
        return [event for delivery in taken for event in delivery.events]


def create_app(receiver: Receiver) -> Starlette:
    async def receive(request: Request) -> Response:
        headers = dict(request.headers)
        try:
            event = Webhook(receiver.secret).verify(await request.body(), headers)
        except ClientDisconnect:
            return Response(status_code=400)
        except WebhookVerificationError:
            receiver.unverified += 1
            return Response(status_code=401)
        delivery = Delivery(time.monotonic(), request.path_params["name"], headers, event)
        receiver.deliveries.append(delivery)
        answer = await receiver.answer(delivery) if receiver.answer else None
        reply = answer if isinstance(answer, Response) else Response(status_code=answer or 204)
        delivery.status = reply.status_code
        return reply

    return Starlette(routes=[Route("/{name}", receive, methods=["POST"])])
