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
    # With any, Shopify manages the installation: it grants all of these, whatever a link asks.
    declared_scopes: set[str] = field(default_factory=set)
    # An embedded app's URL is loaded in a frame.
    embedded: bool = False
    # A request for an older version is answered by this one.
    oldest_version: str = "2026-01"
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

    def deploy(self, config: dict[str, Any]) -> None:
        """Apply a parsed shopify.app.toml, or raise ValueError as `shopify app deploy` would."""
        access, hooks = config["access_scopes"], config["webhooks"].get("subscriptions", [])
        [self.redirect_url] = config["auth"]["redirect_urls"]
        self.app_url, self.embedded = config["application_url"], config["embedded"]
        is_legacy = access.get("use_legacy_install_flow", False)
        self.declared_scopes = set() if is_legacy else set(access["scopes"].split(","))
        self.declared = {topic: hook["uri"] for hook in hooks for topic in hook.get("topics", ())}
        if is_legacy and self.declared:
            raise ValueError("App-specific webhooks need Shopify's managed installation.")
        self.declared |= {
            t: hook["uri"] for hook in hooks for t in hook.get("compliance_topics", ())
        }

    def asked(self, operation: str) -> list[Call]:
        return [call for call in self.calls if call.operation == operation]

    def _dispatch(self, shop: Shop, webhook: Webhook) -> None:
        if self.courier:
            name = webhook.topic.upper().replace("/", "_")
            urls = [url for topic, url in shop.subscriptions if topic == name]
            if webhook.topic in self.declared:
                urls.append(self.declared[webhook.topic])
            self.courier.send(webhook, urls)
