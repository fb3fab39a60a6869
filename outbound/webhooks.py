"""Sending one event, signed to the Standard Webhooks specification."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from domain.deliveries import Answer, Delivering
from domain.endpoints import Destination
from domain.events import Event
from domain.retries import asked_wait
from network.clients import Clients

# A reply's body is read only so that its connection can be used again.
_MAX_REPLY_BYTES = 64 * 2**10


@dataclass(frozen=True)
class WebhookSender:
    _timeout_seconds: float
    _clients: Clients

    async def send(self, to: Destination, event: Event) -> Answer:
        body = event.model_dump_json().encode()
        response, problem = None, ""
        try:
            async with (
                asyncio.timeout(self._timeout_seconds),
                self._clients.stream(
                    "POST", to.url, content=body, headers=_signed(to, event, body)
                ) as response,
            ):
                async for _ in response.aiter_raw():
                    if response.num_bytes_downloaded > _MAX_REPLY_BYTES:
                        break
        except TimeoutError:
            problem = f"It did not answer within {self._timeout_seconds:g} s."
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # Its own message can quote the URL.
            problem = f"It could not be reached ({type(error).__name__})."

        now = datetime.now(UTC)
        if response is None:
            return Answer(now, None, problem)
        if response.is_success:
            return Answer(now, response.status_code)
        note = ", and redirects are not followed" if response.is_redirect else ""
        return Answer(
            now,
            response.status_code,
            f"It answered {response.status_code}{note}.",
            asked_wait(response.headers.get("retry-after", ""), now),
        )


@asynccontextmanager
async def open_sender(rules: Delivering) -> AsyncIterator[WebhookSender]:
    """One for each endpoint, so that none waits for another's connections."""
    async with aclosing(Clients({"Content-Type": "application/json"}, requests_each=1)) as clients:
        yield WebhookSender(rules.timeout_seconds, clients)


def _signed(to: Destination, event: Event, body: bytes) -> dict[str, str]:
    """Afresh for each try, since a verifier refuses an old timestamp."""
    id_, now = f"evt_{event.stamp}", datetime.now(UTC)
    signatures = (Webhook(secret).sign(id_, now, body) for secret in to.signing_secrets(now))
    return {
        "webhook-id": id_,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
