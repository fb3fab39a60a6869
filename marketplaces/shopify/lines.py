"""Convert a line item of a Shopify order to a `Line`."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from domain.orders import NOT_SHIPPED, Line, LineOption
from domain.values import OptionalText, Text
from marketplaces.fields import (
    Amount,
    Incidental,
    Incidentals,
    OptionalAmount,
    Units,
    at,
    counted,
    spelled_out,
)
from marketplaces.shopify.shapes import Id, Word

_CENT = Decimal("0.01")
# The title of a product's only variant.
_NO_CHOICE = (None, "Default Title")

# Shopify's counts can be negative after a refund.
_Count = Annotated[Amount, Field(le=2**31)]


def _as_pairs(properties: Any) -> Any:
    if isinstance(properties, dict):
        return [{"name": name, "value": value} for name, value in properties.items()]
    return properties


class _Property(BaseModel):
    name: Text = at("name", "key")
    value: Annotated[OptionalText, BeforeValidator(spelled_out)] = None


class Share(BaseModel):
    """A share is the part of a discount or a tax that falls on one line."""

    amount: Amount = at(
        "amount", "price", "allocatedAmountSet.shopMoney.amount", "priceSet.shopMoney.amount"
    )


class LineItem(BaseModel):
    id: Id
    product_id: Id | None = at("product_id", "product.id", default=None)
    variant_id: Id | None = at("variant_id", "variant.id", default=None)
    sku: OptionalText = None
    title: Incidental[OptionalText] = None
    variant_title: Incidental[OptionalText] = at("variant_title", "variantTitle", default=None)
    properties: Annotated[Incidentals[_Property], BeforeValidator(_as_pairs)] = at(
        "properties", "customAttributes", default_factory=list
    )
    quantity: Units
    # The quantity, less what was refunded or edited out.
    current: _Count | None = at("current_quantity", "currentQuantity", default=None)
    # Only GraphQL has the first, and only a webhook the second, which leaves out what is held.
    unfulfilled: _Count | None = at("unfulfilledQuantity", default=None)
    fulfillable: _Count | None = at("fulfillable_quantity", default=None)
    fulfillment_status: Word | None = None
    # Only a webhook has it, and it need not be where the line was routed.
    service: Incidental[Word] = at("fulfillment_service", default=None)
    requires_shipping: bool | None = at("requires_shipping", "requiresShipping", default=None)
    gift_card: Incidental[bool] = at("gift_card", "isGiftCard", default=None)
    price: OptionalAmount = at("price", "originalUnitPriceSet.shopMoney.amount", default=None)
    discounts: Incidental[list[Share]] = at(
        "discount_allocations", "discountAllocations", default=()
    )
    taxes: Incidental[list[Share]] = at("tax_lines", "taxLines", default=())

    @property
    def kept(self) -> int:
        return self._within(self.current, math.ceil(self.quantity))

    @property
    def tax(self) -> Decimal:
        return sum((share.amount for share in self.taxes or ()), Decimal())

    def unshipped(self, in_parcels: Decimal | None) -> int:
        """Count the unshipped units. `in_parcels` is what a webhook lists as fulfilled, if any."""
        if self.fulfillment_status == "fulfilled":
            return 0
        if self.unfulfilled is not None or (in_parcels is None and self.fulfillment_status):
            reported = self.fulfillable if self.unfulfilled is None else self.unfulfilled
            return self._within(reported, self.kept)
        # A unit that was shipped and then refunded is in both counts.
        return self._within(max(self.kept - (in_parcels or 0), self.fulfillable or 0), self.kept)

    def unheld(self, unshipped: int) -> int:
        return self._within(self.fulfillable, unshipped)

    @staticmethod
    def _within(count: Decimal | int | None, most: int) -> int:
        return most if count is None else max(0, min(math.ceil(count), most))


@dataclass(frozen=True, slots=True)
class LineCost:
    """These amounts are for a whole line, without tax."""

    paid: Decimal | None
    discount: Decimal | None


def cost_of(item: LineItem, *, taxes_included: bool) -> LineCost:
    if item.price is None or item.discounts is None:
        return LineCost(None, None)
    discount = sum((share.amount for share in item.discounts), Decimal())
    paid = round(item.price * item.quantity, 6) - discount
    if not (taxes_included and 0 < item.tax < paid):
        return LineCost(paid, discount)
    return LineCost(paid - item.tax, (discount * (paid - item.tax) / paid).quantize(_CENT))


def read_line(item: LineItem, cost: LineCost, *, unshipped: int, held: int, is_open: bool) -> Line:
    is_sole = "variant_title" in item.model_fields_set and item.variant_title in _NO_CHOICE
    variant = None if item.variant_title in _NO_CHOICE else item.variant_title
    typed = [(p.name, p.value) for p in item.properties if not p.name.startswith("_")]
    line = Line(
        line_id=item.id,
        listing_id=item.product_id,
        variation_id=item.variant_id,
        sole_variation=is_sole,
        variation_gone=bool(variant) and item.variant_id is None,
        sku=item.sku,
        title=item.title or "",
        options=tuple(
            LineOption(name=name, value=value)
            for name, value in [("Variant", variant), *typed]
            if value
        ),
        **counted(item.quantity),
        quantity_to_ship=unshipped - held if is_open else 0,
        quantity_shipped=item.kept - unshipped,
        quantity_refunded=math.ceil(item.quantity) - item.kept,
        quantity_held=held if is_open else 0,
        requires_shipping=True,
        unit_price=item.price,
        paid=cost.paid,
    )
    # A gift card can be a printed one.
    ships = not item.gift_card if item.requires_shipping is None else item.requires_shipping
    return line if ships else line.model_copy(update=NOT_SHIPPED)
