"""Validate a shop's address, which a person types and Sooner sends the shop's keys to."""

import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urljoin

from pydantic import HttpUrl, ValidationError

from domain.connections.addresses import is_public
from domain.errors import InvalidInput

NOT_PUBLIC = "must be a public address (SOONER_SHOPS__PRIVATE_ADDRESSES)"
PLAIN_PERMALINKS = (
    "Its permalinks are probably Plain. In WordPress, choose any other kind under Settings, "
    "Permalinks."
)

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|\[::1\]")


def normal_address(shop: str | None, *, public_only: bool) -> str:
    """Return one spelling for each shop, since its orders are identified by it."""
    try:
        url = HttpUrl(shop if shop and "://" in shop else f"https://{shop or ''}")
    except ValidationError:
        raise InvalidInput(
            "must be its address, such as https://example.com", field="shop"
        ) from None
    if url.username or url.password or url.query or url.fragment:
        raise InvalidInput("must have no user name, query or fragment", field="shop")
    # The keys are sent in the clear, so the connection must be encrypted.
    if not is_confidential(url):
        raise InvalidInput("must be an https:// address", field="shop")
    if public_only and _is_plainly_private(url):
        raise InvalidInput(NOT_PUBLIC, field="shop")
    return re.sub(r"(/+wp-(json|admin|login\.php)(/.*)?|[/?#]+)$", "", str(url))


def is_confidential(url: HttpUrl) -> bool:
    return url.scheme == "https" or bool(_LOOPBACK.fullmatch(url.host or ""))


def why_redirected(url: str, location: str) -> str:
    """Explain a redirect from one of a shop's routes."""
    try:
        there = HttpUrl(urljoin(url, location))
    except ValueError:
        return PLAIN_PERMALINKS
    if (there.host, there.port) == (HttpUrl(url).host, HttpUrl(url).port):
        return PLAIN_PERMALINKS
    return f"It has moved to {there.host}. Use the address that it ends at."


def host_of(url: HttpUrl) -> str:
    return (url.host or "").strip("[]")


def _is_plainly_private(url: HttpUrl) -> bool:
    """Check a literal address or localhost. Other names are resolved and checked on each call."""
    with suppress(ValueError):
        return not is_public(ip_address(host_of(url)))
    return url.host == "localhost"
