"""Decide which addresses Sooner may call when a seller supplies them."""

from enum import StrEnum
from ipaddress import IPv4Address, IPv6Address, IPv6Network

from pydantic import Field, HttpUrl

from domain.values import Section

_NAT64 = IPv6Network("64:ff9b::/96")


class PrivateAddresses(StrEnum):
    OPERATOR = "operator"
    ALLOW = "allow"
    REFUSE = "refuse"

    def refused(self, *, from_seller: bool) -> bool:
        return from_seller if self is PrivateAddresses.OPERATOR else self is PrivateAddresses.REFUSE


class ShopSettings(Section):
    private_addresses: PrivateAddresses = Field(
        PrivateAddresses.OPERATOR,
        description="Who may give a shop a private address. `operator` refuses it in a link.",
    )


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        # These are other spellings of an IPv4 address, and lead there.
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if within := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(within)
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def below(base: HttpUrl | str, path: str) -> str:
    return str(base).rstrip("/") + path
