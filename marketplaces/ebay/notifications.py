"""Verify eBay's notifications when they arrive, and parse them later."""

import hashlib
from typing import Any

from pydantic import BaseModel

from domain.connections.accounts import Account, AccountDeletion, OrderPlaced, Revocation
from domain.errors import BadSignature
from domain.intake.inbox import UNNAMED, Incoming, Outcome, Unusable, Webhook
from domain.intake.notices import Kind, Notice
from domain.values import Instant, Name
from marketplaces.deliveries import or_unreadable, parse_body
from marketplaces.ebay.rest import Rest
from marketplaces.ebay.signatures import Signatures
from marketplaces.ebay.tokens import OFF
from marketplaces.fields import Incidental, at

ORDER_CONFIRMATION = "ORDER_CONFIRMATION"
REVOCATION = "AUTHORIZATION_REVOCATION"
DELETION = "MARKETPLACE_ACCOUNT_DELETION"
TOPICS = (ORDER_CONFIRMATION, REVOCATION, DELETION)

_REASONS = {
    "REVOKED_BY_APP": "The application gave up its access.",
    "REVOKED_BY_USER": "The seller withdrew access.",
    "REVOKED_BY_EBAY": "eBay withdrew access.",
    "PASSWORD_CHANGE": "The seller's password was changed, which ends access.",
}


def _optional(*paths: str) -> Any:
    return at(*(f"notification.{path}" for path in paths), default=None)


class _Notification(BaseModel):
    """Any JSON object validates as a notification, so that whatever is signed can be stored."""

    topic: Incidental[Name] = at("metadata.topic", default=None)
    id: Incidental[Name] = _optional("notificationId")
    event_at: Incidental[Instant] = _optional("eventDate")
    user_id: Incidental[Name] = _optional("data.user.userId", "data.userId")
    username: Incidental[Name] = _optional("data.user.username", "data.username")
    order_id: Incidental[Name] = _optional("data.order.orderId")
    revoked_at: Incidental[Instant] = _optional("data.revocationDate")
    reason: Incidental[Name] = _optional("data.revokeReason")


class EbayNotifications:
    # eBay's own libraries answer a bad signature with this status.
    refusal_status = 412

    def __init__(self, rest: Rest) -> None:
        self._is_on = rest.settings.application is not None
        self._signatures = Signatures(rest)

    async def accept(self, incoming: Incoming) -> Webhook:
        if not self._is_on:
            raise BadSignature(OFF)
        signature = incoming.headers.get("x-ebay-signature", "")
        await self._signatures.verify(signature, incoming.body, incoming.budget)
        try:
            sent = _parse(incoming.body)
        except Unusable:
            sent = _Notification()
        delivery_id = sent.id or hashlib.sha256(incoming.body).hexdigest()
        seller = sent.topic in (ORDER_CONFIRMATION, REVOCATION) and (sent.user_id or sent.username)
        return Webhook(
            platform=incoming.platform,
            # Hashed, since this picks the lane and outlives an erasure: it must name nobody.
            shop=f"seller-{hashlib.sha256(seller.encode()).hexdigest()[:8]}" if seller else "",
            delivery_id=delivery_id,
            app=None,
            topic=sent.topic or "",
            resource=_resource(sent, delivery_id),
            buyer=None,
            triggered_at=sent.event_at or incoming.received_at,
            received_at=incoming.received_at,
            body=incoming.body,
        )

    def read(self, delivery: Webhook) -> Notice:
        sent = _parse(delivery.body)
        account = Account(sent.user_id, sent.username)
        if sent.topic not in TOPICS:
            raise Unusable(Outcome.UNKNOWN_TOPIC, "Sooner does not follow this topic.")
        if sent.topic == ORDER_CONFIRMATION:
            if sent.order_id is None:
                raise Unusable(Outcome.UNREADABLE, "It names no order.")
            return OrderPlaced(account, sent.order_id)
        if not account.aliases:
            raise Unusable(Outcome.UNREADABLE, "It names no user.")
        if sent.topic == DELETION:
            return AccountDeletion(account)
        reason = _REASONS.get(sent.reason or "", "eBay says that access was withdrawn.")
        return Revocation(
            account,
            sent.revoked_at or delivery.triggered_at,
            f"{reason} The seller must connect the account again.",
        )


def _parse(body: bytes) -> _Notification:
    with or_unreadable():
        return _Notification.model_validate(parse_body(body))


def _resource(sent: _Notification, delivery_id: str) -> str:
    if sent.topic == ORDER_CONFIRMATION and sent.order_id:
        return Kind.ORDER.named(sent.order_id)
    # An erasure blanks the unusable unnamed rows, but a dead deletion notice must stay visible.
    return (
        f"notice:{delivery_id}" if sent.topic in (DELETION, REVOCATION) else UNNAMED + delivery_id
    )
