"""Read one order, and its parcels, from the Fulfillment API."""

from typing import Any
from urllib.parse import quote

from pydantic import Field

from domain.connections.tokens import Access
from domain.errors import AccessDenied, PlatformUnavailable
from domain.orders import Order
from domain.shipping.deciding import KnownParcel
from domain.shipping.records import plain
from domain.values import Text
from marketplaces.ebay import budgets
from marketplaces.ebay.rest import Rest, Shape, error_id, lacks_scope, raise_if_failed, read
from marketplaces.http import Reply

PARCELS = "/shipping_fulfillment"
NO_SUCH_ORDER = 32100


class _Packed(Shape):
    line_item_id: Text
    quantity: int | None = None


class _Parcel(Shape):
    shipment_tracking_number: Text | None = None
    shipping_carrier_code: Text | None = None
    line_items: list[_Packed] = Field(default_factory=list)


class _Parcels(Shape):
    total: int
    fulfillments: list[_Parcel] = Field(default_factory=list)


async def get(rest: Rest, access: Access, id_: str, **options: Any) -> Reply | None:
    """Fetch an order. Return None if eBay itself says that there is no such order."""
    reply = await call(rest, access, id_, "GET", "", **options)
    if reply.status in (400, 404) and error_id(reply) == NO_SUCH_ORDER:
        return None
    raise_if_failed(reply)
    if reply.body.get("orderId") != id_:
        raise PlatformUnavailable(f"eBay answered {reply.status}, but not with the order.")
    return reply


async def parcels(rest: Rest, access: Access, order: Order) -> list[KnownParcel]:
    listed = read(await call(rest, access, order.platform_order_id, "GET", PARCELS), _Parcels)
    if len(listed.fulfillments) < listed.total:
        raise PlatformUnavailable("eBay counted more of the order's parcels than it listed.")
    whole = {line.line_id: line.quantity for line in order.lines}
    return [
        KnownParcel(
            number=plain(parcel.shipment_tracking_number or ""),
            carrier=parcel.shipping_carrier_code,
            lines={
                each.line_item_id: each.quantity or whole.get(each.line_item_id, 1)
                for each in parcel.line_items
            }
            or None,
        )
        for parcel in listed.fulfillments
    ]


async def call(
    rest: Rest, access: Access, id_: str, method: str, path: str, **options: Any
) -> Reply:
    url = rest.settings.url(f"/sell/fulfillment/v1/order/{quote(id_, safe='')}{path}")
    reply = await rest.as_seller(access, budgets.ORDERS, method, url, **options)
    if lacks_scope(reply):
        raise AccessDenied("The grant lacks the scope sell.fulfillment (eBay error 1100).")
    return reply
