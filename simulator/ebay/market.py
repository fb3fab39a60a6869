"""Hold the eBay simulator's state: its sellers, their orders, its settings and its call log."""

import hashlib
import itertools
import secrets
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from typing import Any, Literal
from zoneinfo import ZoneInfo

from simulator.ebay.listings import Store
from simulator.ebay.notifier import Notification, Notifier
from simulator.ebay.orders import Item, Sale, new_sale, timestamp

Resource = Literal[
    "orders",
    "token",
    "consents",
    "application_tokens",
    "identity",
    "notifications",
    "trading",
    "inventory",
]

SCOPE = "https://api.ebay.com/oauth/api_scope"
# This name holds the application's own tokens. No user can have it.
APPLICATION = "(application)"
_USUAL_SCOPES = {
    "",
    "sell.inventory",
    "sell.fulfillment",
    "commerce.identity.readonly",
    "commerce.notification.subscription",
}
_USUAL_LIMITS: dict[Resource, int] = {
    "consents": 10_000,
    "application_tokens": 1000,
    "identity": 5000,
    "notifications": 10_000,
    "trading": 5000,
    "inventory": 2_000_000,
}
_REFRESH_PREFIX = "v^1.1#i^1#r^1#"


class Fault(StrEnum):
    NONE = "none"
    QUOTA = "quota"
    # A 429 from something in front of the API, which says nothing of the quota.
    THROTTLED = "throttled"
    SERVER_ERROR = "server_error"
    ERRORS_UNDER_200 = "errors_under_200"
    HTML_UNDER_200 = "html_under_200"
    HANG = "hang"


@dataclass
class Call:
    """A call is recorded when it arrives. `at` is this machine's time, not the skewed one."""

    at: datetime
    resource: Resource
    seller: str | None
    query: dict[str, str]
    status: int | None = None


@dataclass
class Ebay:
    client_id: str = "stand-in-client"
    client_secret: str = "stand-in-secret"
    # The client that sellers gave their grants to.
    tokens_are_of: str = "stand-in-client"
    ru_name: str = "Stand_In-StandIn-Sooner-abcde"
    # What the developer portal has for that RuName.
    accepted_url: str = "http://127.0.0.1:8000/consents/ebay/callback"
    latency_seconds: float = 0
    clock_ahead: timedelta = timedelta(0)
    token_lifetime_seconds: int = 7200
    grant_lifetime_seconds: int = 47_304_000
    limits: dict[Resource, int] = field(
        default_factory=lambda: {"orders": 100_000, "token": 50_000}
    )
    # eBay promises no order, and may send fewer orders than were asked for.
    sort_key: Callable[[Sale], Any] = lambda sale: -sale.created_at.timestamp()
    largest_page: int = 200
    retry_after_seconds: int | None = None
    # Each call takes the next fault, if there is one.
    faults: dict[Resource, deque[Fault]] = field(default_factory=lambda: defaultdict(deque))
    # The next REST calls get these errors: each a status, an id and a message.
    errors: dict[Resource, deque[tuple[int, int, str]]] = field(
        default_factory=lambda: defaultdict(deque)
    )
    # Runs after a page of orders is made and before it is sent.
    before_reply: Callable[[Call], Awaitable[None]] | None = None
    revoked: set[str] = field(default_factory=set)
    # By seller, without the common prefix. Any other seller has granted all that Sooner can use.
    scopes: dict[str, set[str]] = field(default_factory=dict)
    # Orders that exist, but that getOrders does not show yet.
    unlisted: set[str] = field(default_factory=set)
    # Orders that getOrders counts, and then leaves out because it cannot load them.
    unloadable: set[str] = field(default_factory=set)
    # eBay's specification says both 1 and 25.
    skus_per_update: int = 1
    # This many of the next parcel and stock writes are applied, and then answered with a 504.
    lost_replies: int = 0
    notifier: Notifier = field(default_factory=Notifier)

    sales: dict[str, list[Sale]] = field(default_factory=lambda: defaultdict(list))
    stores: dict[str, Store] = field(default_factory=lambda: defaultdict(Store))
    calls: list[Call] = field(default_factory=list)
    # The body of each request to add a parcel, and the buyer that each number was used for.
    shipping_requests: list[dict[str, Any]] = field(default_factory=list)
    tracking_numbers: dict[str, str] = field(default_factory=dict)
    access_tokens: dict[str, tuple[str, datetime]] = field(default_factory=dict)
    # Each authorization code, with its seller, its scopes and its expiry.
    codes: dict[str, tuple[str, set[str], datetime]] = field(default_factory=dict)
    # The refresh tokens that each seller's consents have given.
    consented: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _spent: Counter[tuple[Resource, date]] = field(default_factory=Counter)
    _numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))

    def now(self) -> datetime:
        return datetime.now(UTC) + self.clock_ahead

    def sell(
        self, seller: str, *items: Item, paid: bool = True, ago: timedelta = timedelta(0)
    ) -> Sale:
        sale = new_sale(next(self._numbers), seller, items or [Item()], self.now() - ago, paid=paid)
        self.sales[seller].append(sale)
        for item in items:
            self.stores[seller].take(item.listing_id, item.sku, item.quantity)
        if paid and seller in self.notifier.subscriptions:
            self.confirm(sale)
        return sale

    def confirm(self, sale: Sale) -> Notification:
        lines = [
            {
                "orderLineItemId": line["lineItemId"],
                "listingId": line["legacyItemId"],
                "quantity": line["quantity"],
            }
            for line in sale.payload["lineItems"]
        ]
        order = {"orderId": sale.order_id, "orderLineItems": lines}
        data = {"user": self.user(sale.seller), "order": order}
        return self.notifier.publish("ORDER_CONFIRMATION", sale.seller, data)

    def withdraw_access(self, seller: str) -> Notification:
        for refresh_token in (seller, self.refresh_token(seller), *self.consented[seller]):
            self.revoke(refresh_token)
        why = {"revokeReason": "REVOKED_BY_USER", "revocationDate": timestamp(self.now())}
        return self.notifier.publish("AUTHORIZATION_REVOCATION", seller, self._ids(seller) | why)

    def delete_account(self, name: str) -> Notification:
        return self.notifier.publish("MARKETPLACE_ACCOUNT_DELETION", name, self._ids(name))

    @staticmethod
    def user(name: str) -> dict[str, str]:
        return {"userId": hashlib.sha1(name.encode()).hexdigest()[:11], "username": name}

    def _ids(self, name: str) -> dict[str, str]:
        return self.user(name) | {"eiasToken": f"nY+{hashlib.md5(name.encode()).hexdigest()}=="}

    def scopes_of(self, holder: str) -> set[str]:
        return {""} if holder == APPLICATION else self.scopes.get(holder, _USUAL_SCOPES)

    @staticmethod
    def refresh_token(seller: str, grant: int = 1) -> str:
        """Build a token with the characters of a real one, which careless encoding would break."""
        return f"{_REFRESH_PREFIX}{seller}#{grant}+/="

    def seller_granting(self, refresh_token: str) -> str | None:
        """Return a token's seller. For easy typing, a seller's name also works as a token."""
        if refresh_token in self.revoked:
            return None
        if not refresh_token.startswith("v^"):
            return refresh_token or None
        seller, _, grant = refresh_token.removeprefix(_REFRESH_PREFIX).rpartition("#")
        return seller if grant.endswith("+/=") else None

    def revoke(self, refresh_token: str) -> None:
        seller = self.seller_granting(refresh_token)
        self.revoked.add(refresh_token)
        self.access_tokens = {
            t: held for t, held in self.access_tokens.items() if held[0] != seller
        }

    def mint(self, seller: str) -> str:
        token = f"v^1.1#i^1#a^1#{secrets.token_urlsafe(24)}="
        self.access_tokens[token] = (
            seller,
            self.now() + timedelta(seconds=self.token_lifetime_seconds),
        )
        return token

    def seller_holding(self, access_token: str) -> str | None:
        seller, expires = self.access_tokens.get(access_token, (None, self.now()))
        return seller if expires > self.now() else None

    def record(
        self, resource: Resource, seller: str | None, query: dict[str, str]
    ) -> tuple[Call, Fault]:
        """Record a call, count it against the day's quota, and return it with its fault."""
        call = Call(datetime.now(UTC), resource, seller, query)
        self.calls.append(call)
        quota = resource, self.now().astimezone(ZoneInfo("America/Los_Angeles")).date()
        self._spent[quota] += 1
        if self._spent[quota] > (_USUAL_LIMITS | self.limits)[resource]:
            return call, Fault.QUOTA
        return call, self.faults[resource].popleft() if self.faults[resource] else Fault.NONE

    def asked(self, resource: Resource = "orders", seller: str | None = None) -> list[Call]:
        return [c for c in self.calls if c.resource == resource and seller in (None, c.seller)]
