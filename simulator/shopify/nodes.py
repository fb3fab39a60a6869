"""Present a shop as the Admin API's objects. A callable is a field that is resolved on demand."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import zip_longest
from typing import Any

from simulator.shopify import bodies, fulfilling, levels, searching, subscribing
from simulator.shopify.goods import Line, Order, Parcel, Part, Product, ShippingLine, Variant, now
from simulator.shopify.service_nodes import ServiceFields, merchant_requests
from simulator.shopify.shop import (
    ASSIGNED,
    CUSTOMER_DATA,
    CUSTOMER_PHONES,
    ORDER_DATA,
    OWN_LOCATIONS,
    SERVICES,
    SHIPPING,
    Shop,
)
from simulator.shopify.values import Node, denial, gid, money, number_in, paged, utc

_ORDERS_VISIBLE = timedelta(days=60)


@dataclass
class Root:
    shop: Shop
    app_id: int
    declared_scopes: Collection[str] = ()
    # How each search string was parsed, for the debug header.
    searches: list[dict[str, Any]] = field(default_factory=list)

    def fields(self) -> Node:
        service = ServiceFields(self.shop, self._part)
        return {
            **{name: self._needing(*its) for name, its in service.by_scope().items()},
            "currentAppInstallation": {
                "app": {
                    "id": gid("App", self.app_id),
                    "requestedAccessScopes": [{"handle": s} for s in sorted(self.declared_scopes)],
                },
                "accessScopes": [{"handle": s} for s in self.shop.listed_scopes()],
            },
            "shop": {"fulfillmentServices": lambda _: service.services()},
            "fulfillmentOrder": self._needing(OWN_LOCATIONS, self._part_by_id),
            "product": self._needing("read_products", self._product_by_id),
            "products": self._needing("read_products", self._products),
            "inventoryItem": self._needing("read_inventory", self._item_by_id),
            "productVariants": self._needing("read_products", self._variants),
            "nodes": self._needing("read_products", self._variants_by_id),
            "locations": self._needing("read_locations", self._locations),
            "inventorySetQuantities": self._needing(
                "write_inventory",
                lambda info, **asked: levels.set_quantities(self.shop, info, asked["input"]),
            ),
            "inventoryActivate": self._needing(
                "write_inventory", lambda info, **asked: levels.activate(self.shop, info, asked)
            ),
            "order": self._of_orders(self._order_by_id),
            "orders": self._of_orders(self._orders),
            "webhookSubscriptions": subscribing.listed(self.shop),
            "webhookSubscriptionCreate": partial(subscribing.create, self.shop),
            "fulfillment": self._of_orders(self._parcel_by_id),
            "fulfillmentCreate": self._fulfil,
            "fulfillmentOrderHold": self._needing(SHIPPING, self._hold),
            "fulfillmentTrackingInfoUpdate": self._needing(SHIPPING, self._update_tracking),
        }

    def _needing(self, scope: str, value: Any) -> Callable[..., Any]:
        def resolve(info: Any, **arguments: Any) -> Any:
            if scope not in self.shop.granted:
                raise denial(info.field_name, scope)
            return value(info, **arguments) if callable(value) else value

        return resolve

    def _of_orders(self, value: Any) -> Callable[..., Any]:
        return self._needing("read_orders", self._needing(ORDER_DATA, value))

    def _locations(self, info: Any, **asked: Any) -> Node:
        hidden = () if asked.get("includeLegacy") else self.shop.services
        shown = [each for each in self.shop.locations.items() if each[0] not in hidden]
        return paged(shown, _location)(info, **asked)

    def _terms(self, query: str | None, known: tuple[str, ...]) -> dict[str, str]:
        terms, debug = searching.read(query, known)
        self.searches.append(debug)
        return terms

    def _products(self, info: Any, query: str | None = None, **paging: Any) -> Node:
        terms = self._terms(query, searching.PRODUCT_FIELDS)
        indexed = (p for p in self.shop.products.values() if p.id not in self.shop.unindexed)
        found = [p for p in indexed if searching.finds_product(terms, p, self.app_id)]
        return paged(found, self._product, key=lambda product: f"{product.id:020}")(info, **paging)

    def _orders(self, info: Any, query: str | None = None, **paging: Any) -> Node:
        terms = self._terms(query, searching.ORDER_FIELDS)
        found = [order for order in self._visible_orders() if searching.finds_order(terms, order)]
        by_time = paging.get("sortKey") == "UPDATED_AT"
        key = lambda o: f"{utc(o.updated_at if by_time else o.created_at)} {o.id}"  # noqa: E731
        return paged(found, self._order, key=key)(info, **paging)

    def _visible_orders(self) -> list[Order]:
        if "read_all_orders" in self.shop.granted:
            return list(self.shop.orders.values())
        return [o for o in self.shop.orders.values() if now() - o.created_at < _ORDERS_VISIBLE]

    def _visible_parts(self, order: Order) -> list[Part]:
        """Return an order's fulfillment orders, silently omitting those outside the scopes."""
        shop = self.shop
        return [
            part
            for part in (order.parts() if order.routed else ())
            if part.lines
            if (ASSIGNED if part.assigned else SERVICES) in shop.granted
            or not fulfilling.is_a_services(shop, order, part)
        ]

    def _part_by_id(self, _: Any, **asked: str) -> Node | None:
        for order in self._visible_orders():
            for part in self._visible_parts(order):
                if part.id == number_in(asked["id"]):
                    return self._part(order, part)
        return None

    def _product_by_id(self, _: Any, **asked: str) -> Node | None:
        found = self.shop.products.get(number_in(asked["id"]))
        return self._product(found) if found else None

    def _order_by_id(self, _: Any, **asked: str) -> Node | None:
        wanted = number_in(asked["id"])
        return next((self._order(o) for o in self._visible_orders() if o.id == wanted), None)

    def _item_by_id(self, _: Any, **asked: str) -> Node | None:
        for product in self.shop.products.values():
            for variant in product.variants:
                if variant.inventory_item_id == number_in(asked["id"]):
                    return self._item(product, variant)
        return None

    def _every_variant(self) -> dict[int, tuple[Product, int, Variant]]:
        return {
            variant.id: (product, place, variant)
            for product in self.shop.products.values()
            for place, variant in enumerate(product.variants, 1)
        }

    def _variants(self, info: Any, **paging: Any) -> Node:
        every = self._every_variant().values()
        return paged(every, lambda it: self._variant(*it), lambda it: str(it[2].id))(info, **paging)

    def _variants_by_id(self, _: Any, ids: list[str]) -> list[Node | None]:
        found = map(self._every_variant().get, map(number_in, ids))
        return [self._variant(*each) if each else None for each in found]

    def _product(self, it: Product) -> Node:
        return {
            "id": gid("Product", it.id),
            "updatedAt": utc(it.updated_at),
            "title": it.title,
            "descriptionHtml": it.description,
            "vendor": it.vendor,
            "status": it.status.upper(),
            "tags": sorted(it.tags),
            "options": [{"name": "Title", "values": [variant.title for variant in it.variants]}],
            "media": paged(it.images, _image),
            "variants": paged(
                list(enumerate(it.variants, 1)), lambda pair: self._variant(it, *pair)
            ),
        }

    def _variant(self, of: Product, place: int, it: Variant) -> Node:
        return {
            "__typename": "ProductVariant",
            "id": gid("ProductVariant", it.id),
            "requiresComponents": it.is_bundle,
            "title": it.title,
            "sku": it.sku,
            "price": it.price,
            "position": place,
            "inventoryQuantity": it.total,
            "inventoryPolicy": it.policy.upper(),
            "inventoryItem": self._needing("read_inventory", lambda _: self._item(of, it)),
            "product": lambda _: self._product(of),
        }

    def _item(self, of: Product, variant: Variant) -> Node:
        places = map(_location, self.shop.locations.items())
        stocked = {
            place["id"]: {"location": place, "quantities": [{"quantity": units}]}
            for place in places
            if (units := levels.available(self.shop, variant, place["id"])) is not None
        }
        return {
            "id": gid("InventoryItem", variant.inventory_item_id),
            "inventoryLevel": lambda _, **asked: stocked.get(asked["locationId"]),
            "inventoryLevels": paged(stocked.values(), dict),
            "tracked": variant.tracked,
            "variants": paged([variant], lambda v: self._variant(of, of.variants.index(v) + 1, v)),
        }

    def _order(self, it: Order) -> Node:
        postal = bodies.order(it)["billing_address"]
        address = postal | {"provinceCode": postal["province_code"], "countryCodeV2": "US"}
        for name in ("name", "address1", "address2", "zip", "phone"):
            address[name] = self._needing(CUSTOMER_DATA, address[name])
        address["phone"] = self._needing(CUSTOMER_PHONES, address["phone"])
        return {
            "id": gid("Order", it.id),
            "legacyResourceId": str(it.id),
            "name": f"#{it.number}",
            "test": it.test,
            "createdAt": utc(it.created_at),
            "updatedAt": utc(it.updated_at),
            "cancelledAt": utc(it.cancelled_at) if it.cancelled_at else None,
            "displayFinancialStatus": it.payment.upper(),
            "displayFulfillmentStatus": _progress(it),
            "fulfillable": any(map(it.fulfillable, it.lines)),
            "sourceName": "web",
            "paymentGatewayNames": [it.gateway],
            "taxesIncluded": it.taxes_included,
            "currencyCode": "USD",
            "totalPriceSet": money(it.total),
            "currentTotalPriceSet": money(it.current_total),
            "totalTaxSet": money(it.tax),
            "totalRefundedSet": money(sum(it.refunds)),
            "email": self._needing(CUSTOMER_DATA, it.buyer.email),
            "note": it.note,
            "customer": self._needing("read_customers", {"id": gid("Customer", it.buyer.id)}),
            "shippingAddress": address if it.has_address else None,
            "billingAddress": address,
            "shippingLines": paged([s for s in it.shipping_lines if not s.is_removed], _postage),
            "fulfillments": [self._parcel(it, parcel) for parcel in it.parcels],
            "fulfillmentOrders": self._needing(
                OWN_LOCATIONS, paged(self._visible_parts(it), lambda part: self._part(it, part))
            ),
            "lineItems": paged(it.lines, lambda line: self._line(it, line)),
        }

    def _part(self, of: Order, it: Part) -> Node:
        def line(its: Line) -> Node:
            return {
                "id": gid("FulfillmentOrderLineItem", it.id_of(its)),
                "remainingQuantity": it.remaining[its.id],
                "lineItem": self._line(of, its),
            }

        request = "ACCEPTED" if of.with_a_service else "UNSUBMITTED"
        location = _location((it.location, self.shop.locations.get(it.location, 1)))
        return {
            "id": gid("FulfillmentOrder", it.id),
            "order": self._of_orders(lambda _: self._order(of)),
            "orderProcessedAt": utc(of.created_at),
            "merchantRequests": merchant_requests(it.assigned),
            "orderId": gid("Order", of.id),
            "status": it.status,
            "requestStatus": it.assigned.request if it.assigned else request,
            "deliveryMethod": {"methodType": of.method},
            "assignedLocation": {
                "name": it.location,
                "location": self._needing("read_locations", location),
            },
            "supportedActions": [
                {"action": name} for name in fulfilling.actions(self.shop, of, it)
            ],
            "fulfillmentHolds": [{"handle": hold.handle} for hold in it.holds],
            "lineItems": paged(it.lines, line),
        }

    def _parcel(self, of: Order, it: Parcel) -> Node:
        return {
            "id": gid("Fulfillment", it.id),
            "status": it.status.upper(),
            "trackingInfo": [
                {"company": it.carrier, "number": number, "url": url}
                for number, url in zip_longest(it.numbers, (it.url, *it.more_urls))
                if number
            ],
            "fulfillmentLineItems": paged(
                it.lines, lambda each: {"lineItem": self._line(of, each[0]), "quantity": each[1]}
            ),
        }

    def _parcel_by_id(self, _: Any, **asked: str) -> Node | None:
        found = fulfilling.parcel_by_id(self.shop, asked["id"])
        return self._parcel(*found) if found else None

    def _fulfil(self, _: Any, **asked: Any) -> Node:
        return self._changed(lambda: fulfilling.create(self.shop, asked["fulfillment"]))

    def _hold(self, _: Any, **asked: Any) -> Node:
        try:
            made = fulfilling.hold(self.shop, asked["id"], asked["fulfillmentHold"])
        except fulfilling.UserError as error:
            return error.as_payload()
        return {"fulfillmentHold": {"handle": made.handle}, "userErrors": []}

    def _update_tracking(self, _: Any, **asked: Any) -> Node:
        its, notify = (
            (asked["fulfillmentId"], asked["trackingInfoInput"]),
            asked.get("notifyCustomer", False),
        )
        return self._changed(lambda: fulfilling.update_tracking(self.shop, *its, notify=notify))

    def _changed(self, change: Callable[[], tuple[Order, Parcel]]) -> Node:
        try:
            return {"fulfillment": self._parcel(*change()), "userErrors": []}
        except fulfilling.UserError as error:
            return error.as_payload()

    def _line(self, of: Order, it: Line) -> Node:
        exists = it.product.id in self.shop.products
        product = self._product(it.product) if exists else None
        variant = self._variant(it.product, 1, it.variant) if exists else None
        return {
            "id": gid("LineItem", it.id),
            "sku": it.sku,
            "title": it.title,
            "quantity": it.quantity,
            "variantTitle": it.variant_title,
            "customAttributes": [{"key": k, "value": v} for k, v in it.properties.items()],
            "requiresShipping": it.requires_shipping,
            "isGiftCard": it.gift_card,
            "discountAllocations": [{"allocatedAmountSet": money(it.discount)}] * bool(it.discount),
            "taxLines": [{"priceSet": money(it.tax)}] * bool(it.tax),
            "currentQuantity": of.current(it),
            "unfulfilledQuantity": of.unfulfilled(it),
            "originalUnitPriceSet": money(it.price),
            "product": self._needing("read_products", product),
            "variant": self._needing("read_products", variant),
        }


def _progress(order: Order) -> str:
    live = {part.status for part in order.parts()} - {"CLOSED"}
    if order.is_fulfilled:
        return "FULFILLED"
    if order.method == "NONE":
        return "FULFILLMENT_NOT_REQUIRED"
    if len(live) == 1 and live <= {"ON_HOLD", "SCHEDULED", "IN_PROGRESS"}:
        return live.pop()
    return "PARTIALLY_FULFILLED" if order.parcels else "UNFULFILLED"


def _postage(it: ShippingLine) -> Node:
    prices = dict.fromkeys(("originalPriceSet", "discountedPriceSet"), money(it.price))
    return {"title": it.title, "code": it.title, "isRemoved": it.is_removed, **prices}


def _location(named: tuple[str, int]) -> Node:
    return {"id": gid("Location", named[1]), "name": named[0]}


def _image(url: str) -> Node:
    return {"__typename": "MediaImage", "id": gid("MediaImage", 1), "image": {"url": url}}
