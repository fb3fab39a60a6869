"""Look up the channels that webhooks are addressed to. Those that come together share a query."""

import asyncio
from functools import lru_cache

from db.cipher import Cipher
from db.connections import channels
from db.database import Database
from domain.intake.inbox import Addressee

_Found = dict[tuple[str, str], Addressee]


class Addressees:
    def __init__(self, db: Database, cipher: Cipher) -> None:
        self._db = db
        # A new secret has other bytes, so this is never out of date.
        self._unseal = lru_cache(10_000)(cipher.unseal)
        self._one_at_a_time = asyncio.Lock()
        self._keys: set[str] = set()
        self._next: asyncio.Task[_Found] | None = None

    async def find(self, platform: str, key: str) -> Addressee | None:
        """Answer from a query that begins after this call, so that no change is missed."""
        self._keys.add(key)
        self._next = self._next or asyncio.create_task(self._query())
        return (await asyncio.shield(self._next)).get((platform, key))

    async def _query(self) -> _Found:
        async with self._one_at_a_time:
            keys, self._keys, self._next = self._keys, set(), None
            async with self._db.one_statement() as tx:
                return await channels.addressees(tx, self._unseal, keys)
