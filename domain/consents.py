"""Connecting a seller through the platform's consent page."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from pydantic import Field, HttpUrl

from domain.accounts import Account
from domain.channels import Channel, Mode, State
from domain.errors import Conflict
from domain.values import DAY_SECONDS, Instant, Key, Name, Record, Submitted


class ConsentRequest(Submitted):
    """The last four are for a new channel. One that is mended keeps its own."""

    platform: Name
    customer: Name
    return_url: HttpUrl | None = Field(None, description="Where the seller is sent afterwards.")
    channel: Key | None = Field(None, description="The one to mend, or the key for a new one.")
    valid_seconds: float = Field(3600, gt=0, le=7 * DAY_SECONDS)
    portfolio_only: bool | None = Field(None, description="Without it, no channel is created.")
    mode: Mode = Mode.LIVE
    import_from: Instant | None = None
    shared_portfolio: bool = False

    @property
    def only_mends(self) -> bool:
        return self.portfolio_only is None


class ConsentLink(Record):
    url: str = Field(description="Send the seller here. It works once.")
    expires_at: datetime


class Ending(StrEnum):
    """The `status` that the seller returns with."""

    CONNECTED = "connected"
    DECLINED = "declined"
    EXPIRED = "expired"
    OTHER_ACCOUNT = "other_account"
    FAILED = "failed"


def check_unambiguous(request: ConsentRequest, customers: Sequence[Channel]) -> None:
    """A second channel for one account would have rules of its own, and might import more."""
    unknown = _unidentified(customers)
    if request.channel is None and unknown and not _sole_parked(unknown):
        raise Conflict(
            f"Sooner does not know whose account channel {unknown[0].key} is. "
            "Give `channel`: the key of the one to mend, or a new key to add one."
        )


def channel_to_mend(
    request: ConsentRequest, account: Account, customers: Sequence[Channel]
) -> Channel | None:
    """`customers` are the customer's channels on this platform. None calls for a new one."""
    named = next((channel for channel in customers if channel.key == request.channel), None)
    if named:
        return named
    own = [channel for channel in customers if channel.belongs_to(account)]
    if own:
        # One that is in trouble first, and one that was closed last.
        order = (State.NEEDS_ATTENTION, State.CONNECTED, State.UNINSTALLED, State.CLOSED)
        return min(own, key=lambda channel: order.index(channel.state))
    return None if request.channel else _sole_parked(_unidentified(customers))


def _unidentified(channels: Sequence[Channel]) -> list[Channel]:
    return [c for c in channels if not c.account.aliases and c.state is not State.CLOSED]


def _sole_parked(channels: Sequence[Channel]) -> Channel | None:
    return channels[0] if [c.state for c in channels] == [State.NEEDS_ATTENTION] else None
