"""Store channels' credentials and cached access tokens, encrypted."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Column, ColumnElement, and_, bindparam, case, delete, func, select, update

from db.cipher import Cipher
from db.database import Database, Transaction
from db.locks import Lock, lock
from db.statements import among, upsert
from db.tables import channels, credentials
from domain.connections.tokens import AccessToken, Renewal
from domain.errors import Misconfigured, PlatformUnavailable

# A burst of calls need not record again and again that the credentials work.
_ACCEPTANCE_LASTS = timedelta(minutes=1)

_Granting = Callable[[Mapping[str, Any]], Awaitable[Renewal]]

# Every poll runs these, and building one takes longer than running it.
_LOAD = select(credentials).where(credentials.c.channel == bindparam("of"))
_NOW = bindparam("now", type_=credentials.c.granted_at.type)
_WORKING = (
    update(credentials)
    .where(credentials.c.channel == bindparam("of"))
    .values(
        granted_at=_NOW,
        refused_at=None,
        refused_application=None,
        # The channel may be disabled, as when it shares its token with one that is not.
        retry_at=func.coalesce(
            credentials.c.retry_at, case((credentials.c.refused_at.is_not(None), _NOW))
        ),
    )
)
_STILL_WORKING = _WORKING.where(credentials.c.version == bindparam("as_loaded"))


async def last_submitted(tx: Transaction, cipher: Cipher, keys: Iterable[str]) -> dict[str, Any]:
    # Unreadable ones are left out, so that they can be submitted again after the key is lost.
    return await _unsealed(tx, cipher, credentials.c.submitted, keys)


async def submit(tx: Transaction, cipher: Cipher, by_channel: Mapping[str, Any]) -> None:
    rows = [
        {
            "channel": channel,
            # Random, so that it is not used again after the channel is closed and reopened.
            "version": secrets.randbits(63),
            "submitted": (sealed := cipher.seal(value)),
            "current": sealed,
            "access_token": None,
            "access_token_until": None,
            "granted_at": None,
            "refused_at": None,
            "refused_application": None,
            "retry_at": None,
        }
        for channel, value in by_channel.items()
    ]
    if rows:
        await tx.execute(upsert(credentials), rows)


async def keep_first_token(
    tx: Transaction, cipher: Cipher, channel: str, token: AccessToken
) -> None:
    """Store the token that came with the credentials that this transaction has submitted."""
    holding = {"of": channel, "now": datetime.now(UTC)} | _holding(cipher, token)
    await tx.execute(_WORKING, holding)


async def current(tx: Transaction, cipher: Cipher, keys: Iterable[str]) -> dict[str, Any]:
    """Return each channel's credentials, leaving out those that the cipher cannot decrypt."""
    return await _unsealed(tx, cipher, credentials.c.current, keys)


async def forget(tx: Transaction, channel: str) -> None:
    await tx.execute(delete(credentials).where(credentials.c.channel == channel))


async def check_key(tx: Transaction, cipher: Cipher) -> None:
    """Raise an error if credentials are stored and the cipher can decrypt none of a sample."""
    failure = None
    for sealed in await tx.scalars(select(credentials.c.submitted).limit(100)):
        try:
            cipher.unseal(sealed)
            return
        except Misconfigured as error:
            failure = error
    if failure:
        raise failure


class StoredTokens:
    """A channel's `TokenStore` never touches credentials submitted after it was loaded."""

    def __init__(self, db: Database, cipher: Cipher, row: Any) -> None:
        self._db = db
        self._cipher = cipher
        self._row = row
        self._token: AccessToken | None = None
        self._accepted_at: datetime | None = None if row.refused_at else row.granted_at

    @property
    def _same_version(self) -> ColumnElement[bool]:
        row = self._row
        return and_(credentials.c.channel == row.channel, credentials.c.version == row.version)

    @classmethod
    async def load(
        cls, tx: Transaction, db: Database, cipher: Cipher, channel: str
    ) -> "StoredTokens":
        return cls(db, cipher, (await tx.execute(_LOAD, {"of": channel})).one())

    @property
    def credentials(self) -> Mapping[str, Any]:
        return dict(self._cipher.unseal(self._row.current))

    @property
    def access_token(self) -> AccessToken | None:
        if self._token is None and self._row.access_token:
            value = self._cipher.unseal(self._row.access_token)
            self._token = AccessToken(value, self._row.access_token_until)
        return self._token

    async def keep(self, token: AccessToken) -> None:
        async with self._db.one_statement() as tx:
            await self.keep_in(tx, token)

    async def keep_in(self, tx: Transaction, token: AccessToken) -> None:
        await tx.execute(_STILL_WORKING, _working(self._row) | _holding(self._cipher, token))
        self._token = token

    async def record_accepted(self) -> None:
        now = datetime.now(UTC)
        if self._accepted_at is None or now - self._accepted_at > _ACCEPTANCE_LASTS:
            async with self._db.one_statement() as tx:
                await tx.execute(_STILL_WORKING, _working(self._row))
            self._accepted_at = now

    async def record_refusal(self, tx: Transaction, application: str, now: datetime) -> None:
        since = func.coalesce(credentials.c.refused_at, now)
        refused = {"refused_at": since, "refused_application": application}
        await tx.execute(update(credentials).where(self._same_version).values(refused))

    async def renew(self, grant: _Granting, *, across_shops: bool = False) -> AccessToken:
        # A grant replaces the refresh token, so its reply is stored even if the caller is gone.
        return await asyncio.shield(self._renew(grant, across_shops))

    async def _renew(self, grant: _Granting, across_shops: bool) -> AccessToken:
        async with self._db.slow_transaction() as tx:
            rows = await self._lock_sharers(tx, across_shops)
            seen, mine = self.access_token, rows.get(self._row.channel)
            if mine is None or mine.version != self._row.version:
                raise PlatformUnavailable("The credentials were replaced while they were in use.")
            self._row, self._token = mine, None
            token = self.access_token
            # Whoever renewed it may have frozen before storing it.
            if token and token != seen and token.use_until > datetime.now(UTC):
                return token
            spent = self.credentials
            renewal = await grant(spent)
            # A shop that is connected twice may have been given the same refresh token twice.
            for row in rows.values():
                if row is mine or self._shares(row, spent):
                    await self._store(tx, row, renewal)
        return renewal.token

    async def _lock_sharers(self, tx: Transaction, across_shops: bool) -> dict[str, Any]:
        """Take the advisory locks, and load the credentials that may be the same as these."""
        found = await tx.execute(select(channels).where(channels.c.key == self._row.channel))
        channel = found.one()
        alike = (channels.c.shop == channel.shop) & channels.c.app.is_not_distinct_from(channel.app)
        await lock(tx, Lock.SHOP_TOKENS, channel.shop)
        if across_shops:
            await lock(tx, Lock.CONSENTS, channel.customer)
            alike |= (channels.c.customer == channel.customer) & (
                channels.c.platform == channel.platform
            )
        rows = await tx.execute(select(credentials).join(channels).where(alike))
        return {row.channel: row for row in rows}

    def _shares(self, row: Any, spent: Mapping[str, Any]) -> bool:
        with suppress(Misconfigured):
            return bool(self._cipher.unseal(row.current) == spent)
        return False

    async def _store(self, tx: Transaction, row: Any, renewal: Renewal) -> None:
        renewed = {"current": self._cipher.seal(dict(renewal.credentials))}
        stored = await tx.execute(
            _STILL_WORKING.returning(credentials),
            _working(row) | _holding(self._cipher, renewal.token) | renewed,
        )
        if (kept := stored.first()) and renewal.token.renewable_until:
            # Waiting would break the order of locks. A later renewal stores a skipped expiry.
            its = select(channels.c.key).where(channels.c.key == row.channel)
            free = channels.c.key.in_(its.with_for_update(key_share=True, skip_locked=True))
            ends = {"access_expires_at": renewal.token.renewable_until}
            await tx.execute(update(channels).where(free).values(ends))
        if row.channel == self._row.channel:
            self._row, self._token = kept or row, renewal.token

    async def replaced(self, tx: Transaction) -> bool:
        return await tx.scalar(select(credentials.c.channel).where(self._same_version)) is None


async def _unsealed(
    tx: Transaction, cipher: Cipher, column: Column[bytes], keys: Iterable[str]
) -> dict[str, Any]:
    query = select(credentials.c.channel, column).where(among(credentials.c.channel, keys))
    found = {}
    for channel, sealed in await tx.execute(query):
        with suppress(Misconfigured):
            found[channel] = cipher.unseal(sealed)
    return found


def _holding(cipher: Cipher, token: AccessToken) -> dict[str, Any]:
    return {"access_token": cipher.seal(token.value), "access_token_until": token.use_until}


def _working(row: Any) -> dict[str, Any]:
    return {"of": row.channel, "as_loaded": row.version, "now": datetime.now(UTC)}
