"""Lay orders out as the rows of a spreadsheet, one for each line."""

import re
from collections.abc import Iterator
from typing import Any

from domain.order_records import LineView, OrderView
from domain.orders import Address, Amounts

# A spreadsheet treats a cell that begins like this as a formula.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NESTED = ("amounts", "ship_to", "lines")
_OF_ORDER = [name for name in OrderView.model_fields if name not in (*_NESTED, "total")]
_AMOUNTS = [f"amounts_{name}" for name in Amounts.model_fields]
_MONEY = {"total", "unit_price", "paid", *_AMOUNTS}

COLUMNS = (
    *_OF_ORDER,
    *LineView.model_fields,
    "total",
    *_AMOUNTS,
    *(f"ship_to_{name}" for name in Address.model_fields),
)


def rows(order: OrderView) -> Iterator[dict[str, str]]:
    """Yield a row for each line. Only the first has the order's amounts, so columns sum up."""
    shown = order.model_dump(mode="json")
    money = cells({"total": shown["total"]}) | cells(shown["amounts"], "amounts_")
    common = cells({name: shown[name] for name in _OF_ORDER})
    common |= cells(shown["ship_to"] or {}, "ship_to_")
    for line in shown["lines"] or [{}]:
        yield common | cells(line) | money
        money = {}


def cells(fields: dict[str, Any], prefix: str = "") -> dict[str, str]:
    made = {}
    for name, value in fields.items():
        column, text = prefix + name, _text(value)
        made[column] = f"'{text}" if column not in _MONEY and _FORMULA.match(text) else text
    return made


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return value.replace("\0", "")
        case bool():
            return str(value).lower()
        case list():
            return "; ".join(map(_text, value))
        case dict():
            # An option's name and value, or a carrier and its number.
            return ": ".join(filter(None, map(_text, value.values())))
    return str(value)
