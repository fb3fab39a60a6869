"""Hold the Notification API's state, and send its signed notifications."""

import asyncio
import base64
import json
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from simulator.ebay.orders import timestamp

# Whether a topic is subscribed to for each user, or once for the application.
TOPICS = {
    "ORDER_CONFIRMATION": "USER",
    "AUTHORIZATION_REVOCATION": "APPLICATION",
    "MARKETPLACE_ACCOUNT_DELETION": "APPLICATION",
}
_TRIES = 3


@dataclass(frozen=True)
class Notification:
    body: bytes
    signature: str

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": "application/json", "X-EBAY-SIGNATURE": self.signature}


@dataclass
class Notifier:
    # Without a client, challenges fail and nothing is sent.
    http: httpx.AsyncClient | None = None
    drops_all: bool = False
    alert_email: str | None = None
    destinations: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By seller, or None for the application's own, and then by topic.
    subscriptions: dict[str | None, dict[str, dict[str, Any]]] = field(default_factory=dict)
    kid: str = field(default_factory=lambda: str(uuid.uuid4()))
    counts: Counter[str] = field(default_factory=Counter)
    public_keys: dict[str, str] = field(default_factory=dict)
    _key: ec.EllipticCurvePrivateKey = field(
        default_factory=lambda: ec.generate_private_key(ec.SECP256R1())
    )
    _on_the_way: set[asyncio.Task[None]] = field(default_factory=set)

    def __post_init__(self) -> None:
        pem = self._key.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.public_keys[self.kid] = pem.decode().replace("\n", "")

    def signed(self, body: bytes, kid: str | None = None) -> Notification:
        signature = base64.b64encode(self._key.sign(body, ec.ECDSA(hashes.SHA1()))).decode()
        header = {"alg": "ecdsa", "kid": kid or self.kid, "signature": signature, "digest": "SHA1"}
        return Notification(body, base64.b64encode(json.dumps(header).encode()).decode())

    def publish(self, topic: str, seller: str, data: dict[str, Any]) -> Notification:
        """Send a notification if it has a subscriber, and return it either way."""
        at = timestamp(datetime.now(UTC))
        message = {
            "metadata": {"topic": topic, "schemaVersion": "1.0", "deprecated": False},
            "notification": {
                "notificationId": f"{uuid.uuid4()}_{uuid.uuid4()}",
                "eventDate": at,
                "publishDate": at,
                "publishAttemptCount": 1,
                "data": data,
            },
        }
        sent = self.signed(json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode())
        owner = seller if TOPICS.get(topic) == "USER" else None
        subscription = self.subscriptions.get(owner, {}).get(topic)
        if subscription and subscription["status"] == "ENABLED":
            destination = self.destinations[subscription["destinationId"]]
            self._send(sent, destination["deliveryConfig"]["endpoint"])
        return sent

    def _send(self, notification: Notification, url: str) -> None:
        if self.drops_all or self.http is None:
            self.counts["dropped"] += 1
            return
        task = asyncio.create_task(self._deliver(self.http, notification, url))
        self._on_the_way.add(task)
        task.add_done_callback(self._on_the_way.discard)

    async def _deliver(self, http: httpx.AsyncClient, sent: Notification, url: str) -> None:
        for attempt in range(_TRIES):
            await asyncio.sleep(attempt)
            with suppress(httpx.HTTPError):
                if (await http.post(url, content=sent.body, headers=sent.headers)).is_success:
                    self.counts["delivered"] += 1
                    return
        self.counts["given_up"] += 1
