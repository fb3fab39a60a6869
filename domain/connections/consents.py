"""Connect a seller through the platform's consent page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Self, TypeVar

from pydantic import Field, HttpUrl, model_validator
from pydantic.json_schema import SkipJsonSchema

from domain.connections.access import Permission
from domain.connections.accounts import Account
from domain.connections.channels import (
    Cap,
    Catalogue,
    Channel,
    ChannelSpec,
    InventorySync,
    Mode,
    State,
    Units,
    other_address,
)
from domain.errors import Conflict
from domain.values import DAY_SECONDS, Instant, Key, Name, Record, Submitted

# Each try costs a call to the platform, so a link allows only this many.
MOST_TRIES = 20
# A try that has not ended by then has died with its process.
_LONGEST_TRY = timedelta(minutes=2)
# The order of preference when several channels could be reconnected.
_RECONNECT_ORDER = (State.NEEDS_ATTENTION, State.CONNECTED, State.UNINSTALLED, State.CLOSED)


class GrantRequest(Submitted):
    """A grant request says what the seller is asked for."""

    platform: Name
    shop: Name | None = None
    app: Name | None = None
    catalogue: Catalogue | None = None
    permissions: tuple[Permission, ...] = Field((), max_length=10, description="Beside reading.")
    return_url: HttpUrl | None = Field(None, description="Where the seller is sent afterwards.")
    valid_seconds: float = Field(3600, gt=0, le=7 * DAY_SECONDS)
    # Sooner sets these two: the grant must allow being a fulfillment service, and requesting.
    serves: SkipJsonSchema[bool] = False
    submits: SkipJsonSchema[bool] = False


class _Settings(Submitted):
    """These are as on a channel. Those that are given apply to one that is reconnected, too."""

    fulfillment_service: Name | None = None
    request_fulfillment: bool | None = None
    inventory_sync: InventorySync | None = None
    inventory_cap: Cap | None = None
    inventory_buffer: Units | None = None
    inventory_location: Name | None = None

    @model_validator(mode="after")
    def _has_one_location(self) -> Self:
        if self.fulfillment_service and self.inventory_location:
            raise ValueError("a fulfillment_service has its own location, so give no other")
        return self


class Terms(_Settings):
    """Terms say whose the channel is. The last five fields apply only to a new channel."""

    customer: Name
    channel: Key | None = Field(None, description="The one to reconnect, or a new one's key.")
    catalogue: Catalogue | None = None
    portfolio_only: bool | None = Field(
        None, description="Required for a new channel. Without it, a link only reconnects."
    )
    mode: Mode = Mode.LIVE
    import_from: Instant | None = None
    shared_portfolio: bool = False


class ConsentRequest(GrantRequest, Terms):
    @property
    def only_reconnects(self) -> bool:
        return self.portfolio_only is None and self.shop is None

    def changes(self) -> dict[str, Any]:
        """Return the settings that apply to a channel that exists, too."""
        return self.model_dump(include=set(_Settings.model_fields), exclude_none=True)

    def new_channel(self, **more: Any) -> ChannelSpec:
        return ChannelSpec(**self.model_dump(include=set(ChannelSpec.model_fields)), **more)


A = TypeVar("A", bound=GrantRequest)


class ConsentLink(Record):
    url: str = Field(description="Send the seller here. It connects once.")
    expires_at: datetime


class Installation(Record):
    """A shop has installed the app, and no customer has claimed it."""

    id: str
    platform: str
    shop: str
    app: str | None
    permissions: tuple[Permission, ...] | None
    installed_at: datetime
    expires_at: datetime = Field(description="Unless it is claimed by then, it is dropped.")


class Ending(StrEnum):
    """An ending is the `status` that the seller returns with."""

    CONNECTED = "connected"
    # The channel exists, and its `access_problems` say what keeps it from working.
    INCOMPLETE = "incomplete"
    # It began at the platform, and waits to be claimed.
    INSTALLED = "installed"
    DECLINED = "declined"
    EXPIRED = "expired"
    OTHER_ACCOUNT = "other_account"
    FAILED = "failed"

    @classmethod
    def of(cls, connected: Channel) -> "Ending":
        is_blocked = any(problem.blocks for problem in connected.access_problems)
        return cls.INCOMPLETE if is_blocked else cls.CONNECTED


@dataclass(frozen=True, slots=True)
class ConsentResult:
    ending: Ending
    channels: Sequence[Channel] = ()
    installation: str | None = None
    # It failed for a setting of the user's.
    is_misconfigured: bool = False
    # It failed because another channel has the shop.
    is_taken: bool = False
    # What was connected, as its seller knows it.
    shop_names: str | None = None

    @property
    def is_users_to_fix(self) -> bool:
        """Return whether the seller would try again in vain."""
        problems = (problem for channel in self.channels for problem in channel.access_problems)
        return self.is_misconfigured or any(p.blocks and p.fixed_by == "you" for p in problems)


@dataclass(frozen=True, slots=True)
class Install:
    """A seller has opened the app at its platform."""

    asking: GrantRequest
    # The sites that show the app in a frame, in which the consent page would refuse to load.
    framed_by: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    state: str = field(repr=False)
    # A ConsentRequest, unless the seller began at the platform.
    asking: GrantRequest
    # What the user asked for. `asking` adds whatever the channel may have been allowed before.
    required: tuple[Permission, ...] = ()
    expires_at: datetime
    is_used: bool = False
    # The channel that the link has connected.
    channel: str | None = None
    shop_names: str | None = field(default=None, repr=False)
    tries: int = 0
    failed_tries: int = 0
    tried_at: datetime | None = None

    def is_being_tried(self, now: datetime) -> bool:
        lately = self.tried_at is not None and now - self.tried_at < _LONGEST_TRY
        return lately and not self.is_used and self.tries > self.failed_tries


@dataclass(frozen=True, slots=True)
class Callback:
    """A callback claims to come from a consent page, but anybody can send one."""

    query: Sequence[tuple[str, str]] = field(repr=False)
    received_at: datetime
    # None if it comes from the seller's browser, and not from the shop's server.
    body: bytes | None = field(default=None, repr=False)

    def get(self, name: str) -> str:
        return dict(self.query).get(name, "")


@dataclass(frozen=True, slots=True)
class ConsentAnswer:
    """An answer holds a callback's code to redeem, or else how the link has ended so far."""

    code: str | None = field(default=None, repr=False)
    ending: Ending = Ending.FAILED

    @classmethod
    def in_oauth(cls, callback: Callback) -> "ConsentAnswer":
        declined = callback.get("error") in ("", "access_denied")
        return cls(callback.get("code") or None, Ending.DECLINED if declined else Ending.FAILED)


def covering(asking: A, channels: Sequence[Channel]) -> A:
    """Add the channels' permissions to the request, since the new grant replaces their old one."""
    held = (
        permission
        for channel in channels
        # Credentials that the user brought may have allowed anything.
        for permission in (Permission if channel.permissions is None else channel.permissions)
    )
    settings: list[Channel | Terms] = [*channels]
    settings += [asking] if isinstance(asking, Terms) else []
    serves = asking.serves or any(each.fulfillment_service for each in settings)
    submits = asking.submits or any(each.request_fulfillment for each in settings)
    syncs = any(each.inventory_sync not in (None, InventorySync.OFF) for each in settings)
    implied = [Permission.SHIP] * serves + [Permission.INVENTORY] * syncs
    wanted = tuple(sorted({*asking.permissions, *held, *implied}))
    return asking.model_copy(update={"permissions": wanted, "serves": serves, "submits": submits})


def aimed(request: ConsentRequest, customers: Sequence[Channel]) -> ConsentRequest:
    """Complete the request from the channel that it will reconnect, if that is known yet."""
    shops = (request.shop, other_address(request.shop)) if request.shop else ()
    of_shop = [c for c in customers if c.shop in shops and request.app in (None, c.app)]
    named = next((channel for channel in customers if channel.key == request.channel), None)
    if named and (request.shop or request.app) and not _fits(named, shops, request.app):
        raise Conflict(f"Channel {named.key} is of another shop or app.")
    if (known := named or _first_to_reconnect(of_shop)) is None:
        # Without a shop, whoever signs in may turn out to be any of them.
        return covering(request, () if request.shop else customers)
    its = {"shop": known.shop, "app": known.app, "catalogue": known.catalogue}
    return covering(request.model_copy(update=its), [known])


def check_unambiguous(request: ConsentRequest, customers: Sequence[Channel]) -> None:
    """Refuse to risk a second channel for one account, whose own rules might import more."""
    unknown = _unidentified(customers)
    if request.channel is None and unknown and not _sole_disabled(unknown):
        raise Conflict(
            f"Sooner does not know whose account channel {unknown[0].key} is. "
            "Give `channel`: the key of the one to reconnect, or a new key to add one."
        )


def for_each_shop(
    request: ConsentRequest, shops: Sequence[str], customers: Sequence[Channel]
) -> list[ConsentRequest]:
    """Return a request for each shop that a grant covers, or none if it covers the wrong ones."""
    if not shops:
        return [request]
    if request.shop and request.shop not in shops:
        return []
    known = {channel.shop for channel in customers}
    still_open = {channel.shop for channel in customers if channel.state is not State.CLOSED}
    may_add = not (request.only_reconnects or request.shop)
    # The seller's other channels get it too, but one that the user has closed stays so.
    wanted = [shop for shop in shops if shop in still_open or (may_add and shop not in known)]
    first = request.shop or next(iter(wanted or [shop for shop in shops if shop in known]), None)
    return [
        request.model_copy(
            update={"shop": shop, "channel": request.channel if shop == first else None}
        )
        for shop in dict.fromkeys([first, *wanted] if first else [])
    ]


def channel_to_reconnect(
    request: ConsentRequest, account: Account, customers: Sequence[Channel]
) -> Channel | None:
    """Choose among the customer's channels on this platform. Return None if a new one is needed."""
    named = next((channel for channel in customers if channel.key == request.channel), None)
    if named:
        return named
    if request.shop:
        return _first_to_reconnect(
            c for c in customers if (c.shop, c.app) == (request.shop, request.app)
        )
    own = _first_to_reconnect(channel for channel in customers if channel.belongs_to(account))
    return own or (None if request.channel else _sole_disabled(_unidentified(customers)))


def is_anothers(channel: Channel, request: ConsentRequest, account: Account) -> bool:
    if request.shop:
        return (channel.shop, channel.app) != (request.shop, request.app)
    return bool(channel.account.aliases) and not channel.belongs_to(account)


def _fits(channel: Channel, shops: Sequence[str | None], app: str | None) -> bool:
    return (not shops or channel.shop in shops) and app in (None, channel.app)


def _first_to_reconnect(channels: Iterable[Channel]) -> Channel | None:
    return min(channels, key=lambda channel: _RECONNECT_ORDER.index(channel.state), default=None)


def _unidentified(channels: Sequence[Channel]) -> list[Channel]:
    return [c for c in channels if not (c.shop or c.account.aliases or c.state is State.CLOSED)]


def _sole_disabled(channels: Sequence[Channel]) -> Channel | None:
    return channels[0] if [c.state for c in channels] == [State.NEEDS_ATTENTION] else None
