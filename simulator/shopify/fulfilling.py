"""Simulate the mutations that report a parcel or hold units. None detects a repeat."""

from dataclasses import dataclass
from typing import Any

from simulator.shopify import bodies, requesting
from simulator.shopify.goods import ANNEX, Hold, Line, Order, Parcel, Part
from simulator.shopify.shop import ANSWERING, SHIPPING, Shop
from simulator.shopify.values import denial

_MOST_LINES = 512


@dataclass
class UserError(Exception):
    message: str
    field: str

    def as_payload(self) -> dict[str, Any]:
        return {"userErrors": [{"field": [self.field], "message": self.message}]}


def create(shop: Shop, asked: dict[str, Any]) -> tuple[Order, Parcel]:
    known = {part.id: (order, part) for order in shop.orders.values() for part in order.parts()}
    packed: list[tuple[Order, Part, Line, int]] = []
    for group in asked["lineItemsByFulfillmentOrder"]:
        if (found := known.get(_number(group["fulfillmentOrderId"]))) is None:
            raise UserError("Fulfillment order does not exist.", "lineItemsByFulfillmentOrder")
        order, part = found
        if (scope := ANSWERING if part.assigned else SHIPPING) not in shop.granted:
            raise denial("fulfillmentCreate", scope)
        packed += [(order, part, *each) for each in _lines(shop, order, part, group)]
    if (
        len({(order.id, part.location) for order, part, *_ in packed}) != 1
        or len(packed) > _MOST_LINES
    ):
        raise UserError("All must be of one order, at one location.", "lineItemsByFulfillmentOrder")
    order, tracking = packed[0][0], asked.get("trackingInfo", {})
    for _, part, line, units in packed:
        line.in_annex -= units * (part.location == ANNEX)
        if part.assigned:
            part.assigned.units[line.id] -= units
    lines = [(line, units) for *_, line, units in packed]
    shop.ship(order, lines, tracking.get("company", ""), tracking.get("number", ""))
    return _labelled(order, order.parcels[-1], tracking, notify=asked.get("notifyCustomer", False))


def update_tracking(
    shop: Shop, id_: str, tracking: dict[str, Any], *, notify: bool
) -> tuple[Order, Parcel]:
    order, parcel = parcel_by_id(shop, id_) or (None, None)
    if order is None or parcel is None:
        raise UserError("Fulfillment does not exist.", "fulfillmentId")
    _labelled(order, parcel, tracking, notify=notify)
    shop.update(order)
    return order, parcel


def hold(shop: Shop, id_: str, asked: dict[str, Any]) -> Hold:
    """Hold units. A handle is unique only within one part, and held units become another."""
    every = ((order, part) for order in shop.orders.values() for part in order.parts())
    order, part = next((each for each in every if each[1].id == _number(id_)), (None, None))
    if order is None or part is None:
        raise UserError("Fulfillment order does not exist.", "id")
    if part.status == "ON_HOLD" and asked.get("fulfillmentOrderLineItems"):
        raise UserError("The fulfillment order is not in a splittable state.", "id")
    if len(asked.get("handle") or "") > 64:
        raise UserError("Handle is too long (maximum is 64 characters)", "handle")
    lines = _lines(shop, order, part, asked)
    for line, units in lines:
        line.in_annex -= units * (part.location == ANNEX)
    details = asked.get("handle"), asked["reason"], asked.get("reasonNotes")
    made = Hold(*details, asked.get("notifyMerchant", False), {line.id: n for line, n in lines})
    order.holds.append(made)
    shop.emit("fulfillment_orders/placed_on_hold", bodies.part(made.part_id, "on_hold"))
    return made


def parcel_by_id(shop: Shop, id_: str) -> tuple[Order, Parcel] | None:
    every = ((order, parcel) for order in shop.orders.values() for parcel in order.parcels)
    return next((found for found in every if found[1].id == _number(id_)), None)


def is_a_services(shop: Shop, order: Order, part: Part) -> bool:
    return order.with_a_service or part.location in shop.services


def can_be_fulfilled(shop: Shop, order: Order, part: Part) -> bool:
    if part.assigned:
        return part.status == "IN_PROGRESS" and part.assigned.request in requesting.ACCEPTED
    return part.status in ("OPEN", "IN_PROGRESS") and not is_a_services(shop, order, part)


def actions(shop: Shop, order: Order, part: Part) -> list[str]:
    """List a part's actions. One that is on hold takes a further hold, but only as a whole."""
    is_free = can_be_fulfilled(shop, order, part)
    if part.assigned:
        is_idle = part.assigned in requesting.in_state(order, requesting.REQUESTABLE)
        return ["CREATE_FULFILLMENT"] * is_free + ["REQUEST_FULFILLMENT"] * is_idle
    if part.status == "OPEN" and not is_free:
        return ["REQUEST_FULFILLMENT"]
    return ["CREATE_FULFILLMENT"] * is_free + ["HOLD"] * (is_free or part.status == "ON_HOLD")


def _lines(shop: Shop, order: Order, part: Part, group: dict[str, Any]) -> list[tuple[Line, int]]:
    if not can_be_fulfilled(shop, order, part):
        message = f"Fulfillment order {part.id} has an unfulfillable status= {part.status.lower()}."
        raise UserError(message, "fulfillment")
    if not (asked := group.get("fulfillmentOrderLineItems")):
        # Without lines, everything is included, whoever supplies the goods.
        return [(line, part.remaining[line.id]) for line in part.lines if part.remaining[line.id]]
    by_id, lines = {part.id_of(line): line for line in part.lines}, []
    for each in asked:
        line = by_id.get(_number(each["id"]))
        if line is None or not 0 < each["quantity"] <= part.remaining[line.id]:
            raise UserError(
                "Invalid fulfillment order line item quantity requested.", "fulfillment"
            )
        lines.append((line, each["quantity"]))
    return lines


def _labelled(
    order: Order, parcel: Parcel, tracking: dict[str, Any], *, notify: bool
) -> tuple[Order, Parcel]:
    if tracking.keys() & {"number", "url"} and tracking.keys() & {"numbers", "urls"}:
        raise UserError("Give either one tracking number or a list of them.", "trackingInfoInput")
    numbers = tracking.get("numbers") or [tracking.get("number", "")]
    urls = tracking.get("urls") or [tracking.get("url")]
    parcel.carrier, parcel.tracking_number = tracking.get("company", ""), numbers[0]
    parcel.url, parcel.more_urls, parcel.more_numbers = urls[0], tuple(urls[1:]), tuple(numbers[1:])
    if notify:
        order.mails.append(" ".join(numbers))
    return order, parcel


def _number(gid: str) -> int:
    return int(gid.rpartition("/")[2])
