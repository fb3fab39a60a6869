"""The products that a channel sells for us, and which of them an order's line is."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator

from domain.errors import InvalidInput
from domain.orders import Line
from domain.values import Name, OptionalName, Submitted

MAX_PORTFOLIO_ITEMS = 250_000


class Listing(Submitted):
    sku: OptionalName = None
    listing_id: OptionalName = None

    @model_validator(mode="after")
    def _can_be_matched(self) -> Self:
        if not (self.sku or self.listing_id):
            raise ValueError("give a sku, a listing_id or both")
        return self


class PortfolioItem(Listing):
    product: Name


class SharedItem(Submitted):
    product: Name
    sku: Name
    listing_id: None = Field(None, description="A listing is one shop's, so none is shared.")

    def as_item(self) -> PortfolioItem:
        return PortfolioItem.model_construct(product=self.product, sku=self.sku)


class AmbiguousItem(InvalidInput):
    def __init__(self, item: PortfolioItem, other_product: str) -> None:
        same = " and ".join(name for name in ("sku", "listing_id") if getattr(item, name))
        super().__init__(
            f"products {other_product!r} and {item.product!r} have the same {same}, "
            "so an order could not tell them apart"
        )
        self.item = item


def distinct(items: Iterable[PortfolioItem]) -> list[PortfolioItem]:
    kept: dict[tuple[str | None, str | None], PortfolioItem] = {}
    for item in items:
        first = kept.setdefault((item.sku, item.listing_id), item)
        if first.product != item.product:
            raise AmbiguousItem(item, first.product)
    return list(kept.values())


class Portfolio:
    def __init__(
        self, items: Iterable[PortfolioItem] = (), shared: Iterable[PortfolioItem] = ()
    ) -> None:
        self._shared = {item.sku: item.product for item in shared}
        self._by_sku: dict[str | None, list[PortfolioItem]] = defaultdict(list)
        self._by_listing: dict[str | None, list[PortfolioItem]] = defaultdict(list)
        for item in items:
            if item.sku:
                self._by_sku[item.sku].append(item)
            if item.listing_id:
                self._by_listing[item.listing_id].append(item)

    def product_for(self, line: Line) -> str | None:
        """Where two products fit, neither does: no wrong parcels."""
        fitting = self.fitting(line)
        return fitting.pop() if len(fitting) == 1 else None

    def fitting(self, line: Line) -> set[str]:
        """By SKU, then by listing id, and failing both by the shared portfolio's SKUs."""
        sku = line.sku and line.sku.strip()
        if same_sku := self._by_sku.get(sku):
            listed = _products(item for item in same_sku if item.listing_id == line.listing_id)
            return listed or _products(same_sku)
        if same_listing := self._of_listing(line):
            return same_listing
        return {self._shared[sku]} if sku in self._shared else set()

    def skus_named(self, listing_id: str) -> set[str | None]:
        """Those of the items that name this listing. None stands for the whole of it."""
        return {item.sku for item in self._by_listing.get(listing_id, ())}

    def _of_listing(self, line: Line) -> set[str]:
        items = self._by_listing.get(line.listing_id, [])
        whole_listing = _products(item for item in items if not item.sku)
        if line.variation_gone or (line.variation_id and (line.sku or not line.sole_variation)):
            # An item with a SKU is another variation of this listing.
            return whole_listing
        return whole_listing or _products(items)


def _products(items: Iterable[PortfolioItem]) -> set[str]:
    return {item.product for item in items}
