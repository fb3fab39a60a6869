"""Check the HMAC of a platform's webhook, and parse its JSON body."""

import base64
import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from domain.errors import InvalidInput
from domain.intake.inbox import Outcome, Unusable
from marketplaces.http import TooManyValues, parse_json

LONGEST_HEADER = 200


def is_signed(body: bytes, secret: bytes, signature: str) -> bool:
    """Check the signature against the raw bytes, since reserializing would change them."""
    expected = base64.b64encode(hmac.digest(secret, body, "sha256"))
    return hmac.compare_digest(expected, signature.strip().encode())


def parse_body(body: bytes) -> Any:
    try:
        return parse_json(body)
    except TooManyValues as error:
        raise Unusable(Outcome.UNREADABLE, str(error)) from None
    except ValueError:
        raise Unusable(Outcome.NOT_JSON, "The body is not JSON.") from None


@contextmanager
def or_unreadable() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Unusable(Outcome.UNREADABLE, str(InvalidInput.of(error))[:300]) from None
