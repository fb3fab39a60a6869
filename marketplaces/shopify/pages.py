"""Read the Admin API's lists to their end."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from marketplaces.fields import at
from marketplaces.paging import Pages
from marketplaces.shopify.admin import Admin, Answer, unexpected
from marketplaces.shopify.queries import PART_LINES, Query
from marketplaces.shopify.shapes import Id, global_id

Shape = TypeVar("Shape", bound=BaseModel)
Node = dict[str, Any]

# A product has 2,048 variants at most, so even pages of one would reach their end.
_MAX_PAGES = 2048


class ListPage(BaseModel):
    nodes: list[Node]
    more: bool = at("pageInfo.hasNextPage")
    end: str | None = at("pageInfo.endCursor")

    def cursor_after(self, previous: str | None) -> str | None:
        if self.more and self.end in (None, previous):
            raise PlatformUnavailable("Shopify reported a next page, but gave no new cursor.")
        return self.end if self.more else None


class Named(BaseModel):
    id: Id = at("id", "app.id", "product.id", "orderId")


def shaped(shape: type[Shape], value: Any) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError:
        raise unexpected() from None


def is_cut_short(node: Node, *lists: str) -> bool:
    return any(shaped(ListPage, node.get(name)).more for name in lists)


async def whole(
    admin: Admin, access: Access, query: Query, id_: str, *lists: str, **variables: object
) -> Answer:
    """Fetch one object with every page of its lists, dated by the first page."""
    first = answer = await admin.ask(access, query, id=id_, **variables)
    nodes: dict[str, list[Any]] = {name: [] for name in lists}
    cursors: dict[str, str | None] = dict.fromkeys(lists)
    bound = Pages("A list of Shopify's", _MAX_PAGES)
    while True:
        if answer.root is None:
            return answer
        if shaped(Named, answer.root).id != id_.rpartition("/")[2]:
            raise unexpected()
        pages = {name: shaped(ListPage, answer.root.get(name)) for name in lists}
        more = [page.cursor_after(cursors[name]) for name, page in pages.items()]
        for name, page in pages.items():
            nodes[name] += page.nodes
            cursors[name] = page.end or cursors[name]
        if not bound.go_on(any(more) and tuple(cursors.values())):
            return replace(first, root=first.root | {k: {"nodes": v} for k, v in nodes.items()})
        answer = await admin.ask(access, query, id=id_, **cursors, **variables)


async def with_parts(
    admin: Admin, access: Access, query: Query, id_: str, **variables: object
) -> Answer:
    """Fetch an order with all of its lines, its fulfillment orders, and their lines."""
    lists = ("lineItems", "fulfillmentOrders")
    answer = await whole(admin, access, query, global_id("Order", id_), *lists, **variables)
    await complete_parts(
        admin, access, answer.root["fulfillmentOrders"]["nodes"] if answer.root else ()
    )
    return answer


async def complete_parts(admin: Admin, access: Access, parts: Iterable[Node]) -> None:
    for part in parts:
        if is_cut_short(part, "lineItems"):
            id_ = global_id("FulfillmentOrder", shaped(Named, part).id)
            part.update((await whole(admin, access, PART_LINES, id_, "lineItems")).root or {})


async def every_node(
    admin: Admin, access: Access, query: Query, field: str | None = None, **variables: object
) -> list[Node] | None:
    """Return all nodes of the query's root list or of its `field`, or None if not shown."""
    nodes: list[Node] = []
    async for page in each_page(admin, access, query, field, **variables):
        if page is None:
            return None
        nodes += page
    return nodes


async def each_page(
    admin: Admin, access: Access, query: Query, field: str | None = None, **variables: object
) -> AsyncIterator[list[Node] | None]:
    """Yield a list's nodes a page at a time, for a list that may be too long to hold."""
    cursor = None
    bound = Pages("A list of Shopify's", _MAX_PAGES)
    while True:
        answer = await admin.ask(access, query, after=cursor, **variables)
        if field in answer.withheld or (field and answer.root is None):
            yield None
            return
        page = shaped(ListPage, answer.root.get(field) if field else answer.root)
        yield page.nodes
        if not bound.go_on(cursor := page.cursor_after(cursor)):
            return
