"""Reading a shop through the Admin API."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from pydantic import BaseModel, HttpUrl, ValidationError

from domain.channels import Catalogue
from domain.errors import AccessDenied, PlatformUnavailable
from domain.inbox import Unusable
from domain.orders import Sighting
from domain.platforms import Access
from domain.products import ProductCopy, ProductNews, ProductRemoval
from domain.reconciliation import Scan, Subscribed
from marketplaces.deliveries import or_unreadable
from marketplaces.fields import at
from marketplaces.http import Connections, webhook_url
from marketplaces.shopify import queries, topics
from marketplaces.shopify.admin import Admin, Answer, unexpected
from marketplaces.shopify.orders import read_order
from marketplaces.shopify.products import read_product
from marketplaces.shopify.queries import Query
from marketplaces.shopify.settings import ShopifySettings
from marketplaces.shopify.shapes import Id, global_id

Shape = TypeVar("Shape", bound=BaseModel)

# Spelt out, since the schema names `active` as the default.
_EVERY_STATUS = "status:active,archived,draft,unlisted"
_MAX_PAGES = 2048
_ORDERS_SHOWN = timedelta(days=60)
_TOO_OLD = "Unless the app has read_all_orders, Shopify has left out the orders older than 60 days."


class _Page(BaseModel):
    nodes: list[dict[str, Any]]
    more: bool = at("pageInfo.hasNextPage")
    end: str | None = at("pageInfo.endCursor")

    def cursor_after(self, previous: str | None) -> str | None:
        if self.more and self.end in (None, previous):
            raise unexpected()
        return self.end if self.more else None


class _Named(BaseModel):
    id: Id = at("id", "app.id", "product.id")


class _Matches(BaseModel):
    nodes: list[_Named] = at("nodes", "variants.nodes")


class _Created(BaseModel):
    made: dict[str, Any] | None = at("webhookSubscription")
    refusal: str = at("userErrors.0.message", default="no reason given")


class ShopifyShop:
    lists_open_orders = False

    def __init__(
        self, settings: ShopifySettings, public_url: HttpUrl | None, http: Connections
    ) -> None:
        self._settings = settings
        self._public_url = public_url
        self._admin = Admin(settings, http)
        self._app_ids: dict[str, tuple[datetime, str]] = {}

    async def subscribe(self, access: Access) -> Subscribed:
        channel = access.channel
        wanted = [
            t for t in topics.OF_USE_TO[channel.catalogue] if t in self._settings.subscribe_to
        ]
        if not wanted:
            return Subscribed()
        if self._public_url is None:
            return Subscribed(problems=("To subscribe to webhooks, set SOONER_PUBLIC_URL.",))
        uri = webhook_url(self._public_url, "shopify", channel.app)
        existing = await self._subscribed(access, uri)
        missing = [topic for topic in wanted if topics.in_graphql(topic) not in existing]
        problems = [
            f"Shopify refused to send {topic}: {reason}"
            for topic in missing
            if (reason := await self._subscribe_to(access, topic, uri))
        ]
        return Subscribed(len(missing) - len(problems), tuple(problems))

    async def orders(self, access: Access, since: datetime, cursor: str | None) -> Scan[Sighting]:
        search = f"updated_at:>='{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}'"
        answer = await self._admin.ask(access, queries.ORDERS, search=search, after=cursor)
        page = _shaped(_Page, answer.root)
        sightings = []
        for node in page.nodes:
            if not _is_cut_short(node, "lineItems"):
                sightings.append(read_order(node, answer.asked_at))
            elif whole := await self.order(access, _shaped(_Named, node).id):
                sightings.append(whole)
        caveat = _TOO_OLD if answer.asked_at - since > _ORDERS_SHOWN else None
        return Scan(sightings, page.cursor_after(cursor), withheld=answer.withheld, caveat=caveat)

    async def products(self, access: Access, cursor: str | None) -> Scan[ProductCopy]:
        search = await self._catalogue_filter(access)
        answer = await self._admin.ask(access, queries.PRODUCTS, search=search, after=cursor)
        page = _shaped(_Page, answer.root)
        copies, unreadable = [], 0
        for node in page.nodes:
            whole = replace(answer, root=node)
            if _is_cut_short(node, "variants", "media"):
                whole = await self._whole_product(access, _shaped(_Named, node).id)
            try:
                copies += [self._copy(access, whole, answer.asked_at)] if whole.root else []
            except Unusable:
                unreadable += 1
        return Scan(copies, page.cursor_after(cursor), unreadable, answer.withheld)

    async def order(self, access: Access, platform_order_id: str) -> Sighting | None:
        id_ = global_id("Order", platform_order_id)
        answer = await self._whole(access, queries.ORDER, id_, "lineItems")
        return read_order(answer.root, answer.asked_at) if answer.root else None

    async def product(self, access: Access, platform_product_id: str) -> ProductNews:
        id_, searched_at = platform_product_id, None
        answer = await self._whole_product(access, id_)
        if answer.root is None:
            return ProductRemoval(id_, answer.asked_at)
        if access.channel.catalogue is Catalogue.LISTINGS:
            search = f"id:{id_} {await self._catalogue_filter(access)}"
            found = await self._admin.ask(access, queries.PRODUCT_IDS, search=search)
            listed, searched_at = _shaped(_Matches, found.root).nodes, found.asked_at
            if any(match.id != id_ for match in listed):
                raise unexpected()
            if not listed:
                return ProductRemoval(id_, self._less_lag(searched_at))
        return self._copy(access, answer, searched_at)

    async def products_using(self, access: Access, stock_item_id: str) -> list[str]:
        id_ = global_id("InventoryItem", stock_item_id)
        item = (await self._admin.ask(access, queries.STOCK_ITEM, id=id_)).root
        return [product.id for product in _shaped(_Matches, item).nodes] if item else []

    def _copy(self, access: Access, answer: Answer, searched_at: datetime | None) -> ProductCopy:
        catalogue, asked_at = access.channel.catalogue, answer.asked_at
        by_search = searched_at and catalogue is Catalogue.LISTINGS
        listed_at = self._less_lag(searched_at) if searched_at and by_search else asked_at
        with or_unreadable():
            return read_product(answer.root, catalogue, asked_at, listed_at=listed_at, fetched=True)

    def _less_lag(self, searched_at: datetime) -> datetime:
        """Only a search tells what is listed, and it may not yet know what a webhook has told."""
        return searched_at - timedelta(seconds=self._settings.search_lag_seconds)

    async def _catalogue_filter(self, access: Access) -> str:
        channel = access.channel
        if channel.catalogue is not Catalogue.LISTINGS:
            return _EVERY_STATUS
        installed_at, app_id = self._app_ids.get(channel.key, (None, ""))
        if installed_at != channel.installed_at:
            app_id = _shaped(_Named, (await self._admin.ask(access, queries.APP)).root).id
            self._app_ids[channel.key] = channel.installed_at, app_id
        # A plain `published` would mean the Online Store.
        return f"published_status:{app_id}-published"

    async def _whole_product(self, access: Access, id_: str) -> Answer:
        product = global_id("Product", id_)
        return await self._whole(access, queries.PRODUCT, product, "variants", "media")

    async def _whole(self, access: Access, query: Query, id_: str, *lists: str) -> Answer:
        """One object with every page of its lists, dated by the first page."""
        first = answer = await self._admin.ask(access, query, id=id_)
        nodes: dict[str, list[Any]] = {name: [] for name in lists}
        cursors: dict[str, str | None] = dict.fromkeys(lists)
        for _ in range(_MAX_PAGES):
            if answer.root is None:
                return answer
            if _shaped(_Named, answer.root).id != id_.rpartition("/")[2]:
                raise unexpected()
            pages = {name: _shaped(_Page, answer.root.get(name)) for name in lists}
            more = [page.cursor_after(cursors[name]) for name, page in pages.items()]
            for name, page in pages.items():
                nodes[name] += page.nodes
                cursors[name] = page.end or cursors[name]
            if not any(more):
                return replace(first, root=first.root | {k: {"nodes": v} for k, v in nodes.items()})
            answer = await self._admin.ask(access, query, id=id_, **cursors)
        raise PlatformUnavailable(f"A list of Shopify's ran past {_MAX_PAGES} pages.")

    async def _subscribed(self, access: Access, uri: str) -> set[object]:
        found: set[object] = set()
        cursor = None
        for _ in range(_MAX_PAGES):
            answer = await self._admin.ask(access, queries.SUBSCRIPTIONS, after=cursor)
            page = _shaped(_Page, answer.root)
            found |= {node.get("topic") for node in page.nodes if node.get("uri") == uri}
            if not (cursor := page.cursor_after(cursor)):
                break
        return found

    async def _subscribe_to(self, access: Access, topic: str, uri: str) -> str | None:
        """Returns the reason, if Shopify refuses."""
        name = topics.in_graphql(topic)
        try:
            answer = await self._admin.ask(access, queries.SUBSCRIBE, topic=name, uri=uri)
        except AccessDenied as error:
            return str(error)
        created = _shaped(_Created, answer.root)
        return None if created.made else created.refusal[:200]


def _shaped(shape: type[Shape], value: Any) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError:
        raise unexpected() from None


def _is_cut_short(node: dict[str, Any], *lists: str) -> bool:
    return any(_shaped(_Page, node.get(name)).more for name in lists)
