"""Read a WooCommerce shop for a reconciliation or a refetch."""

from datetime import datetime

from domain.connections.tokens import Access
from domain.intake.inbox import Unusable
from domain.orders import Sighting
from domain.shops.products import ProductCopy, ProductNews, ProductRemoval
from domain.shops.reconciliation import Scan, Subscribed
from marketplaces.deliveries import or_unreadable
from marketplaces.http import Reply
from marketplaces.woocommerce.order_lists import OrderLists
from marketplaces.woocommerce.products import ProductPayload
from marketplaces.woocommerce.rest import Rest, latest_time
from marketplaces.woocommerce.subscriptions import Subscriptions

# Each product may take a call of its own for its variations, and a failure repeats the page.
_PRODUCTS_A_PAGE = 25


class WooCommerceShop:
    lists_open_orders = True

    def __init__(self, rest: Rest, orders: OrderLists, subscriptions: Subscriptions) -> None:
        self._rest, self._orders, self._subscriptions = rest, orders, subscriptions

    async def subscribe(self, access: Access) -> Subscribed:
        return await self._subscriptions.repair(access)

    async def orders(
        self, access: Access, since: datetime, cursor: str | None, *, and_open: bool
    ) -> Scan[Sighting]:
        return await self._orders.scan(access, since, cursor)

    async def order(self, access: Access, platform_order_id: str) -> Sighting | None:
        return await self._orders.one(access, platform_order_id)

    async def products(self, access: Access, cursor: str | None) -> Scan[ProductCopy]:
        number = int(cursor or 1)
        page = await self._rest.page(
            access, "products", number, per_page=_PRODUCTS_A_PAGE, orderby="id", order="asc"
        )
        copies, unreadable = [], 0
        for payload in page.items:
            try:
                copies.append(await self._copy(access, _product(payload), page.reply))
            except Unusable:
                unreadable += 1
        return Scan(copies, None if page.is_last else str(number + 1), unreadable)

    async def product(self, access: Access, platform_product_id: str) -> ProductNews:
        """Fetch a product. A deletion's webhook can name a variation: then fetch its parent."""
        id_ = platform_product_id
        payload, reply = await self._rest.one(access, "products", id_)
        if payload and (variation := _product(payload)).is_variation:
            id_ = str(variation.parent_id)
            payload, reply = await self._rest.one(access, "products", id_)
        if payload is None or (product := _product(payload)).status == "trash":
            return ProductRemoval(id_, latest_time(reply))
        return await self._copy(access, product, reply)

    async def products_using(self, access: Access, stock_item_id: str) -> list[str]:
        """Return nothing: stock is part of its product, so no webhook names a stock item."""
        return []

    async def order_having(self, access: Access, part_id: str) -> Sighting | None:
        """Return nothing, since no webhook names a part of an order."""
        return None

    async def _copy(self, access: Access, product: ProductPayload, reply: Reply) -> ProductCopy:
        path = f"products/{product.id}/variations"
        variations = await self._rest.every(access, path) if product.varies else []
        with or_unreadable():
            return product.copy_of(reply.asked_at, variations, listed_at=latest_time(reply))


def _product(payload: object) -> ProductPayload:
    with or_unreadable():
        return ProductPayload.model_validate(payload)
