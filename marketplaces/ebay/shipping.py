"""The Fulfillment API's shipping fulfillments."""

from collections import Counter
from datetime import UTC
from typing import Any
from urllib.parse import quote

from pydantic import Field

from domain.errors import AccessDenied, PlatformUnavailable, ShipmentRefused
from domain.orders import Order, Status
from domain.platforms import Access
from domain.shipments.accepting import Refusal
from domain.shipments.deciding import Free, Look, Told, Write
from domain.shipments.records import Reason, Shipment, plain
from domain.values import Text
from marketplaces.carriers import Carriers
from marketplaces.ebay import budgets
from marketplaces.ebay.orders import read_order
from marketplaces.ebay.rest import Rest, Shape, error_id, lacks_scope, raise_if_failed, read
from marketplaces.http import Reply

_PARCELS = "/shipping_fulfillment"
_NO_SUCH_ORDER = 32100
# With a 400, though it says that the number may be there already.
_ASKS_FOR_A_PUT = 34500
_REASONS = {
    _NO_SUCH_ORDER: Reason.ORDER_GONE,
    32300: Reason.NUMBER_REFUSED,
    34100: Reason.NUMBER_REFUSED,
}


class _Packed(Shape):
    line_item_id: Text
    quantity: int | None = None


class _Parcel(Shape):
    shipment_tracking_number: Text | None = None
    line_items: list[_Packed] = Field(default_factory=list)


class _Parcels(Shape):
    total: int
    fulfillments: list[_Parcel] = Field(default_factory=list)


class EbayShipper:
    # The API has no update and no delete.
    corrects = False

    def __init__(self, rest: Rest, carriers: Carriers) -> None:
        self._rest, self._carriers = rest, carriers
        self.timeout_seconds = rest.settings.timeout_seconds

    def check(self, shipment: Shipment) -> None:
        if not (shipment.number.isascii() and shipment.number.isalnum()):
            raise ShipmentRefused(
                Refusal.BAD_NUMBER, "eBay takes only letters and digits in a tracking number."
            )

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        reply = await self._call(access, shipment, "GET", "")
        if reply.status in (400, 404) and error_id(reply) == _NO_SUCH_ORDER:
            return None
        raise_if_failed(reply)
        order = read_order(reply.body, reply.asked_at).order
        if order is None or order.platform_order_id != shipment.platform_order_id:
            raise PlatformUnavailable(f"eBay answered {reply.status}, but not with the order.")
        # Most orders have none, which saves a call. The order may be slower to show one of ours.
        has_any = shipment.sent or reply.body.get("orderFulfillmentStatus") != "NOT_STARTED"
        return _look(order, await self._parcels(access, shipment, order) if has_any else [])

    async def write(self, access: Access, shipment: Shipment, write: Write) -> None:
        parcel = {
            # Without a quantity, eBay would take one unit.
            "lineItems": [
                {"lineItemId": each.line_id, "quantity": each.units} for each in write.free
            ],
            "shippingCarrierCode": self._carriers.of(shipment).ebay or "Other",
            "trackingNumber": shipment.number,
            "shippedDate": f"{shipment.shipped_at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.000Z",
        }
        reply = await self._call(access, shipment, "POST", _PARCELS, json=parcel)
        if reply.status == 400 and (number := error_id(reply)) and number != _ASKS_FOR_A_PUT:
            raise ShipmentRefused(
                _REASONS.get(number, Reason.REFUSED), f"eBay gave error {number}."
            )
        raise_if_failed(reply)
        if reply.status != 201:
            raise PlatformUnavailable(f"eBay answered {reply.status}, and not 201.")

    async def _parcels(self, access: Access, shipment: Shipment, order: Order) -> list[Told]:
        listed = read(await self._call(access, shipment, "GET", _PARCELS), _Parcels)
        if len(listed.fulfillments) < listed.total:
            raise PlatformUnavailable("eBay counted more of the order's parcels than it listed.")
        whole = {line.line_id: line.quantity for line in order.lines}
        return [
            Told(
                number=plain(parcel.shipment_tracking_number or ""),
                lines={
                    each.line_item_id: each.quantity or whole.get(each.line_item_id, 1)
                    for each in parcel.line_items
                }
                or None,
            )
            for parcel in listed.fulfillments
        ]

    async def _call(
        self, access: Access, shipment: Shipment, method: str, path: str, **options: Any
    ) -> Reply:
        order = quote(shipment.platform_order_id, safe="")
        url = self._rest.settings.url(f"/sell/fulfillment/v1/order/{order}{path}")
        reply = await self._rest.as_seller(access, budgets.ORDERS, method, url, **options)
        if lacks_scope(reply):
            raise AccessDenied("The grant lacks the scope sell.fulfillment (eBay error 1100).")
        return reply


def _look(order: Order, parcels: list[Told]) -> Look:
    packed = Counter[str]()
    for parcel in parcels:
        packed.update(parcel.lines or {})
    # eBay may call a line fulfilled after a part of it, so its parcels are counted first.
    shipped = {x.line_id: packed[x.line_id] or x.quantity_shipped or 0 for x in order.lines}
    left = {
        line.line_id: max(0, line.quantity - (line.quantity_refunded or 0) - shipped[line.line_id])
        for line in order.lines
    }
    is_held = order.status is Status.CANCEL_REQUESTED
    return Look(
        cancelled=order.status is Status.CANCELLED,
        parcels=parcels,
        free=[] if is_held else [Free(line_id=id_, units=units) for id_, units in left.items()],
        held=left if is_held else {},
        shipped=shipped,
    )
