"""A notice is what a webhook means, once its platform's client has parsed it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from domain.connections.accounts import AccountNotice
from domain.connections.channels import Catalogue
from domain.orders import Sighting
from domain.sales.privacy import PrivacyRequest
from domain.shops.products import ProductNews


class Kind(StrEnum):
    ORDER = "order"
    PRODUCT = "product"
    STOCK_ITEM = "stock_item"
    # Some of an order's lines, which the platform knows by an id of their own.
    ORDER_PART = "order_part"

    @property
    def in_catalogue(self) -> bool:
        return self in (Kind.PRODUCT, Kind.STOCK_ITEM)

    def named(self, platform_id: str) -> str:
        """Return the name that the inbox and erasures use for one resource of a shop."""
        return f"{self}:{platform_id}"


@dataclass(frozen=True, slots=True, order=True)
class Refetch:
    """Something changed, and the platform must be asked what it now is."""

    kind: Kind
    platform_id: str


@dataclass(frozen=True, slots=True)
class CatalogueNews:
    catalogue: Catalogue
    news: ProductNews


@dataclass(frozen=True, slots=True)
class LevelChange:
    """An item's stock has changed at one location, perhaps by Sooner's own write."""

    stock_item_id: str
    # This matches `ShopListing.level_id`.
    level_id: str
    available: int


@dataclass(frozen=True, slots=True)
class Uninstall:
    pass


@dataclass(frozen=True, slots=True)
class AccessEnding:
    at: datetime


ShopNotice = CatalogueNews | Sighting | Refetch | LevelChange
Notice = ShopNotice | Uninstall | AccessEnding | PrivacyRequest | AccountNotice
