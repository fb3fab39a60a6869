"""Convert a line item of eBay's Order object to a `Line`."""

import math
from collections.abc import Mapping
from decimal import Decimal

from pydantic import Field

from domain.orders import NOT_SHIPPED, Line, LineOption, Status
from domain.values import Instant, OptionalText, Text
from marketplaces.ebay.money import Price, Refund, refunded, value_of
from marketplaces.ebay.rest import Shape
from marketplaces.fields import Incidental, Incidentals, Units, at, counted, less

_UNIT_PRICE_PLACES = Decimal("0.0001")


class _Choice(Shape):
    name: Text = at("name", "propertyDisplayName", "propertyName")
    value: Text = at("value", "propertyValue")


class LineItem(Shape):
    line_item_id: Text
    legacy_item_id: OptionalText = None
    legacy_variation_id: OptionalText = None
    sku: OptionalText = None
    title: Incidental[OptionalText] = None
    quantity: Units = Field(gt=0)
    variation_aspects: Incidentals[_Choice] = Field(default_factory=list)
    # The vehicle that the buyer chose a part for.
    compatibility_properties: Incidentals[_Choice] = Field(default_factory=list)
    # Only a digital gift card has this field.
    gift_details: Incidental[dict[str, object]] = None
    # The price times the quantity.
    cost: Incidental[Price] = at("lineItemCost", default=None)
    discounted_line_item_cost: Incidental[Price] = None
    postage: Incidental[Price] = at("deliveryCost.shippingCost", default=None)
    total: Incidental[Price] = None
    refunds: Incidentals[Refund] = Field(default_factory=list)
    line_item_fulfillment_status: OptionalText = None
    ship_by: Incidental[Instant] = at("lineItemFulfillmentInstructions.shipByDate", default=None)

    @property
    def paid(self) -> Decimal | None:
        return value_of(self.discounted_line_item_cost or self.cost)

    @property
    def is_refunded(self) -> bool:
        """Check whether the whole line was refunded. eBay refunds money and not units."""
        back = refunded(self.refunds, self.cost)
        if not back or self.paid is None:
            return False
        postage = value_of(self.postage) or Decimal()
        with_tax = less(value_of(self.total), postage)
        # Any other amount may be the postage plus only some of the units.
        return back >= self.paid + postage or (back in (self.paid, with_tax) and back != postage)

    @property
    def is_partly_refunded(self) -> bool:
        return refunded(self.refunds, self.cost) != 0 and not self.is_refunded

    @property
    def is_partly_shipped(self) -> bool:
        return self.line_item_fulfillment_status == "IN_PROGRESS"


def read_line(
    item: LineItem, status: Status, packed: Mapping[str, int] | None, *, all_refunded: bool
) -> Line:
    """Convert a line item. `packed` has the units in parcels by line id, if those were read."""
    units = math.ceil(item.quantity)
    left = 0 if all_refunded or item.is_refunded else units
    has_gone = status is Status.SHIPPED or item.line_item_fulfillment_status == "FULFILLED"
    shipped = left if has_gone else 0
    if item.is_partly_shipped and not has_gone:
        shipped = min(left, (packed or {}).get(item.line_item_id, 0))
    is_counted = has_gone or packed is not None or not item.is_partly_shipped
    unit_price = (
        (item.cost.value / item.quantity).quantize(_UNIT_PRICE_PLACES) if item.cost else None
    )
    choices = (*item.variation_aspects, *item.compatibility_properties)
    line = Line(
        line_id=item.line_item_id,
        listing_id=item.legacy_item_id,
        variation_id=item.legacy_variation_id,
        sku=item.sku,
        title=item.title or "",
        options=tuple(LineOption(name=choice.name, value=choice.value) for choice in choices),
        **counted(item.quantity),
        quantity_to_ship=0 if status.closed else left - shipped,
        quantity_shipped=shipped if is_counted else None,
        quantity_refunded=None if left and item.is_partly_refunded else units - left,
        quantity_held=0,
        requires_shipping=True,
        unit_price=unit_price,
        paid=item.paid,
    )
    return line.model_copy(update=NOT_SHIPPED) if item.gift_details else line
