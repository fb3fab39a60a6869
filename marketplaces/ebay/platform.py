"""Implement the `Platform` interface for eBay."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from pydantic import Field, HttpUrl, ValidationError

from domain.connections.access import AccessProblem, Permission
from domain.connections.channels import Catalogue, ChannelSpec, IdScope
from domain.connections.tokens import Access
from domain.errors import InvalidInput
from domain.orders import Sighting
from domain.values import Record
from marketplaces.carriers import Carriers
from marketplaces.ebay import budgets
from marketplaces.ebay.client import EbayOrders
from marketplaces.ebay.consent import EbayConsent
from marketplaces.ebay.inventory import EbayInventory
from marketplaces.ebay.notifications import EbayNotifications
from marketplaces.ebay.offers import Offers
from marketplaces.ebay.orders import read_order
from marketplaces.ebay.rest import Rest
from marketplaces.ebay.scopes import NEEDS, Probes
from marketplaces.ebay.settings import EbaySettings
from marketplaces.ebay.shipping import EbayShipper
from marketplaces.ebay.subscriptions import EbayPush
from marketplaces.ebay.tokens import OFF
from marketplaces.ebay.trading import Trading
from marketplaces.http import Connections


class _Credentials(Record):
    """Other fields are dropped, so that eBay's whole token reply can be submitted."""

    refresh_token: str = Field(min_length=1, max_length=8192)


class Ebay:
    credential_names = tuple(_Credentials.model_fields)
    kept_credentials = ()
    id_scope = IdScope.PLATFORM
    needs = NEEDS
    fulfiller = None
    shop_source = None
    # Rejections are not sent, since an order note would overwrite the seller's own.
    rejecter = None

    def __init__(
        self,
        settings: EbaySettings,
        public_url: HttpUrl | None,
        http: Connections,
        carriers: Carriers,
    ) -> None:
        rest = Rest(settings, http)
        self._settings, self._tokens = settings, rest.tokens
        self.why_off = None if settings.application else OFF
        self.limits = budgets.limits(settings)
        self.order_source = EbayOrders(rest)
        self.webhooks = EbayNotifications(rest)
        self.shipper = EbayShipper(rest, carriers)
        trading, offers = Trading(rest, http), Offers(rest)
        self.inventory = EbayInventory(trading, offers, settings)
        self._probes = Probes(rest, offers, trading)
        self.consent = EbayConsent(rest)
        self.push = EbayPush(rest, self.consent, public_url)

    async def lend(self, access: Access) -> dict[str, str]:
        return {"access_token": self._tokens.cached(access) or await self._tokens.refresh(access)}

    def application(self, app: str | None) -> str | None:
        return self._settings.application

    async def try_credentials(self, access: Access) -> None:
        await self._tokens.refresh(access)

    async def probe(self, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
        return await self._probes.run(access, wanted)

    def accept(self, spec: ChannelSpec) -> ChannelSpec:
        if spec.catalogue not in (None, Catalogue.NONE):
            raise InvalidInput("Sooner follows no catalogue on eBay", field="catalogue")
        # Order ids are unique across eBay. A shop would split them, and allow a second import.
        if spec.shop:
            raise InvalidInput("an eBay channel has none", field="shop")
        if spec.ship_unpaid:
            raise InvalidInput("an unpaid eBay order is never shipped", field="ship_unpaid")
        if spec.credentials is None:
            return spec
        try:
            token = _Credentials.model_validate(spec.credentials).refresh_token
        except ValidationError as error:
            raise InvalidInput.of(error, within="credentials") from None
        return spec.model_copy(update={"credentials": {"refresh_token": token.strip()}})

    def read_order(self, payload: Any, observed_at: datetime) -> Sighting:
        return read_order(payload, observed_at)
