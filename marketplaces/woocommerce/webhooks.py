"""Verify WooCommerce's webhooks when they arrive, and parse them later."""

import hashlib
import re
from dataclasses import replace
from typing import Any
from xml.sax.saxutils import unescape

from pydantic import BaseModel

from domain.connections.channels import Catalogue
from domain.errors import BadSignature
from domain.intake.inbox import UNNAMED, Addressee, Incoming, Outcome, Unusable, Webhook
from domain.intake.notices import CatalogueNews, Kind, Notice, Refetch
from domain.sales.privacy import buyer_mark
from marketplaces.deliveries import LONGEST_HEADER, is_signed, or_unreadable, parse_body
from marketplaces.fields import Incidental
from marketplaces.http import parse_json
from marketplaces.woocommerce.orders import lacks_fulfillments, lacks_refunded_lines, read_order
from marketplaces.woocommerce.products import ProductPayload
from marketplaces.woocommerce.rest import is_about_no_such_id
from marketplaces.woocommerce.settings import WooCommerceSettings
from marketplaces.woocommerce.shapes import Id
from marketplaces.woocommerce.subscriptions import EVENTS

_PING = re.compile(rb"webhook_id=\d+\s*")
_KINDS = {f"{kind}.{event}": kind for kind in (Kind.ORDER, Kind.PRODUCT) for event in EVENTS}
_QUOTES = {"&quot;": '"', "&#039;": "'", "&#39;": "'"}
# This is appended to the topic if a webhook's sender gives an address other than the channel's.
_ELSEWHERE = " (from another address)"


class _Subject(BaseModel):
    id: Id
    customer_id: Incidental[Id] = None


class WooCommerceWebhooks:
    refusal_status = 401

    def __init__(self, settings: WooCommerceSettings) -> None:
        self._settings = settings

    async def accept(self, incoming: Incoming) -> Webhook | None:
        if _PING.fullmatch(incoming.body):
            return None
        shop = (await _signer(incoming)).shop
        topic = incoming.headers.get("x-wc-webhook-topic", "").strip().lower()[:LONGEST_HEADER]
        resource, buyer = _subject(topic, incoming.body)
        if _site(incoming.headers.get("x-wc-webhook-source") or shop) != _site(shop):
            topic += _ELSEWHERE
        # The shop's own delivery id is shared by all that it sends in one second. A second deletion
        # has the first one's body, so a webhook that only triggers a refetch is never deduplicated.
        moment = "" if _carries_state(topic) else incoming.received_at.isoformat()
        delivery_id = hashlib.sha256(f"{topic} {moment} ".encode() + incoming.body).hexdigest()
        return Webhook(
            platform=incoming.platform,
            shop=shop,
            delivery_id=delivery_id,
            app=None,
            topic=topic,
            resource=resource or UNNAMED + delivery_id,
            buyer=buyer,
            triggered_at=incoming.received_at,
            received_at=incoming.received_at,
            body=incoming.body,
        )

    def read(self, delivery: Webhook) -> Notice:
        body = parse_body(delivery.body)
        if (kind := _KINDS.get(delivery.topic.removesuffix(_ELSEWHERE))) is None:
            raise Unusable(Outcome.UNKNOWN_TOPIC, "Sooner does not read this topic.")
        # A body is built when it is sent, by a call to the shop's own API.
        if is_about_no_such_id(body):
            raise Unusable(Outcome.STALE, "It was deleted before its webhook was sent.")
        with or_unreadable():
            ask = Refetch(kind, str(_Subject.model_validate(body).id))
            if not _carries_state(delivery.topic):
                return ask
            return (self._order if kind is Kind.ORDER else _product)(delivery, body) or ask

    def _order(self, delivery: Webhook, body: dict[str, Any]) -> Notice | None:
        if lacks_refunded_lines(body, self._settings):
            return None
        sighting = read_order(body, delivery.received_at, self._settings)
        if lacks_fulfillments(sighting):
            return None
        is_new = delivery.topic == "order.created"
        return replace(sighting, raw=lambda: delivery.body, undated=True, just_placed=is_new)


def _product(delivery: Webhook, body: dict[str, Any]) -> Notice | None:
    product = ProductPayload.model_validate(body)
    if product.is_variation:
        return Refetch(Kind.PRODUCT, str(product.parent_id))
    if product.varies or product.status == "trash":
        return None
    return CatalogueNews(Catalogue.PRODUCTS, product.copy_of(delivery.received_at))


def _carries_state(topic: str) -> bool:
    """Trust a body unless it is an undated delete or restore, or may be from a staging copy."""
    return not topic.endswith((".deleted", ".restored", _ELSEWHERE))


async def _signer(incoming: Incoming) -> Addressee:
    signature = incoming.headers.get("x-wc-webhook-signature")
    if signature and (addressee := await incoming.addressee()) and addressee.credentials:
        # The shop decodes the entities in its secret before it signs.
        secret = unescape(addressee.credentials["webhook_secret"], _QUOTES)
        if is_signed(incoming.body, secret.encode(), signature):
            return addressee
    raise BadSignature("The signature is not that of a WooCommerce channel with this key.")


def _site(url: str) -> str:
    return re.sub(r"^https?://(www\.)?", "", url.strip().lower()).rstrip("/")


def _subject(topic: str, body: bytes) -> tuple[str | None, str | None]:
    """Return the resource that a body is about, and its buyer's mark."""
    try:
        subject = _Subject.model_validate(parse_json(body))
    except ValueError:
        return None, None
    kind, buyer = _KINDS.get(topic), subject.customer_id
    return kind.named(str(subject.id)) if kind else None, buyer_mark(str(buyer) if buyer else None)
