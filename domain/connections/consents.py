"""Connecting a seller through the platform's consent page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, TypeVar

from pydantic import Field, HttpUrl

from domain.connections.accounts import Account
from domain.connections.channels import (
    Catalogue,
    Channel,
    ChannelSpec,
    Mode,
    Permission,
    State,
    other_address,
)
from domain.errors import Conflict
from domain.values import DAY_SECONDS, Instant, Key, Name, Record, Submitted

# Each costs a call to the platform, so whoever holds a link must not have them without end.
MOST_TRIES = 20
# A try that has not ended by then has died with its process.
_LONGEST_TRY = timedelta(minutes=2)
# One that is in trouble first, and one that was closed last.
_FIRST_TO_MEND = (State.NEEDS_ATTENTION, State.CONNECTED, State.UNINSTALLED, State.CLOSED)


class GrantRequest(Submitted):
    """What the seller is asked for."""

    platform: Name
    shop: Name | None = None
    app: Name | None = None
    catalogue: Catalogue | None = None
    permissions: tuple[Permission, ...] = Field((), max_length=10, description="Beside reading.")
    return_url: HttpUrl | None = Field(None, description="Where the seller is sent afterwards.")
    valid_seconds: float = Field(3600, gt=0, le=7 * DAY_SECONDS)


class Terms(Submitted):
    """Whose the channel is. The last five are for a new one: one that is mended keeps its own."""

    customer: Name
    channel: Key | None = Field(None, description="The one to mend, or the key for a new one.")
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
    """The `status` that the seller returns with."""

    CONNECTED = "connected"
    # It began at the platform, and waits to be claimed.
    INSTALLED = "installed"
    DECLINED = "declined"
    EXPIRED = "expired"
    OTHER_ACCOUNT = "other_account"
    FAILED = "failed"


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    """A consent link as it stands."""

    state: str = field(repr=False)
    # A ConsentRequest, unless the seller began at the platform.
    asking: GrantRequest
    expires_at: datetime
    is_used: bool = False
    # The one that it has connected.
    channel: str | None = None
    tries: int = 0
    failed_tries: int = 0
    tried_at: datetime | None = None

    def is_being_tried(self, now: datetime) -> bool:
        lately = self.tried_at is not None and now - self.tried_at < _LONGEST_TRY
        return lately and not self.is_used and self.tries > self.failed_tries


@dataclass(frozen=True, slots=True)
class Callback:
    """A request that claims to come from a consent page. Anybody can send one."""

    query: Sequence[tuple[str, str]] = field(repr=False)
    received_at: datetime
    # None if it is the seller's browser, and not the shop's server.
    body: bytes | None = field(default=None, repr=False)

    def get(self, name: str) -> str:
        return dict(self.query).get(name, "")


@dataclass(frozen=True, slots=True)
class ConsentAnswer:
    """What a callback says: the code to redeem, or else how the link has ended so far."""

    code: str | None = field(default=None, repr=False)
    ending: Ending = Ending.FAILED

    @classmethod
    def in_oauth(cls, callback: Callback) -> "ConsentAnswer":
        declined = callback.get("error") in ("", "access_denied")
        return cls(callback.get("code") or None, Ending.DECLINED if declined else Ending.FAILED)


def covering(asking: A, channels: Sequence[Channel]) -> A:
    """Their new grant takes the place of the old, so it must allow all that the old one did."""
    held = (
        permission
        for channel in channels
        # Credentials that the user brought may have allowed anything.
        for permission in (Permission if channel.permissions is None else channel.permissions)
    )
    return asking.model_copy(update={"permissions": tuple(sorted({*asking.permissions, *held}))})


def aimed(request: ConsentRequest, customers: Sequence[Channel]) -> ConsentRequest:
    """The request, completed from the channel that it will mend, if that can be told yet."""
    shops = (request.shop, other_address(request.shop)) if request.shop else ()
    of_shop = [c for c in customers if c.shop in shops and request.app in (None, c.app)]
    named = next((channel for channel in customers if channel.key == request.channel), None)
    if named and (request.shop or request.app) and not _fits(named, shops, request.app):
        raise Conflict(f"Channel {named.key} is of another shop or app.")
    if (known := named or _first_to_mend(of_shop)) is None:
        # Without a shop, whoever signs in may turn out to be any of them.
        return covering(request, () if request.shop else customers)
    its = {"shop": known.shop, "app": known.app, "catalogue": known.catalogue}
    return covering(request.model_copy(update=its), [known])


def check_unambiguous(request: ConsentRequest, customers: Sequence[Channel]) -> None:
    """A second channel for one account would have rules of its own, and might import more."""
    unknown = _unidentified(customers)
    if request.channel is None and unknown and not _sole_parked(unknown):
        raise Conflict(
            f"Sooner does not know whose account channel {unknown[0].key} is. "
            "Give `channel`: the key of the one to mend, or a new key to add one."
        )


def for_each_shop(
    request: ConsentRequest, shops: Sequence[str], customers: Sequence[Channel]
) -> list[ConsentRequest]:
    """One request for each shop that a grant has turned out to cover. Empty if it has the wrong."""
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
    """`customers` are the customer's channels on this platform. None calls for a new one."""
    named = next((channel for channel in customers if channel.key == request.channel), None)
    if named:
        return named
    if request.shop:
        return _first_to_mend(
            c for c in customers if (c.shop, c.app) == (request.shop, request.app)
        )
    own = _first_to_mend(channel for channel in customers if channel.belongs_to(account))
    return own or (None if request.channel else _sole_parked(_unidentified(customers)))


def is_anothers(channel: Channel, request: ConsentRequest, account: Account) -> bool:
    if request.shop:
        return (channel.shop, channel.app) != (request.shop, request.app)
    return bool(channel.account.aliases) and not channel.belongs_to(account)


def _fits(channel: Channel, shops: Sequence[str | None], app: str | None) -> bool:
    return (not shops or channel.shop in shops) and app in (None, channel.app)


def _first_to_mend(channels: Iterable[Channel]) -> Channel | None:
    return min(channels, key=lambda channel: _FIRST_TO_MEND.index(channel.state), default=None)


def _unidentified(channels: Sequence[Channel]) -> list[Channel]:
    return [c for c in channels if not (c.shop or c.account.aliases or c.state is State.CLOSED)]


def _sole_parked(channels: Sequence[Channel]) -> Channel | None:
    return channels[0] if [c.state for c in channels] == [State.NEEDS_ATTENTION] else None
