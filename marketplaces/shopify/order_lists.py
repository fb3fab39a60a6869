"""Read a Shopify shop's orders, as a list for a reconciliation or singly by id."""

from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from domain.connections.tokens import Access
from domain.orders import Sighting
from domain.shops.reconciliation import Scan
from domain.values import LONG_AGO
from marketplaces.shopify import queries
from marketplaces.shopify.admin import Admin, Answer
from marketplaces.shopify.orders import read_order
from marketplaces.shopify.pages import (
    ListPage,
    Named,
    Node,
    complete_parts,
    every_node,
    is_cut_short,
    shaped,
    whole,
    with_parts,
)
from marketplaces.shopify.service import queries as service_queries
from marketplaces.shopify.service.routing import with_requests
from marketplaces.shopify.shapes import global_id

_PARTS = "fulfillmentOrders"
_OPEN = "status:open -fulfillment_status:fulfilled"
# A scan has two lists: the recent changes, and the older orders that are open. A cursor's prefix
# says which of them it is in, and which of them came first.
_RECENT, _THEN_OPEN, _OPEN_FIRST, _THEN_RECENT = "", "open ", "first ", "last "
# Shopify hides older orders, so one that it does not show is never taken for deleted.
ORDERS_SHOWN = timedelta(days=60)
_TOO_OLD = "Unless the app has read_all_orders, Shopify has left out the orders older than 60 days."


class _WithOrder(BaseModel):
    order: Node


class OrderLists:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin

    async def scan(
        self, access: Access, since: datetime, cursor: str | None, *, and_open: bool
    ) -> Scan[Sighting]:
        """Read a page of orders, each list from its oldest."""
        channel, marks = access.channel, (_THEN_OPEN, _OPEN_FIRST, _THEN_RECENT, _RECENT)
        # In a first load that imports older orders, those are the nearest to their deadlines.
        if and_open and not cursor and (channel.import_from or LONG_AGO) < since < channel.added_at:
            cursor = _OPEN_FIRST
        mark = next(each for each in marks if (cursor or "").startswith(each))
        cursor = (cursor or "").removeprefix(mark) or None
        is_older = mark in (_THEN_OPEN, _OPEN_FIRST)
        at = f"'{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}'"
        search = f"updated_at:<{at} {_OPEN}" if is_older else f"updated_at:>={at}"
        answer = await self._admin.ask(access, queries.ORDERS, search=search, after=cursor)
        page = shaped(ListPage, answer.root)
        sightings = []
        for node in page.nodes:
            if not is_cut_short(node, "lineItems"):
                sightings.append(await self._sighting(access, node, answer))
            elif sighting := await self.one(access, shaped(Named, node).id):
                sightings.append(sighting)
        wanted_from = min(since, channel.import_from or since) if is_older else since
        caveat = _TOO_OLD if answer.asked_at - wanted_from > ORDERS_SHOWN else None
        following = {_RECENT: _THEN_OPEN, _OPEN_FIRST: _THEN_RECENT}.get(mark) if and_open else None
        if after := page.cursor_after(cursor):
            following = mark + after
        withheld = answer.withheld | (self._admin.withheld(access) & {_PARTS})
        return Scan(sightings, following, withheld=withheld, caveat=caveat)

    async def one(self, access: Access, id_: str) -> Sighting | None:
        if access.channel.service_location:
            answer = await with_parts(self._admin, access, service_queries.ORDER, id_)
            return _served(access, answer.root, answer) if answer.root else None
        order = global_id("Order", id_)
        answer = await whole(self._admin, access, queries.ORDER, order, "lineItems")
        return await self._sighting(access, answer.root, answer) if answer.root else None

    async def having(self, access: Access, part_id: str) -> Sighting | None:
        id_ = global_id("FulfillmentOrder", part_id)
        if not access.channel.service_location:
            part = (await self._admin.ask(access, queries.ORDER_OF_PART, id=id_)).root
            return await self.one(access, shaped(Named, part).id) if part else None
        answer = await self._admin.ask(access, service_queries.ORDER_OF_PART, id=id_)
        if answer.root is None:
            return None
        node = shaped(_WithOrder, answer.root).order
        if is_cut_short(node, "lineItems", _PARTS):
            return await self.one(access, shaped(Named, node).id)
        await complete_parts(self._admin, access, node[_PARTS]["nodes"])
        return _served(access, node, answer)

    async def _sighting(self, access: Access, node: Node, answer: Answer) -> Sighting:
        """Read an order with its holds, which only its fulfillment orders show."""
        is_listed = node.get(_PARTS) is not None and not is_cut_short(node, _PARTS)
        listed = node.pop(_PARTS, None)
        sighting, channel = read_order(node, answer.asked_at), access.channel
        if not sighting.order or sighting.order.status.closed:
            return sighting
        if channel.service_location:
            return await self.one(access, sighting.platform_order_id) or sighting
        if channel.service_from:
            # Until the service's location is known, nobody can say which parts are its own.
            return sighting
        parts = (
            listed["nodes"] if is_listed else await self._parts(access, sighting.platform_order_id)
        )
        if parts is None:
            return sighting
        await complete_parts(self._admin, access, parts)
        return read_order(node | {_PARTS: {"nodes": parts}}, answer.asked_at)

    async def _parts(self, access: Access, id_: str) -> list[Node] | None:
        if _PARTS in self._admin.withheld(access):
            return None
        order = global_id("Order", id_)
        return await every_node(self._admin, access, queries.ORDER_PARTS, _PARTS, id=order)


def _served(access: Access, node: Node, answer: Answer) -> Sighting:
    return with_requests(read_order(node, answer.asked_at), node[_PARTS]["nodes"], access.channel)
