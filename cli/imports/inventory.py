"""Figures from CSV."""

import re
from pathlib import Path

from pydantic import ValidationError

from cli.imports.sheet import Columns, Row, Sheet, read_sheet
from cli.imports.times import DateOrder, order_shown_by, read_time
from domain.errors import InvalidInput
from domain.inventory.records import MAX_FIGURES, Item

_COLUMNS = Columns(
    known=("product", "quantity", "as_of"),
    required=("product", "quantity"),
    aliases={"product_id": "product"}
    | dict.fromkeys(("qty", "stock", "in_stock", "on_hand", "quantity_on_hand"), "quantity"),
)
_GAP = " '\u00a0\u202f"
# One thousand in some countries, and one in others.
_UNCLEAR = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(rf"\+?(\d+|[1-9]\d{{0,2}}([.,{_GAP}])\d{{3}}(?:\2\d{{3}})*)(?:(?!\2)[.,]0+)?")


def read_figures(path: Path, encoding: str, dates: DateOrder | None) -> tuple[Sheet, list[Item]]:
    """An item for each row, in their order."""
    sheet = read_sheet(path, _COLUMNS, encoding)
    if len(sheet.rows) > MAX_FIGURES:
        raise InvalidInput(f"{path} has over {MAX_FIGURES:,} rows. Split it.")
    dates = dates or order_shown_by(row.cells.get("as_of", "") for row in sheet.rows)
    return sheet, [_item(row, dates) for row in sheet.rows]


def _item(row: Row, dates: DateOrder | None) -> Item:
    try:
        as_of = read_time(row.cells["as_of"], dates) if "as_of" in row.cells else None
    except ValueError as error:
        raise row.fault("as_of", str(error)) from None
    try:
        return Item(product=row.id("product"), quantity=_quantity(row), as_of=as_of)
    except ValidationError as error:
        fault = InvalidInput.of(error)
        raise row.fault(fault.field, fault.problem) from None


def _quantity(row: Row) -> int:
    text = row.cells["quantity"]
    if _UNCLEAR.fullmatch(text):
        raise row.fault("quantity", f"{text!r} could be thousands or a fraction. Write only digits")
    if len(text) > 30 or not (whole := _WHOLE.fullmatch(text)):
        raise row.fault("quantity", f"{text[:30]!r} is not a whole number of 0 or more")
    return int(re.sub(r"\D", "", whole[1]))
