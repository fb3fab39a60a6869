"""List the scopes that each permission needs at Shopify, and choose those that a link asks for."""

from collections.abc import Collection, Iterable

from domain.connections.access import Need, Permission, scopes_for
from domain.connections.channels import Catalogue
from domain.connections.consents import GrantRequest

ORDERS = Need(None, "read_orders", "`orders`, `order`, and the topics `orders/*`")
_STOCK_ITEMS = Need(None, "read_inventory", "`inventoryItem`. Only for a catalogue")
_LISTINGS = Need(None, "read_product_listings", "`product_listings/*`. Only for that catalogue")
NEEDS = (
    ORDERS,
    Need(None, "read_products", "A line's `product` and `variant`, and `products`"),
    Need(
        None,
        "read_merchant_managed_fulfillment_orders",
        "`fulfillmentOrders`, which show holds, pickups and who ships",
    ),
    _STOCK_ITEMS,
    _LISTINGS,
    Need(
        Permission.SHIP,
        "write_merchant_managed_fulfillment_orders",
        "`fulfillmentCreate`, `fulfillmentTrackingInfoUpdate`, `fulfillmentOrderHold`",
    ),
    Need(Permission.INVENTORY, "write_inventory", "`inventorySetQuantities`"),
    Need(Permission.INVENTORY, "read_products", "`productVariants`"),
    Need(Permission.INVENTORY, "read_locations", "`locations`"),
)
SERVING = (
    Need(None, "write_fulfillments", "`fulfillmentServiceCreate`"),
    Need(None, "write_assigned_fulfillment_orders", "Listing, answering and shipping its requests"),
    Need(None, "read_locations", "Telling its location from the others"),
)
SUBMITTING = Need(None, "write_third_party_fulfillment_orders", "Only for `request_fulfillment`")
_NOT_FOR = {Catalogue.NONE: (_STOCK_ITEMS, _LISTINGS), Catalogue.PRODUCTS: (_LISTINGS,)}


def needed(catalogue: Catalogue, permissions: Collection[Permission | None]) -> list[str]:
    return scopes_for((n for n in NEEDS if n not in _NOT_FOR.get(catalogue, ())), permissions)


def for_service(*, serves: bool, submits: bool) -> list[str]:
    return scopes_for([*SERVING, *[SUBMITTING] * submits], [None]) if serves else []


def to_ask(asking: GrantRequest, configured: str) -> list[str]:
    own = needed(asking.catalogue or Catalogue.PRODUCTS, [None, *asking.permissions])
    own += for_service(serves=asking.serves, submits=asking.submits)
    return sorted({*own, *listed(configured)})


def listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def with_implied(granted: Iterable[str]) -> set[str]:
    """Add `read_x` for each `write_x`, since Shopify need not list both."""
    return {each for scope in granted for each in (scope, scope.replace("write_", "read_", 1))}
