"""List the Shopify webhook topics that Sooner reads."""

from domain.connections.channels import Catalogue
from domain.sales.privacy import Demand

LISTINGS = ("product_listings/add", "product_listings/update", "product_listings/remove")
PRODUCTS = ("products/create", "products/update", "products/delete")
INVENTORY = ("inventory_levels/update", "inventory_levels/disconnect")
ORDERS = ("orders/create", "orders/updated", "orders/paid", "orders/cancelled", "orders/delete")
# Placing or releasing a hold may not count as a change to the order.
HOLDS = (
    "fulfillment_orders/placed_on_hold",
    "fulfillment_orders/hold_released",
    "fulfillment_orders/scheduled_fulfillment_order_ready",
)
# These are for a fulfillment service. A poll of its requests finds what they miss.
REQUESTS = (
    "fulfillment_orders/fulfillment_request_submitted",
    "fulfillment_orders/cancellation_request_submitted",
    "fulfillment_orders/cancelled",
    "fulfillment_orders/moved",
)
UNINSTALLED = "app/uninstalled"
# These are set in the app's configuration, and cannot be subscribed to.
PRIVACY = {
    "customers/data_request": Demand.EXPORT_BUYER,
    "customers/redact": Demand.ERASE_BUYER,
    "shop/redact": Demand.ERASE_SHOP,
}

SUBSCRIBABLE = (*LISTINGS, *PRODUCTS, *INVENTORY, *ORDERS, *HOLDS, *REQUESTS, UNINSTALLED)
# All other topics are about the shop itself, whichever of its apps they were sent to.
ABOUT_ONE_APP = (*LISTINGS, UNINSTALLED, "shop/redact")

OF_USE_TO = {
    Catalogue.LISTINGS: (*LISTINGS, *INVENTORY, *ORDERS, *HOLDS, UNINSTALLED),
    Catalogue.PRODUCTS: (*PRODUCTS, *INVENTORY, *ORDERS, *HOLDS, UNINSTALLED),
    Catalogue.NONE: (*ORDERS, *HOLDS, UNINSTALLED),
}


def in_graphql(topic: str) -> str:
    return topic.upper().replace("/", "_")
