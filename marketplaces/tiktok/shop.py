"""Read a TikTok shop for a reconciliation or a refetch. Sooner follows no catalogue here."""

from datetime import datetime

from pydantic import BaseModel, HttpUrl

from domain.connections.channels import Mode
from domain.connections.tokens import Access
from domain.errors import AccessDenied
from domain.intake.inbox import Outcome, Unusable
from domain.orders import Sighting
from domain.shops.products import ProductCopy, ProductNews
from domain.shops.reconciliation import Scan, Subscribed
from marketplaces.http import webhook_url
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.order_lists import OrderLists
from marketplaces.tiktok.replies import ApiError, shaped

TOPICS = (
    "ORDER_STATUS_CHANGE",
    "RECIPIENT_ADDRESS_UPDATE",
    "CANCELLATION_STATUS_CHANGE",
    "RETURN_STATUS_CHANGE",
    "SELLER_DEAUTHORIZATION",
    "UPCOMING_AUTHORIZATION_EXPIRATION",
)
_WEBHOOKS = "/event/202309/webhooks"


class _Webhook(BaseModel):
    event_type: str
    address: str


class _Webhooks(BaseModel):
    webhooks: list[_Webhook] | None = None
    total_count: int


class TikTokShop:
    lists_open_orders = True

    def __init__(self, api: Api, orders: OrderLists, public_url: HttpUrl | None) -> None:
        self._api, self._orders, self._public_url = api, orders, public_url

    async def subscribe(self, access: Access) -> Subscribed:
        if self._public_url is None:
            return Subscribed(problems=("To subscribe to webhooks, set SOONER_PUBLIC_URL.",))
        ours = webhook_url(self._public_url, "tiktok")
        listed = shaped(_Webhooks, (await self._api.ask(access, "GET", _WEBHOOKS)).data)
        addresses = {hook.event_type: hook.address for hook in listed.webhooks or ()}
        created, restored, problems = 0, 0, []
        for topic in (topic for topic in TOPICS if addresses.get(topic) != ours):
            # A topic has one address, and in shadow mode the other system still needs it.
            if addresses.get(topic) and access.channel.mode is Mode.SHADOW:
                problems.append(f"{topic} goes to another address, until the channel is live.")
                continue
            try:
                body = {"address": ours, "event_type": topic}
                await self._api.ask(access, "PUT", _WEBHOOKS, body=body, writes=True)
            except (ApiError, AccessDenied) as error:
                problems.append(f"{topic} could not be subscribed to. {error}")
            else:
                created, restored = (
                    created + (topic not in addresses),
                    restored + (topic in addresses),
                )
        return Subscribed(created, tuple(problems), restored)

    async def orders(
        self, access: Access, since: datetime, cursor: str | None, *, and_open: bool
    ) -> Scan[Sighting]:
        return await self._orders.scan(access, since, cursor)

    async def order(self, access: Access, platform_order_id: str) -> Sighting | None:
        return await self._orders.one(access, platform_order_id)

    async def products(self, access: Access, cursor: str | None) -> Scan[ProductCopy]:
        return Scan([], None)

    async def product(self, access: Access, platform_product_id: str) -> ProductNews:
        raise Unusable(Outcome.UNKNOWN_TOPIC, "Sooner follows no catalogue on TikTok Shop.")

    async def products_using(self, access: Access, stock_item_id: str) -> list[str]:
        return []

    async def order_having(self, access: Access, part_id: str) -> Sighting | None:
        return None
