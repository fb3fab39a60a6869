"""Simulate the fulfillment orders at the app's own service: the merchant's requests, and answers.

None of this changes the order's `updated_at`, and no webhook of it names the order.
"""

from collections.abc import Mapping
from typing import Any, Protocol

from simulator.shopify.goods import Assigned, Order, now
from simulator.shopify.webhooks import Webhook

# By mutation: the request statuses that it starts from, and the two statuses that it leads to.
ANSWERS = {
    "AcceptFulfillmentRequest": (("SUBMITTED",), "ACCEPTED", "IN_PROGRESS"),
    "RejectFulfillmentRequest": (("SUBMITTED",), "REJECTED", "OPEN"),
    "AcceptCancellationRequest": (
        ("CANCELLATION_REQUESTED",),
        "CANCELLATION_ACCEPTED",
        "CANCELLED",
    ),
    "RejectCancellationRequest": (
        ("CANCELLATION_REQUESTED",),
        "CANCELLATION_REJECTED",
        "IN_PROGRESS",
    ),
    "Close": (("ACCEPTED", "CANCELLATION_REJECTED"), "CLOSED", "INCOMPLETE"),
}
REQUESTABLE = ("UNSUBMITTED", "REJECTED", "CLOSED")
ACCEPTED = ("ACCEPTED", "CANCELLATION_REJECTED")
CANCELLABLE = ("SUBMITTED", "CANCELLATION_REQUESTED")


class Host(Protocol):
    own_service: str | None
    auto_fulfills: bool

    def emit(self, topic: str, body: Any) -> Webhook: ...


class WrongState(ValueError):
    """The order has no fulfillment order that allows this."""


def route(shop: Host, order: Order) -> None:
    """Route a new order. The merchant's own location is the older, so it wins if it has stock."""
    units = {
        line.id: line.quantity
        for line in order.lines
        if line.variant.at_service is not None
        and not (line.variant.in_main and line.variant.quantity >= line.quantity)
    }
    if shop.own_service and units and not order.assigned:
        order.assigned.append(Assigned(shop.own_service, units))


def on_payment(shop: Host, order: Order) -> list[Webhook]:
    return request(shop, order) if shop.auto_fulfills and in_state(order, REQUESTABLE) else []


def in_state(order: Order, requests: tuple[str, ...]) -> list[Assigned]:
    """Return the fulfillment orders that have units left, and one of these request statuses."""
    parts = (part for part in order.parts() if part.status in ("OPEN", "IN_PROGRESS", "INCOMPLETE"))
    return [part.assigned for part in parts if part.assigned and part.assigned.request in requests]


def request(
    shop: Host,
    order: Order,
    units: Mapping[int, int] | None = None,
    *,
    part: Assigned | None = None,
    notify_customer: bool = True,
) -> list[Webhook]:
    """Request all of a fulfillment order or some units. A part, or a closed one, gets new ids."""
    submitted = original = _one(order, REQUESTABLE, part)
    rest = {id_: n - (units or original.units).get(id_, 0) for id_, n in original.units.items()}
    if any(rest.values()) or original.request == "CLOSED":
        submitted = Assigned(original.location, dict(units or original.units))
        original.status = "CLOSED"
        order.assigned.append(submitted)
    if any(rest.values()):
        order.assigned.append(Assigned(original.location, {i: n for i, n in rest.items() if n}))
    submitted.request, submitted.sent_at = "SUBMITTED", now()
    submitted.notify_customer = notify_customer
    submitted.history.append(("request",))
    body = {
        "original_fulfillment_order": _body(original),
        "submitted_fulfillment_order": _body(submitted),
        "fulfillment_order_merchant_request": {"message": None},
    }
    return [shop.emit("fulfillment_orders/fulfillment_request_submitted", body)]


def ask_to_cancel(shop: Host, order: Order, part: Assigned | None = None) -> list[Webhook]:
    part = _one(order, ("ACCEPTED",), part)
    part.request = "CANCELLATION_REQUESTED"
    part.history.append(("ask to cancel",))
    body = {
        "fulfillment_order": _body(part),
        "fulfillment_order_merchant_request": {"message": None},
    }
    return [shop.emit("fulfillment_orders/cancellation_request_submitted", body)]


def cancel(shop: Host, order: Order) -> list[Webhook]:
    """Cancel a request without waiting for the app's answer."""
    part = _one(order, CANCELLABLE, None)
    part.status = "CLOSED"
    part.history.append(("cancel",))
    return [_replace(shop, order, part)]


def move_to_merchant(shop: Host, order: Order) -> list[Webhook]:
    part = _one(order, REQUESTABLE, None)
    part.status = "CLOSED"
    moved = {"id": f"gid://shopify/FulfillmentOrder/{order.part_ids[0]}", "status": "open"}
    body = {"original_fulfillment_order": _body(part), "moved_fulfillment_order": moved}
    return [shop.emit("fulfillment_orders/moved", body)]


def answer(shop: Host, order: Order, part: Assigned, name: str, *said: str) -> None:
    starts, request, status = ANSWERS[name]
    _one(order, starts, part)
    part.request, part.status = request, status
    part.history.append((name, *said))
    if status == "CANCELLED":
        _replace(shop, order, part)


def _replace(shop: Host, order: Order, ended: Assigned) -> Webhook:
    """Open a replacement, which looks like one that was never requested."""
    order.assigned.append(new := Assigned(ended.location, dict(ended.units)))
    body = {"fulfillment_order": _body(ended), "replacement_fulfillment_order": _body(new)}
    return shop.emit("fulfillment_orders/cancelled", body)


def _one(order: Order, requests: tuple[str, ...], wanted: Assigned | None) -> Assigned:
    for part in in_state(order, requests):
        if wanted is None or part is wanted:
            return part
    raise WrongState("The fulfillment order is not in a state that allows this.")


def _body(part: Assigned) -> dict[str, str]:
    return {
        "id": f"gid://shopify/FulfillmentOrder/{part.id}",
        "status": part.status.lower(),
        "request_status": part.request.lower(),
    }
