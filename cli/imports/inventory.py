"""Read stock counts from CSV."""

import re
from pathlib import Path

from pydantic import ValidationError

from cli.imports.sheet import Columns, Row, Sheet, read_sheet
from cli.imports.times import DateOrder, order_shown_by, read_exact_time
from domain.errors import InvalidInput
from domain.inventory.counts import AS_OF_IS_GONE, MAX_COUNTS, Item

_COLUMNS = Columns(
    known=("product", "on_hand", "counted_at", "quantity", "cursor", "as_of"),
    required=("product",),
    aliases={"product_id": "product", "quantity_on_hand": "on_hand", "qty_on_hand": "on_hand"}
    | dict.fromkeys(("qty", "stock", "in_stock"), "quantity"),
)
_FORMS = ("on_hand", "quantity")
_GAP = " '\u00a0\u202f"
# 1.000 or 1,000 is one thousand in some countries, and one in others.
_UNCLEAR = re.compile(r"[+\-\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(
    rf"[+\-\u2212]?(\d+|[1-9]\d{{0,2}}([.,{_GAP}])\d{{3}}(?:\2\d{{3}})*)(?:(?!\2)[.,]0+)?"
)


def read_counts(path: Path, encoding: str, dates: DateOrder | None) -> tuple[Sheet, list[Item]]:
    sheet = read_sheet(path, _COLUMNS, encoding)
    if len(sheet.rows) > MAX_COUNTS:
        raise InvalidInput(f"{path} has over {MAX_COUNTS:,} rows. Split it.")
    dates = dates or order_shown_by(row.cells.get("counted_at", "") for row in sheet.rows)
    return sheet, [_item(row, dates) for row in sheet.rows]


def _item(row: Row, dates: DateOrder | None) -> Item:
    if "as_of" in row.cells:
        raise row.fault("as_of", AS_OF_IS_GONE)
    given: dict[str, object] = {name: _number(row, name) for name in _FORMS if name in row.cells}
    if len(given) != 1:
        raise row.fault(None, "needs on_hand or quantity, and not both")
    try:
        if "counted_at" in row.cells:
            given["counted_at"] = read_exact_time(row.cells["counted_at"], dates)
    except ValueError as error:
        raise row.fault("counted_at", str(error)) from None
    try:
        return Item.model_validate(
            given | {"product": row.id("product"), "cursor": row.id("cursor")}
        )
    except ValidationError as error:
        fault = InvalidInput.of(error)
        raise row.fault(fault.field, fault.problem) from None


def _number(row: Row, column: str) -> int:
    text = row.cells[column]
    if _UNCLEAR.fullmatch(text):
        raise row.fault(column, f"{text!r} could be thousands or a fraction. Write only digits")
    if len(text) > 30 or not (whole := _WHOLE.fullmatch(text)):
        raise row.fault(column, f"{text[:30]!r} is not a whole number")
    return int(re.sub(r"\D", "", whole[1])) * (-1 if text[0] in "-\u2212" else 1)
