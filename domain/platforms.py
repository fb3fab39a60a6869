"""Define what Sooner needs of a platform."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol

from domain.budgets import Budget, DailyLimit
from domain.connections.access import AccessProblem, Need, Permission
from domain.connections.accounts import Account, Push
from domain.connections.channels import ChannelSpec, IdScope
from domain.connections.consents import Callback, ConsentAnswer, GrantRequest, Install
from domain.connections.tokens import Access, Grant
from domain.errors import InvalidInput
from domain.intake.inbox import Incoming, Webhook
from domain.intake.notices import Notice
from domain.inventory.records import NewLevels, Result, ShopListing
from domain.orders import Order, Sighting
from domain.polling.polls import Backlog, OrderPage
from domain.sales.requests import RequestStates
from domain.shipping.answers import Explanation
from domain.shipping.deciding import Look, Write
from domain.shipping.records import Sent, Shipment
from domain.shipping.rejections import Rejection
from domain.shops.products import ProductCopy, ProductNews
from domain.shops.reconciliation import Scan, Subscribed


class OrderSource(Protocol):
    @property
    def backlog(self) -> Backlog: ...

    def pages(self, access: Access, changed_since: datetime | None) -> AsyncIterator[OrderPage]:
        """Yield every order changed since that time, or with None every unfulfilled one.

        Yield at least one page, and raise unless the list was read to its end.
        """

    async def one(self, access: Access, id_: str) -> Sighting | None:
        """Return the order with that id, or None if the platform does not show it."""

    def calls_per_day(self, polls_per_day: float) -> dict[str, float]:
        """Return the daily calls, by budget, of one channel that is polled that often."""


class Webhooks(Protocol):
    @property
    def refusal_status(self) -> int:
        """Return the HTTP status that the platform expects for a bad signature."""

    async def accept(self, incoming: Incoming) -> Webhook | None:
        """Accept any correctly signed webhook, readable or not, or raise BadSignature.

        Return None for a ping, which is answered and not stored.
        """

    def read(self, delivery: Webhook) -> Notice:
        """Parse the webhook, or raise Unusable."""


class ShopSource(Protocol):
    """A shop source fetches what webhooks report. An error never becomes an empty result."""

    @property
    def lists_open_orders(self) -> bool:
        """Return whether `orders` always lists every order to be shipped, however old."""

    async def subscribe(self, access: Access) -> Subscribed:
        """Register the webhooks that the channel lacks, and find or make its service."""

    async def orders(
        self, access: Access, since: datetime, cursor: str | None, *, and_open: bool
    ) -> Scan[Sighting]:
        """Return a page of orders changed since `since`. `and_open` adds older open ones."""

    async def products(self, access: Access, cursor: str | None) -> Scan[ProductCopy]:
        """Return a page of the channel's catalogue, each product with all its variants."""

    async def order(self, access: Access, platform_order_id: str) -> Sighting | None:
        """Return the order, or None if it is not shown, which need not mean it was deleted."""

    async def product(self, access: Access, platform_product_id: str) -> ProductNews:
        """Fetch the product, or raise Unusable if it cannot be read."""

    async def products_using(self, access: Access, stock_item_id: str) -> list[str]: ...

    async def order_having(self, access: Access, part_id: str) -> Sighting | None: ...


class ConsentFlow(Protocol):
    @property
    def title(self) -> str:
        """Return the platform's name, as a seller knows it."""

    @property
    def advice(self) -> str:
        """Say what a seller can do when connecting has failed."""

    @property
    def replaces_grants(self) -> bool:
        """Return whether a new grant revokes the shop's earlier grants to the same app."""

    @property
    def calls_back_itself(self) -> bool:
        """Return whether the code comes from the shop's server, not the seller's browser."""

    async def locate(self, shop: str | None, budget: Budget) -> str | None:
        """Normalize a shop's name, or raise InvalidInput if no link to it could work."""

    def link(self, state: str, asking: GrantRequest) -> str: ...

    def installing(self, callback: Callback) -> Install | None:
        """Read an install begun at the platform (None if unsupported), or raise BadSignature."""

    def state_in(self, callback: Callback) -> str: ...

    def read(self, callback: Callback, asking: GrantRequest) -> ConsentAnswer:
        """Read the seller's answer from the callback, or raise BadSignature."""

    async def redeem(self, code: str, budget: Budget, asking: GrantRequest) -> Grant:
        """Exchange the code for a grant. Raise Misconfigured if the app's settings forbid one."""


class Shipper(Protocol):
    """A shipper reports parcels to the platform. An error never becomes an empty result."""

    @property
    def most_corrections(self) -> int | None:
        """Return how often a tracking number can be changed once it is sent. None is no limit."""

    @property
    def timeout_seconds(self) -> float: ...

    def check(self, shipment: Shipment) -> None:
        """Raise ShipmentRefused if the platform is known not to accept the shipment."""

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        """Read the order, or return None if the platform itself says that there is none."""

    async def write(self, access: Access, shipment: Shipment, write: Write) -> Sent | None:
        """Make the write. Return only if it is clearly accepted, and None if it had no label.

        ShipmentRefused, Throttled, QuotaSpent and the access errors mean that it clearly has not.
        """


class Rejecter(Protocol):
    """A rejecter notifies the seller of units that will not come. It never cancels or refunds."""

    async def look(self, access: Access, rejection: Rejection) -> Look | None:
        """Return None if the platform itself says that there is no such order."""

    async def write(
        self, access: Access, rejection: Rejection, write: Write, known: Order | None
    ) -> None:
        """Return or raise as `Shipper.write` does. `known` is the stored copy of the order."""


class Fulfiller(Protocol):
    """A fulfiller acts as a shop's fulfillment service. An error never becomes an empty result."""

    async def assigned(self, access: Access) -> Mapping[str, RequestStates]:
        """List, by the platform's order id, what is at the service's location."""

    async def answer(self, access: Access, write: Write, why: Explanation) -> None:
        """Return or raise as `Shipper.write` does. `why` is for an answer that gives units back."""


class InventoryWriter(Protocol):
    """An inventory writer sets only quantities. An error never becomes an empty result."""

    @property
    def batch_sizes(self) -> Mapping[str, int]:
        """Return how many listings one call takes, for each budget that writes count in."""

    @property
    def revisions(self) -> DailyLimit | None:
        """Return the limit on how often one listing may be changed."""

    @property
    def timeout_seconds(self) -> float: ...

    def listings(self, access: Access) -> AsyncIterator[ShopListing]:
        """Yield all of the shop's listings. Raise unless the list was read to its end."""

    async def read(
        self, access: Access, batch: Sequence[ShopListing]
    ) -> Sequence[ShopListing] | None:
        """Reread the listings that still exist, or return None if calls are too scarce."""

    async def write(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        """Make one call, and return the clear results by id. Any others are unconfirmed."""


class PushService(Protocol):
    """A push service subscribes to the webhooks of a platform that names accounts in them."""

    @property
    def why_off(self) -> str | None: ...

    def answer_challenge(self, query: Mapping[str, str]) -> dict[str, str]: ...

    def set_up(self, budget: Budget, email: str | None, *, move: bool) -> AsyncIterator[str]:
        """Set up push for the whole application, and yield what the operator should know."""

    async def identify(self, access: Access) -> Account | None:
        """Return the channel's account, or None if the grant does not allow reading it."""

    async def subscribe(self, access: Access, *, move: bool) -> Push:
        """Subscribe the channel. Take over another system's subscription only with `move`."""


class Platform(Protocol):
    @property
    def credential_names(self) -> Sequence[str]: ...

    @property
    def kept_credentials(self) -> Sequence[str]:
        """Name the credentials that are not in a grant, and stay when new ones omit them."""

    @property
    def needs(self) -> Sequence[Need]:
        """Return the table of scopes, from which links, probes and the set-up page come."""

    @property
    def id_scope(self) -> IdScope: ...

    @property
    def limits(self) -> Sequence[DailyLimit]: ...

    @property
    def order_source(self) -> OrderSource | None: ...

    @property
    def webhooks(self) -> Webhooks | None: ...

    @property
    def shop_source(self) -> ShopSource | None: ...

    @property
    def consent(self) -> ConsentFlow | None:
        """Return None if the user's own app gets the credentials."""

    @property
    def shipper(self) -> Shipper: ...

    @property
    def rejecter(self) -> Rejecter | None:
        """Return None if the platform has no harmless place for a rejection."""

    @property
    def fulfiller(self) -> Fulfiller | None: ...

    @property
    def inventory(self) -> InventoryWriter: ...

    @property
    def push(self) -> PushService | None: ...

    @property
    def why_off(self) -> str | None:
        """Say which settings the platform lacks, if any."""

    async def lend(self, access: Access) -> Mapping[str, str]:
        """Return, by name, what the user's own app needs for a call, or raise AccessRevoked."""

    def application(self, app: str | None) -> str | None:
        """Name the app as TokenRefused does. Whatever might fix an auth failure changes it."""

    async def try_credentials(self, access: Access) -> None:
        """Make the fewest calls that prove the credentials, and raise if they do not work."""

    async def probe(self, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
        """Try the cheapest read of an order, and one for each permission. Write nothing."""

    def accept(self, spec: ChannelSpec) -> ChannelSpec:
        """Normalize the spec, or raise InvalidInput if it does not suit the platform."""

    def read_order(self, payload: Any, observed_at: datetime) -> Sighting:
        """Parse an order, and never raise: a bad payload gives a sighting with a problem."""


class Platforms(dict[str, Platform]):
    def __missing__(self, name: str) -> Platform:
        raise InvalidInput(f"must be one of {', '.join(self)}", field="platform")

    def accept_new(self, spec: ChannelSpec) -> ChannelSpec:
        """Return a new channel's spec in its normal form, or raise InvalidInput."""
        check_service(platform := self[spec.platform or ""], spec.fulfillment_service)
        return platform.accept(spec).for_new_channel()

    @property
    def limits(self) -> list[DailyLimit]:
        return [limit for platform in self.values() for limit in platform.limits]


def check_service(platform: Platform, name: str | None) -> None:
    if name and not platform.fulfiller:
        raise InvalidInput("this platform has no such thing", field="fulfillment_service")


def inventory_quotas(platform: Platform) -> list[DailyLimit]:
    """Return the daily limits that the platform's writes to listings must fit into."""
    sizes = platform.inventory.batch_sizes
    return [limit for limit in platform.limits if limit.calls and limit.budget in sizes]


async def fetch_order(platform: Platform, access: Access, id_: str) -> Sighting | None:
    """Return the order with that id, or None if the platform does not show it."""
    if platform.shop_source:
        return await platform.shop_source.order(access, id_)
    assert platform.order_source, "a platform's orders are polled, or reconciled"
    return await platform.order_source.one(access, id_)
