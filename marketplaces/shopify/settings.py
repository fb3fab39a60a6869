import hashlib
from typing import Annotated

from pydantic import Field, HttpUrl, SecretStr, field_validator
from pydantic_settings import NoDecode

from domain.connections.addresses import below
from domain.errors import Misconfigured
from domain.values import Seconds, Section
from marketplaces.shopify.topics import SUBSCRIBABLE


class App(Section):
    client_id: str | None = Field(None, description="Your app's. Required, as is the secret.")
    client_secret: SecretStr | None = Field(None, description="Its secret.")
    previous_client_secret: SecretStr | None = Field(
        None, description="The old secret, until an hour after you revoke it."
    )
    scopes: str = Field("", description="Further scopes for every link to ask for.")
    return_url: HttpUrl | None = Field(
        None, description="Where a merchant goes after installing from Shopify."
    )
    custom_app: bool = Field(False, description="True if its tokens need not expire.")


class ShopifySettings(App):
    apps: dict[str, App] = Field(
        default_factory=dict, description="Further apps, each with the six settings above."
    )
    admin_url: str = Field(
        "https://{shop}", pattern=r"^https?://", description="Change it only for a simulator."
    )
    api_version: str = Field(
        "2026-10", pattern=r"^\d{4}-\d\d$", description="The Admin API's version."
    )
    # An app whose links choose their scopes may list only the privacy topics in shopify.app.toml.
    subscribe_to: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Topics for Sooner to register: `all`, or a list with commas."
    )
    timeout_seconds: Seconds = Field(20, description="The limit for a whole call.")
    search_lag_seconds: Seconds = Field(
        5, description="How far Shopify's search may lag behind a listing's webhook."
    )

    @field_validator("subscribe_to", mode="before")
    @classmethod
    def _topics(cls, value: str | list[str]) -> list[str]:
        given = value.strip("[]").replace(",", " ").split() if isinstance(value, str) else value
        topics = [str(topic).strip("\"'").lower() for topic in given]
        if topics == ["all"]:
            return list(SUBSCRIBABLE)
        for topic in topics:
            if topic not in SUBSCRIBABLE:
                raise ValueError(f"{topic!r} is not `all`, nor one of {', '.join(SUBSCRIBABLE)}")
        return topics

    def every_app(self) -> dict[str, App]:
        """Return the apps by name. The default app's name is the empty string."""
        return {"": self, **self.apps}

    def keys_of(self, name: str | None, purpose: str) -> dict[str, str]:
        app = self.every_app().get(name or "", App())
        if not (app.client_id and app.client_secret):
            raise Misconfigured(f"To {purpose}, set {prefix_of(name)}CLIENT_ID and CLIENT_SECRET.")
        return {"client_id": app.client_id, "client_secret": app.client_secret.get_secret_value()}

    def signing_secrets(self) -> list[tuple[str, bytes]]:
        return [
            (name, secret.get_secret_value().encode())
            for name, app in self.every_app().items()
            for secret in (app.client_secret, app.previous_client_secret)
            if secret
        ]

    def application(self, name: str | None) -> str:
        """Identify an app's keys. The result is stored, so it only hints at the secret."""
        app = self.every_app().get(name or "", App())
        secret = app.client_secret.get_secret_value() if app.client_secret else ""
        hint = hashlib.sha256(secret.encode()).hexdigest()[:8]
        return f"{app.client_id} ({hint}) at {self.admin_url}"

    def url(self, shop: str | None, path: str) -> str:
        return below(self.admin_url.replace("{shop}", shop or ""), path)


def prefix_of(app: str | None) -> str:
    return f"SOONER_SHOPIFY__APPS__{app.upper()}__" if app else "SOONER_SHOPIFY__"
