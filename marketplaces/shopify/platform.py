"""Implement the `Platform` interface for Shopify."""

from collections.abc import Collection
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import HttpUrl, ValidationError

from domain.budgets import DailyLimit
from domain.connections.access import AccessProblem, Permission
from domain.connections.channels import ChannelSpec, IdScope
from domain.connections.tokens import Access
from domain.errors import InvalidInput
from domain.orders import Sighting
from marketplaces.carriers import Carriers
from marketplaces.http import Connections
from marketplaces.shopify import probing, scopes
from marketplaces.shopify.consent import ShopifyConsent, shop_named
from marketplaces.shopify.holding import ShopifyRejecter
from marketplaces.shopify.inventory import ShopifyInventory
from marketplaces.shopify.orders import read_order
from marketplaces.shopify.settings import ShopifySettings
from marketplaces.shopify.shipping import ShopifyShipper
from marketplaces.shopify.shop import ShopifyShop
from marketplaces.shopify.tokens import CALL_BUDGET, Credentials, Tokens
from marketplaces.shopify.webhooks import ShopifyWebhooks

_OFF = "Shopify's webhooks are all refused. Set SOONER_SHOPIFY__CLIENT_SECRET."


class Shopify:
    credential_names = tuple(Credentials.model_fields)
    kept_credentials = ()
    needs = scopes.NEEDS
    # Shopify limits the cost of queries a second, and not the calls a day.
    limits = (DailyLimit(CALL_BUDGET, None, ZoneInfo("UTC")),)
    id_scope = IdScope.SHOP
    order_source = None
    push = None

    def __init__(
        self,
        settings: ShopifySettings,
        public_url: HttpUrl | None,
        http: Connections,
        carriers: Carriers,
    ) -> None:
        self._settings = settings
        self._tokens = Tokens(settings, http)
        signed = any(app.client_secret for app in settings.every_app().values())
        self.why_off = None if signed else _OFF
        self.webhooks = ShopifyWebhooks(settings)
        self.shop_source = ShopifyShop(settings, public_url, http)
        self.shipper = ShopifyShipper(self.shop_source.admin, carriers, settings.timeout_seconds)
        self.rejecter = ShopifyRejecter(self.shop_source.admin)
        self.fulfiller = self.shop_source.fulfiller
        self.inventory = ShopifyInventory(self.shop_source.admin, settings.timeout_seconds)
        self.consent = ShopifyConsent(settings, public_url, self._tokens, self.shop_source.admin)

    async def lend(self, access: Access) -> dict[str, str]:
        if access.tokens.access_token is None and "refresh_token" in access.tokens.credentials:
            # An access token submitted with a refresh token expires at an unknown time.
            return {"access_token": await self._tokens.renew(access)}
        return {"access_token": self._tokens.at_hand(access) or await self._tokens.renew(access)}

    def application(self, app: str | None) -> str | None:
        return self._settings.application(app)

    async def try_credentials(self, access: Access) -> None:
        # An access token can outlive its refresh token by an hour, and so proves too little.
        if self._tokens.renewable(access):
            await self._tokens.renew(access)
        await self.shop_source.app_id(access)

    async def probe(self, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
        return await probing.probe(self.shop_source.admin, access, wanted)

    def accept(self, spec: ChannelSpec) -> ChannelSpec:
        shop = shop_named(spec.shop)
        if spec.catalogue is None:
            raise InvalidInput(
                "required for Shopify: listings, products or none", field="catalogue"
            )
        app = spec.app and spec.app.lower()
        if app and app not in self._settings.apps:
            raise InvalidInput(
                f"is not in the settings as SOONER_SHOPIFY__APPS__{app.upper()}__*", field="app"
            )
        normal: dict[str, Any] = {"shop": shop, "app": app}
        if spec.credentials is not None:
            given = {k: v.strip() if isinstance(v, str) else v for k, v in spec.credentials.items()}
            try:
                normal["credentials"] = Credentials(**given).model_dump(exclude_none=True)
            except ValidationError as error:
                raise InvalidInput.of(error, within="credentials") from None
        return spec.model_copy(update=normal)

    def read_order(self, payload: Any, observed_at: datetime) -> Sighting:
        return read_order(payload, observed_at)
