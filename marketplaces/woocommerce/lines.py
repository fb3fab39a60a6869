"""Convert the line items of a WooCommerce order to `Line`s."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, TypeAdapter

from domain.orders import NOT_SHIPPED, Line, LineOption
from domain.values import OptionalText, Text
from marketplaces.fields import Amount, Incidental, Units, at, counted, spelled_out
from marketplaces.woocommerce.settings import CoreStatus
from marketplaces.woocommerce.shapes import (
    Entries,
    Id,
    Maybe,
    Meta,
    Title,
    Typed,
    WithMeta,
    as_list,
)

# How the common plugins tie a part to its bundle, where they do not give that line's id.
_BUNDLES_PRODUCT = ("_woosb_parent_id", "_wooco_parent_id")
_BUNDLES_CART_KEY = ("_bundled_by", "_composite_parent", "_mnm_container")
_OWN_CART_KEY = ("_bundle_cart_key", "_composite_cart_key", "_mnm_cart_key")
# These keys mark gift cards that are sent by email.
_GIFT_CARD_RECIPIENT = ("wc_gc_giftcard_to", "wc_gc_giftcard_to_multiple", "pw_gift_card_to")
_TEXT: TypeAdapter[str | None] = TypeAdapter(Incidental[Typed])


class LineItem(WithMeta):
    id: Id
    name: Incidental[Title] = None
    product_id: Maybe[Id] = None
    variation_id: Maybe[Id] = None
    sku: Maybe[OptionalText] = None
    quantity: Units
    # The line's total over its quantity.
    price: Incidental[Amount] = None
    # Before and after discounts, both without tax.
    subtotal: Incidental[Amount] = None
    total: Incidental[Amount] = None
    bundled_by: Incidental[Id] = None
    composite_parent: Incidental[Id] = None
    mnm_child_of: Incidental[Id] = None

    @property
    def paid(self) -> Decimal | None:
        if self.total is None and self.price is not None:
            return round(self.price * self.quantity, 2)
        return self.total


class _RefundedLine(WithMeta):
    # Negative, or 0 where only money went back.
    quantity: Amount
    total: Incidental[Amount] = None


class Refund(BaseModel):
    # An order has only each refund's total. The refunds route has the lines.
    line_items: Entries[_RefundedLine] | None = None
    amount: Incidental[Amount] = at("amount", "total", default=None)


class _Packed(BaseModel):
    item_id: Id
    qty: int


_PACKED = TypeAdapter(Incidental[Entries[_Packed]])


class Fulfillment(WithMeta):
    id: Id
    status: Incidental[Text] = None
    is_fulfilled: Incidental[bool] = None

    @property
    def has_left(self) -> bool:
        return bool(self.is_fulfilled) or self.status == "fulfilled"

    @property
    def lines(self) -> dict[str, int]:
        items = _PACKED.validate_python(self.meta("_items")) or ()
        return {str(item.item_id): item.qty for item in items}


@dataclass
class Returned:
    """This is the sum of one line's refunds."""

    units: Decimal = Decimal()
    money: Decimal = Decimal()
    # Some of the money was for no unit.
    is_vague: bool = False

    def left_of(self, item: LineItem) -> Decimal:
        is_whole = self.is_vague and item.paid is not None and self.money >= item.paid
        return Decimal() if is_whole else max(Decimal(), item.quantity - self.units)

    def is_uncertain(self, item: LineItem) -> bool:
        left = self.left_of(item)
        return bool(left) and (self.is_vague or (bool(self.units) and left % 1 != 0))


def returned_by_line(refunds: Sequence[Refund]) -> dict[str, Returned] | None:
    """Sum the refunds by line id, or return None if they came without their lines."""
    if any(refund.line_items is None for refund in refunds):
        return None
    returned: dict[str, Returned] = defaultdict(Returned)
    for line in (line for refund in refunds for line in refund.line_items or ()):
        its = returned[str(line.meta("_refunded_item_id"))]
        its.units += abs(line.quantity)
        its.money += abs(line.total or Decimal())
        its.is_vague |= bool(line.total) and not line.quantity
    return returned


def read_lines(
    items: Sequence[LineItem],
    status: CoreStatus,
    returned: dict[str, Returned] | None,
    fulfilled: Mapping[str, int] | None,
) -> tuple[Line, ...]:
    """Convert the items. `fulfilled` has the units in fulfillments, or is None if unknown."""
    lines = (
        _line(item, status, None if returned is None else returned[str(item.id)], bundle)
        for item, bundle in zip(items, _bundles(items), strict=True)
    )
    return tuple(_less_fulfilled(line, fulfilled) for line in lines)


def _less_fulfilled(line: Line, fulfilled: Mapping[str, int] | None) -> Line:
    if line.requires_shipping is False or line.quantity_shipped:
        return line
    if fulfilled is None:
        return line.model_copy(update={"quantity_shipped": None})
    if (gone := min(line.kept, fulfilled.get(line.line_id, 0))) <= 0:
        return line
    rest = {
        name: max(0, (getattr(line, name) or 0) - gone)
        for name in ("quantity_to_ship", "quantity_held")
    }
    return line.model_copy(update={"quantity_shipped": gone, **rest})


def id_or_none(id_: int | None) -> str | None:
    return str(id_) if id_ else None


def _line(item: LineItem, status: CoreStatus, back: Returned | None, bundle: int | None) -> Line:
    units = math.ceil(item.quantity)
    left = None if back is None else math.ceil(back.left_of(item))
    left = 0 if status is CoreStatus.REFUNDED else left
    # The shop's own `price` is after discounts.
    price = round(item.subtotal / item.quantity, 6) if item.subtotal is not None and units else None
    line = Line(
        line_id=str(item.id),
        listing_id=id_or_none(item.product_id),
        variation_id=id_or_none(item.variation_id),
        # Only a variation has a shop's attributes among its meta.
        variation_gone=not item.variation_id and any(m.key[:3] == "pa_" for m in item.meta_data),
        sku=item.sku,
        title=item.name or "",
        options=tuple(filter(None, map(_option, item.meta_data))),
        part_of=id_or_none(bundle),
        **counted(item.quantity),
        quantity_to_ship=(units if left is None else left)
        if status is CoreStatus.PROCESSING
        else 0,
        quantity_shipped=left if status is CoreStatus.COMPLETED else 0,
        quantity_refunded=None if left is None else units - left,
        quantity_held=left if status is CoreStatus.ON_HOLD else 0,
        unit_price=price,
        paid=item.paid,
    )
    return line.model_copy(update=NOT_SHIPPED) if item.meta(*_GIFT_CARD_RECIPIENT) else line


def _option(meta: Meta) -> LineOption | None:
    """Convert a meta entry to an option, unless a leading underscore marks it as a plugin's."""
    value = _as_text(meta.display_value) or _as_text(meta.value)
    if meta.key.startswith("_") or not value:
        return None
    return LineOption(name=_as_text(meta.display_key) or meta.key, value=value)


def _as_text(value: Any) -> str | None:
    return _TEXT.validate_python(spelled_out(as_list(value) if value else value))


def _bundles(items: Sequence[LineItem]) -> Iterator[int | None]:
    """Yield, for each line, the id of the bundle that it is a part of, or None."""
    ids = {item.id for item in items}
    by_cart_key = {str(key): item.id for item in items if (key := item.meta(*_OWN_CART_KEY))}
    # A bundle comes before its parts, and an order can have the same one twice.
    latest_of_product: dict[str, int] = {}
    for item in items:
        named = (
            item.bundled_by or item.composite_parent or item.mnm_child_of,
            by_cart_key.get(str(item.meta(*_BUNDLES_CART_KEY))),
            latest_of_product.get(str(item.meta(*_BUNDLES_PRODUCT) or "")),
        )
        yield next((id_ for id_ in named if id_ in ids and id_ != item.id), None)
        latest_of_product[str(item.product_id)] = item.id
