"""Make HTTP requests to platforms, bounded in time and size."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import HttpUrl

from domain.connections.addresses import below
from domain.errors import PlatformUnavailable, TimedOut
from domain.retries import asked_wait, http_date
from domain.values import values_in
from marketplaces import reading
from marketplaces.reading import ReplyLimit
from network import progress
from network.clients import Clients

_USUAL = ReplyLimit()


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: httpx.Headers = field(repr=False)
    # None unless the body was JSON.
    document: Any = field(repr=False)
    asked_at: datetime
    # `asked_at` by the platform's own clock, if it sent a Date header.
    as_of: datetime
    # Kept only if the body was not JSON.
    content: bytes = field(default=b"", repr=False)

    @property
    def body(self) -> dict[str, Any]:
        """Return the JSON object, or an empty dict if the body was anything else."""
        return self.document if isinstance(self.document, dict) else {}

    @property
    def retry_after_seconds(self) -> float:
        return asked_wait(self.headers.get("retry-after", ""), self.asked_at)


class TooManyValues(ValueError):
    pass


def parse_json(text: bytes | str) -> Any:
    """Parse JSON, keeping fractions as text so that no amount ever passes through a float."""
    if len(text) > _USUAL.values and values_in(text) > _USUAL.values:
        raise TooManyValues(f"The body has over {_USUAL.values:,} values.")
    try:
        return json.loads(text, parse_float=str, parse_constant=str)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def webhook_url(public_url: HttpUrl | str, platform: str, name: str | None = None) -> str:
    return below(public_url, f"/webhooks/{platform}" + (f"/{quote(name, safe='')}" if name else ""))


class Connections:
    def __init__(self) -> None:
        headers = {"Accept": "application/json", "Accept-Encoding": "gzip"}
        self._clients = Clients(headers, requests_each=8)
        self._public_clients = Clients(headers, requests_each=8, public_only=True)
        self._heavy = reading.HeavyReplies()

    async def exchange(
        self,
        platform: str,
        timeout: float,
        method: str,
        url: str,
        *,
        public_only: bool = False,
        limit: ReplyLimit = _USUAL,
        **options: Any,
    ) -> Reply:
        clients = self._public_clients if public_only else self._clients
        asked_at = datetime.now(UTC)
        progress.next_within(timeout)
        try:
            async with (
                asyncio.timeout(timeout),
                clients.stream(method, url, **options) as response,
            ):
                content, values = await reading.read(response, limit, platform)
        except TimeoutError:
            raise TimedOut(f"{platform} did not answer within {timeout:g} s.") from None
        except httpx.HTTPError as error:
            # httpx's own message can quote a header, and so a token.
            reason = type(error).__name__
            raise PlatformUnavailable(f"{platform} could not be reached ({reason}).") from None
        as_of = _clock_when_asked(response.headers, asked_at)
        await self._heavy.wait(values)
        try:
            document, unread = parse_json(content), b""
        except ValueError:
            document, unread = None, content
        return Reply(response.status_code, response.headers, document, asked_at, as_of, unread)

    async def aclose(self) -> None:
        await self._clients.aclose()
        await self._public_clients.aclose()


def _clock_when_asked(headers: httpx.Headers, asked_at: datetime) -> datetime:
    """Return `asked_at` by the platform's clock. Date can be well after the data was read."""
    if (sent := http_date(headers.get("date", ""))) is None:
        return asked_at
    return sent - timedelta(seconds=int((datetime.now(UTC) - asked_at).total_seconds()))
