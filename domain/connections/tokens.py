"""Hold a channel's tokens, and whatever else a client needs to call a platform for it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar, Protocol

from domain.budgets import Budget
from domain.connections.access import AccessProblem, Permission
from domain.connections.accounts import Account
from domain.connections.channels import Channel


@dataclass(frozen=True, slots=True)
class AccessToken:
    MARGIN_SECONDS: ClassVar[int] = 60

    value: str = field(repr=False)
    use_until: datetime
    # When the credentials that came with it stop renewing it, if the platform has just said.
    renewable_until: datetime | None = field(default=None, compare=False)

    @classmethod
    def lasting(
        cls, value: str, since: datetime, seconds: float, renewable_seconds: float | None
    ) -> "AccessToken":
        """Make a token that is retired a little early, so that it cannot expire in flight."""
        margin = min(cls.MARGIN_SECONDS, seconds / 10)
        ends = since + timedelta(seconds=renewable_seconds) if renewable_seconds else None
        return cls(value, since + timedelta(seconds=seconds - margin), ends)


@dataclass(frozen=True, slots=True)
class Renewal:
    token: AccessToken
    # These replace the credentials that the renewal used up.
    credentials: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Grant:
    credentials: dict[str, Any] = field(repr=False)
    # None if the credentials are used as they are.
    token: AccessToken | None = None
    account: Account = field(default_factory=Account)
    permissions: tuple[Permission, ...] | None = None
    # The shops that it covers, if only the platform knows which they are.
    shops: tuple[str, ...] = ()
    # By id, the names of those shops.
    shop_names: Mapping[str, str] = field(default_factory=dict)
    # The credentials that Sooner generated. A channel that has them already keeps its own.
    made_up: tuple[str, ...] = ()
    # What its link was made to get, and what trying it has found missing.
    required: tuple[Permission, ...] = ()
    problems: tuple[AccessProblem, ...] = ()

    @property
    def expires_at(self) -> datetime | None:
        return self.token.renewable_until if self.token else None


class TokenStore(Protocol):
    """A token store holds one channel's credentials, and is shared by all workers."""

    @property
    def credentials(self) -> Mapping[str, Any]: ...

    @property
    def access_token(self) -> AccessToken | None: ...

    async def keep(self, token: AccessToken) -> None: ...

    async def record_accepted(self) -> None:
        """Record that credentials which are used directly, with no token, have just worked."""

    async def renew(
        self,
        grant: Callable[[Mapping[str, Any]], Awaitable[Renewal]],
        *,
        across_shops: bool = False,
    ) -> AccessToken:
        """Call `grant` with the current credentials, one caller at a time for each shop.

        With `across_shops` the lock is per customer, whose shops may share their credentials.
        If another caller has renewed since this store was loaded, return that token instead.
        """


@dataclass(frozen=True, slots=True)
class Access:
    """An access holds all that a client needs to call a platform on a channel's behalf."""

    channel: Channel
    tokens: TokenStore
    budget: Budget
    # The most items to ask for at once, after a PageTooSlow.
    largest_page: int | None = None
