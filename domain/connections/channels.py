"""A channel is one seller's account on one platform."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import Field

from domain.connections.access import (
    NOT_READY_FOR_LIVE,
    UNGRANTED,
    AccessProblem,
    Permission,
    with_ungranted,
)
from domain.connections.accounts import Account, Push
from domain.errors import InvalidInput
from domain.orders import Unpaid
from domain.polling.tiers import Polling, Tier
from domain.values import LONG_AGO, Changes, Instant, Name, Record
from domain.work import ChannelRef

EXPIRY_WARNING = timedelta(days=30)

_PUSH_RETRY = timedelta(hours=1)
_FROM_SETTINGS = (NOT_READY_FOR_LIVE, *UNGRANTED.values())
_NEEDED_AT_FIRST = {
    "customer": "a new channel needs one",
    "portfolio_only": (
        "is required for a new channel. With true it imports only the orders for your portfolio, "
        "and with false the shop's every order. CHANGELOG.md describes this change"
    ),
}


class Mode(StrEnum):
    LIVE = "live"
    SHADOW = "shadow"
    PAUSED = "paused"


class State(StrEnum):
    CONNECTED = "connected"
    NEEDS_ATTENTION = "needs_attention"
    UNINSTALLED = "uninstalled"
    CLOSED = "closed"


class Catalogue(StrEnum):
    LISTINGS = "listings"
    PRODUCTS = "products"
    NONE = "none"


class InventorySync(StrEnum):
    OFF = "off"
    SHADOW = "shadow"
    LIVE = "live"


# The most that every platform takes.
Units = Annotated[int, Field(ge=0, le=99_999)]
Cap = Annotated[int, Field(ge=1, le=99_999)]


class IdScope(StrEnum):
    """A platform's ids of orders and buyers are unique within this scope."""

    SHOP = "shop"
    PLATFORM = "platform"


class ChannelSpec(Changes):
    """Fields that are left out are kept.

    A new channel needs `platform`, `customer`, `credentials` and `portfolio_only`.
    """

    CLEARED_BY_NULL = ("app", "inventory_location", "fulfillment_service")

    platform: Name | None = Field(None, description="The platform's name, in lower case.")
    customer: Name | None = Field(None, description="Your own id for the channel's owner.")
    credentials: dict[str, Any] | None = Field(
        None,
        repr=False,
        description="They replace the old, but `webhook_secret` and `keys_in_url` are kept.",
    )
    shop: Name | None = Field(
        None,
        description="The shop's domain, address or id, as its platform's page says.",
    )
    app: Name | None = Field(None, description="The name of a further app of yours.")
    portfolio_only: bool | None = Field(
        None,
        description="True imports only orders with your goods, and false the shop's every order.",
    )
    catalogue: Catalogue | None = Field(None, description="Which of the shop's products to follow.")
    connected_at: Instant | None = Field(
        None, description="A channel is polled often for a week from then."
    )
    last_order_at: Instant | None = Field(
        None, description="A channel is polled often for 30 days from then."
    )
    mode: Mode | None = Field(
        None, description="`shadow` stores orders and imports none. `paused` makes no calls."
    )
    import_from: Instant | None = Field(None, description="At first, the moment of connection.")
    shared_portfolio: bool | None = Field(
        None, description="Whether the shared portfolio is matched too, after the channel's own."
    )
    excluded_skus: tuple[Name, ...] | None = Field(
        None, max_length=1000, description="Shared SKUs that are not your goods at this shop."
    )
    ship_unpaid: tuple[Unpaid, ...] | None = Field(
        None, description="The unpaid orders to import all the same."
    )
    inventory_sync: InventorySync | None = Field(
        None, description="`shadow` shows what its listings would be sent, and `live` sends it."
    )
    inventory_cap: Cap | None = Field(
        None, description="The most that a listing shows. At first, 10."
    )
    inventory_buffer: Units | None = Field(
        None, description="Units of each product to keep back. At first, 0."
    )
    inventory_location: Name | None = Field(
        None,
        description="The location or warehouse to set, where the shop has several.",
    )
    fulfillment_service: Name | None = Field(None, description="Its name, if your app is one here.")
    request_fulfillment: bool | None = Field(
        None, description="Whether Sooner submits the request for a paid order itself."
    )

    def for_new_channel(self) -> Self:
        given = self.given()
        for name, problem in _NEEDED_AT_FIRST.items():
            if name not in given:
                raise InvalidInput(problem, field=name)
        return self

    def for_channel(self, stored: "Channel") -> Self:
        """Return the spec with the stored values that its platform's check needs."""
        known = {name: getattr(stored, name) for name in ("platform", "shop", "app", "catalogue")}
        return self.model_copy(update=known | self.given())


class ChannelView(Record):
    key: str
    platform: str
    customer: str
    shop: str | None
    app: str | None
    account_id: str | None = Field(None, description="The platform's id of the seller, if known.")
    account_name: str | None = None
    push: Push | None = Field(None, description="Null until it has been checked.")
    portfolio_only: bool
    catalogue: Catalogue
    connected_at: datetime
    last_order_at: datetime | None
    mode: Mode
    import_from: datetime | None
    tier: Tier | None = Field(
        description="`active` channels are polled often, and `quiet` ones seldom."
    )
    state: State = Field(description="`needs_attention` if its credentials were refused.")
    last_polled_at: datetime | None = Field(description="Its last poll that worked.")
    next_poll_at: datetime | None
    interval_seconds: float | None = Field(None, description="Under the adaptive policy, just now.")
    last_error: str | None = Field(description="What has gone wrong since.")
    shared_portfolio: bool = False
    excluded_skus: tuple[str, ...] = ()
    ship_unpaid: tuple[Unpaid, ...] = ()
    permissions: tuple[Permission, ...] | None = Field(
        None, description="What the seller allowed beside reading. Null if it is not known."
    )
    access_problems: tuple[AccessProblem, ...] = Field(
        (), description="What was missing when its access was last tried."
    )
    access_expires_at: datetime | None = Field(
        None, description="When the seller must have connected again. Null if no end is known."
    )
    inventory_sync: InventorySync = InventorySync.OFF
    inventory_cap: int = 10
    inventory_buffer: int = 0
    inventory_location: str | None = None
    fulfillment_service: str | None = None
    request_fulfillment: bool = False
    service_location: str | None = Field(
        None, description="The id of the service's location, once it has been found or made."
    )
    zeroing_since: datetime | None = Field(
        None, description="Set while a closed channel's listings are being set to 0."
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Channel:
    key: str
    platform: str
    customer: str
    connected_at: datetime
    # When it was added to Sooner.
    added_at: datetime = LONG_AGO
    # When its current credentials were granted, as near as is known.
    installed_at: datetime = LONG_AGO
    shop: str | None = None
    # The seller gave `shop` through a consent link, so the address is untrusted.
    shop_from_seller: bool = False
    id_scope: IdScope = IdScope.SHOP
    app: str | None = None
    permissions: tuple[Permission, ...] | None = None
    # What its latest link was made to get, and what it was allowed before that link.
    required_permissions: tuple[Permission, ...] = ()
    access_problems: tuple[AccessProblem, ...] = ()
    access_expires_at: datetime | None = None
    account_id: str | None = None
    account_name: str | None = None
    push: Push | None = None
    push_checked_at: datetime | None = None
    portfolio_only: bool = False
    shared_portfolio: bool = False
    excluded_skus: tuple[str, ...] = ()
    ship_unpaid: tuple[Unpaid, ...] = ()
    catalogue: Catalogue = Catalogue.NONE
    last_order_at: datetime | None = None
    order_weight: float = 0
    mode: Mode = Mode.LIVE
    # None for a channel of an earlier release that was never given one.
    import_from: datetime | None = None
    state: State = State.CONNECTED
    last_error: str | None = None
    # None while the channel is not polled, for whatever reason.
    next_poll_at: datetime | None = None
    last_polled_at: datetime | None = None
    slot_at: datetime | None = None
    interval_seconds: float | None = None
    # Another system has been shipping, and nobody has said up to when.
    awaits_cutover: bool = False
    # Stored orders may have been shipped or cancelled while the channel was not being read.
    catching_up: bool = False
    # When a reconciliation found orders that no webhook reported. The next webhook clears it.
    webhooks_missed_at: datetime | None = None
    # Its shop has a fulfillment service, so only a fetch shows who is to ship a new order.
    routes_to_services: bool = False
    inventory_sync: InventorySync = InventorySync.OFF
    inventory_cap: int = 10
    inventory_buffer: int = 0
    inventory_location: str | None = None
    fulfillment_service: str | None = None
    request_fulfillment: bool = False
    service_location: str | None = None
    # Orders placed since then are shipped only on request. Earlier ones may be half picked.
    service_from: datetime | None = None
    # It is closed, and keeps its credentials until its listings are at 0.
    zeroing_since: datetime | None = None

    def serves(self, placed_at: datetime) -> bool:
        return self.service_from is not None and placed_at >= self.service_from

    @property
    def running(self) -> bool:
        return self.state is State.CONNECTED and self.mode is not Mode.PAUSED

    @property
    def syncs_inventory(self) -> bool:
        is_open = self.state is not State.CLOSED or self.zeroing_since is not None
        return self.inventory_sync is not InventorySync.OFF and is_open

    @property
    def reaches_listings(self) -> bool:
        return self.running or self.zeroing_since is not None

    @property
    def sends_inventory(self) -> bool:
        """Return whether counts are sent. In shadow mode, sales would not be subtracted."""
        is_live = self.inventory_sync is InventorySync.LIVE and self.mode is not Mode.SHADOW
        return is_live and self.syncs_inventory

    @property
    def wanted_permissions(self) -> set[Permission]:
        wanted = {*self.required_permissions, *[Permission.INVENTORY] * self.sends_inventory}
        return {*wanted, Permission.SHIP} if self.fulfillment_service else wanted

    def lacks(self, permission: Permission) -> bool:
        """Return whether its grant is known to lack this. An unknown grant is worth a try."""
        return self.permissions is not None and permission not in self.permissions

    def with_problems(self, found: Iterable[AccessProblem]) -> "Channel":
        """Keep the problems that matter to its settings, and add what its grant lacks."""
        wanted = self.wanted_permissions
        kept = (p for p in found if p.permission in (None, *wanted) and p not in _FROM_SETTINGS)
        problems = with_ungranted(kept, wanted, self.permissions)
        if (
            self.lacks(Permission.INVENTORY)
            and self.syncs_inventory
            and Permission.INVENTORY not in wanted
        ):
            problems += (NOT_READY_FOR_LIVE,)
        return replace(self, access_problems=problems)

    @property
    def why_stopped(self) -> str | None:
        if self.state is State.CLOSED:
            return "it is closed"
        if self.state is State.UNINSTALLED:
            return "its app was uninstalled"
        if self.state is not State.CONNECTED:
            return "it needs new credentials"
        return "it is paused" if self.mode is Mode.PAUSED else None

    @property
    def order_scope(self) -> str:
        """Return the shop within which order ids are unique, or "" for the whole platform."""
        return self.inbox_shop if self.id_scope is IdScope.SHOP else ""

    @property
    def inbox_shop(self) -> str:
        """Return the name that the channel's webhooks are stored under."""
        return self.shop or ""

    @property
    def account(self) -> Account:
        return Account(self.account_id, self.account_name)

    def belongs_to(self, account: Account) -> bool:
        if self.account_id and account.id:
            return self.account_id == account.id
        return bool(self.account.aliases & account.aliases)

    def awaits_subscription(self, now: datetime) -> bool:
        is_due = now - (self.push_checked_at or LONG_AGO) >= _PUSH_RETRY
        return is_due and self.push in (None, Push.READY)

    def tier(self, polling: Polling, now: datetime) -> Tier:
        return polling.tier(self.connected_at, self.last_order_at, now)

    def stopped(self, state: State, reason: str | None) -> "Channel":
        return replace(self, state=state, last_error=reason, next_poll_at=None, catching_up=True)

    def orders_per_day(self, now: datetime) -> float:
        # Imported late, here and below, since numpy would slow every command's start.
        from domain.polling import demand

        times = (self.last_order_at or LONG_AGO, self.connected_at, now)
        last_order_at, connected_at, at = (time.timestamp() for time in times)
        return float(demand.orders_per_day(self.order_weight, last_order_at, connected_at, at))

    def is_latest_order(self, placed_at: datetime) -> bool:
        return self.last_order_at is None or placed_at > self.last_order_at

    def with_orders(self, placed: Iterable[datetime], polling: Polling, now: datetime) -> "Channel":
        return promoted(self, counting(self, placed), polling, now)

    @property
    def ref(self) -> ChannelRef:
        return ChannelRef(self.key, self.platform, failing=self.last_error is not None)

    def view(self, polling: Polling, now: datetime) -> ChannelView:
        shown = {name: getattr(self, name) for name in ChannelView.model_fields if name != "tier"}
        tier = None if self.state is State.CLOSED else self.tier(polling, now)
        return ChannelView(tier=tier, **shown)


def other_address(shop: str | None) -> str | None:
    """Return a shop's URL with `www.` added or removed, since it usually answers at both."""
    if shop is None or "://" not in shop:
        return None
    return shop.replace(*(("://www.", "://") if "://www." in shop else ("://", "://www.")), 1)


def moment_of_connection(now: datetime) -> datetime:
    """Round down to the second, as platforms do, so an order of this second is the user's."""
    return now.replace(microsecond=0)


def counting(channel: Channel, placed: Iterable[datetime]) -> Channel:
    from domain.polling import demand

    weight, latest = channel.order_weight, channel.last_order_at
    for at in placed:
        weight = demand.with_order(weight, (latest or at).timestamp(), at.timestamp())
        latest = max(at, latest or at)
    return replace(channel, order_weight=weight, last_order_at=latest)


def promoted(before: Channel, after: Channel, polling: Polling, now: datetime) -> Channel:
    """Bring the next poll forward if the channel has changed tier and its new slot is sooner."""
    tier = after.tier(polling, now)
    if polling.adaptive or after.next_poll_at is None or tier is before.tier(polling, now):
        return after
    slot = polling.next_slot(after.key, tier, now)
    return replace(after, next_poll_at=min(after.next_poll_at, slot))
