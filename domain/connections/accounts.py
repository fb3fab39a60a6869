"""An account identifies a person on a platform whose notifications name accounts, not shops."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class Account:
    # The id is permanent. The name can change, and pass to somebody else.
    id: str | None = field(default=None, repr=False)
    name: str | None = field(default=None, repr=False)

    @property
    def aliases(self) -> set[str]:
        """Return the id and the name, since an order may give either one as the name."""
        return {alias for alias in (self.id, self.name) if alias}


class Push(StrEnum):
    """This state says whether the platform notifies Sooner of a channel's orders."""

    SUBSCRIBED = "subscribed"
    # It will be subscribed once the application has a destination.
    READY = "ready"
    NO_SCOPE = "no_scope"
    # Its subscription sends to another system.
    ELSEWHERE = "elsewhere"


@dataclass(frozen=True, slots=True)
class OrderPlaced:
    account: Account
    platform_order_id: str


@dataclass(frozen=True, slots=True)
class Revocation:
    account: Account
    at: datetime
    reason: str


@dataclass(frozen=True, slots=True)
class AccountDeletion:
    account: Account


AccountNotice = OrderPlaced | Revocation | AccountDeletion
