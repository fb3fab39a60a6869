"""List the scopes that each permission needs at TikTok, and find out which a grant lacks."""

from collections.abc import Collection

from domain.connections.access import AccessProblem, Need, Permission
from domain.connections.tokens import Access
from domain.errors import AccessDenied
from marketplaces.tiktok.api import Api

SHOPS = Need(None, "seller.authorization.info", "Get Authorized Shops, and the calls for webhooks")
_ORDERS = Need(None, "seller.order.info", "Get Order List, Get Order Detail")
_PACKAGES = Need(
    Permission.SHIP,
    "seller.fulfillment.basic",
    "Mark Package As Shipped, Get Package Detail, Ship Package, Update Package Shipping Info",
)
_LOGISTICS = Need(
    Permission.SHIP,
    "seller.logistics",
    "Get Shipping Providers, Get Warehouse List, Update Shipping Info",
)
_PRODUCTS = Need(Permission.INVENTORY, "seller.product.basic", "Search Products, Inventory Search")
_STOCK = Need(Permission.INVENTORY, "seller.product.write", "Update Inventory", is_probed=False)
NEEDS = (SHOPS, _ORDERS, _PACKAGES, _LOGISTICS, _PRODUCTS, _STOCK)

_ONE = {"page_size": "1"}
_READS: dict[Need, tuple[str, str, dict[str, str], object]] = {
    _ORDERS: ("POST", "/order/202309/orders/search", _ONE, {}),
    _PACKAGES: ("POST", "/fulfillment/202309/packages/search", _ONE, {}),
    _LOGISTICS: ("GET", "/logistics/202309/warehouses", {}, None),
    _PRODUCTS: ("POST", "/product/202502/products/search", _ONE, {}),
}


def lacking(*needs: Need) -> str:
    return (
        f"The TikTok app lacks {' and '.join(need.scope for need in needs)}. Switch that on in "
        "Partner Center, under Manage API, and then send the seller a new link."
    )


async def probe(api: Api, access: Access, wanted: Collection[Permission]) -> list[AccessProblem]:
    try:
        await api.shop(access)
    except AccessDenied:
        return [AccessProblem(permission=None, message=lacking(SHOPS), fixed_by="you")]
    problems, granted = [], access.channel.permissions
    for permission in (None, *sorted(wanted)):
        needs = [need for need in NEEDS if need.permission is permission]
        missing = [n for n in needs if n in _READS and not await _may_read(api, access, n)]
        if permission and granted is not None and permission not in granted:
            # If every read works, then what the grant lacks is the scope that no read takes.
            missing = missing or [need for need in needs if not need.is_probed]
        if missing:
            untried = [need.scope for need in needs if not need.is_probed and need not in missing]
            message = lacking(*missing) + "".join(f" See that it has {s} too." for s in untried)
            problems.append(AccessProblem(permission=permission, message=message, fixed_by="you"))
    return problems


async def _may_read(api: Api, access: Access, need: Need) -> bool:
    try:
        await api.ask(access, *_READS[need])
    except AccessDenied:
        return False
    return True
