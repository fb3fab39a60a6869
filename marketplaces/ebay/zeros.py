"""Decide whether a sold-out listing can be set to 0, or only to 1.

With out-of-stock control, any listing takes a 0. Without it, only a variation does that has had a
sale, while another keeps stock. eBay refuses most other zeros, but it obeys one for a variation
that has never sold by deleting the variation.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from domain.connections.tokens import Access
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from marketplaces.ebay import trading
from marketplaces.ebay.trading import Trading, number

# A key of `ref`: the variation had had a sale, and the seller had out-of-stock control.
HAS_SOLD = "has_sold"


@dataclass(slots=True, eq=False)
class Stock:
    """This is the stock of one variation, or of a listing that has none."""

    available: int | None
    sold: int

    @classmethod
    def of(cls, variation: Element) -> "Stock":
        ever = number(variation, "Quantity")
        sold = number(variation, "SellingStatus/QuantitySold") or 0
        return cls(ever and max(0, ever - sold), sold)

    def takes_zero_among(self, variations: Iterable["Stock"]) -> bool:
        """Return whether it takes a 0 without out-of-stock control."""
        return bool(self.sold) and any(it.available for it in variations if it is not self)


def is_safe(found: ShopListing) -> bool:
    """Return whether a 0 should work, and can do no harm if the control has been switched off."""
    return found.takes_zero and (found.variation_id is None or HAS_SOLD in found.ref)


async def settle(
    api: Trading, access: Access, listings: list[ShopListing]
) -> tuple[NewLevels, dict[str, Result]]:
    """Ask eBay how low they can go. Return what to write, and results for those that need none."""
    if not listings or await api.has_out_of_stock_control(access):
        return [(found, 0) for found in listings], {}
    writes, results = [], {}
    by_listing: dict[str, dict[str | None, Stock] | Result] = {}
    for found in listings:
        if found.listing_id not in by_listing:
            by_listing[found.listing_id] = await _stocks(api, access, found.listing_id)
        if isinstance(stocks := by_listing[found.listing_id], Result):
            results[found.id] = stocks
        elif (stock := stocks.get(found.variation_id)) is None:
            results[found.id] = Result(refusal=InventoryReason.REPLACED)
        elif stock.available == 0:
            results[found.id] = Result(0)
        elif (least := int(not stock.takes_zero_among(stocks.values()))) == stock.available:
            results[found.id] = Result(least)
        else:
            # The next variation in this call must not count on this one's stock.
            stock.available = least
            writes.append((found, least))
    return writes, results


async def _stocks(
    api: Trading, access: Access, listing_id: str
) -> dict[str | None, Stock] | Result:
    """Return the stock of a listing's variations by SKU, or a result if it cannot be read."""
    reply = await api.call(access, "GetItem", ItemID=listing_id)
    if (item := reply.find("Item")) is None:
        if all(error.is_passing for error in trading.errors(reply)):
            raise trading.failure(reply)
        return Result(refusal=InventoryReason.REPLACED)
    variations = item.findall("Variations/Variation")
    return {each.findtext("SKU"): Stock.of(each) for each in variations} or {None: Stock.of(item)}
