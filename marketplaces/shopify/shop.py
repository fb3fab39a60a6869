"""Read a Shopify shop through the Admin API."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, HttpUrl

from domain.connections.channels import Catalogue
from domain.connections.tokens import Access
from domain.errors import AccessDenied
from domain.intake.inbox import Unusable
from domain.orders import Sighting
from domain.shops.products import ProductCopy, ProductNews, ProductRemoval
from domain.shops.reconciliation import Scan, Subscribed
from marketplaces.deliveries import or_unreadable
from marketplaces.fields import at
from marketplaces.http import Connections, webhook_url
from marketplaces.shopify import queries, topics
from marketplaces.shopify.admin import Admin, Answer, unexpected
from marketplaces.shopify.order_lists import OrderLists
from marketplaces.shopify.pages import ListPage, Named, every_node, is_cut_short, shaped, whole
from marketplaces.shopify.probing import scopes_of
from marketplaces.shopify.products import read_product
from marketplaces.shopify.service.fulfiller import ShopifyFulfiller
from marketplaces.shopify.settings import ShopifySettings
from marketplaces.shopify.shapes import global_id

# Spelt out, since the schema names `active` as the default.
_EVERY_STATUS = "status:active,archived,draft,unlisted"


class _Services(BaseModel):
    services: list[dict[str, str]] = at("fulfillmentServices")


class _Matches(BaseModel):
    nodes: list[Named] = at("nodes", "variants.nodes")


class _Created(BaseModel):
    made: dict[str, Any] | None = at("webhookSubscription")
    error: str = at("userErrors.0.message", default="no reason given")


class ShopifyShop:
    lists_open_orders = False

    def __init__(
        self, settings: ShopifySettings, public_url: HttpUrl | None, http: Connections
    ) -> None:
        self._settings = settings
        self._public_url = public_url
        self.admin = Admin(settings, http)
        self.fulfiller = ShopifyFulfiller(self.admin)
        self._orders = OrderLists(self.admin)
        self._app_ids: dict[str, tuple[datetime, str]] = {}

    async def app_id(self, access: Access) -> str:
        """Fetch the app's id, which needs no scope."""
        return shaped(Named, (await self.admin.ask(access, queries.APP)).root).id

    async def subscribe(self, access: Access) -> Subscribed:
        made = await self._subscribe_to_all(access)
        if name := access.channel.fulfillment_service:
            location = await self.fulfiller.set_up(access)
            missing = f"The shop has no fulfillment service named {name}. Going live makes it."
            problems = made.problems if location else (*made.problems, missing)
            return replace(
                made, problems=problems, routes_to_services=True, service_location=location
            )
        routes = access.channel.routes_to_services
        with suppress(AccessDenied):
            shop = shaped(_Services, (await self.admin.ask(access, queries.SERVICES)).root)
            # Without a scope for fulfillment orders, no fetch would show who ships.
            routes = {"type": "THIRD_PARTY"} in shop.services and await self._sees_holds(access)
        return replace(made, routes_to_services=routes)

    async def _subscribe_to_all(self, access: Access) -> Subscribed:
        channel = access.channel
        of_use = topics.OF_USE_TO[channel.catalogue]
        of_use += topics.REQUESTS if channel.fulfillment_service else ()
        wanted = [topic for topic in of_use if topic in self._settings.subscribe_to]
        if not wanted:
            return Subscribed()
        if self._public_url is None:
            return Subscribed(problems=("To subscribe to webhooks, set SOONER_PUBLIC_URL.",))
        uri = webhook_url(self._public_url, "shopify", channel.app)
        existing = await self._subscribed(access, uri)
        missing = [topic for topic in wanted if topics.in_graphql(topic) not in existing]
        if set(missing) & set(topics.HOLDS) and not await self._sees_holds(access):
            missing = [topic for topic in missing if topic not in topics.HOLDS]
        problems = [
            f"Shopify refused to send {topic}: {reason}"
            for topic in missing
            if (reason := await self._subscribe_to(access, topic, uri))
        ]
        return Subscribed(len(missing) - len(problems), tuple(problems))

    async def orders(
        self, access: Access, since: datetime, cursor: str | None, *, and_open: bool
    ) -> Scan[Sighting]:
        return await self._orders.scan(access, since, cursor, and_open=and_open)

    async def products(self, access: Access, cursor: str | None) -> Scan[ProductCopy]:
        search = await self._catalogue_filter(access)
        answer = await self.admin.ask(access, queries.PRODUCTS, search=search, after=cursor)
        page = shaped(ListPage, answer.root)
        copies, unreadable = [], 0
        for node in page.nodes:
            full = replace(answer, root=node)
            if is_cut_short(node, "variants", "media"):
                full = await self._whole_product(access, shaped(Named, node).id)
            try:
                copies += [self._copy(access, full, answer.asked_at)] if full.root else []
            except Unusable:
                unreadable += 1
        return Scan(copies, page.cursor_after(cursor), unreadable, answer.withheld)

    async def order(self, access: Access, platform_order_id: str) -> Sighting | None:
        return await self._orders.one(access, platform_order_id)

    async def order_having(self, access: Access, part_id: str) -> Sighting | None:
        return await self._orders.having(access, part_id)

    async def product(self, access: Access, platform_product_id: str) -> ProductNews:
        id_, searched_at = platform_product_id, None
        answer = await self._whole_product(access, id_)
        if answer.root is None:
            return ProductRemoval(id_, answer.asked_at)
        if access.channel.catalogue is Catalogue.LISTINGS:
            search = f"id:{id_} {await self._catalogue_filter(access)}"
            found = await self.admin.ask(access, queries.PRODUCT_IDS, search=search)
            listed, searched_at = shaped(_Matches, found.root).nodes, found.asked_at
            if any(match.id != id_ for match in listed):
                raise unexpected()
            if not listed:
                return ProductRemoval(id_, self._less_lag(searched_at))
        return self._copy(access, answer, searched_at)

    async def products_using(self, access: Access, stock_item_id: str) -> list[str]:
        id_ = global_id("InventoryItem", stock_item_id)
        item = (await self.admin.ask(access, queries.STOCK_ITEM, id=id_)).root
        return [product.id for product in shaped(_Matches, item).nodes] if item else []

    def _copy(self, access: Access, answer: Answer, searched_at: datetime | None) -> ProductCopy:
        catalogue, asked_at = access.channel.catalogue, answer.asked_at
        by_search = searched_at and catalogue is Catalogue.LISTINGS
        listed_at = self._less_lag(searched_at) if searched_at and by_search else asked_at
        with or_unreadable():
            return read_product(answer.root, catalogue, asked_at, listed_at=listed_at, fetched=True)

    def _less_lag(self, searched_at: datetime) -> datetime:
        """Backdate a search. Only a search shows what is listed, and it can lag a webhook."""
        return searched_at - timedelta(seconds=self._settings.search_lag_seconds)

    async def _catalogue_filter(self, access: Access) -> str:
        channel = access.channel
        if channel.catalogue is not Catalogue.LISTINGS:
            return _EVERY_STATUS
        installed_at, app_id = self._app_ids.get(channel.key, (None, ""))
        if installed_at != channel.installed_at:
            app_id = await self.app_id(access)
            self._app_ids[channel.key] = channel.installed_at, app_id
        # A plain `published` would mean the Online Store.
        return f"published_status:{app_id}-published"

    async def _whole_product(self, access: Access, id_: str) -> Answer:
        product = global_id("Product", id_)
        return await whole(self.admin, access, queries.PRODUCT, product, "variants", "media")

    async def _subscribed(self, access: Access, uri: str) -> set[object]:
        nodes = await every_node(self.admin, access, queries.SUBSCRIPTIONS)
        return {node.get("topic") for node in nodes or () if node.get("uri") == uri}

    async def _sees_holds(self, access: Access) -> bool:
        granted = (await scopes_of(self.admin, access)).granted
        return any(scope.endswith("_fulfillment_orders") for scope in granted)

    async def _subscribe_to(self, access: Access, topic: str, uri: str) -> str | None:
        """Subscribe to a topic. Return the reason if Shopify refuses."""
        name = topics.in_graphql(topic)
        try:
            answer = await self.admin.ask(access, queries.SUBSCRIBE, topic=name, uri=uri)
        except AccessDenied as error:
            return str(error)
        created = shaped(_Created, answer.root)
        return None if created.made else created.error[:200]
