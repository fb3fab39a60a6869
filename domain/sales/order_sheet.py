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
_MONEY = {"unit_price", "paid"}
_NO_LINE, _NO_ADDRESS = dict.fromkeys(LineView.model_fields), dict.fromkeys(Address.model_fields)

COLUMNS = (
    *_OF_ORDER,
    *LineView.model_fields,
    "total",
    *_AMOUNTS,
    *(f"ship_to_{name}" for name in Address.model_fields),
)


def rows(order: OrderView) -> Iterator[list[str]]:
    """Yield a row for each line. Only the first has the order's amounts, so columns sum up.

    A parent order and its children each have their own amounts, so a sum must leave out one side.
    """
    shown = order.model_dump(mode="json")
    common = [cell(shown[name]) for name in _OF_ORDER]
    money = [amount or "" for amount in (shown["total"], *shown["amounts"].values())]
    address = [cell(part) for part in (shown["ship_to"] or _NO_ADDRESS).values()]
    for line in shown["lines"] or [_NO_LINE]:
        its = [(value or "") if name in _MONEY else cell(value) for name, value in line.items()]
        yield [*common, *its, *money, *address]
        money = [""] * len(money)


def cell(value: Any) -> str:
    if value is None:
        return ""
    text = value.replace("\0", "") if type(value) is str else _text(value)
    return text if text[:1].isalnum() or not _FORMULA.match(text) else f"'{text}"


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
