"""Convert eBay's prices and refunds to `Amounts`."""

from collections.abc import Iterable
from decimal import Decimal

from domain.orders import Amounts
from domain.values import OptionalText, Text
from marketplaces.ebay.rest import Shape
from marketplaces.fields import Amount, Incidental, less, sum_of


class Price(Shape):
    value: Amount
    currency: Text


class Refund(Shape):
    # What the refund cost the seller, which can be less than the buyer got. It can be absent.
    amount: Incidental[Price] = None
    refund_status: Incidental[OptionalText] = None


class Pricing(Shape):
    total: Incidental[Price] = None
    price_subtotal: Incidental[Price] = None
    price_discount: Incidental[Price] = None
    delivery_cost: Incidental[Price] = None
    delivery_discount: Incidental[Price] = None
    tax: Incidental[Price] = None


def value_of(price: Price | None) -> Decimal | None:
    return price.value if price else None


def refunded(refunds: Iterable[Refund], of: Price | None) -> Decimal | None:
    """Sum the refunds. Return None if one has no amount, or is in another currency."""
    amounts = (refund.amount for refund in refunds if refund.refund_status != "FAILED")
    return sum_of(*(a.value if a and of and a.currency == of.currency else None for a in amounts))


def read_amounts(
    pricing: Pricing, of_order: list[Refund], of_lines: list[Refund], *, all_refunded: bool
) -> Amounts:
    total, items = value_of(pricing.total), value_of(pricing.price_subtotal)
    back = refunded(of_order, pricing.total)
    # A line's refund may be repeated among the order's, or not.
    if (by_lines := refunded(of_lines, pricing.total)) is not None or not of_order:
        back = None if back is None or by_lines is None else max(back, by_lines)
    back = total if all_refunded else back
    return Amounts(
        items=items,
        discount=None if items is None else _size(pricing.price_discount),
        shipping=less(value_of(pricing.delivery_cost), _size(pricing.delivery_discount)),
        tax=None if items is None and pricing.tax is None else _size(pricing.tax),
        refunded=back,
        current=less(total, back),
    )


def _size(price: Price | None) -> Decimal:
    """Return the absolute amount. eBay omits a zero discount or tax, and negates discounts."""
    return abs(price.value) if price else Decimal()
