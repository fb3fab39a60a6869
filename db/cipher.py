"""Encrypt stored secrets under SOONER_SECRET_KEY.

The previous key only decrypts. In a rolling change of keys it first holds the new one, so that
every process can read what the first to switch will write.
"""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from domain.errors import Misconfigured


class Cipher:
    def __init__(self, secret_key: str, previous_key: str | None = None) -> None:
        self._secret_key = secret_key
        self._current = _fernet(secret_key)
        self._either = MultiFernet([self._current, _fernet(previous_key or secret_key)])

    def derive(self, purpose: str) -> bytes:
        return _derived(self._secret_key, purpose)

    def seal(self, value: Any) -> bytes:
        return self._current.encrypt(json.dumps(value).encode())

    def unseal(self, sealed: bytes) -> Any:
        try:
            return json.loads(self._either.decrypt(sealed))
        except InvalidToken:
            raise Misconfigured(
                "SOONER_SECRET_KEY is not the key that encrypted the stored credentials."
            ) from None

    def resealed(self, sealed: bytes) -> bytes:
        """Encrypt a value again under the current key, unless it already uses that key."""
        try:
            self._current.decrypt(sealed)
        except InvalidToken:
            return self.seal(self.unseal(sealed))
        return sealed


def _fernet(key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(_derived(key, "credentials")))


def _derived(key: str, purpose: str) -> bytes:
    keys = HKDF(SHA256(), length=32, salt=None, info=f"sooner {purpose}".encode())
    return keys.derive(key.encode())
