"""Find or make the shop's fulfillment service, list its requests, and answer them."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from domain.connections.channels import Mode
from domain.connections.tokens import Access
from domain.errors import AccessDenied, ShipmentRefused
from domain.sales.requests import WITH_US, RequestState, RequestStates
from domain.shipping.answers import Explanation, Grounds
from domain.shipping.deciding import Action, Write
from domain.shipping.records import ShipmentsReason
from domain.values import Instant, Text
from marketplaces.fields import at
from marketplaces.shopify.admin import Admin, unexpected
from marketplaces.shopify.order_lists import ORDERS_SHOWN
from marketplaces.shopify.pages import each_page, shaped
from marketplaces.shopify.service import queries
from marketplaces.shopify.service.routing import Located
from marketplaces.shopify.shapes import Id, UserError, global_id

_REASONS = {
    Grounds.OUT_OF_STOCK: "INVENTORY_OUT_OF_STOCK",
    Grounds.BAD_ADDRESS: "INCORRECT_ADDRESS",
    Grounds.NOT_SUPPLIED: "INELIGIBLE_PRODUCT",
    Grounds.UNPAID: "PAYMENT_DECLINED",
    Grounds.OTHER: "OTHER",
}


class Service(BaseModel):
    name: Text = at("serviceName")
    type: str
    # If true, Shopify takes its stock from the service's callback.
    is_asked_for_stock: bool = at("inventoryManagement")
    location: Id | None = at("location.id", default=None)


class _Shop(BaseModel):
    services: list[Service] = at("fulfillmentServices")


class _Created(BaseModel):
    service: Service | None = at("fulfillmentService")
    errors: list[UserError] = at("userErrors")


class _Listed(Located):
    order_id: Id = at("orderId")
    placed_at: Instant = at("orderProcessedAt")


class _Answered(BaseModel):
    part: dict[str, Any] | None = at("fulfillmentOrder", "submittedFulfillmentOrder")
    errors: list[UserError] = at("userErrors")


class ShopifyFulfiller:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin

    async def find(self, access: Access) -> Service | None:
        """Find the channel's service by its name, since Shopify does not say whose each is."""
        name = access.channel.fulfillment_service or ""
        shop = shaped(_Shop, (await self._admin.ask(access, queries.OWN_SERVICES)).root)
        named = [
            each
            for each in shop.services
            if each.type == "THIRD_PARTY" and each.name.strip().casefold() == name.casefold()
        ]
        return min(named, key=lambda each: each.name != name, default=None)

    async def set_up(self, access: Access) -> str | None:
        """Return the service's location. In shadow mode none is made, so there may be none.

        A new location is assumed not to join the shop's shipping profiles. Sooner never edits
        those, and never deletes a service.
        """
        if service := await self.find(access):
            return service.location
        if access.channel.mode is Mode.SHADOW:
            return None
        name = access.channel.fulfillment_service
        made = shaped(_Created, (await self._admin.ask(access, queries.CREATE, name=name)).root)
        if made.service and made.service.location:
            return made.service.location
        if not made.errors:
            raise unexpected()
        raise AccessDenied(f"The fulfillment service could not be made. {made.errors[0]}")

    async def assigned(self, access: Access) -> dict[str, RequestStates]:
        listed: dict[str, RequestStates] = defaultdict(dict)
        location = global_id("Location", access.channel.service_location or "")
        oldest = datetime.now(UTC) - ORDERS_SHOWN
        async for nodes in each_page(self._admin, access, queries.ASSIGNED, location=location):
            for part in (shaped(_Listed, node) for node in nodes or ()):
                # An old order that nobody requested would be asked for in vain at every poll.
                # A requested one is listed, though it is not confirmed that Shopify then shows it.
                is_shown = part.placed_at > oldest or part.state in WITH_US
                if is_shown and part.state and part.state is not RequestState.RETURNED:
                    listed[part.order_id][part.id] = part.state
        return dict(listed)

    async def answer(self, access: Access, write: Write, why: Explanation) -> None:
        variables: dict[str, object] = {"id": global_id("FulfillmentOrder", write.request)}
        if write.action in (Action.DECLINE, Action.CLOSE):
            variables["message"] = why.message
        if write.action is Action.DECLINE:
            variables["reason"] = _REASONS[why.grounds]
        if write.action is Action.DECLINE_CANCELLATION:
            variables["message"] = "The parcel has already left."
        reply = await self._admin.ask(access, queries.ANSWERS[write.action], **variables)
        answered = shaped(_Answered, reply.root)
        if answered.errors:
            raise ShipmentRefused(ShipmentsReason.REFUSED, str(answered.errors[0]))
        if not answered.part:
            raise unexpected()
