"""TikTok's webhooks. None holds an order, so most are only a reason to fetch one."""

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
            told = _Envelope.model_validate(parse_json(incoming.body))
        except ValueError:
            told = _Envelope()
        delivery_id = told.tts_notification_id or hashlib.sha256(incoming.body).hexdigest()
        return Webhook(
            platform=incoming.platform,
            shop=told.shop_id or "",
            delivery_id=delivery_id,
            app=None,
            topic=_TOPICS.get(told.type or 0, f"type {told.type}"[:40]),
            resource=Kind.ORDER.named(told.order_id) if told.order_id else UNNAMED + delivery_id,
            buyer=None,
            triggered_at=from_unix(told.timestamp) if told.timestamp else incoming.received_at,
            received_at=incoming.received_at,
            body=incoming.body,
        )

    def read(self, delivery: Webhook) -> Notice:
        """By what it holds as well as its type, since TikTok warns against the type alone."""
        with or_unreadable():
            told = _Envelope.model_validate(parse_body(delivery.body))
        if told.shop_id is None and delivery.topic in _TOPICS.values():
            raise Unusable(Outcome.UNREADABLE, "shop_id: is missing")
        if told.shop_id and told.order_id:
            return Refetch(Kind.ORDER, told.order_id)
        if delivery.topic == _EXPIRING and told.expires_at:
            return AccessEnding(from_unix(told.expires_at))
        if (
            delivery.topic == _DEAUTHORIZED
            and "message" in (told.data or {})
            and not told.expires_at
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
