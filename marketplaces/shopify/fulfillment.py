"""Read a Shopify order's parcels and fulfillment orders."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from pydantic import BaseModel, Field

from domain.orders import Delivery, Tracking
from domain.values import OptionalText
from marketplaces.fields import Incidental, Incidentals, Units, at
from marketplaces.shopify.shapes import Id, Word

# These undo what was stored of an order while it was shipped on request.
UNSERVED = {"by_request": False, "requests": ()}

_ROUTED_WITHIN = timedelta(minutes=5)
_WAITING = ("on_hold", "scheduled")
_WITH_A_SERVICE = ("submitted", "accepted", "cancellation_requested", "cancellation_rejected")
# A pickup point is not here, since a courier takes the parcel there.
_DELIVERIES = {"pick_up": Delivery.PICKUP, "none": Delivery.NONE, "retail": Delivery.NONE}


class _Packed(BaseModel):
    id: Id
    quantity: Units


class _Label(BaseModel):
    company: OptionalText = None
    number: OptionalText = None


class Parcel(BaseModel):
    status: Word
    # GraphQL sends the first of these fields, and a webhook sends the others.
    labels: Incidentals[_Label] = at("trackingInfo", default_factory=list)
    tracking_company: Incidental[OptionalText] = None
    tracking_numbers: Incidentals[OptionalText] = Field(default_factory=list)
    line_items: Incidentals[_Packed] = Field(default_factory=list)


class _PartLine(BaseModel):
    id: Id = at("lineItem.id")
    remaining: int = at("remainingQuantity")


class Assigned(BaseModel):
    """These fields of a fulfillment order show whose it is to ship."""

    status: Word
    request: Word = at("requestStatus")
    actions: list[dict[str, str]] = at("supportedActions", default_factory=list)

    def allows(self, action: str) -> bool:
        return {"action": action} in self.actions

    @property
    def is_a_services(self) -> bool:
        return self.request in _WITH_A_SERVICE or self.allows("REQUEST_FULFILLMENT")

    @property
    def is_live(self) -> bool:
        return self.status not in ("closed", "cancelled")

    @property
    def is_held(self) -> bool:
        """Check for a hold. In progress does not count, as a merchant can set that by hand."""
        return self.status in _WAITING


class FulfillmentOrder(Assigned):
    method: Word | None = at("deliveryMethod.methodType", default=None)
    lines: list[_PartLine] = at("lineItems.nodes")


def tracking(parcels: Sequence[Parcel]) -> tuple[Tracking, ...]:
    labels = []
    for parcel in (parcel for parcel in parcels if parcel.status == "success"):
        labels += [(label.company, label.number) for label in parcel.labels]
        labels += [(parcel.tracking_company, number) for number in parcel.tracking_numbers]
    numbered = {number: company for company, number in labels if number}
    return tuple(Tracking(carrier=numbered[n], tracking_number=n) for n in sorted(numbered))


def in_parcels(parcels: Sequence[Parcel]) -> dict[str, Decimal]:
    """Return the units in successful parcels, by line id."""
    units: dict[str, Decimal] = {}
    for parcel in (parcel for parcel in parcels if parcel.status == "success"):
        for line in parcel.line_items:
            units[line.id] = units.get(line.id, Decimal()) + line.quantity
    return units


def remaining(parts: Sequence[FulfillmentOrder], *, only_held: bool = False) -> Counter[str]:
    """Return the units that remain in live fulfillment orders, by line id."""
    units: Counter[str] = Counter()
    for part in parts:
        if part.is_live and (part.is_held or not only_held):
            for line in part.lines:
                units[line.id] += max(0, line.remaining)
    return units


def is_routed(parts: Sequence[Assigned], placed_at: datetime, now: datetime) -> bool:
    """Return whether Shopify has decided who ships an order.

    It hides a service's fulfillment orders, so a new order without any may be either.
    """
    return bool(parts) or now - placed_at > _ROUTED_WITHIN


def delivery(parts: Sequence[FulfillmentOrder]) -> Delivery | None:
    """Return the order's delivery method, which is shipping if any part is for a courier."""
    methods = [part.method for part in parts if part.is_live]
    if not methods or None in methods:
        return None
    deliveries = {_DELIVERIES.get(method or "", Delivery.SHIP) for method in methods}
    return next(each for each in Delivery if each in deliveries)


def collected(parts: Sequence[FulfillmentOrder]) -> dict[str, int]:
    """Return the unheld units that need no courier, by line id, if other units need one."""
    if delivery(parts) is not Delivery.SHIP:
        return {}
    return dict(+remaining([p for p in parts if p.method in _DELIVERIES and not p.is_held]))
