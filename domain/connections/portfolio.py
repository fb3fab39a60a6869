"""A portfolio lists the user's products that a channel sells, and matches order lines to them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Protocol, Self

from pydantic import AfterValidator, Field, model_validator

from domain.errors import InvalidInput
from domain.values import Name, OptionalName, Submitted

MAX_PORTFOLIO_ITEMS = 250_000


class Part(Submitted):
    product: Name
    quantity: int = Field(strict=True, ge=1, le=10_000)


def _each_once(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    if len({part.product for part in parts}) < len(parts):
        raise ValueError("a product is named twice")
    return tuple(sorted(parts, key=lambda part: part.product))


Contents = Annotated[
    Annotated[tuple[Part, ...], Field(max_length=100), AfterValidator(_each_once)] | None,
    Field(description="What one unit of a pack or a kit holds. If left out, it stays as it is."),
]


def parts_in(stored: list[dict[str, object]] | None) -> tuple[Part, ...]:
    return tuple(map(Part.model_validate, stored or ()))


class ListedAs(Submitted):
    sku: OptionalName = None
    listing_id: OptionalName = None
    contains: Contents = None

    @model_validator(mode="after")
    def _can_be_matched(self) -> Self:
        if not (self.sku or self.listing_id):
            raise ValueError("give a sku, a listing_id or both")
        return self


class PortfolioItem(ListedAs):
    product: Name


class SharedItem(Submitted):
    product: Name
    sku: Name
    listing_id: None = Field(None, description="A listing is one shop's, so none is shared.")
    contains: Contents = None

    def as_item(self) -> PortfolioItem:
        return PortfolioItem.model_construct(
            product=self.product, sku=self.sku, contains=self.contains
        )


class BadItem(InvalidInput):
    def __init__(self, item: PortfolioItem, problem: str) -> None:
        super().__init__(problem)
        self.item = item

    @classmethod
    def ambiguous(cls, item: PortfolioItem, other_product: str) -> Self:
        same = " and ".join(name for name in ("sku", "listing_id") if getattr(item, name))
        return cls(
            item,
            f"products {other_product!r} and {item.product!r} have the same {same}, "
            "so an order could not tell them apart",
        )


def distinct(items: Iterable[PortfolioItem]) -> list[PortfolioItem]:
    kept: dict[tuple[str | None, str | None], PortfolioItem] = {}
    contents: dict[str, tuple[Part, ...]] = {}
    for item in items:
        first = kept.setdefault((item.sku, item.listing_id), item)
        if first.product != item.product:
            raise BadItem.ambiguous(item, first.product)
        if contents.setdefault(item.product, item.contains or ()) != (item.contains or ()):
            raise BadItem(
                item,
                f"product {item.product!r} has two items that differ in `contains`. "
                "Give each pack or kit a product name of its own",
            )
    return list(kept.values())


def with_item(stored: Iterable[PortfolioItem], new: PortfolioItem) -> list[PortfolioItem]:
    """Return a product's items with one more. Whatever it says of the contents holds for all."""
    return [*(item.model_copy(update={"contains": new.contains}) for item in stored), new]


def contents_after(
    items: Iterable[PortfolioItem], kits: Mapping[str, tuple[Part, ...]]
) -> dict[str, tuple[Part, ...]]:
    """Return each kit's parts. A load that says nothing of them must not undo the stored ones."""
    return {**kits, **{item.product: item.contains for item in items if item.contains is not None}}


class Goods(Protocol):
    """Goods are an order's line or a shop's listing. Both are matched by the same rule."""

    @property
    def sku(self) -> str | None: ...

    @property
    def listing_id(self) -> str | None: ...

    @property
    def variation_id(self) -> str | None: ...

    @property
    def sole_variation(self) -> bool: ...

    @property
    def variation_gone(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class Match:
    # Where two products fit, neither is chosen, so that no wrong parcel is sent.
    products: tuple[str, ...] = ()
    contains: tuple[Part, ...] = ()

    @property
    def product(self) -> str | None:
        return self.products[0] if len(self.products) == 1 else None


_NO_MATCH = Match()


class Portfolio:
    def __init__(
        self, items: Iterable[PortfolioItem] = (), shared: Iterable[PortfolioItem] = ()
    ) -> None:
        self._shared = {item.sku: item for item in shared}
        self._by_sku: dict[str | None, list[PortfolioItem]] = defaultdict(list)
        self._by_listing: dict[str | None, list[PortfolioItem]] = defaultdict(list)
        for item in items:
            if item.sku:
                self._by_sku[item.sku].append(item)
            if item.listing_id:
                self._by_listing[item.listing_id].append(item)

    def match(self, goods: Goods) -> Match:
        """Match by SKU, then by listing id, and failing both by the shared portfolio's SKUs.

        The SKU comes first, since variations share a listing id and a relisted item gets a new one.
        A reseller's own goods match too if they happen to have a shared SKU, unless the channel
        lists it in `excluded_skus`.
        """
        sku = goods.sku and goods.sku.strip()
        if same_sku := self._by_sku.get(sku):
            items = [item for item in same_sku if item.listing_id == goods.listing_id] or same_sku
        elif not (items := self._of_listing(goods)):
            if sku not in self._shared:
                return _NO_MATCH
            items = [self._shared[sku]]
        products = tuple(sorted({item.product for item in items}))
        return Match(products, (items[0].contains or ()) if len(products) == 1 else ())

    def _of_listing(self, goods: Goods) -> list[PortfolioItem]:
        items = self._by_listing.get(goods.listing_id, [])
        whole_listing = [item for item in items if not item.sku]
        if goods.variation_gone or (goods.variation_id and (goods.sku or not goods.sole_variation)):
            # An item with a SKU is another variation of this listing.
            return whole_listing
        return whole_listing or items
