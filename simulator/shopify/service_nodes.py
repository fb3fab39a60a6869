"""Resolve the Admin API's fields for the app's own fulfillment service."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from simulator.shopify import requesting
from simulator.shopify.goods import Assigned, Order, Part
from simulator.shopify.shop import ANSWERING, ASSIGNED, SUBMITTING, Shop
from simulator.shopify.values import Node, gid, number_in, paged, utc


@dataclass
class ServiceFields:
    shop: Shop
    part_node: Callable[[Order, Part], Node]

    def by_scope(self) -> dict[str, tuple[str, Callable[..., Node]]]:
        """Return each field, with the scope that it takes."""
        return {
            "fulfillmentServiceCreate": ("write_fulfillments", self._create),
            "assignedFulfillmentOrders": (ASSIGNED, self._assigned),
            "fulfillmentOrderSubmitFulfillmentRequest": (SUBMITTING, self._submit),
            **{
                f"fulfillmentOrder{name}": (ANSWERING, partial(self._answer, name))
                for name in requesting.ANSWERS
            },
        }

    def services(self) -> list[Node]:
        """List the shop's services. Nothing shows which app owns each."""
        manual = {"serviceName": "Manual", "type": "MANUAL", "inventoryManagement": False}
        return [manual, *map(self._service, sorted(self.shop.services))]

    def _service(self, name: str) -> Node:
        return {
            "serviceName": name,
            "type": "THIRD_PARTY",
            "inventoryManagement": self.shop.asks_for_stock,
            "location": {"id": gid("Location", self.shop.locations[name]), "name": name},
        }

    def _create(self, _: Any, name: str, **_flags: bool) -> Node:
        if name in self.shop.locations:
            return _refusal("name", "Name has already been taken")
        self.shop.add_service(name)
        return {"fulfillmentService": self._service(name), "userErrors": []}

    def _assigned(self, info: Any, **asked: Any) -> Node:
        """List them as Shopify does unfiltered: cancelled and incomplete ones stay for ever."""
        found = [
            (order, part)
            for order in self.shop.orders.values()
            for part in (order.parts() if order.routed and order.assigned else ())
            if part.assigned and part.status != "CLOSED"
            if gid("Location", self.shop.locations[part.location]) in asked["locationIds"]
        ]
        return paged(found, lambda it: self.part_node(*it), lambda it: str(it[1].id))(info, **asked)

    def _submit(self, _: Any, **asked: Any) -> Node:
        def submit(order: Order, part: Assigned) -> None:
            notifies = asked.get("notifyCustomer", False)
            requesting.request(self.shop, order, part=part, notify_customer=notifies)

        return self._changed(asked["id"], submit, "submittedFulfillmentOrder")

    def _answer(self, name: str, _: Any, **asked: Any) -> Node:
        said = [asked[word] for word in ("reason", "message") if word in asked]
        return self._changed(
            asked["id"],
            lambda order, part: requesting.answer(self.shop, order, part, name, *said),
            "fulfillmentOrder",
        )

    def _changed(self, id_: str, change: Callable[[Order, Assigned], None], field: str) -> Node:
        for order in self.shop.orders.values():
            for part in (part for part in order.assigned if part.id == number_in(id_)):
                try:
                    change(order, part)
                except requesting.WrongState as error:
                    return _refusal("id", str(error))
                return {field: {"id": id_}, "userErrors": []}
        return _refusal("id", "Fulfillment order does not exist.")


def merchant_requests(part: Assigned | None) -> Node:
    if part is None or part.sent_at is None:
        return {"nodes": []}
    options = {"notify_customer": part.notify_customer}
    return {"nodes": [{"sentAt": utc(part.sent_at), "requestOptions": options}]}


def _refusal(field: str, message: str) -> Node:
    return {"userErrors": [{"field": [field], "message": message}]}
