"""Hold the TikTok Shop simulator's state: one app, its sellers, their shops and a call log."""

import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from simulator.stock_writes import StockWrite
from simulator.tiktok.errors import ApiError
from simulator.tiktok.goods import WAREHOUSE, Product, Sku
from simulator.tiktok.orders import Order, Unit, new_id, now
from simulator.tiktok.webhooks import TYPES, Courier, Webhook

SCOPES = (
    "seller.authorization.info",
    "seller.order.info",
    "seller.fulfillment.basic",
    "seller.logistics",
    "seller.product.basic",
    "seller.product.write",
)
EU = ("ES", "IE", "IT", "DE", "FR")
# In these regions a seller makes the packages. Elsewhere TikTok does, as it releases an order.
OWN_PACKAGES = ("US", "GB", "ES", "IE", "IT", "DE", "FR", "JP")


@dataclass
class Call:
    shop: str | None
    method: str
    # As the specification spells it.
    route: str
    query: dict[str, str]
    body: Any
    at: float = field(default_factory=time.monotonic)
    reply: Any = None


@dataclass
class Seller:
    name: str
    scopes: set[str] = field(default_factory=lambda: set(SCOPES))
    shops: list["Shop"] = field(default_factory=list)
    refresh_tokens: set[str] = field(default_factory=set)
    granted_until: int = field(default_factory=lambda: now() + 365 * 86_400)


@dataclass
class Shop:
    """Each action in a shop returns the webhook that it causes."""

    market: "TikTok" = field(repr=False)
    name: str
    seller: Seller = field(repr=False)
    region: str = "US"
    orders: dict[str, Order] = field(default_factory=dict)
    products: dict[str, Product] = field(default_factory=dict)
    stock_writes: list[StockWrite] = field(default_factory=list)
    # TikTok's stated range begins at 1, and nobody has said what a 0 does.
    takes_zero: bool = True
    # The specification wants every warehouse of a SKU in an update. A newer guide does not.
    wants_every_warehouse: bool = False
    # TikTok runs these warehouses itself.
    platform_warehouses: set[str] = field(default_factory=set)
    largest_search: int = 10_000
    # Each topic has one address.
    subscriptions: dict[str, str] = field(default_factory=dict)
    # For the next calls: an error, a whole body to send with a 200, or None for no fault.
    faults: deque[ApiError | dict[str, Any] | None] = field(default_factory=deque)
    # This many of the next parcel and stock writes are applied, and then answered with an error.
    lost_replies: int = 0
    # Over this many in one second, calls are throttled.
    calls_per_second: int | None = None

    @property
    def id(self) -> str:
        return str(7_490_000_000_000_000_000 + crc32(self.name.encode()))

    @property
    def cipher(self) -> str:
        """Return a cipher with characters that must be signed before they are encoded."""
        return f"ROW_{self.name}+/="

    @property
    def refresh_token(self) -> str:
        return f"ttr_{self.seller.name}"

    def add(self, product: Product) -> Product:
        self.products[product.id] = product
        return product

    def skus(self) -> dict[str, Sku]:
        return {sku.seller_sku: sku for product in self.products.values() for sku in product.skus}

    def place(self, order: Order) -> Webhook:
        self.orders[order.id] = order
        for sku in filter(None, map(self.skus().get, (unit.sku for unit in order.units))):
            sku.levels[WAREHOUSE] = max(0, sku.levels[WAREHOUSE] - 1)
        return self.change(order, updated_at=order.updated_at)

    def change(self, order: Order, **changes: Any) -> Webhook:
        vars(order).update({"updated_at": now()} | changes)
        if order.status == "AWAITING_SHIPMENT" and self.region not in OWN_PACKAGES:
            package = new_id()
            for unit in order.waiting():
                unit.package_id = unit.package_id or package
        # Webhooks spell the cancelled status differently.
        status = "CANCEL" if order.status == "CANCELLED" else order.status
        data = {"order_status": status, "is_on_hold_order": True, "update_time": order.updated_at}
        return self.emit("ORDER_STATUS_CHANGE", order_id=order.id, **data)

    def release(self, order: Order) -> Webhook:
        return self.change(order, status="AWAITING_SHIPMENT")

    def readdress(self, order: Order, street: str) -> Webhook:
        """Change the street. Like a request to cancel, this leaves `updated_at` alone."""
        order.street = street
        return self.emit("RECIPIENT_ADDRESS_UPDATE", order_id=order.id, update_time=now())

    def ask_to_cancel(self, order: Order, *, pending: bool = True) -> Webhook:
        order.asks_to_cancel = pending
        status = "CANCELLATION_REQUEST_PENDING" if pending else "CANCELLATION_REQUEST_CANCELLED"
        return self.emit(
            "CANCELLATION_STATUS_CHANGE",
            order_id=order.id,
            cancel_id=new_id(),
            cancel_status=status,
        )

    def cancel(self, order: Order, *units: Unit) -> Webhook:
        """Cancel those units, or the whole order."""
        for unit in units or order.units:
            unit.status = "CANCELLED"
        return self.change(order, status=_status(order), asks_to_cancel=False)

    def ship(
        self, order: Order, units: Sequence[Unit], number: str, provider_id: str | None = None
    ) -> Webhook:
        package = units[0].package_id or new_id()
        for unit in units:
            unit.status, unit.package_id = "AWAITING_COLLECTION", package
            unit.tracking_number, unit.provider_id = number, provider_id
        return self.change(order, status=_status(order), shipped_at=order.shipped_at or now())

    def deauthorize(self) -> Webhook:
        sent = self.emit(
            "SELLER_DEAUTHORIZATION", message=f"Shop {self.id} has deauthorized the app."
        )
        self.seller.refresh_tokens.clear()
        self.market.access_tokens = {
            t: held for t, held in self.market.access_tokens.items() if held[0] is not self.seller
        }
        self.subscriptions.clear()
        return sent

    def warn_of_expiry(self) -> Webhook:
        data = {
            "message": "The authorization is expiring.",
            "expiration_time": str(self.seller.granted_until),
        }
        return self.emit("UPCOMING_AUTHORIZATION_EXPIRATION", **data)

    def emit(self, topic: str, **data: Any) -> Webhook:
        envelope = {"type": TYPES[topic], "tts_notification_id": new_id(), "shop_id": self.id}
        market = self.market
        webhook = Webhook.signed(
            envelope | {"timestamp": now(), "data": data}, market.app_key, market.app_secret
        )
        if market.courier and topic in self.subscriptions:
            market.courier.send(webhook, self.subscriptions[topic])
        return webhook


def _status(order: Order) -> str:
    if not any(unit.status == "AWAITING_COLLECTION" for unit in order.units):
        return order.status if order.waiting() else "CANCELLED"
    return "PARTIALLY_SHIPPING" if order.waiting() else "AWAITING_COLLECTION"


@dataclass
class TikTok:
    app_key: str = "stand-in-tiktok-app"
    app_secret: str = "stand-in-tiktok-secret"
    service_id: str = "7300000000000000001"
    # What Partner Center has for the app.
    redirect_url: str = "http://127.0.0.1:8000/consents/tiktok/callback"
    # A seller who agrees grants these. If None, each seller keeps the scopes that it has.
    scopes: set[str] | None = None
    # The pages of different regions differ in this.
    declines_with: str = "auth_denied"
    token_lifetime_seconds: int = 7 * 86_400
    # TikTok does not say whether a refresh ends the refresh token that it was made with.
    rotates_refresh_tokens: bool = False
    latency_seconds: float = 0
    sellers: dict[str, Seller] = field(default_factory=dict)
    shops: dict[str, Shop] = field(default_factory=dict)
    # Each token, with its seller and its expiry.
    access_tokens: dict[str, tuple[Seller, int]] = field(default_factory=dict)
    codes: dict[str, Seller] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    # Without a courier, webhooks are only returned to whoever caused them.
    courier: Courier | None = None
    # Awaited once a reply is made, and before it is sent.
    before_reply: Callable[[Call], Awaitable[None]] | None = None

    def shop(self, name: str, *, seller: str | None = None, region: str = "US") -> Shop:
        """Return a shop, creating it on first use. Its seller has the same name by default."""
        if name not in self.shops:
            owner = seller or name
            its = self.sellers.setdefault(owner, Seller(owner, refresh_tokens={f"ttr_{owner}"}))
            self.shops[name] = Shop(self, name, its, region)
            its.shops.append(self.shops[name])
        return self.shops[name]

    def grant(self, seller: Seller) -> dict[str, Any]:
        access_token, refresh_token = (f"{kind}_{secrets.token_hex(8)}" for kind in ("tta", "ttr"))
        self.access_tokens[access_token] = seller, (until := now() + self.token_lifetime_seconds)
        seller.refresh_tokens.add(refresh_token)
        return {
            "access_token": access_token,
            "access_token_expire_in": until,
            "refresh_token": refresh_token,
            "refresh_token_expire_in": seller.granted_until,
            "open_id": f"open-{seller.name}",
            "seller_name": seller.name,
            "user_type": 0 if len(seller.shops) == 1 else 4,
            "granted_scopes": sorted(seller.scopes),
        }

    def asked(self, route: str) -> list[Call]:
        return [call for call in self.calls if call.route.endswith(route)]
