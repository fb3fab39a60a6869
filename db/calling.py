"""Give every call for a channel its tokens and its budget, and handle its failures."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import structlog

from db import counters
from db.cipher import Cipher
from db.connections.credentials import StoredTokens
from db.database import Database, Transaction
from db.lifecycle import auth_failures
from db.quotas.budgets import Quotas
from domain.connections.channels import Channel
from domain.connections.tokens import Access
from domain.errors import AccessRevoked, DatabaseUnavailable, QuotaSpent, SoonerError, UnknownError
from domain.failures import CallFailed, Failure
from domain.platforms import Platform, Platforms, ShopSource
from domain.polling.tiers import Polling

log = structlog.get_logger()


@dataclass(frozen=True)
class Caller:
    db: Database
    cipher: Cipher
    platforms: Platforms
    polling: Polling

    async def open(self, tx: Transaction, channel: Channel, job: str, **spending: Any) -> "Call":
        """Load the channel's tokens. `job` labels its calls, and `spending` goes to `Quotas`."""
        platform = self.platforms[channel.platform]
        tokens = await StoredTokens.load(tx, self.db, self.cipher, channel.key)
        return Call(
            self, platform, channel, tokens, Quotas(self.db, platform.limits, job, **spending)
        )


@dataclass
class Call:
    """Make the calls inside `async with call as access`, and catch `CallFailed` around it.

    By then a channel whose credentials are dead is disabled, a spent quota is paused, and an
    unknown error is counted.
    """

    caller: Caller
    platform: Platform
    channel: Channel
    tokens: StoredTokens
    quotas: Quotas
    largest_page: int | None = None
    opened_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def shop(self) -> ShopSource:
        assert self.platform.shop_source, "any other platform is only asked for an order by its id"
        return self.platform.shop_source

    @property
    def access(self) -> Access:
        """Return the access alone. A failure outside `async with` changes nothing."""
        return Access(self.channel, self.tokens, self.quotas, self.largest_page)

    def spending(self, **changes: Any) -> "Call":
        return replace(self, quotas=replace(self.quotas, **changes))

    async def __aenter__(self) -> Access:
        return self.access

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, SoonerError) or isinstance(
            error, DatabaseUnavailable | CallFailed
        ):
            return
        failure, now = CallFailed(error, None), datetime.now(UTC)
        if isinstance(error, AccessRevoked):
            async with self.caller.db.transaction() as tx:
                verdict = await auth_failures.disable(
                    tx, self.channel, self.tokens, error, self.caller.polling, now
                )
            failure = CallFailed(error, verdict)
        elif isinstance(error, QuotaSpent):
            # Counted from the start, so that the next tick finds the probe due.
            tick = self.opened_at + self.caller.polling.tick - now
            async with self.caller.db.transaction() as tx:
                await self.quotas.pause(tx, self.channel.key, failure.wait(tick), now)
        elif isinstance(error, UnknownError):
            label = f"{self.channel.platform} {error.code}"
            async with self.caller.db.one_statement() as tx:
                await counters.add(tx, counters.UNKNOWN_ERRORS, {label: 1}, now)
        is_own_limit = failure.kind is Failure.QUOTA and not isinstance(error, QuotaSpent)
        (log.debug if is_own_limit else log.warning)(
            "call.failed", channel=self.channel.key, job=self.quotas.job, reason=str(failure)
        )
        raise failure from None
