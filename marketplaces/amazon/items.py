"""Convert Amazon's items to offers. Any field may be absent."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError

from domain.errors import PlatformUnavailable
from domain.monitors import Offer
from domain.values import Money
from marketplaces.fields import Incidental, at
from marketplaces.offers import Link, Title

RESOURCES = [
    "itemInfo.title",
    *(f"offersV2.listings.{part}" for part in ("availability", "price", "condition")),
]

# Without underscores, since Amazon spells some of them both ways.
_BUYABLE = ("INSTOCK", "INSTOCKSCARCE", "PREORDER", "LEADTIME", "AVAILABLEDATE")
_SOLD_OUT = ("OUTOFSTOCK", "UNAVAILABLE")
_SECOND_HAND = ("used", "refurbished", "collectible")


class _Listing(BaseModel):
    availability: Incidental[str] = at("availability.type", default=None)
    price: Incidental[Money] = at("price.money.amount", default=None)
    condition: Incidental[str] = at("condition.value", default=None)

    @property
    def stock(self) -> str:
        return (self.availability or "").replace("_", "").upper()

    @property
    def is_new(self) -> bool:
        """Treat an unknown condition as new, since only new items are requested."""
        return (self.condition or "").lower() not in _SECOND_HAND


class _Item(BaseModel):
    asin: str
    title: Incidental[Title] = at("itemInfo.title.displayValue", default=None)
    url: Link = at("detailPageURL", default=None)
    listings: list[_Listing] | None = at("offersV2.listings", default=None)


class _Result(BaseModel):
    items: list[Any] | None = at("itemsResult.items", default=None)
    errors: list[Any] | None = None


def read_offers(body: dict[str, Any]) -> dict[str, Offer]:
    """Return the offers by ASIN. Errors name no ASIN, so a failed item is just absent."""
    try:
        result = _Result.model_validate(body)
    except ValidationError:
        result = _Result()
    if result.items is None and not result.errors:
        raise PlatformUnavailable("Amazon answered 200, but not with a list of items.")
    offers = {}
    for payload in result.items or ():
        with suppress(ValidationError):
            item = _Item.model_validate(payload)
            if offer := _offer(item):
                offers[item.asin] = offer
    return offers


def _offer(item: _Item) -> Offer | None:
    new = [listing for listing in item.listings or () if listing.is_new]
    buyable = [listing for listing in new if listing.stock in _BUYABLE]
    if not buyable and any(listing.stock not in _SOLD_OUT for listing in new):
        # An unknown availability proves neither that it is in stock nor that it is sold out.
        return None
    prices: list[Decimal] = [listing.price for listing in buyable if listing.price]
    title = item.title or item.asin
    return Offer(title=title, url=item.url, price=min(prices, default=None), buyable=bool(buyable))
