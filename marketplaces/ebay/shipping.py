"""Send parcels to eBay as the Fulfillment API's shipping fulfillments."""

from collections import Counter
from datetime import UTC

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable, ShipmentRefused
from domain.orders import Order, Status
from domain.shipping.deciding import Free, KnownParcel, Look, Write
from domain.shipping.records import Sent, Shipment, ShipmentsReason
from domain.shipping.shippable import Refusal
from marketplaces.carriers import Carriers
from marketplaces.ebay import one_order
from marketplaces.ebay.orders import read_order
from marketplaces.ebay.rest import Rest, error_id, raise_if_failed

# This error comes with a 400, but says that the tracking number may be there already.
_ASKS_FOR_A_PUT = 34500
_REASONS = {
    one_order.NO_SUCH_ORDER: ShipmentsReason.ORDER_GONE,
    32300: ShipmentsReason.NUMBER_REFUSED,
    34100: ShipmentsReason.NUMBER_REFUSED,
}


class EbayShipper:
    # The API has no update and no delete.
    most_corrections = 0

    def __init__(self, rest: Rest, carriers: Carriers) -> None:
        self._rest, self._carriers = rest, carriers
        self.timeout_seconds = rest.settings.timeout_seconds

    def check(self, shipment: Shipment) -> None:
        if shipment.number and not (shipment.number.isascii() and shipment.number.isalnum()):
            raise ShipmentRefused(
                Refusal.BAD_NUMBER, "eBay takes only letters and digits in a tracking number."
            )

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        if (reply := await one_order.get(self._rest, access, shipment.platform_order_id)) is None:
            return None
        if (order := read_order(reply.body, reply.asked_at).order) is None:
            raise PlatformUnavailable(f"eBay answered {reply.status}, but not with the order.")
        # Most orders have no parcels, which saves a call. The status may lag behind one we sent.
        has_any = (
            shipment.sent
            or shipment.extra
            or reply.body.get("orderFulfillmentStatus") != "NOT_STARTED"
        )
        return _look(order, await one_order.parcels(self._rest, access, order) if has_any else [])

    async def write(self, access: Access, shipment: Shipment, write: Write) -> Sent:
        units = (
            write.beside.lines or {} if write.beside else {f.line_id: f.units for f in write.free}
        )
        parcel: dict[str, object] = {
            # Without a quantity, eBay would take one unit.
            "lineItems": [{"lineItemId": id_, "quantity": n} for id_, n in units.items()],
            "shippedDate": f"{shipment.shipped_at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.000Z",
        }
        # eBay takes a carrier only with a number.
        if carrier := shipment.number and (self._carriers.of(shipment).ebay or "Other"):
            parcel |= {"shippingCarrierCode": carrier, "trackingNumber": shipment.number}
        reply = await one_order.call(
            self._rest, access, shipment.platform_order_id, "POST", one_order.PARCELS, json=parcel
        )
        if reply.status == 400 and (number := error_id(reply)) and number != _ASKS_FOR_A_PUT:
            raise ShipmentRefused(
                _REASONS.get(number, ShipmentsReason.REFUSED), f"eBay gave error {number}."
            )
        raise_if_failed(reply)
        if reply.status != 201:
            raise PlatformUnavailable(f"eBay answered {reply.status}, and not 201.")
        return Sent(carrier or None)


def _look(order: Order, parcels: list[KnownParcel]) -> Look:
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
        # A further number needs a unit. On a line that has more to ship, eBay would count it.
        room=[KnownParcel(number="", lines={id_: 1}) for id_ in packed if left.get(id_) == 0],
    )
