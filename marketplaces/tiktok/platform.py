"""Implement the `Platform` interface for TikTok Shop."""

from collections.abc import Collection
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, HttpUrl, ValidationError

from domain.budgets import DailyLimit
from domain.connections.access import AccessProblem, Permission
from domain.connections.channels import Catalogue, ChannelSpec, IdScope
from domain.connections.tokens import Access
from domain.errors import InvalidInput
from domain.orders import Sighting
from domain.values import Record
from marketplaces.carriers import Carriers
from marketplaces.http import Connections
from marketplaces.tiktok import scopes
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.consent import TikTokConsent, shop_id
from marketplaces.tiktok.inventory import TikTokInventory
from marketplaces.tiktok.order_lists import OrderLists
from marketplaces.tiktok.orders import read_order
from marketplaces.tiktok.replies import CALL_BUDGET
from marketplaces.tiktok.settings import OFF, TikTokSettings
from marketplaces.tiktok.shipping import TikTokShipper
from marketplaces.tiktok.shop import TikTokShop
from marketplaces.tiktok.webhooks import TikTokWebhooks


class _Credentials(Record):
    """Other fields are dropped, so that the `data` of TikTok's token reply can be submitted."""

    refresh_token: str = Field(min_length=1, max_length=8192)


class TikTok:
    credential_names = tuple(_Credentials.model_fields)
    kept_credentials = ()
    needs = scopes.NEEDS
    fulfiller = None
    id_scope = IdScope.PLATFORM
    # TikTok limits each shop's calls a second, and not the calls a day.
    limits = (DailyLimit(CALL_BUDGET, None, ZoneInfo("UTC")),)
    push = None
    # TikTok has neither a hold nor an order note, and a cancellation would refund the buyer.
    rejecter = None

    def __init__(
        self,
        settings: TikTokSettings,
        public_url: HttpUrl | None,
        http: Connections,
        carriers: Carriers,
    ) -> None:
        self._api = api = Api(settings, http)
        self.why_off = None if settings.is_on else OFF
        self.order_source = orders = OrderLists(api)
        self.webhooks = TikTokWebhooks(settings)
        self.shop_source = TikTokShop(api, orders, public_url)
        self.consent = TikTokConsent(api)
        self.shipper = TikTokShipper(api, orders, carriers)
        self.inventory = TikTokInventory(api)

    async def lend(self, access: Access) -> dict[str, str]:
        tokens = self._api.tokens
        return {"access_token": tokens.at_hand(access) or await tokens.renew(access)}

    def application(self, app: str | None) -> str | None:
        return None if self.why_off else self._api.settings.application

    async def try_credentials(self, access: Access) -> None:
        await self._api.tokens.renew(access)
        await self._api.shop(access)

    async def probe(self, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
        return await scopes.probe(self._api, access, wanted)

    def accept(self, spec: ChannelSpec) -> ChannelSpec:
        if spec.catalogue not in (None, Catalogue.NONE):
            raise InvalidInput("Sooner follows no catalogue on TikTok Shop", field="catalogue")
        for name in ("app", "ship_unpaid"):
            if getattr(spec, name):
                raise InvalidInput("a TikTok Shop channel has none", field=name)
        # A consent link learns the shop along with the credentials.
        if spec.shop or spec.credentials is not None:
            shop_id(spec.shop)
        if spec.credentials is None:
            return spec
        try:
            token = _Credentials.model_validate(spec.credentials).refresh_token
        except ValidationError as error:
            raise InvalidInput.of(error, within="credentials") from None
        return spec.model_copy(update={"credentials": {"refresh_token": token.strip()}})

    def read_order(self, payload: Any, observed_at: datetime) -> Sighting:
        return read_order(payload, observed_at)
