"""Provide HTTP clients that can make many requests at once."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from network.public import PublicTransport

# Reading the certificates takes longer than most calls.
tls = cache(httpx.create_ssl_context)
# The worker's slots bound the connections.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


class Clients:
    """This spreads requests over as many httpx clients as they need.

    One client would not do: httpx goes through all of a pool's connections for each request, which
    under load takes three times as long as the request itself.
    """

    def __init__(
        self, headers: Mapping[str, str], *, requests_each: int, public_only: bool = False
    ) -> None:
        self._public_only = public_only
        self._headers = {"User-Agent": "Sooner", **headers}
        self._requests_each = requests_each
        self._in_flight: dict[httpx.AsyncClient, int] = {}

    @asynccontextmanager
    async def stream(self, method: str, url: str, **options: Any) -> AsyncIterator[httpx.Response]:
        """Stream a request. Set one deadline around it: httpx's let a reply trickle in forever."""
        roomy = (client for client, busy in self._in_flight.items() if busy < self._requests_each)
        client = next(roomy, None) or self._new_client()
        self._in_flight[client] = self._in_flight.get(client, 0) + 1
        try:
            async with client.stream(method, url, **options) as response:
                yield response
        finally:
            self._in_flight[client] -= 1

    async def aclose(self) -> None:
        for client in self._in_flight:
            await client.aclose()

    def _new_client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            timeout=None,
            verify=tls(),
            follow_redirects=False,
            # A client serves many channels, so it keeps nothing that a reply sets.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            limits=_LIMITS,
            transport=PublicTransport(tls(), _LIMITS) if self._public_only else None,
            headers=self._headers,
        )
