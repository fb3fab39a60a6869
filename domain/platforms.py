"""What Sooner needs of a platform, and what a platform's client may ask of Sooner."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar, Protocol

from domain.budgets import Budget, DailyLimit
from domain.connections.accounts import Account, Push
from domain.connections.channels import Channel, ChannelSpec, IdScope, Permission
from domain.connections.consents import Callback, ConsentAnswer, GrantRequest
from domain.errors import InvalidInput
from domain.intake.inbox import Incoming, Webhook
from domain.intake.notices import Notice
from domain.inventory.records import Found, Result
from domain.orders import Order, Sighting
from domain.polling.polls import Backlog, OrderPage
from domain.shipping.deciding import Look, Write
from domain.shipping.records import Shipment
from domain.shipping.rejections import Rejection
from domain.shops.products import ProductCopy, ProductNews
from domain.shops.reconciliation import Scan, Subscribed


@dataclass(frozen=True, slots=True)
class AccessToken:
    MARGIN_SECONDS: ClassVar[int] = 60

    value: str = field(repr=False)
    use_until: datetime
    # Until when the credentials that came with it will give another, if the platform has just said.
    renewable_until: datetime | None = field(default=None, compare=False)

    @classmethod
    def lasting(
        cls, value: str, since: datetime, seconds: float, renewable_seconds: float | None
    ) -> "AccessToken":
        """It is given up a little early, so that it does not run out on its way."""
        margin = min(cls.MARGIN_SECONDS, seconds / 10)
        ends = since + timedelta(seconds=renewable_seconds) if renewable_seconds else None
        return cls(value, since + timedelta(seconds=seconds - margin), ends)


@dataclass(frozen=True, slots=True)
class Renewal:
    token: AccessToken
    # These replace the ones that were spent on it.
    credentials: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Grant:
    """What a seller's consent gives."""

    credentials: dict[str, Any] = field(repr=False)
    # None if the credentials are used as they are.
    token: AccessToken | None = None
    account: Account = field(default_factory=Account)
    permissions: tuple[Permission, ...] | None = None
    # Those that it covers, if only the platform can tell which they are.
    shops: tuple[str, ...] = ()
    # The credentials that Sooner made up. A channel that has them already keeps its own.
    made_up: tuple[str, ...] = ()

    @property
    def expires_at(self) -> datetime | None:
        return self.token.renewable_until if self.token else None


class TokenStore(Protocol):
    """One channel's credentials, shared by all workers."""

    @property
    def credentials(self) -> Mapping[str, Any]: ...

    @property
    def access_token(self) -> AccessToken | None: ...

    async def keep(self, token: AccessToken) -> None: ...

    async def record_accepted(self) -> None:
        """Credentials that are used as they are, and give no token, have just worked."""

    async def renew(
        self,
        grant: Callable[[Mapping[str, Any]], Awaitable[Renewal]],
        *,
        across_shops: bool = False,
    ) -> AccessToken:
        """Call `grant` with the current credentials, one caller at a time for each shop.

        With `across_shops` that is for each customer, whose shops may all have the same ones.
        If another caller has renewed since this store was loaded, returns that token instead.
        """


@dataclass(frozen=True, slots=True)
class Access:
    """All that a client needs to call a platform on a channel's behalf."""

    channel: Channel
    tokens: TokenStore
    budget: Budget
    # The most items to ask for at once, after a PageTooSlow.
    largest_page: int | None = None


class OrderSource(Protocol):
    @property
    def backlog(self) -> Backlog: ...

    def pages(self, access: Access, changed_since: datetime | None) -> AsyncIterator[OrderPage]:
        """Every order changed since then, or every unfulfilled one, in at least one page.

        Raises unless the list was read to its end.
        """

    async def one(self, access: Access, id_: str) -> Sighting | None:
        """Return the order with that id, or None if the platform does not show it."""

    def calls_per_day(self, polls_per_day: float) -> dict[str, float]:
        """What one channel polled that often takes from each budget."""


class Webhooks(Protocol):
    @property
    def refusal_status(self) -> int:
        """The HTTP status that the platform expects for a bad signature."""

    async def accept(self, incoming: Incoming) -> Webhook | None:
        """Raises BadSignature. Whatever is well signed is accepted, readable or not.

        None for a ping, which is answered and not kept.
        """

    def read(self, delivery: Webhook) -> Notice:
        """Raises Unusable."""


class ShopSource(Protocol):
    """Asks for the truth that webhooks only report. An error is never an empty answer."""

    @property
    def lists_open_orders(self) -> bool:
        """Whether `orders` always gives every order that is to be shipped, however old."""

    async def subscribe(self, access: Access) -> Subscribed:
        """Register the webhooks that the channel should have and has not."""

    async def orders(
        self, access: Access, since: datetime, cursor: str | None, *, and_open: bool
    ) -> Scan[Sighting]:
        """Return those changed since then. With `and_open`, the older open ones must follow."""

    async def products(self, access: Access, cursor: str | None) -> Scan[ProductCopy]:
        """Those in the channel's catalogue, each with all its variants."""

    async def order(self, access: Access, platform_order_id: str) -> Sighting | None:
        """None if the platform does not show it, which need not mean that it was deleted."""

    async def product(self, access: Access, platform_product_id: str) -> ProductNews:
        """Raises Unusable if it cannot be read."""

    async def products_using(self, access: Access, stock_item_id: str) -> list[str]: ...

    async def orders_having(self, access: Access, part_id: str) -> list[str]: ...


class ConsentFlow(Protocol):
    @property
    def title(self) -> str:
        """The platform's name, as a seller knows it."""

    @property
    def advice(self) -> str:
        """What a seller can do when connecting has failed."""

    @property
    def replaces_grants(self) -> bool:
        """Whether a new grant ends the shop's earlier ones to the same app."""

    @property
    def calls_back_itself(self) -> bool:
        """Whether the shop's server brings the code, so that the seller's browser has none."""

    async def locate(self, shop: str | None) -> str | None:
        """A shop's name in its normal form. Raises InvalidInput if a seller may not give it."""

    def link(self, state: str, asking: GrantRequest) -> str: ...

    def installing(self, callback: Callback) -> GrantRequest | None:
        """For a seller who begins at the platform. None if nobody can. Raises BadSignature."""

    def state_in(self, callback: Callback) -> str: ...

    def read(self, callback: Callback, asking: GrantRequest) -> ConsentAnswer:
        """Raises BadSignature."""

    async def redeem(self, code: str, budget: Budget, asking: GrantRequest) -> Grant:
        """Raises unless the grant is known to be good for reading orders."""


class Shipper(Protocol):
    """Tells the platform of parcels. An error is never an empty answer."""

    @property
    def corrects(self) -> bool:
        """Whether a number can be changed once it is sent."""

    @property
    def timeout_seconds(self) -> float:
        """Of one call."""

    def check(self, shipment: Shipment) -> None:
        """Raises ShipmentRefused for what the platform is known not to take."""

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        """None if the platform itself says that there is no such order."""

    async def write(self, access: Access, shipment: Shipment, write: Write) -> None:
        """Returns only if the platform has plainly taken it.

        ShipmentRefused, Throttled, QuotaSpent and the errors of access say that it plainly has not.
        """


class Rejecter(Protocol):
    """Tells the seller of units that will not be supplied. It never cancels or refunds."""

    async def look(self, access: Access, rejection: Rejection) -> Look | None:
        """Return None if the platform itself says that there is no such order."""

    async def write(
        self, access: Access, rejection: Rejection, write: Write, known: Order | None
    ) -> None:
        """It ends as a shipper's write does. `known` is the stored copy of the order."""


class InventoryWriter(Protocol):
    """Sets the quantity on sale, and nothing else. An error is never an empty answer."""

    @property
    def batch_sizes(self) -> Mapping[str, int]:
        """For each budget that a write is counted in, the listings that one call takes."""

    @property
    def revisions(self) -> DailyLimit | None:
        """How often one listing may be changed."""

    @property
    def timeout_seconds(self) -> float:
        """Of one call."""

    def listings(self, access: Access) -> AsyncIterator[Found]:
        """All of the shop's. Raises unless the list was read to its end."""

    async def read(self, access: Access, batch: Sequence[Found]) -> Sequence[Found] | None:
        """Those that it still has, as they are now. None if calls are too scarce to ask."""

    async def write(self, access: Access, batch: Sequence[tuple[Found, int]]) -> dict[str, Result]:
        """One call. By id, what plainly came of each. Any other may or may not have been set."""


class PushService(Protocol):
    """Subscriptions to the webhooks of a platform that names accounts in them."""

    @property
    def why_off(self) -> str | None: ...

    def answer_challenge(self, query: Mapping[str, str]) -> dict[str, str]: ...

    def set_up(self, budget: Budget, email: str | None, *, move: bool) -> AsyncIterator[str]:
        """The application's own part. Yields what the operator should know."""

    async def identify(self, access: Access) -> Account | None:
        """None if the grant does not cover that."""

    async def subscribe(self, access: Access, *, move: bool) -> Push:
        """A subscription that sends to another system is taken over only with `move`."""


class Platform(Protocol):
    @property
    def credential_names(self) -> Sequence[str]: ...

    @property
    def kept_credentials(self) -> Sequence[str]:
        """Name those that are no part of a grant, and so stay when new ones leave them out."""

    @property
    def id_scope(self) -> IdScope: ...

    @property
    def limits(self) -> Sequence[DailyLimit]: ...

    @property
    def order_source(self) -> OrderSource | None:
        """None if the platform is not polled."""

    @property
    def webhooks(self) -> Webhooks | None:
        """None if the platform sends none."""

    @property
    def shop_source(self) -> ShopSource | None:
        """None if the platform is not reconciled."""

    @property
    def consent(self) -> ConsentFlow | None:
        """None if the user's own app gets the credentials."""

    @property
    def shipper(self) -> Shipper: ...

    @property
    def rejecter(self) -> Rejecter | None:
        """None if the platform has no harmless place for a rejection."""

    @property
    def inventory(self) -> InventoryWriter: ...

    @property
    def push(self) -> PushService | None: ...

    @property
    def why_off(self) -> str | None:
        """Which settings it lacks."""

    async def access_token(self, access: Access) -> str:
        """One that works now. Raises AccessRevoked."""

    def application(self, app: str | None) -> str | None:
        """What a TokenRefused would name now. It changes with whatever might mend a refusal."""

    async def try_credentials(self, access: Access) -> None:
        """Ask the platform as little as shows that they work. Raises if they do not."""

    def accept(self, spec: ChannelSpec) -> ChannelSpec:
        """The spec in its normal form. Raises InvalidInput if it does not suit the platform."""

    def read_order(self, payload: Any, observed_at: datetime) -> Sighting:
        """Never raises: a payload that makes no sense gives a sighting with a problem."""


class Platforms(dict[str, Platform]):
    def __missing__(self, name: str) -> Platform:
        raise InvalidInput(f"must be one of {', '.join(self)}", field="platform")

    def accept_new(self, spec: ChannelSpec) -> ChannelSpec:
        """Return a new channel's spec in its normal form, or raise InvalidInput."""
        return self[spec.platform or ""].accept(spec).for_new_channel()

    @property
    def limits(self) -> list[DailyLimit]:
        return [limit for platform in self.values() for limit in platform.limits]


def inventory_quotas(platform: Platform) -> list[DailyLimit]:
    """The daily limits that its writes to listings must fit into."""
    sizes = platform.inventory.batch_sizes
    return [limit for limit in platform.limits if limit.calls and limit.budget in sizes]


async def fetch_order(platform: Platform, access: Access, id_: str) -> Sighting | None:
    """Return the order with that id, or None if the platform does not show it."""
    if platform.shop_source:
        return await platform.shop_source.order(access, id_)
    assert platform.order_source, "a platform's orders are polled, or reconciled"
    return await platform.order_source.one(access, id_)
