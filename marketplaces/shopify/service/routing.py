"""Read the fulfillment orders at the service's location as its requests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from domain.connections.channels import Channel
from domain.orders import Order, Sighting
from domain.sales.requests import FulfillmentRequest, RequestState, units_in
from domain.values import Instant
from marketplaces.fields import at
from marketplaces.shopify import fulfillment
from marketplaces.shopify.fulfillment import Assigned, FulfillmentOrder
from marketplaces.shopify.pages import Node, shaped
from marketplaces.shopify.shapes import Id

_STATES = {
    "unsubmitted": RequestState.UNREQUESTED,
    "submitted": RequestState.SUBMITTED,
    "accepted": RequestState.ACCEPTED,
    "cancellation_rejected": RequestState.ACCEPTED,
    "cancellation_requested": RequestState.CANCEL_REQUESTED,
}


class Located(Assigned):
    id: Id
    location_id: Id | None = at("assignedLocation.location.id", default=None)

    @property
    def state(self) -> RequestState | None:
        """Return None if it was shipped, or replaced unrequested.

        Shopify does not document the status of a request that has ended, so an unknown one counts
        as given back to the merchant.
        """
        state = _STATES.get(self.request, RequestState.RETURNED)
        if self.status == "closed" and state in (RequestState.ACCEPTED, RequestState.UNREQUESTED):
            return None
        if not self.is_live or self.status == "incomplete":
            return RequestState.RETURNED
        return RequestState.ON_HOLD if self.is_held else state


class _Part(Located, FulfillmentOrder):
    sent_at: Instant | None = at("merchantRequests.nodes.0.sentAt", default=None)


P = TypeVar("P", bound=Located)


def own_parts(parts: Sequence[P], channel: Channel, placed_at: datetime) -> list[P] | None:
    """Return the service's parts, or None if the order is not shipped on request."""
    location = channel.service_location
    ours = [part for part in parts if location and part.location_id == location]
    return ours if ours or channel.serves(placed_at) else None


def with_requests(sighting: Sighting, nodes: Sequence[Node], channel: Channel) -> Sighting:
    """Add the requests to an order that was read with these fulfillment orders."""
    if (order := sighting.order) is None or sighting.unrouted:
        return sighting
    ours = own_parts([shaped(_Part, node) for node in nodes], channel, order.placed_at)
    if ours is None:
        return replace(sighting, order=order.model_copy(update=fulfillment.UNSERVED))
    return replace(sighting, order=_served(order, ours), blind_to_holds=False)


def _served(order: Order, ours: Sequence[_Part]) -> Order:
    requests = tuple(
        FulfillmentRequest(
            id=part.id, state=state, lines=+fulfillment.remaining([part]), sent_at=part.sent_at
        )
        for part in ours
        if (state := part.state)
    )
    shipped = Counter({line.line_id: order.shipped_of(line) for line in order.lines})
    kept = Counter({x.line_id: x.kept for x in order.lines if x.requires_shipping is not False})
    asked = (part for part in ours if part.request != "unsubmitted")
    served = {
        "by_request": True,
        "requests": requests,
        "shipped_when_fetched": dict(+shipped),
        "once_requested": frozenset(line.id for part in asked for line in part.lines),
        "confirmed_routed_away": dict(kept - shipped - units_in(requests, *RequestState)),
        "collected": fulfillment.collected(ours),
    }
    if delivery := fulfillment.delivery(ours):
        served["confirmed_delivery"] = delivery
    return order.model_copy(update=served)
