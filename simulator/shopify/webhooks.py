"""Sign webhooks, and deliver them no more reliably than Shopify promises to."""

import asyncio
import base64
import hmac
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import httpx

from simulator.couriers import Rounds
from simulator.shopify.goods import now

_TRIES = 9


@dataclass(frozen=True)
class Webhook:
    shop: str
    topic: str
    body: bytes
    triggered_at: datetime = field(default_factory=now)
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def headers(self, secret: str) -> dict[str, str]:
        signature = hmac.digest(secret.encode(), self.body, "sha256")
        return {
            "Content-Type": "application/json",
            "User-Agent": "Shopify-Captain-Hook",
            "X-Shopify-API-Version": "2026-10",
            "X-Shopify-Hmac-Sha256": base64.b64encode(signature).decode(),
            "X-Shopify-Shop-Domain": self.shop,
            "X-Shopify-Topic": self.topic,
            "X-Shopify-Triggered-At": f"{self.triggered_at:%Y-%m-%dT%H:%M:%S.%f}000Z",
            "X-Shopify-Webhook-Id": self.id,
        }


@dataclass
class Courier(Rounds):
    http: httpx.AsyncClient
    secret: str
    first_retry_seconds: float = 0.5
    acknowledged: set[str] = field(default_factory=set)

    def send(self, webhook: Webhook, urls: Iterable[str]) -> None:
        for url in urls:
            self.carry(partial(self._deliver, webhook, url))

    async def _deliver(self, webhook: Webhook, url: str) -> None:
        for attempt in range(_TRIES):
            await asyncio.sleep(self.first_retry_seconds * 2 ** (attempt - 1) if attempt else 0)
            with suppress(httpx.HTTPError):
                headers = webhook.headers(self.secret)
                reply = await self.http.post(url, content=webhook.body, headers=headers, timeout=5)
                if reply.is_success:
                    self.counts["delivered"] += 1
                    self.acknowledged.add(webhook.id)
                    return
        self.counts["given_up"] += 1
