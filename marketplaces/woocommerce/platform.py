"""WooCommerce, as the rest of Sooner sees it."""

import re
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import HttpUrl, ValidationError

from domain.budgets import DailyLimit
from domain.channels import Catalogue, ChannelSpec
from domain.errors import Conflict, InvalidInput
from domain.orders import Sighting
from domain.platforms import Access
from marketplaces.http import Connections
from marketplaces.woocommerce.order_lists import OrderLists
from marketplaces.woocommerce.orders import read_order
from marketplaces.woocommerce.rest import APPLICATION, CALL_BUDGET, Credentials, Rest
from marketplaces.woocommerce.settings import WooCommerceSettings
from marketplaces.woocommerce.shop import WooCommerceShop
from marketplaces.woocommerce.subscriptions import Subscriptions
from marketplaces.woocommerce.webhooks import WooCommerceWebhooks

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|\[::1\]")


class WooCommerce:
    credential_names = tuple(Credentials.model_fields)
    # Each shop is a server of its own, so there is no quota to share.
    limits = (DailyLimit(CALL_BUDGET, None, ZoneInfo("UTC")),)
    consent = None
    push = None
    why_off = None

    def __init__(
        self, settings: WooCommerceSettings, public_url: HttpUrl | None, http: Connections
    ) -> None:
        self._settings, rest = settings, Rest(settings, http)
        self._rest = rest
        self.order_source = OrderLists(rest, settings)
        self.webhooks = WooCommerceWebhooks(settings)
        self.shop_source = WooCommerceShop(rest, self.order_source, Subscriptions(rest, public_url))

    async def access_token(self, access: Access) -> str:
        raise Conflict("A WooCommerce channel has no token. Its keys are never refreshed.")

    def application(self, app: str | None) -> str | None:
        return APPLICATION

    async def try_credentials(self, access: Access) -> None:
        await self._rest.page(access, "orders", 1, per_page=1)

    def accept(self, spec: ChannelSpec) -> ChannelSpec:
        if spec.catalogue is Catalogue.LISTINGS:
            raise InvalidInput("for WooCommerce: products or none", field="catalogue")
        if spec.app:
            raise InvalidInput("a WooCommerce channel has none", field="app")
        if spec.ship_unpaid:
            raise InvalidInput("a WooCommerce order's status decides that", field="ship_unpaid")
        normal = {"shop": _address(spec.shop), "catalogue": spec.catalogue or Catalogue.PRODUCTS}
        try:
            keys = None if spec.credentials is None else Credentials(**spec.credentials)
        except ValidationError as error:
            raise InvalidInput.of(error, within="credentials") from None
        return spec.model_copy(
            update=normal | {"credentials": keys and keys.model_dump(exclude_defaults=True)}
        )

    def read_order(self, payload: Any, observed_at: datetime) -> Sighting:
        return read_order(payload, observed_at, self._settings)


def _address(shop: str | None) -> str:
    """One spelling for each shop, since its orders are known by it."""
    try:
        url = HttpUrl(shop if shop and "://" in shop else f"https://{shop or ''}")
    except ValidationError:
        raise InvalidInput(
            "must be its address, such as https://example.com", field="shop"
        ) from None
    if url.username or url.password or url.query or url.fragment:
        raise InvalidInput("must have no user name, query or fragment", field="shop")
    # The keys travel as they are.
    if url.scheme != "https" and not _LOOPBACK.fullmatch(url.host or ""):
        raise InvalidInput("must be an https:// address", field="shop")
    return re.sub(r"(/+wp-(json|admin)(/.*)?|[/?#]+)$", "", str(url))
