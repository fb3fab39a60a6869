"""An endpoint is a URL of the user's system that is sent each event."""

import base64
import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, HttpUrl

from domain.errors import InvalidInput
from domain.events import EventType
from domain.values import Changes, Record

MAX_ENDPOINTS = 50
MAX_BATCH_SIZE = 500
# A replaced secret still signs for this long, so that the receiver can change over at leisure.
ROTATION = timedelta(days=1)

_HIDDEN = "***"
_SECRET = re.compile(r"whsec_([A-Za-z0-9+/]{32,86})={0,2}")


def _is_secret(secret: str) -> str:
    if not (found := _SECRET.fullmatch(secret)) or len(found[1]) % 4 == 1:
        raise ValueError("must be whsec_ and the base64 of 24 to 64 random bytes")
    return secret


def _is_whole(url: HttpUrl) -> HttpUrl:
    if url.password == _HIDDEN:
        raise ValueError("has its password hidden, as GET gives it. Send the whole URL")
    if url.path == f"/{_HIDDEN}":
        raise ValueError("is cut short, as the support key is shown it. Send the whole URL")
    return url


class EndpointSpec(Changes):
    """Fields that are left out are kept. A new endpoint needs `url`."""

    CLEARED_BY_NULL = ("types", "batch_size")

    url: Annotated[HttpUrl, AfterValidator(_is_whole)] | None = Field(None, repr=False)
    types: list[EventType] | None = Field(None, min_length=1, description="Null for all of them.")
    secret: Annotated[str, AfterValidator(_is_secret)] | None = Field(
        None, repr=False, description="A new endpoint without one is given one."
    )
    batch_size: int | None = Field(
        None,
        ge=1,
        le=MAX_BATCH_SIZE,
        description="With it, each request has up to this many events, as `items`.",
    )


class Destination(Record):
    """A destination holds an endpoint's URL and signing secrets. It is stored encrypted."""

    url: str = Field(repr=False)
    secret: str = Field(repr=False)
    previous_secret: str | None = Field(None, repr=False)
    previous_until: datetime | None = None
    batch_size: int | None = None

    @classmethod
    def of(cls, spec: EndpointSpec, before: "Destination | None", now: datetime) -> "Destination":
        if before is None:
            if spec.url is None:
                raise InvalidInput("a new endpoint needs one", field="url")
            made = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
            return cls(url=str(spec.url), secret=spec.secret or made, batch_size=spec.batch_size)
        changes: dict[str, object] = {
            "url": str(spec.url or before.url),
            "batch_size": spec.given().get("batch_size", before.batch_size),
        }
        if spec.secret not in (None, before.secret):
            changes.update(
                secret=spec.secret, previous_secret=before.secret, previous_until=now + ROTATION
            )
        return before.model_copy(update=changes)

    def signing_secrets(self, now: datetime) -> list[str]:
        if self.previous_secret and self.previous_until and now < self.previous_until:
            return [self.secret, self.previous_secret]
        return [self.secret]

    @property
    def shown_url(self) -> str:
        return re.sub(r"^(\w+://[^/:@]*):[^/@]*@", rf"\1:{_HIDDEN}@", self.url)

    @property
    def shown_origin(self) -> str:
        """Return only the origin, since any other part of the URL can hold a token."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{_HIDDEN}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    disabled_at: datetime | None = None
    last_delivered_at: datetime | None = None
    # No try has succeeded since this one failed.
    failing_since: datetime | None = None
    last_error: str | None = None
    # The tries in a row that found no receiver there, or one too busy to look.
    unanswered: int = 0
    rest_until: datetime | None = None


class EndpointState(Record):
    key: str
    types: list[EventType] | None
    disabled_at: datetime | None = Field(description="When it answered 410. PUT enables it again.")
    last_delivered_at: datetime | None
    failing_since: datetime | None
    last_error: str | None
    pending: int
    oldest_pending_seconds: float | None
    failed: int


class EndpointView(EndpointState):
    url: str = Field(
        description="Without its password. The support key is shown only its scheme, host and port."
    )
    batch_size: int | None = None


class EndpointWithSecret(EndpointView):
    secret: str | None = Field(description="Only in the answer to the PUT that made it.")
