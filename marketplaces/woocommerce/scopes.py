"""List what each permission needs of a WooCommerce key, and find out what a shop lacks."""

from collections.abc import Collection

from domain.connections.access import AccessProblem, Need, Permission
from domain.connections.tokens import Access
from domain.errors import AccessDenied
from marketplaces.woocommerce.inventory import counts_stock
from marketplaces.woocommerce.rest import Rest

# Even a read-only link asks for this, since a key that cannot write cannot make webhooks.
SCOPE = "read_write"
NEEDS = (
    Need(None, SCOPE, "Reading orders and products, and making webhooks"),
    Need(Permission.SHIP, SCOPE, "An order's tracking, notes and status", is_probed=False),
    Need(Permission.INVENTORY, SCOPE, "The shop's stock setting, and `products/batch`"),
)
_COUNTS_NO_STOCK = (
    "The shop counts no stock. The seller must tick Enable stock management, under WooCommerce, "
    "Settings, Products, Inventory."
)


async def probe(rest: Rest, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
    await rest.page(access, "orders", 1, per_page=1)
    if Permission.INVENTORY not in wanted:
        return []
    try:
        await rest.page(access, "products", 1, per_page=1)
        if await counts_stock(rest, access):
            return []
        message = _COUNTS_NO_STOCK
    except AccessDenied as error:
        message = f"{error} Have an administrator or a shop manager make the key."
    return [AccessProblem(permission=Permission.INVENTORY, message=message, fixed_by="seller")]
