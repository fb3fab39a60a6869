"""Read a Shopify shop's orders, as a list for a reconciliation or singly by id."""

from datetime import UTC, datetime, timedelta

from domain.orders import Sighting
from domain.platforms import Access
from domain.shops.reconciliation import Scan
from marketplaces.shopify import queries
from marketplaces.shopify.admin import Admin, Answer
from marketplaces.shopify.orders import read_order
from marketplaces.shopify.pages import (
    ListPage,
    Named,
    Node,
    every_node,
    is_cut_short,
    shaped,
    whole,
)
from marketplaces.shopify.shapes import global_id

_PARTS = "fulfillmentOrders"
_OPEN, _OPEN_MARK = "status:open -fulfillment_status:fulfilled", "open "
_ORDERS_SHOWN = timedelta(days=60)
_TOO_OLD = "Unless the app has read_all_orders, Shopify has left out the orders older than 60 days."


class OrderLists:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin

    async def scan(
        self, access: Access, since: datetime, cursor: str | None, *, and_open: bool
    ) -> Scan[Sighting]:
        """Read a page of orders. Open orders are a second list, whose cursors have a prefix."""
        mark = _OPEN_MARK if cursor and cursor.startswith(_OPEN_MARK) else ""
        cursor = (cursor or "").removeprefix(mark) or None
        at = f"'{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}'"
        search = f"updated_at:<{at} {_OPEN}" if mark else f"updated_at:>={at}"
        answer = await self._admin.ask(access, queries.ORDERS, search=search, after=cursor)
        page = shaped(ListPage, answer.root)
        sightings = []
        for node in page.nodes:
            if not is_cut_short(node, "lineItems"):
                sightings.append(await self._sighting(access, node, answer))
            elif sighting := await self.one(access, shaped(Named, node).id):
                sightings.append(sighting)
        wanted_from = min(since, access.channel.import_from or since) if mark else since
        caveat = _TOO_OLD if answer.asked_at - wanted_from > _ORDERS_SHOWN else None
        following = _OPEN_MARK if and_open and not mark else None
        if after := page.cursor_after(cursor):
            following = mark + after
        withheld = answer.withheld | (self._admin.withheld(access) & {_PARTS})
        return Scan(sightings, following, withheld=withheld, caveat=caveat)

    async def one(self, access: Access, id_: str) -> Sighting | None:
        order = global_id("Order", id_)
        answer = await whole(self._admin, access, queries.ORDER, order, "lineItems")
        return await self._sighting(access, answer.root, answer) if answer.root else None

    async def having(self, access: Access, part_id: str) -> list[str]:
        id_ = global_id("FulfillmentOrder", part_id)
        part = (await self._admin.ask(access, queries.ORDER_OF_PART, id=id_)).root
        return [shaped(Named, part).id] if part else []

    async def _sighting(self, access: Access, node: Node, answer: Answer) -> Sighting:
        """Read an order and its holds. Fulfillment orders show those, but cost too much to list."""
        sighting = read_order(node, answer.asked_at)
        if not sighting.order or sighting.order.status.closed:
            return sighting
        parts = await self._parts(access, global_id("Order", sighting.platform_order_id))
        if parts is None:
            return sighting
        return read_order(node | {_PARTS: {"nodes": parts}}, answer.asked_at)

    async def _parts(self, access: Access, order: str) -> list[Node] | None:
        if _PARTS in self._admin.withheld(access):
            return None
        parts = await every_node(self._admin, access, queries.ORDER_PARTS, _PARTS, id=order)
        for part in parts or ():
            if is_cut_short(part, "lineItems"):
                id_ = global_id("FulfillmentOrder", shaped(Named, part).id)
                rest = await whole(self._admin, access, queries.PART_LINES, id_, "lineItems")
                part.update(rest.root or {})
        return parts
