"""Deliver TikTok's webhooks. Each needs a 200 within three seconds, and has five tries."""

import asyncio
import hmac
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx

from simulator.couriers import Rounds

TYPES = {
    "ORDER_STATUS_CHANGE": 1,
    "RECIPIENT_ADDRESS_UPDATE": 3,
    "PACKAGE_UPDATE": 4,
    "SELLER_DEAUTHORIZATION": 6,
    "UPCOMING_AUTHORIZATION_EXPIRATION": 7,
    "CANCELLATION_STATUS_CHANGE": 11,
    "RETURN_STATUS_CHANGE": 12,
}
# The real gaps are from 2 minutes to 12 hours.
_RETRY_SECONDS = (0, 1, 2, 4, 8)


@dataclass(frozen=True)
class Webhook:
    body: bytes
    headers: dict[str, str]

    @classmethod
    def signed(cls, payload: dict[str, Any], app_key: str, app_secret: str) -> "Webhook":
        body = json.dumps(payload, separators=(",", ":")).encode()
        signature = hmac.new(app_secret.encode(), app_key.encode() + body, "sha256").hexdigest()
        return cls(body, {"Authorization": signature, "Content-Type": "application/json"})


@dataclass
class Courier(Rounds):
    http: httpx.AsyncClient

    def send(self, webhook: Webhook, address: str) -> None:
        self.carry(partial(self._deliver, webhook, address))

    async def _deliver(self, webhook: Webhook, address: str) -> None:
        for seconds in _RETRY_SECONDS:
            await asyncio.sleep(seconds)
            with suppress(httpx.HTTPError):
                reply = await self.http.post(
                    address, content=webhook.body, headers=webhook.headers, timeout=3
                )
                if reply.status_code == 200:
                    self.counts["delivered"] += 1
                    return
        self.counts["given_up"] += 1
