"""Fulfill units of a Shopify order, and correct a fulfillment's tracking."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from domain.connections.tokens import Access
from domain.errors import ShipmentRefused
from domain.sales.requests import RequestState
from domain.sales.units.ledger import total
from domain.shipping.deciding import Action, Free, KnownParcel, Look, Write
from domain.shipping.records import Sent, Shipment, ShipmentsReason, plain
from domain.values import Instant, Text
from marketplaces.carriers import Carriers
from marketplaces.fields import Incidental, at
from marketplaces.shopify import labels
from marketplaces.shopify import shipping_queries as queries
from marketplaces.shopify.admin import Admin, unexpected
from marketplaces.shopify.fulfillment import Assigned, is_routed
from marketplaces.shopify.labels import LABELS, Label
from marketplaces.shopify.pages import shaped, whole, with_parts
from marketplaces.shopify.queries import Query
from marketplaces.shopify.service.routing import Located, own_parts
from marketplaces.shopify.shapes import Id, UserError, Word, global_id

# A parcel in any other state has been cancelled, or never went.
_LIVE_STATES = ("success", "pending", "open")
_NOT_FOR_A_COURIER = ("pick_up", "none", "retail")


class _Parcel(BaseModel):
    id: Id
    status: Word
    labels: list[Label] = at("trackingInfo", default_factory=list)

    @property
    def numbered(self) -> list[Label]:
        return [label for label in self.labels if plain(label.number or "")]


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


class _Part(OpenPart, Located):
    # The location's id would need a scope of its own, and its name is unique within a shop.
    location: Text = at("assignedLocation.name")
    method: Word | None = at("deliveryMethod.methodType", default=None)
    notifies: Incidental[bool] = at(
        "merchantRequests.nodes.0.requestOptions.notify_customer", default=None
    )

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


class _Written(BaseModel):
    parcel: _Parcel | None = at("fulfillment")
    errors: list[UserError] = at("userErrors")


def routed_away(
    unfulfilled: Counter[str], parts: Sequence[OpenPart], placed_at: datetime
) -> Counter[str]:
    """Return the units that a service has: those in no part that this app may work on."""
    if not is_routed(parts, placed_at, datetime.now(UTC)):
        return Counter()
    own = (part for part in parts if not part.is_a_services or part.allows("CREATE_FULFILLMENT"))
    return unfulfilled - total({x.line_id: x.remaining} for part in own for x in part.lines)


class ShopifyShipper:
    most_corrections = None

    def __init__(self, admin: Admin, carriers: Carriers, timeout_seconds: float) -> None:
        self._admin, self._carriers = admin, carriers
        self.timeout_seconds = timeout_seconds

    def check(self, shipment: Shipment) -> None:
        """Accept every shipment, since Shopify takes any tracking number."""

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        id_, is_service = shipment.platform_order_id, bool(access.channel.service_location)
        answer = await with_parts(self._admin, access, queries.SHIPPING, id_, service=is_service)
        if answer.root is None:
            return None
        order = shaped(_Order, answer.root)
        unfulfilled = Counter({line.id: line.unfulfilled for line in order.lines})
        if (ours := own_parts(order.parts, access.channel, order.created_at)) is None:
            parts, others = order.parts, routed_away(unfulfilled, order.parts, order.created_at)
        else:
            parts = [part for part in ours if part.state is RequestState.ACCEPTED]
            here = ({x.line_id: x.remaining} for p in ours if p.is_live for x in p.lines)
            others = unfulfilled - total(here)
        free = [
            Free(
                line_id=line.line_id,
                units=line.remaining,
                place=part.location,
                ref=f"{part.id}/{line.id}",
            )
            for part in parts
            for line in part.lines
            if part.can_ship and line.remaining > 0
        ]
        live = [parcel for parcel in order.parcels if parcel.status in _LIVE_STATES]
        parcels = [
            await self._read_parcel(access, shipment, parcel, label)
            for parcel in live
            for label in parcel.numbered or [Label()]
            if plain(label.number or "") in shipment.numbers
        ]
        return Look(
            cancelled=order.cancelled_at is not None,
            notifies=all(part.notifies is not False for part in parts or ours or ()),
            parcels=parcels,
            room=[
                await self._read_parcel(
                    access, shipment, parcel, next(iter(parcel.numbered), Label())
                )
                for parcel in (live if shipment.extra and not parcels else ())
                if labels.tracking(parcel.numbered, shipment, self._carriers.of(shipment))
            ],
            free=free,
            # The rest is on hold, not routed yet, or not accepted.
            held=unfulfilled - others - total({each.line_id: each.units} for each in free),
            routed_away=others,
            shipped={line.id: line.current - line.unfulfilled for line in order.lines},
        )

    async def write(self, access: Access, shipment: Shipment, write: Write) -> Sent:
        label = labels.label_of(shipment, self._carriers.of(shipment))
        if write.action is Action.TELL:
            await self._fulfill(access, write, label)
        elif write.beside:
            await self._relabel(access, shipment, write.beside, None, notify=write.notifies)
        for wrong in write.wrong:
            notify = write.notifies and wrong is write.wrong[-1]
            await self._relabel(access, shipment, wrong, wrong.number, notify=notify)
        return Sent(label.company if label.number else None)

    async def _relabel(
        self,
        access: Access,
        shipment: Shipment,
        parcel: KnownParcel,
        replaced: str | None,
        *,
        notify: bool,
    ) -> None:
        """Resend a fulfillment's other numbers too, since an update replaces them all."""
        others, carrier = LABELS.validate_json(parcel.place or "[]"), self._carriers.of(shipment)
        if (tracking := labels.tracking(others, shipment, carrier, replaced)) is None:
            raise ShipmentRefused(
                ShipmentsReason.REFUSED,
                "The parcel's other boxes go by another carrier, so each number needs a link.",
            )
        id_ = global_id("Fulfillment", parcel.ref)
        await self._change(access, queries.CORRECT, id=id_, tracking=tracking, notify=notify)

    async def _fulfill(self, access: Access, write: Write, label: Label) -> None:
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
            "notifyCustomer": write.notifies,
        } | ({"trackingInfo": label.model_dump(exclude_none=True)} if label.number else {})
        await self._change(access, queries.SHIP, fulfillment=fulfillment)

    async def _read_parcel(
        self, access: Access, shipment: Shipment, parcel: _Parcel, label: Label
    ) -> KnownParcel:
        """Fetch a parcel with its lines, since one number has a fulfillment at each location."""
        id_ = global_id("Fulfillment", parcel.id)
        answer = await whole(self._admin, access, queries.PARCEL_LINES, id_, "fulfillmentLineItems")
        lines = Counter[str]()
        for packed in shaped(_Contents, answer.root).lines:
            lines[packed.line_id] += packed.quantity
        wanted = labels.label_of(shipment, self._carriers.of(shipment))
        return KnownParcel(
            number=plain(label.number or ""),
            lines=lines,
            place=LABELS.dump_json(parcel.numbered).decode(),
            ref=parcel.id,
            same_label=label.company == wanted.company and wanted.url in (None, label.url),
            carrier=label.company,
        )

    async def _change(self, access: Access, mutation: Query, **variables: Any) -> None:
        written = shaped(_Written, (await self._admin.ask(access, mutation, **variables)).root)
        if written.parcel and written.parcel.status in _LIVE_STATES:
            return
        if not written.errors:
            raise unexpected()
        error = written.errors[0]
        is_number = "tracking" in " ".join(error.field or ()).lower()
        reason = ShipmentsReason.NUMBER_REFUSED if is_number else ShipmentsReason.REFUSED
        raise ShipmentRefused(reason, str(error))
