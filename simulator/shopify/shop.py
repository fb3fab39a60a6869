"""Simulate one Shopify shop. Each action returns the webhooks that it causes."""

import secrets
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from simulator.shopify import bodies, requesting
from simulator.shopify.goods import MAIN, Buyer, Line, Order, Parcel, Product, Variant, new_id, now
from simulator.shopify.webhooks import Webhook
from simulator.stock_writes import StockWrite

OWN_LOCATIONS = "read_merchant_managed_fulfillment_orders"
SHIPPING = "write_merchant_managed_fulfillment_orders"
STOCKING = ("write_inventory", "read_locations")
SERVICES = "read_third_party_fulfillment_orders"
ASSIGNED = "read_assigned_fulfillment_orders"
ANSWERING = "write_assigned_fulfillment_orders"
SUBMITTING = "write_third_party_fulfillment_orders"
SERVING = {"write_fulfillments", ASSIGNED, ANSWERING, SUBMITTING}
SCOPES = ("read_products", "read_product_listings", "read_inventory", "read_orders", OWN_LOCATIONS)
# Not scopes, but approvals that an app is given in the same way. The first is for orders at all.
ORDER_DATA = "protected_orders"
CUSTOMER_DATA = "protected_customer_data"
CUSTOMER_PHONES = "protected_customer_phones"
APPROVALS = {ORDER_DATA, CUSTOMER_DATA, CUSTOMER_PHONES}
_USUAL = (*SCOPES, SHIPPING, *STOCKING)
_REPEATABLE_SECONDS = 30 * 86_400


@dataclass
class Bucket:
    capacity: float = 2000
    refill: float = 100
    # Every point that was ever spent.
    total: float = 0
    _spent: float = 0
    _at: float = field(default_factory=time.monotonic)

    @property
    def available(self) -> float:
        return self.capacity - max(0, self._spent - (time.monotonic() - self._at) * self.refill)

    def spend(self, points: float) -> None:
        self.total += points
        self._spent, self._at = self.capacity - self.available + points, time.monotonic()


@dataclass
class Shop:
    domain: str
    on_webhook: Callable[["Shop", Webhook], None] = lambda _shop, _webhook: None
    products: dict[int, Product] = field(default_factory=dict)
    orders: dict[int, Order] = field(default_factory=dict)
    # The subscriptions made through the API, as (topic, address).
    subscriptions: list[tuple[str, str]] = field(default_factory=list)
    granted: set[str] = field(
        default_factory=lambda: {*_USUAL, *SERVING, "read_customers", *APPROVALS}
    )
    bucket: Bucket = field(default_factory=Bucket)
    # Each token with the time at which it expires.
    tokens: dict[str, float] = field(default_factory=dict)
    refresh_token: str | None = ""
    # The previous refresh token, with the time until which it can be used again.
    spent_token: tuple[str, float] | None = None
    # The authorization codes not yet redeemed, each with the scopes that were approved.
    codes: dict[str, set[str]] = field(default_factory=dict)
    # For the next calls: an HTTP status, a whole body to send with a 200, or None for no fault.
    faults: deque[int | dict[str, Any] | None] = field(default_factory=deque)
    # This many of the next parcel and stock writes are applied, and then answered with a 502.
    lost_replies: int = 0
    # The status of every answer while the shop is frozen or locked.
    shut_with: int | None = None
    # Products that searches do not list yet.
    unindexed: set[int] = field(default_factory=set)
    # Location ids by name.
    locations: dict[str, int] = field(default_factory=lambda: {MAIN: new_id()})
    # The names of the locations that are fulfillment services'.
    services: set[str] = field(default_factory=set)
    # Which of those is the app's own, and whether Shopify asks its callback for stock.
    own_service: str | None = None
    asks_for_stock: bool = False
    # The merchant has Shopify request every paid order.
    auto_fulfills: bool = False
    stock_writes: list[StockWrite] = field(default_factory=list)
    # By idempotency key, the input that it came with and what was answered.
    answered: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        name = self.domain.partition(".")[0]
        self.lasting_token = f"shpat_{name}"
        if self.refresh_token == "":
            self.refresh_token = f"shprt_{name}"
        self.tokens[self.lasting_token] = float("inf")

    def add(self, product: Product) -> list[Webhook]:
        self.products[product.id] = product
        return self._product_changed(product, "products/create", "product_listings/add")

    def edit(self, product: Product, **changes: Any) -> list[Webhook]:
        vars(product).update(changes, updated_at=now())
        return self._product_changed(product)

    def set_stock(
        self, product: Product, quantity: int, variant: Variant | None = None
    ) -> list[Webhook]:
        variant = variant or product.variants[0]
        variant.quantity = quantity
        level = bodies.inventory_level(variant, self.locations[MAIN], quantity, now())
        return [*self.edit(product), self.emit("inventory_levels/update", level)]

    def publish(self, product: Product) -> list[Webhook]:
        product.listed = True
        return [self.emit("product_listings/add", bodies.listing(product))]

    def unpublish(self, product: Product) -> list[Webhook]:
        product.listed = False
        body = {"product_listing": {"product_id": product.id}}
        return [self.emit("product_listings/remove", body)]

    def delete(self, product: Product) -> list[Webhook]:
        del self.products[product.id]
        unlisted = self.unpublish(product) if product.listed else []
        return [*unlisted, self.emit("products/delete", {"id": product.id})]

    def order(self, *products: Product, **details: Any) -> Order:
        """Build an order without placing it."""
        lines = [Line(product, product.variants[0]) for product in products or [Product()]]
        return Order(1001 + len(self.orders), lines, **details)

    def place(self, order: Order) -> list[Webhook]:
        self.orders[order.id] = order
        requesting.route(self, order)
        paid = ["orders/paid"] * (order.payment == "paid")
        sent = [self.emit(topic, bodies.order(order)) for topic in ("orders/create", *paid)]
        return sent + requesting.on_payment(self, order) if paid else sent

    def add_service(self, name: str) -> None:
        """Give the app a fulfillment service, which comes with a location."""
        self.locations[name], self.own_service = new_id(), name
        self.services.add(name)

    def check_out(self, order: Order) -> list[Webhook]:
        sent = self.place(order)
        for line in order.lines:
            variant = line.variant
            if any(line.id in each.units for each in order.assigned):
                variant.at_service = (variant.at_service or 0) - line.quantity
                sent += self.edit(line.product)
            else:
                sent += self.set_stock(line.product, variant.quantity - line.quantity, variant)
        return sent

    def update(self, order: Order, **changes: Any) -> list[Webhook]:
        vars(order).update({"updated_at": now()} | changes)
        topics = ["orders/updated"]
        topics += ["orders/paid"] * (changes.get("payment") == "paid")
        topics += ["orders/cancelled"] * bool(changes.get("cancelled_at"))
        sent = [self.emit(topic, bodies.order(order)) for topic in topics]
        return sent + requesting.on_payment(self, order) if "orders/paid" in topics else sent

    def refund(
        self, order: Order, amount: Decimal | None = None, line: Line | None = None, units: int = 1
    ) -> list[Webhook]:
        """Refund units of a line, or else just an amount."""
        if line:
            line.removed += units
            # The merchant refunds what is on hold before what can be sent.
            unheld = units
            for hold in (hold for hold in order.holds if line.id in hold.units):
                taken = min(unheld, hold.units[line.id])
                hold.units[line.id], unheld = hold.units[line.id] - taken, unheld - taken
        order.refunds.append(order.worth(line, units) if line else amount or Decimal())
        is_whole = sum(order.refunds) >= order.total
        return self.update(order, payment="refunded" if is_whole else "partially_refunded")

    def ship(
        self, order: Order, lines: Sequence[tuple[Line, int]], carrier: str, tracking_number: str
    ) -> list[Webhook]:
        for line, units in lines:
            line.shipped += units
        order.parcels.append(Parcel(carrier, tracking_number, list(lines)))
        return self.update(order)

    def hold(self, order: Order, *lines: Line) -> list[Webhook]:
        """Hold those lines, or the whole order. Like a release, this leaves `updated_at` alone."""
        for held in lines or [order]:
            held.on_hold = True
        body = bodies.part(order.part_ids[bool(lines)], "on_hold")
        return [self.emit("fulfillment_orders/placed_on_hold", body)]

    def release(self, order: Order) -> list[Webhook]:
        topic = "scheduled_fulfillment_order_ready" if order.scheduled else "hold_released"
        order.on_hold = order.scheduled = False
        order.holds.clear()
        for line in order.lines:
            line.on_hold = False
        return [self.emit(f"fulfillment_orders/{topic}", bodies.part(order.part_ids[0], "open"))]

    def delete_order(self, order: Order) -> list[Webhook]:
        del self.orders[order.id]
        return [self.emit("orders/delete", {"id": order.id})]

    def install(self, scopes: set[str]) -> None:
        """Grant the scopes, and revoke the earlier refresh tokens at once."""
        implied = {scope.replace("write_", "read_") for scope in scopes}
        self.granted = scopes | implied | (self.granted & APPROVALS)
        self.refresh_token, self.spent_token = f"shprt_{secrets.token_hex(8)}", None

    def listed_scopes(self) -> list[str]:
        """Return the granted scopes, without those that another implies."""
        implied = {scope.replace("write_", "read_") for scope in self.granted if "write_" in scope}
        return sorted(self.granted - implied - APPROVALS)

    def uninstall(self) -> list[Webhook]:
        sent = self.emit("app/uninstalled", {"id": 1, "domain": None, "myshopify_domain": None})
        self.tokens.clear()
        self.subscriptions.clear()
        self.refresh_token = self.spent_token = None
        return [sent]

    def request_data(self, buyer: Buyer) -> list[Webhook]:
        body = self._about(buyer, "orders_requested") | {"data_request": {"id": new_id()}}
        return [self.emit("customers/data_request", body)]

    def redact_buyer(self, buyer: Buyer) -> list[Webhook]:
        return [self.emit("customers/redact", self._about(buyer, "orders_to_redact"))]

    def redact(self) -> list[Webhook]:
        return [self.emit("shop/redact", {"shop_id": 1, "shop_domain": self.domain})]

    def emit(self, topic: str, body: Any) -> Webhook:
        webhook = Webhook(self.domain, topic, bodies.encode(body))
        self.on_webhook(self, webhook)
        return webhook

    def refresh(self, given: str) -> bool:
        """Replace the refresh token. The one before is good until its replacement is used."""
        spent, until = self.spent_token or (None, 0)
        if given == self.refresh_token:
            self.spent_token = given, time.time() + _REPEATABLE_SECONDS
        elif given != spent or until < time.time():
            return False
        self.refresh_token = f"shprt_{secrets.token_hex(8)}"
        return True

    def mint(self, lifetime_seconds: float) -> str:
        self.tokens[token := f"shpat_{secrets.token_hex(8)}"] = time.time() + lifetime_seconds
        return token

    def _product_changed(
        self,
        product: Product,
        topic: str = "products/update",
        listing_topic: str = "product_listings/update",
    ) -> list[Webhook]:
        sent = [self.emit(topic, bodies.product(product))]
        return (
            [*sent, self.emit(listing_topic, bodies.listing(product))] if product.listed else sent
        )

    def _about(self, buyer: Buyer, orders_field: str) -> dict[str, Any]:
        return {
            "shop_id": 1,
            "shop_domain": self.domain,
            "customer": {"id": buyer.id, "email": buyer.email, "phone": buyer.phone},
            orders_field: [order.id for order in self.orders.values() if order.buyer is buyer],
        }
