"""Model a simulated eBay seller's active listings."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from simulator.stock_writes import StockWrite

new_id = map(str, itertools.count(120_000_000_001)).__next__

MOST_REVISIONS = 250


@dataclass
class Variation:
    """A listing without variations is modelled as having a single one."""

    sku: str | None
    available: int = 10
    choice: str | None = None
    sold: int = 0
    offer_id: str = field(default_factory=new_id)


@dataclass
class Listing:
    variations: list[Variation]
    title: str = "Enamel mug, blue"
    # Made through the Inventory API, and so not by hand.
    managed: bool = False
    is_auction: bool = False
    revisions: int = 0
    id: str = field(default_factory=new_id)

    @property
    def varies(self) -> bool:
        return self.variations[0].choice is not None


@dataclass
class Store:
    listings: dict[str, Listing] = field(default_factory=dict)
    out_of_stock_control: bool = True
    # The quantity of each inventory item that has been given one. It caps the SKU's offers.
    item_quantities: dict[str | None, int] = field(default_factory=dict)
    # How many units the seller may have on sale in one listing.
    selling_limit: int | None = None
    writes: list[StockWrite] = field(default_factory=list)

    def add(self, listing: Listing) -> Listing:
        self.listings[listing.id] = listing
        return listing

    def each(self) -> Iterator[tuple[Listing, Variation]]:
        return ((its, one) for its in self.listings.values() for one in its.variations)

    def shown(self, listing: Listing, variation: Variation) -> int:
        cap = self.item_quantities.get(variation.sku) if listing.managed else None
        return variation.available if cap is None else min(cap, variation.available)

    def refuses_zero(self, listing: Listing, variation: Variation) -> bool:
        others = (each for each in listing.variations if each is not variation)
        return not (self.out_of_stock_control or any(each.available for each in others))

    def take(self, listing_id: str, sku: str | None, units: int) -> None:
        if listing := self.listings.get(listing_id):
            for variation in listing.variations:
                if variation.sku == sku or not listing.varies:
                    variation.available = max(0, variation.available - units)
                    variation.sold += units
                    if listing.managed and (had := self.item_quantities.get(variation.sku)):
                        self.item_quantities[variation.sku] = max(0, had - units)
            self.end_if_empty(listing)

    def revise(self, listing: Listing, variation: Variation, quantity: int) -> bool:
        """Set a quantity, or return False if the listing has been revised too often today."""
        listing.revisions += 1
        if allowed := listing.revisions <= MOST_REVISIONS:
            variation.available = quantity
            if not (quantity or variation.sold or self.out_of_stock_control):
                listing.variations.remove(variation)
            self.end_if_empty(listing)
        return allowed

    def end_if_empty(self, listing: Listing) -> None:
        if not (self.out_of_stock_control or any(each.available for each in listing.variations)):
            del self.listings[listing.id]
