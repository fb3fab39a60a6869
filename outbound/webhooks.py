"""Send events to an endpoint, signed to the Standard Webhooks specification.

This uses aiohttp, since httpx's processor time for each request would set the pace of a burst.
"""

import asyncio
import base64
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.request import getproxies, proxy_bypass

import aiohttp
from standardwebhooks import Webhook
from yarl import URL

from domain.events import Batch, Event
from domain.outbox.deliveries import Delivering, EndpointReply
from domain.outbox.endpoints import Destination
from domain.retries import asked_wait
from network.clients import tls

# A reply's body is read only so that its connection can be used again.
_MAX_REPLY_BYTES = 64 * 2**10
# Many servers close an idle connection after 5 s, and a request could cross that.
_KEEP_ALIVE_SECONDS = 4


@dataclass(frozen=True)
class _Route:
    url: URL
    headers: dict[str, str]
    proxy: str | None

    @classmethod
    def to(cls, address: str) -> "_Route":
        url, headers = URL(address, encoded=True), {}
        if url.user or url.password:
            login = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode())
            headers["Authorization"] = f"Basic {login.decode()}"
        # aiohttp can read these variables itself, but does so in a thread for every request.
        proxies = {} if proxy_bypass(url.host_port_subcomponent or "") else getproxies()
        if (proxy := proxies.get(url.scheme) or proxies.get("all")) and "://" not in proxy:
            proxy = f"http://{proxy}"
        return cls(url.with_user(None), headers, proxy)


@dataclass(frozen=True)
class WebhookSender:
    _timeout_seconds: float
    _session: aiohttp.ClientSession
    _routes: dict[str, _Route] = field(default_factory=dict)

    async def send(self, to: Destination, event: Event) -> EndpointReply:
        return await self._post(to, f"evt_{event.stamp}", event.model_dump_json())

    async def send_batch(self, to: Destination, events: Sequence[Event]) -> EndpointReply:
        digest = hashlib.sha256(" ".join(event.stamp for event in events).encode()).hexdigest()
        return await self._post(to, f"bat_{digest[:32]}", Batch(items=events).model_dump_json())

    async def _post(self, to: Destination, id_: str, text: str) -> EndpointReply:
        route = self._routes.get(to.url) or self._routes.setdefault(to.url, _Route.to(to.url))
        body, response, problem = text.encode(), None, ""
        try:
            async with (
                asyncio.timeout(self._timeout_seconds),
                self._session.post(
                    route.url,
                    data=body,
                    headers=route.headers | _signed(to, id_, body),
                    proxy=route.proxy,
                    allow_redirects=False,
                ) as response,
            ):
                async for _ in response.content.iter_any():
                    if response.content.total_bytes > _MAX_REPLY_BYTES:
                        break
        except TimeoutError:
            problem = f"It did not answer within {self._timeout_seconds:g} s."
        # A host name that cannot be encoded is a ValueError.
        except (aiohttp.ClientError, ValueError) as error:
            # The error's own message can quote the URL.
            problem = f"It could not be reached ({type(error).__name__})."

        now = datetime.now(UTC)
        if response is None:
            return EndpointReply(now, None, problem)
        if 200 <= response.status < 300:
            return EndpointReply(now, response.status)
        hint = ", and redirects are not followed" if 300 <= response.status < 400 else ""
        return EndpointReply(
            now,
            response.status,
            f"It answered {response.status}{hint}.",
            asked_wait(response.headers.get("retry-after", ""), now),
        )


@asynccontextmanager
async def open_sender(rules: Delivering) -> AsyncIterator[WebhookSender]:
    """Open a sender for one endpoint, so that it never waits for another's connections."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls(), keepalive_timeout=_KEEP_ALIVE_SECONDS),
        headers={"Content-Type": "application/json", "User-Agent": "Sooner"},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        auto_decompress=False,
        max_field_size=_MAX_REPLY_BYTES,
    ) as session:
        yield WebhookSender(rules.timeout_seconds, session)


def _signed(to: Destination, id_: str, body: bytes) -> dict[str, str]:
    """Sign the request. Each try is signed anew, since verifiers refuse an old timestamp."""
    now = datetime.now(UTC)
    signatures = (Webhook(secret).sign(id_, now, body) for secret in to.signing_secrets(now))
    return {
        "webhook-id": id_,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
