"""Deliver a shop's webhooks. Each is tried once, and too many failures disable a subscription."""

import base64
import hashlib
import hmac
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import httpx

from simulator.couriers import Rounds
from simulator.woocommerce.goods import new_id

_FAILURES_BORNE = 6


@dataclass
class Subscription:
    topic: str
    delivery_url: str
    secret: str
    name: str = ""
    status: str = "active"
    failures: int = 0
    id: int = field(default_factory=new_id)

    def body(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("id", "name", "status", "topic", "delivery_url")
        }


@dataclass(frozen=True)
class Webhook:
    # The shop's address.
    source: str
    topic: str
    body: bytes

    def headers(self, secret: str, subscription_id: int = 1) -> dict[str, str]:
        resource, _, event = self.topic.partition(".")
        this_second = f"{subscription_id}{int(time.time())}".encode()
        signature = hmac.digest(secret.encode(), self.body, "sha256")
        return {
            "Content-Type": "application/json",
            "User-Agent": "WooCommerce/11.2.0 Hookshot (WordPress/7.0)",
            "X-WC-Webhook-Source": f"{self.source}/",
            "X-WC-Webhook-Topic": self.topic,
            "X-WC-Webhook-Resource": resource,
            "X-WC-Webhook-Event": event,
            "X-WC-Webhook-Signature": base64.b64encode(signature).decode(),
            "X-WC-Webhook-ID": str(subscription_id),
            "X-WC-Webhook-Delivery-ID": hashlib.md5(this_second).hexdigest(),
        }


@dataclass
class Courier(Rounds):
    http: httpx.AsyncClient

    def send(self, webhook: Webhook, to: Subscription) -> None:
        self.carry(partial(self._deliver, webhook, to))

    async def ping(self, to: Subscription) -> None:
        with suppress(httpx.HTTPError):
            reply = await self.http.post(to.delivery_url, data={"webhook_id": to.id})
            self.counts["pinged"] += reply.status_code == 200

    async def _deliver(self, webhook: Webhook, to: Subscription) -> None:
        with suppress(httpx.HTTPError):
            headers = webhook.headers(to.secret, to.id)
            reply = await self.http.post(
                to.delivery_url, content=webhook.body, headers=headers, timeout=60
            )
            if 200 <= reply.status_code <= 302:
                self.counts["delivered"] += 1
                to.failures = 0
                return
        self.counts["given_up"] += 1
        if to.failures >= _FAILURES_BORNE:
            to.status = "disabled"
        else:
            to.failures += 1
