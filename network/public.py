"""Connect only to public addresses, whatever a name resolves to and whenever."""

import asyncio
import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address

import httpcore
import httpx

from domain.connections.addresses import is_public
from domain.errors import PrivateAddress

# For an address that has others after it, such as an IPv6 one to which there is no route.
_NEXT_ADDRESS_AFTER_SECONDS = 3


async def public_addresses(host: str) -> list[str]:
    """Resolve the host. Raise PrivateAddress if any address is not public, or OSError if none."""
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not all(is_public(ip_address(address)) for address in addresses):
        raise PrivateAddress(
            "The shop's address is not a public one, so it was not called "
            "(SOONER_SHOPS__PRIVATE_ADDRESSES)."
        )
    return addresses


class PublicTransport(httpx.AsyncHTTPTransport):
    """This transport uses no proxy, since a proxy would resolve the name itself."""

    def __init__(self, tls: ssl.SSLContext, limits: httpx.Limits) -> None:
        # httpx has no argument for the backend.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=tls,
            max_connections=limits.max_connections,
            max_keepalive_connections=limits.max_keepalive_connections,
            keepalive_expiry=limits.keepalive_expiry,
            network_backend=_PublicBackend(),
        )


class _PublicBackend(httpcore.AnyIOBackend):
    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        """Connect to the very address that was checked: a second lookup might give another."""
        try:
            *earlier, last = await public_addresses(host)
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(str(error)) from None
        connect, options = super().connect_tcp, (local_address, socket_options)
        for address in earlier:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await connect(address, port, _NEXT_ADDRESS_AFTER_SECONDS, *options)
        return await connect(last, port, timeout, *options)
