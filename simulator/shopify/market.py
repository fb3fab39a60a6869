"""Hold the Shopify simulator's state: one app, its shops, and a log of calls."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from simulator.shopify.shop import Shop
from simulator.shopify.webhooks import Courier, Webhook


@dataclass
class Call:
    shop: str
    # A query's name, or a token's grant type.
    operation: str
    variables: dict[str, Any]
    status: int = 0
    errors: list[str] = field(default_factory=list)


@dataclass
class Shopify:
    client_id: str = "stand-in-shopify-app"
    client_secret: str = "stand-in-shopify-secret"
    app_id: int = 424242
    # What the app's configuration has.
    app_url: str = "http://127.0.0.1:8000/consents/shopify/install"
    redirect_url: str = "http://127.0.0.1:8000/consents/shopify/callback"
    token_lifetime_seconds: float = 3600
    grant_lifetime_seconds: int = 90 * 86_400
    # One of Shopify's sample replies lacks `scope`.
    tells_scopes: bool = True
    latency_seconds: float = 0
    shops: dict[str, Shop] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    # Without a courier, webhooks are only returned to whoever caused them.
    courier: Courier | None = None
    # The topics in the app's own configuration, each with its address.
    declared: dict[str, str] = field(default_factory=dict)
    # Awaited once a reply is made, and before it is sent.
    before_reply: Callable[[Call], Awaitable[None]] | None = None

    def shop(self, name: str) -> Shop:
        """Return a shop, creating it on first use."""
        domain = name.removesuffix(".myshopify.com") + ".myshopify.com"
        if domain not in self.shops:
            self.shops[domain] = Shop(domain, self._dispatch)
        return self.shops[domain]

    def asked(self, operation: str) -> list[Call]:
        return [call for call in self.calls if call.operation == operation]

    def _dispatch(self, shop: Shop, webhook: Webhook) -> None:
        if self.courier:
            name = webhook.topic.upper().replace("/", "_")
            urls = [url for topic, url in shop.subscriptions if topic == name]
            if webhook.topic in self.declared:
                urls.append(self.declared[webhook.topic])
            self.courier.send(webhook, urls)
