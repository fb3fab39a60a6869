"""Verify eBay's notifications, which are signed with ECDSA over SHA-1.

The sender, who may be anybody, names a key to fetch from eBay, so new look-ups are rate-limited.
"""

import asyncio
import base64
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ec import ECDSA, EllipticCurvePublicKey
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.serialization import load_der_public_key
from pydantic import Base64Bytes, BaseModel

from domain.budgets import Budget
from domain.errors import BadSignature, OverBudget, PlatformUnavailable, SoonerError
from marketplaces.ebay import budgets
from marketplaces.ebay.rest import Rest, Shape, read

_KEEP_SECONDS = 3600
_RETRY_SECONDS = 60
_LOOKUPS_AT_ONCE = 10
# At most 720 a day in each process.
_LOOKUP_EVERY_SECONDS = 120
_LONGEST_REWRITTEN_BYTES = 2**18


class _Header(BaseModel):
    kid: UUID
    signature: Base64Bytes


class _PublicKey(Shape):
    key: str


@dataclass(frozen=True, slots=True)
class _Known:
    # None if eBay has no such key.
    key: EllipticCurvePublicKey | None
    until: float


class Signatures:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._known: dict[UUID, _Known] = {}
        self._looking: dict[UUID, asyncio.Task[_Known]] = {}
        # When the allowance of look-ups will be full again.
        self._refilled_at = 0.0

    async def verify(self, header: str, body: bytes, budget: Budget) -> None:
        """Verify a signature. Raise BadSignature, or another SoonerError if it is uncertain."""
        try:
            signed = _Header.model_validate_json(base64.b64decode(header))
        except ValueError:
            raise BadSignature("X-EBAY-SIGNATURE is missing or malformed.") from None
        if key := await self._key(signed.kid, budget):
            for form in _forms(body):
                with suppress(InvalidSignature):
                    return key.verify(signed.signature, form, ECDSA(SHA1()))
        raise BadSignature("The signature is not eBay's.")

    async def _key(self, kid: UUID, budget: Budget) -> EllipticCurvePublicKey | None:
        known = self._known.get(kid)
        if known and known.until > time.monotonic():
            return known.key
        if kid not in self._looking:
            if not (known and known.key):
                self._take_ration()
            self._looking[kid] = asyncio.create_task(self._look_up(kid, budget))
        return (await asyncio.shield(self._looking[kid])).key

    def _take_ration(self) -> None:
        now = time.monotonic()
        refilled_at = max(self._refilled_at, now) + _LOOKUP_EVERY_SECONDS
        if refilled_at - now > _LOOKUPS_AT_ONCE * _LOOKUP_EVERY_SECONDS:
            raise OverBudget(
                "Too many unknown keys were named. Send it again later.",
                retry_after_seconds=_LOOKUP_EVERY_SECONDS,
            )
        self._refilled_at = refilled_at

    async def _look_up(self, kid: UUID, budget: Budget) -> _Known:
        try:
            key = await self._fetch(kid, budget)
            seconds = _KEEP_SECONDS if key else _RETRY_SECONDS
        except SoonerError:
            # A key that was good an hour ago is better than none.
            if not (key := self._known[kid].key if kid in self._known else None):
                raise
            seconds = _RETRY_SECONDS
        finally:
            del self._looking[kid]
        now = time.monotonic()
        self._known = {id_: k for id_, k in self._known.items() if k.key or k.until > now}
        self._known[kid] = _Known(key, now + seconds)
        return self._known[kid]

    async def _fetch(self, kid: UUID, budget: Budget) -> EllipticCurvePublicKey | None:
        url = self._rest.settings.url(f"/commerce/notification/v1/public_key/{kid}")
        reply = await self._rest.as_application(budget, budgets.NOTIFICATIONS, "GET", url)
        if reply.status == 404:
            return None
        # The key is PEM without line breaks, which not every PEM parser accepts.
        with suppress(ValueError, IndexError, UnsupportedAlgorithm):
            der = base64.b64decode(read(reply, _PublicKey).key.split("-----")[2])
            if isinstance(key := load_der_public_key(der), EllipticCurvePublicKey):
                return key
        raise PlatformUnavailable("eBay's public key could not be read.")


def _forms(body: bytes) -> Iterator[bytes]:
    """Yield the raw body, then the compact JSON that eBay's own libraries verify."""
    yield body
    if len(body) <= _LONGEST_REWRITTEN_BYTES:
        with suppress(ValueError, RecursionError):
            yield json.dumps(json.loads(body), separators=(",", ":"), ensure_ascii=False).encode()
