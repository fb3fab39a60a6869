"""Simulate WooCommerce shops. Each action returns the webhook that it causes."""

import json
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any
from zoneinfo import ZoneInfo

import httpx
from starlette.responses import Response

from simulator.stock_writes import StockWrite
from simulator.woocommerce.goods import Order, Post, Product, new_id, now
from simulator.woocommerce.webhooks import Courier, Subscription, Webhook


@dataclass
class Call:
    shop: str
    method: str
    path: str
    query: dict[str, str]
    status: int = 0


async def _post(url: str, body: dict[str, Any]) -> int:
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        return (await http.post(url, json=body)).status_code


@dataclass
class WooCommerce:
    address: str = ""
    latency_seconds: float = 0
    shops: dict[str, "Shop"] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    # Without a courier, webhooks are only returned to whoever caused them.
    courier: Courier | None = None
    # Awaited once a reply is made, and before it is sent.
    before_reply: Callable[[Call], Awaitable[None]] | None = None
    # Sends an approved key to an app's callback, and gives the answer's status.
    post_keys: Callable[[str, dict[str, Any]], Awaitable[int]] = _post

    def shop(self, name: str) -> "Shop":
        """Return a shop, creating it on first use."""
        if name not in self.shops:
            self.shops[name] = Shop(self, name, (f"ck_{name}", f"cs_{name}"))
        return self.shops[name]


@dataclass
class Shop:
    host: WooCommerce
    name: str
    keys: tuple[str, str]
    may_write: bool = True
    # The keys that its consent page has made, each with its secret and its scope.
    approved: dict[str, tuple[str, str]] = field(default_factory=dict)
    drops_authorization: bool = False
    has_plain_permalinks: bool = False
    # If it is a dict, the host keeps each GET's first reply there by URL, and serves that.
    page_cache: dict[str, Response] | None = None
    has_tracking_extension: bool = False
    has_fulfillments: bool = False
    manages_stock: bool = True
    stock_writes: list[StockWrite] = field(default_factory=list)
    # This many of the next writes to an order or to stock are made, and then answered with a 504.
    lost_replies: int = 0
    # The products whose saving ends in a fatal error of some plugin's.
    crashes_on: set[int] = field(default_factory=set)
    # Some versions leave an order's time of change as it was.
    dates_the_trash: bool = True
    # The zone in which WordPress reads a time that has none.
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("Europe/Istanbul"))
    # What its plugins print before and after each reply.
    noise: tuple[str, str] = ("", "")
    # The order statuses that the shop's plugins add.
    statuses: set[str] = field(default_factory=set)
    orders: dict[int, Order] = field(default_factory=dict)
    # This includes variations.
    products: dict[int, Product] = field(default_factory=dict)
    subscriptions: dict[int, Subscription] = field(default_factory=dict)
    # For the next calls: what the web server sends in WordPress's place, or None for no fault.
    faults: deque[Response | None] = field(default_factory=deque)
    # By route, what the web server sends in WordPress's place on every call.
    blocked: dict[str, Response] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return f"{self.host.address}/{self.name}"

    def credentials(self) -> dict[str, str]:
        key, secret = self.keys
        return {"consumer_key": key, "consumer_secret": secret, "webhook_secret": f"wh_{self.name}"}

    def revoke_keys(self) -> None:
        self.keys = (f"ck_{new_id()}", f"cs_{new_id()}")
        self.approved.clear()

    def place(self, order: Order) -> Webhook:
        self.orders[order.id] = order
        return self.emit("order.created", order.body())

    def check_out(self, order: Order) -> Webhook:
        for line in order.lines:
            if line.product.quantity is not None:
                self.edit(line.product, quantity=line.product.quantity - int(line.quantity))
        return self.place(order)

    def split(self, parent: Order) -> list[Webhook]:
        """Split an order as a multi-vendor plugin does, with each line another vendor's."""
        children = [
            replace(
                parent,
                id=new_id(),
                parent_id=parent.id,
                lines=[replace(line, id=new_id())],
                meta={},
            )
            for line in parent.lines
        ]
        return [*map(self.place, children), self.edit(parent, meta={"has_sub_order": "1"})]

    def add(self, product: Product) -> Webhook:
        self.products |= {each.id: each for each in (product, *product.variations)}
        return self.emit("product.created", product.body())

    def edit(self, post: Post, **changes: Any) -> Webhook:
        vars(post).update({"modified_at": now()} | changes)
        return self.emit(f"{_resource(post)}.updated", post.body())

    def trash(self, post: Post) -> Webhook:
        post.before_trash, post.status = post.status, "trash"
        post.modified_at = now() if self.dates_the_trash else post.modified_at
        return self.emit(f"{_resource(post)}.deleted", {"id": post.id})

    def restore(self, post: Post) -> Webhook:
        post.status, post.modified_at = post.before_trash, now()
        return self.emit(f"{_resource(post)}.restored", post.body())

    def delete(self, post: Post) -> Webhook:
        """Delete the post permanently."""
        del (self.orders if isinstance(post, Order) else self.products)[post.id]
        return self.emit(f"{_resource(post)}.deleted", {"id": post.id})

    def emit(self, topic: str, body: Any) -> Webhook:
        # As PHP writes it.
        text = json.dumps(body, separators=(",", ":")).replace("/", r"\/")
        webhook = Webhook(self.url, topic, text.encode())
        for subscription in self.subscriptions.values():
            if self.host.courier and (subscription.topic, subscription.status) == (topic, "active"):
                self.host.courier.send(webhook, subscription)
        return webhook


def _resource(post: Post) -> str:
    return "order" if isinstance(post, Order) else "product"
