"""Put just the rejected units of a Shopify order on hold, with the reason."""

from collections import Counter

from pydantic import BaseModel

from domain.connections.tokens import Access
from domain.errors import ShipmentRefused
from domain.orders import Order
from domain.sales.units.ledger import total
from domain.shipping.deciding import Free, KnownParcel, Look, Write
from domain.shipping.records import ShipmentsReason
from domain.shipping.rejections import Rejection, RejectionCause
from domain.values import Instant, OptionalText
from marketplaces.fields import at
from marketplaces.shopify import shipping_queries as queries
from marketplaces.shopify.admin import Admin, unexpected
from marketplaces.shopify.pages import shaped, with_parts
from marketplaces.shopify.shapes import Id, UserError, global_id
from marketplaces.shopify.shipping import OpenPart, routed_away

_REASONS = {
    RejectionCause.OUT_OF_STOCK: "INVENTORY_OUT_OF_STOCK",
    RejectionCause.BAD_ADDRESS: "INCORRECT_ADDRESS",
    RejectionCause.OTHER: "OTHER",
}


class _Hold(BaseModel):
    handle: OptionalText = None


class _Part(OpenPart):
    holds: list[_Hold] = at("fulfillmentHolds")

    @property
    def can_be_held_in_part(self) -> bool:
        return self.status != "on_hold" and self.allows("HOLD")


class _Line(BaseModel):
    id: Id
    unfulfilled: int = at("unfulfilledQuantity")


class _Order(BaseModel):
    created_at: Instant = at("createdAt")
    cancelled_at: str | None = at("cancelledAt")
    lines: list[_Line] = at("lineItems.nodes")
    parts: list[_Part] = at("fulfillmentOrders.nodes")


class _Written(BaseModel):
    hold: _Hold | None = at("fulfillmentHold")
    errors: list[UserError] = at("userErrors")


class ShopifyRejecter:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin

    async def look(self, access: Access, rejection: Rejection) -> Look | None:
        id_ = rejection.platform_order_id
        node = (await with_parts(self._admin, access, queries.HOLDING, id_)).root
        if node is None:
            return None
        order, hold = shaped(_Order, node), _Hold(handle=rejection.reference)
        ours = [
            KnownParcel(number=rejection.key, lines={x.line_id: x.remaining for x in part.lines})
            for part in order.parts
            if hold in part.holds
        ]
        free = [
            Free(line_id=line.line_id, units=line.remaining, place=part.id, ref=line.id)
            for part in order.parts
            for line in part.lines
            if part.can_be_held_in_part and line.remaining > 0
        ]
        # The rest is on somebody else's hold, or is not routed yet.
        held = Counter({line.id: line.unfulfilled for line in order.lines})
        held -= routed_away(held, order.parts, order.created_at)
        held -= total([*({f.line_id: f.units} for f in free), *(each.lines or {} for each in ours)])
        return Look(cancelled=order.cancelled_at is not None, parcels=ours, free=free, held=held)

    async def write(
        self, access: Access, rejection: Rejection, write: Write, known: Order | None
    ) -> None:
        hold = {
            "reason": _REASONS[rejection.cause],
            "reasonNotes": rejection.note or "The supplier cannot send these items.",
            "notifyMerchant": True,
            "handle": rejection.reference,
            # Without lines, the whole fulfillment order is held, with other suppliers' goods.
            "fulfillmentOrderLineItems": [
                {"id": global_id("FulfillmentOrderLineItem", each.ref), "quantity": each.units}
                for each in write.free
            ],
        }
        part = global_id("FulfillmentOrder", write.free[0].place)
        answer = await self._admin.ask(access, queries.HOLD, id=part, hold=hold)
        if (written := shaped(_Written, answer.root)).hold:
            return
        if not written.errors:
            raise unexpected()
        raise ShipmentRefused(ShipmentsReason.REFUSED, str(written.errors[0]))
