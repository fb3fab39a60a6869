"""Implement the `Platform` interface for WooCommerce."""

from collections.abc import Collection
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import HttpUrl, ValidationError

from domain.budgets import DailyLimit
from domain.connections.access import AccessProblem, Permission
from domain.connections.addresses import PrivateAddresses
from domain.connections.channels import Catalogue, ChannelSpec, IdScope
from domain.connections.tokens import Access
from domain.errors import InvalidInput
from domain.orders import Sighting
from marketplaces.carriers import Carriers
from marketplaces.http import Connections
from marketplaces.woocommerce import scopes
from marketplaces.woocommerce.consent import WooCommerceConsent
from marketplaces.woocommerce.inventory import WooCommerceInventory
from marketplaces.woocommerce.order_lists import OrderLists
from marketplaces.woocommerce.orders import read_order
from marketplaces.woocommerce.rejecting import WooCommerceRejecter
from marketplaces.woocommerce.rest import APPLICATION, CALL_BUDGET, Credentials, Rest
from marketplaces.woocommerce.settings import WooCommerceSettings
from marketplaces.woocommerce.shipping import WooCommerceShipper
from marketplaces.woocommerce.shop import WooCommerceShop
from marketplaces.woocommerce.sites import normal_address
from marketplaces.woocommerce.subscriptions import Subscriptions
from marketplaces.woocommerce.webhooks import WooCommerceWebhooks


class WooCommerce:
    credential_names = tuple(Credentials.model_fields)
    kept_credentials = ("webhook_secret", "keys_in_url")
    # Each shop is a server of its own, so there is no quota to share.
    limits = (DailyLimit(CALL_BUDGET, None, ZoneInfo("UTC")),)
    id_scope = IdScope.SHOP
    needs = scopes.NEEDS
    fulfiller = None
    push = None
    why_off = None

    def __init__(
        self,
        settings: WooCommerceSettings,
        public_url: HttpUrl | None,
        http: Connections,
        private: PrivateAddresses,
        carriers: Carriers,
    ) -> None:
        self._settings, rest = settings, Rest(settings, http, private)
        self._rest, self._private = rest, private
        self.consent = WooCommerceConsent(rest, settings, public_url, private)
        self.order_source = OrderLists(rest, settings)
        self.shipper = WooCommerceShipper(rest, self.order_source, settings, carriers)
        self.rejecter = WooCommerceRejecter(rest, self.order_source)
        self.inventory = WooCommerceInventory(rest, settings)
        self.webhooks = WooCommerceWebhooks(settings)
        self.shop_source = WooCommerceShop(rest, self.order_source, Subscriptions(rest, public_url))

    async def lend(self, access: Access) -> dict[str, str]:
        keys = access.tokens.credentials
        return {name: keys[name] for name in ("consumer_key", "consumer_secret")}

    def application(self, app: str | None) -> str | None:
        return APPLICATION

    async def try_credentials(self, access: Access) -> None:
        await self._rest.page(access, "orders", 1, per_page=1)

    async def probe(self, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
        return await scopes.probe(self._rest, access, wanted)

    def accept(self, spec: ChannelSpec) -> ChannelSpec:
        if spec.catalogue is Catalogue.LISTINGS:
            raise InvalidInput("for WooCommerce: products or none", field="catalogue")
        if spec.app:
            raise InvalidInput("a WooCommerce channel has none", field="app")
        if spec.ship_unpaid:
            raise InvalidInput("a WooCommerce order's status decides that", field="ship_unpaid")
        shop = normal_address(spec.shop, public_only=self._private.refused(from_seller=False))
        normal = {"shop": shop, "catalogue": spec.catalogue or Catalogue.PRODUCTS}
        try:
            keys = None if spec.credentials is None else Credentials(**spec.credentials)
        except ValidationError as error:
            raise InvalidInput.of(error, within="credentials") from None
        return spec.model_copy(
            update=normal | {"credentials": keys and keys.model_dump(exclude_defaults=True)}
        )

    def read_order(self, payload: Any, observed_at: datetime) -> Sighting:
        return read_order(payload, observed_at, self._settings)
