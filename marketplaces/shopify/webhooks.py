"""Verify Shopify's webhooks when they arrive, and parse them later."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from domain.connections.channels import Catalogue
from domain.errors import BadSignature
from domain.intake.inbox import UNNAMED, Incoming, Outcome, Unusable, Webhook
from domain.intake.notices import CatalogueNews, Kind, LevelChange, Notice, Refetch, Uninstall
from domain.orders import Sighting
from domain.sales.privacy import Demand, PrivacyRequest, buyer_mark
from domain.shops.products import ProductRemoval
from domain.values import Instant
from marketplaces.deliveries import LONGEST_HEADER, is_signed, or_unreadable, parse_body
from marketplaces.fields import Incidental, at
from marketplaces.http import parse_json
from marketplaces.shopify import topics
from marketplaces.shopify.orders import read_order
from marketplaces.shopify.products import read_product
from marketplaces.shopify.settings import ShopifySettings
from marketplaces.shopify.shapes import Id, level_id

_INSTANT = TypeAdapter(Instant)
_KINDS = {
    **dict.fromkeys((*topics.LISTINGS, *topics.PRODUCTS), Kind.PRODUCT),
    **dict.fromkeys(topics.INVENTORY, Kind.STOCK_ITEM),
    **dict.fromkeys(topics.ORDERS, Kind.ORDER),
    **dict.fromkeys((*topics.HOLDS, *topics.REQUESTS), Kind.ORDER_PART),
}


class _Subject(BaseModel):
    id: Id = at(
        *("id", "product_listing.product_id", "inventory_item_id", "fulfillment_order.id"),
        *("submitted_fulfillment_order.id", "moved_fulfillment_order.id"),
    )
    buyer_id: Incidental[Id] = at("customer.id", default=None)


class _Level(BaseModel):
    location_id: Incidental[Id] = None
    available: Incidental[int] = None


class _Privacy(BaseModel):
    shop_domain: str
    customer: dict[str, Any] | None = None
    buyer_id: Id | None = at("customer.id", default=None)
    order_ids: tuple[Id, ...] | None = at("orders_to_redact", "orders_requested", default=None)
    data_request: Any = None


class ShopifyWebhooks:
    refusal_status = 401

    def __init__(self, settings: ShopifySettings) -> None:
        self._secrets = settings.signing_secrets()

    async def accept(self, incoming: Incoming) -> Webhook:
        app = self._signer(incoming)

        def header(name: str) -> str:
            return incoming.headers.get(f"x-shopify-{name}", "").strip()

        topic = header("topic").lower()[:LONGEST_HEADER]
        delivery_id = header("webhook-id")
        if not 0 < len(delivery_id) <= LONGEST_HEADER:
            # The event's id is not enough: one action shares it among topics and resources.
            parts = f"{delivery_id} {topic} {header('triggered-at')} {header('event-id')} "
            delivery_id = hashlib.sha256(parts.encode() + incoming.body).hexdigest()
        resource, buyer = _subject(topic, incoming.body)
        return Webhook(
            platform=incoming.platform,
            shop=header("shop-domain").lower()[:LONGEST_HEADER],
            delivery_id=delivery_id,
            app=app if topic in topics.ABOUT_ONE_APP else None,
            topic=topic,
            resource=resource or UNNAMED + delivery_id,
            buyer=buyer,
            triggered_at=_instant(header("triggered-at")) or incoming.received_at,
            received_at=incoming.received_at,
            body=incoming.body,
        )

    def read(self, delivery: Webhook) -> Notice:
        with or_unreadable():
            return _notice(delivery, parse_body(delivery.body))

    def _signer(self, incoming: Incoming) -> str:
        given = incoming.headers.get("x-shopify-hmac-sha256", "")
        for app, secret in self._secrets:
            may_be_its = incoming.name is None or incoming.name.lower() == app
            if may_be_its and is_signed(incoming.body, secret, given):
                return app
        raise BadSignature("The signature is not that of any Shopify app in the settings.")


def _subject(topic: str, body: bytes) -> tuple[str | None, str | None]:
    """Return the resource that a body is about, and its buyer's mark."""
    try:
        subject = _Subject.model_validate(parse_json(body))
    except ValueError:
        return None, None
    # This covers topics that Sooner does not read too, so that an erasure finds their bodies.
    kind = Kind.ORDER if topic.startswith("orders/") else _KINDS.get(topic)
    buyer_id = subject.id if topic.startswith("customers/") else subject.buyer_id
    return kind.named(subject.id) if kind else None, buyer_mark(buyer_id)


def _instant(text: str) -> datetime | None:
    with suppress(ValidationError):
        return _INSTANT.validate_python(text)
    return None


def _notice(delivery: Webhook, body: Any) -> Notice:
    topic, sent_at = delivery.topic, delivery.triggered_at
    if topic == topics.UNINSTALLED:
        return Uninstall()
    if topic in topics.PRIVACY:
        return _privacy_request(delivery, _Privacy.model_validate(body))
    if topic not in _KINDS:
        raise Unusable(Outcome.UNKNOWN_TOPIC, "Sooner does not read this topic.")

    id_ = _Subject.model_validate(body).id
    if topic in topics.INVENTORY:
        # The body gives the stock at one location, which is not the variant's quantity.
        level = _Level.model_validate(body)
        if level.location_id is None or level.available is None:
            return Refetch(Kind.STOCK_ITEM, id_)
        return LevelChange(id_, level_id(id_, level.location_id), level.available)
    if _KINDS[topic] is Kind.ORDER_PART:
        # The body does not name its order.
        return Refetch(Kind.ORDER_PART, id_)
    if topic == "orders/delete":
        return Sighting(
            platform_order_id=id_, observed_at=sent_at, raw=lambda: delivery.body, removed=True
        )
    if topic in topics.ORDERS:
        sighting = read_order(body, sent_at)
        return replace(sighting, raw=lambda: delivery.body, just_placed=topic == "orders/create")

    catalogue = Catalogue.LISTINGS if topic in topics.LISTINGS else Catalogue.PRODUCTS
    if topic in ("product_listings/remove", "products/delete"):
        return CatalogueNews(catalogue, ProductRemoval(id_, sent_at))
    listed_at = sent_at if topic == "product_listings/add" else None
    product = body.get("product_listing", body)
    return CatalogueNews(catalogue, read_product(product, catalogue, sent_at, listed_at=listed_at))


def _privacy_request(delivery: Webhook, body: _Privacy) -> PrivacyRequest:
    """Parse a privacy request. Only the body is signed, so it must match the shop and topic."""
    demand = topics.PRIVACY[delivery.topic]
    if body.shop_domain.lower() != delivery.shop:
        raise Unusable(Outcome.UNREADABLE, "shop_domain: is not the shop in the header")
    too_little = {
        Demand.ERASE_SHOP: body.customer is not None,
        Demand.ERASE_BUYER: body.data_request is not None,
    }
    if too_little.get(demand):
        raise Unusable(Outcome.UNREADABLE, "The body asks for less than its topic says.")
    return PrivacyRequest(demand, body.buyer_id, body.order_ids or ())
