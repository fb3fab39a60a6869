"""Group the units of a TikTok order, which are listed singly, into lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from pydantic import BaseModel, Field

from domain.orders import Line, LineOption
from domain.values import OptionalText, Text
from marketplaces.fields import MOST_UNITS, Incidental, OptionalAmount, sum_of
from marketplaces.tiktok.replies import Id

_SHIPPED = ("AWAITING_COLLECTION", "IN_TRANSIT", "DELIVERED", "COMPLETED")
_UNSHIPPED = (None, "UNPAID", "ON_HOLD", "AWAITING_SHIPMENT", "TO_SHIP")
_NO_CHOICE = (None, "Default")


class Component(BaseModel):
    product_id: OptionalText = None
    sku_id: Text
    seller_sku: OptionalText = None
    sku_count: int = Field(ge=1, le=MOST_UNITS)


class LineItem(BaseModel):
    id: Id
    product_id: OptionalText = None
    sku_id: Text
    seller_sku: OptionalText = None
    product_name: Incidental[OptionalText] = None
    sku_name: Incidental[OptionalText] = None
    original_price: Incidental[OptionalAmount] = None
    sale_price: Incidental[OptionalAmount] = None
    is_gift: Incidental[bool] = None
    display_status: OptionalText = None
    package_id: Incidental[Id] = None
    tracking_number: Incidental[OptionalText] = None
    shipping_provider_name: Incidental[OptionalText] = None
    combined_listing_skus: list[Component] | None = None

    @property
    def is_cancelled(self) -> bool:
        return self.display_status == "CANCELLED"

    @property
    def is_waiting(self) -> bool:
        """Go by the tracking number if the status is not a known one."""
        if self.is_cancelled or self.display_status in _SHIPPED:
            return False
        return self.display_status in _UNSHIPPED or not self.tracking_number


@dataclass(frozen=True, slots=True)
class Group:
    """A group has the units of one SKU. Cancelled ones stay, so its line id never changes."""

    units: list[LineItem]

    @property
    def line_id(self) -> str:
        return self.units[0].id

    def shares(self) -> dict[str, int]:
        """Return one unit's quantity by line id: 1 of its own line, and a bundle's parts."""
        shares = {self.line_id: 1}
        for part in self.units[0].combined_listing_skus or ():
            id_ = f"{self.line_id}-{part.sku_id}"
            shares[id_] = shares.get(id_, 0) + part.sku_count
        return shares


def grouped(units: Sequence[LineItem]) -> list[Group]:
    alike = defaultdict(list)
    for unit in sorted(units, key=lambda unit: int(unit.id)):
        alike[unit.sku_id, bool(unit.is_gift)].append(unit)
    return [Group(each) for each in alike.values()]


def read_lines(
    group: Group, *, waiting: int, held: int, refunded: int, is_free: bool
) -> Iterator[Line]:
    """Yield the group's line, and one for each part of a bundle. The counts are of units."""
    first, count = group.units[0], len(group.units)

    def counts(each: int) -> dict[str, int]:
        return {
            "quantity": each * count,
            "quantity_to_ship": each * waiting,
            "quantity_held": each * held,
            "quantity_refunded": each * refunded,
            "quantity_shipped": each * (count - waiting - held - refunded),
        }

    listed = sum_of(*(unit.original_price for unit in group.units))
    choice = None if first.sku_name in _NO_CHOICE else first.sku_name
    yield Line(
        line_id=group.line_id,
        listing_id=first.product_id,
        variation_id=first.sku_id,
        sole_variation=choice is None,
        sku=first.seller_sku,
        title=first.product_name or "",
        options=(LineOption(name="Variant", value=choice),) if choice else (),
        requires_shipping=True,
        unit_price=None if listed is None else round(listed / count, 4),
        paid=Decimal() if is_free else sum_of(*(unit.sale_price for unit in group.units)),
        **counts(1),
    )
    parts = {f"{group.line_id}-{part.sku_id}": part for part in first.combined_listing_skus or ()}
    for id_, part in parts.items():
        yield Line(
            line_id=id_,
            part_of=group.line_id,
            listing_id=part.product_id,
            variation_id=part.sku_id,
            sku=part.seller_sku,
            title=part.seller_sku or "",
            requires_shipping=True,
            unit_price=None,
            paid=Decimal(),
            **counts(group.shares()[id_]),
        )
