"""Fulfill units of a Shopify order, and correct a fulfillment's tracking."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from domain.errors import ShipmentRefused
from domain.platforms import Access
from domain.sales.units.ledger import total
from domain.shipping.deciding import Action, Free, KnownParcel, Look, Write
from domain.shipping.records import Shipment, ShipmentsReason, plain
from domain.values import Instant, OptionalText, Text, inert
from marketplaces.carriers import Carriers
from marketplaces.fields import at
from marketplaces.shopify import queries
from marketplaces.shopify.admin import Admin, unexpected
from marketplaces.shopify.fulfillment import Assigned, is_routed
from marketplaces.shopify.pages import Named, Node, is_cut_short, shaped, whole
from marketplaces.shopify.shapes import Id, Word, global_id

# A parcel in any other state has been cancelled, or never went.
_LIVE_STATES = ("success", "pending", "open")
_AMONG_OTHERS = "among other numbers"
_NOT_FOR_A_COURIER = ("pick_up", "none", "retail")


class _Label(BaseModel):
    company: OptionalText = None
    number: OptionalText = None
    url: OptionalText = None


class _Parcel(BaseModel):
    id: Id
    status: Word
    labels: list[_Label] = at("trackingInfo", default_factory=list)


class _Packed(BaseModel):
    line_id: Id = at("lineItem.id")
    quantity: int


class _Contents(BaseModel):
    lines: list[_Packed] = at("fulfillmentLineItems.nodes")


class OpenLine(BaseModel):
    id: Id
    line_id: Id = at("lineItem.id")
    remaining: int = at("remainingQuantity")


class OpenPart(Assigned):
    id: Id
    lines: list[OpenLine] = at("lineItems.nodes")


class _Part(OpenPart):
    # The location's id would need a scope of its own, and its name is unique within a shop.
    location: Text = at("assignedLocation.name")
    method: Word | None = at("deliveryMethod.methodType", default=None)

    @property
    def can_ship(self) -> bool:
        return self.allows("CREATE_FULFILLMENT") and self.method not in _NOT_FOR_A_COURIER


class _Line(BaseModel):
    id: Id
    current: int = at("currentQuantity")
    unfulfilled: int = at("unfulfilledQuantity")


class _Order(BaseModel):
    created_at: Instant = at("createdAt")
    cancelled_at: str | None = at("cancelledAt")
    parcels: list[_Parcel] = at("fulfillments")
    lines: list[_Line] = at("lineItems.nodes")
    parts: list[_Part] = at("fulfillmentOrders.nodes")


class UserError(BaseModel):
    field: list[str] | None = None
    message: Text


class _Written(BaseModel):
    parcel: _Parcel | None = at("fulfillment")
    errors: list[UserError] = at("userErrors")


async def order_with_parts(
    admin: Admin, access: Access, query: queries.Query, id_: str
) -> Node | None:
    """Return the order with all of its lines, its fulfillment orders, and their lines."""
    lists = ("lineItems", "fulfillmentOrders")
    order: Node | None = (await whole(admin, access, query, global_id("Order", id_), *lists)).root
    for part in order["fulfillmentOrders"]["nodes"] if order else ():
        if is_cut_short(part, "lineItems"):
            part_id = global_id("FulfillmentOrder", shaped(Named, part).id)
            rest = await whole(admin, access, queries.OPEN_LINES, part_id, "lineItems")
            part.update(rest.root or {})
    return order


def at_service(
    unfulfilled: Counter[str], parts: Sequence[OpenPart], placed_at: datetime
) -> Counter[str]:
    """Return the units that a service has: those in no part that this app may work on."""
    if not is_routed(parts, placed_at, datetime.now(UTC)):
        return Counter()
    own = (part for part in parts if not part.is_a_services or part.allows("CREATE_FULFILLMENT"))
    return unfulfilled - total({x.line_id: x.remaining} for part in own for x in part.lines)


class ShopifyShipper:
    corrects = True

    def __init__(self, admin: Admin, carriers: Carriers, timeout_seconds: float) -> None:
        self._admin, self._carriers = admin, carriers
        self.timeout_seconds = timeout_seconds

    def check(self, shipment: Shipment) -> None:
        """Accept every shipment, since Shopify takes any tracking number."""

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        node = await order_with_parts(
            self._admin, access, queries.SHIPPING, shipment.platform_order_id
        )
        if node is None:
            return None
        order = shaped(_Order, node)
        free = [
            Free(
                line_id=line.line_id,
                units=line.remaining,
                place=part.location,
                ref=f"{part.id}/{line.id}",
            )
            for part in order.parts
            for line in part.lines
            if part.can_ship and line.remaining > 0
        ]
        unfulfilled = Counter({line.id: line.unfulfilled for line in order.lines})
        others = at_service(unfulfilled, order.parts, order.created_at)
        return Look(
            cancelled=order.cancelled_at is not None,
            parcels=[
                await self._read_parcel(access, shipment, parcel, label)
                for parcel in order.parcels
                for label in parcel.labels
                if parcel.status in _LIVE_STATES and plain(label.number or "") in shipment.numbers
            ],
            free=free,
            # The rest is on hold, or not routed yet.
            held=unfulfilled - others - total({each.line_id: each.units} for each in free),
            at_service=others,
            shipped={line.id: line.current - line.unfulfilled for line in order.lines},
        )

    async def write(self, access: Access, shipment: Shipment, write: Write) -> None:
        tracking = self._tracking(shipment)
        if write.action is Action.CORRECT:
            if any(wrong.place == _AMONG_OTHERS for wrong in write.wrong):
                raise ShipmentRefused(
                    ShipmentsReason.REFUSED,
                    "The seller has added other numbers, which a correction would erase.",
                )
            for wrong in write.wrong:
                notify = write.notifies and wrong is write.wrong[-1]
                id_ = global_id("Fulfillment", wrong.ref)
                await self._change(
                    access, queries.CORRECT, id=id_, tracking=tracking, notify=notify
                )
            return
        # Each fulfillment order names its lines, or other suppliers' goods would be fulfilled too.
        by_part = defaultdict(list)
        for each in write.free:
            part, _, line = each.ref.partition("/")
            by_part[part].append(
                {"id": global_id("FulfillmentOrderLineItem", line), "quantity": each.units}
            )
        fulfillment = {
            "lineItemsByFulfillmentOrder": [
                {
                    "fulfillmentOrderId": global_id("FulfillmentOrder", part),
                    "fulfillmentOrderLineItems": lines,
                }
                for part, lines in by_part.items()
            ],
            "trackingInfo": tracking,
            "notifyCustomer": write.notifies,
        }
        await self._change(access, queries.SHIP, fulfillment=fulfillment)

    async def _read_parcel(
        self, access: Access, shipment: Shipment, parcel: _Parcel, label: _Label
    ) -> KnownParcel:
        """Fetch a parcel with its lines, since one number has a fulfillment at each location."""
        id_ = global_id("Fulfillment", parcel.id)
        answer = await whole(self._admin, access, queries.PARCEL_LINES, id_, "fulfillmentLineItems")
        lines = Counter[str]()
        for packed in shaped(_Contents, answer.root).lines:
            lines[packed.line_id] += packed.quantity
        wanted = self._tracking(shipment)
        is_same = label.company == wanted["company"] and wanted.get("url", label.url) == label.url
        return KnownParcel(
            number=plain(label.number or ""),
            lines=lines,
            place=_AMONG_OTHERS if len(parcel.labels) > 1 else "",
            ref=parcel.id,
            same_label=is_same,
        )

    def _tracking(self, shipment: Shipment) -> dict[str, str]:
        """Build the tracking input. For a carrier that it knows, Shopify makes the link itself."""
        carrier = self._carriers.of(shipment)
        url = shipment.tracking_url if carrier.shopify else carrier.link(shipment)
        tracking = {"company": carrier.shopify or "Other", "number": shipment.tracking_number}
        return tracking | ({"url": url} if url else {})

    async def _change(self, access: Access, mutation: queries.Query, **variables: Any) -> None:
        written = shaped(_Written, (await self._admin.ask(access, mutation, **variables)).root)
        if written.parcel and written.parcel.status in _LIVE_STATES:
            return
        if not written.errors:
            raise unexpected()
        error = written.errors[0]
        is_number = "tracking" in " ".join(error.field or ()).lower()
        reason = ShipmentsReason.NUMBER_REFUSED if is_number else ShipmentsReason.REFUSED
        raise ShipmentRefused(reason, f"Shopify said: {inert(error.message)[:200]}")
