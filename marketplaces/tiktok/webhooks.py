"""Verify and parse TikTok's webhooks. None holds an order, so most only trigger a refetch."""

import hashlib
import hmac

from pydantic import BaseModel

from domain.errors import BadSignature
from domain.intake.inbox import UNNAMED, Incoming, Outcome, Unusable, Webhook
from domain.intake.notices import AccessEnding, Kind, Notice, Refetch, Uninstall
from domain.values import Name, from_unix
from marketplaces.deliveries import or_unreadable, parse_body
from marketplaces.fields import Incidental, at
from marketplaces.http import parse_json
from marketplaces.tiktok.replies import Id, UnixTime
from marketplaces.tiktok.settings import TikTokSettings

_DEAUTHORIZED, _EXPIRING = "SELLER_DEAUTHORIZATION", "UPCOMING_AUTHORIZATION_EXPIRATION"
_TOPICS = {
    1: "ORDER_STATUS_CHANGE",
    3: "RECIPIENT_ADDRESS_UPDATE",
    6: _DEAUTHORIZED,
    7: _EXPIRING,
    11: "CANCELLATION_STATUS_CHANGE",
    12: "RETURN_STATUS_CHANGE",
}


class _Envelope(BaseModel):
    type: Incidental[int] = None
    tts_notification_id: Incidental[Name] = None
    shop_id: Incidental[Id] = None
    timestamp: Incidental[UnixTime] = None
    order_id: Incidental[Id] = at("data.order_id", default=None)
    expires_at: Incidental[UnixTime] = at("data.expiration_time", default=None)
    data: Incidental[dict[str, object]] = None


class TikTokWebhooks:
    refusal_status = 401

    def __init__(self, settings: TikTokSettings) -> None:
        self._settings = settings

    async def accept(self, incoming: Incoming) -> Webhook:
        self._check(incoming)
        try:
            sent = _Envelope.model_validate(parse_json(incoming.body))
        except ValueError:
            sent = _Envelope()
        delivery_id = sent.tts_notification_id or hashlib.sha256(incoming.body).hexdigest()
        return Webhook(
            platform=incoming.platform,
            shop=sent.shop_id or "",
            delivery_id=delivery_id,
            app=None,
            topic=_TOPICS.get(sent.type or 0, f"type {sent.type}"[:40]),
            resource=Kind.ORDER.named(sent.order_id) if sent.order_id else UNNAMED + delivery_id,
            buyer=None,
            triggered_at=from_unix(sent.timestamp) if sent.timestamp else incoming.received_at,
            received_at=incoming.received_at,
            body=incoming.body,
        )

    def read(self, delivery: Webhook) -> Notice:
        """Parse a webhook by its content too, since TikTok warns against using the type alone."""
        with or_unreadable():
            sent = _Envelope.model_validate(parse_body(delivery.body))
        if sent.shop_id is None and delivery.topic in _TOPICS.values():
            raise Unusable(Outcome.UNREADABLE, "shop_id: is missing")
        if sent.shop_id and sent.order_id:
            return Refetch(Kind.ORDER, sent.order_id)
        if delivery.topic == _EXPIRING and sent.expires_at:
            return AccessEnding(from_unix(sent.expires_at))
        if (
            delivery.topic == _DEAUTHORIZED
            and "message" in (sent.data or {})
            and not sent.expires_at
        ):
            return Uninstall()
        if delivery.topic in _TOPICS.values():
            raise Unusable(Outcome.UNREADABLE, "data: is not what this type has")
        raise Unusable(Outcome.UNKNOWN_TOPIC, "Sooner does not read this type.")

    def _check(self, incoming: Incoming) -> None:
        if self._settings.is_on:
            key, secret = self._settings.keys
            expected = hmac.digest(secret.encode(), key.encode() + incoming.body, "sha256").hex()
            given = incoming.headers.get("authorization", "").strip()
            if hmac.compare_digest(expected.encode(), given.encode()):
                return
        raise BadSignature("The signature is not that of the TikTok app in the settings.")
