"""Choose the scopes that a consent link asks for, and map granted ones to permissions."""

from collections.abc import Iterable

from domain.connections.channels import Catalogue, Permission
from domain.connections.consents import GrantRequest

REQUIRED = "read_orders"

# The last two show which product a line is, and whether it is on hold.
_ALWAYS = (REQUIRED, "read_products", "read_merchant_managed_fulfillment_orders")
_TO_FOLLOW = {
    Catalogue.NONE: (),
    Catalogue.PRODUCTS: ("read_inventory",),
    Catalogue.LISTINGS: ("read_inventory", "read_product_listings"),
}
_NEEDED_FOR = {
    Permission.SHIP: {"write_merchant_managed_fulfillment_orders"},
    Permission.INVENTORY: {"write_inventory", "read_products", "read_locations"},
}


def to_ask(asking: GrantRequest, configured: str) -> list[str]:
    writing = (scope for permission in asking.permissions for scope in _NEEDED_FOR[permission])
    following = _TO_FOLLOW[asking.catalogue or Catalogue.PRODUCTS]
    return sorted({*_ALWAYS, *following, *writing, *listed(configured)})


def listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def with_implied(granted: Iterable[str]) -> set[str]:
    """Add `read_x` for each `write_x`, since Shopify need not list both."""
    return {each for scope in granted for each in (scope, scope.replace("write_", "read_", 1))}


def permissions_in(granted: set[str]) -> tuple[Permission, ...]:
    return tuple(sorted(p for p, needed in _NEEDED_FOR.items() if needed <= granted))
