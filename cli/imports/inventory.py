"""Read stock counts from CSV."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import ValidationError

from cli.imports.sheet import Columns, File, Row, Sheet, read_sheet
from cli.imports.times import DateOrder, order_shown_by, read_exact_time
from domain.errors import InvalidInput
from domain.inventory.counts import AS_OF_IS_GONE, MAX_COUNTS, Item

_HEADINGS = {
    "product": """product_id sku product_sku item_sku variant_sku supplier_sku product_code
        item_code stock_code item_number item_no part_number part_no article_number article_no
        artikelnummer item""",
    "on_hand": "quantity_on_hand qty_on_hand on_hand_quantity on_hand_qty on_hand_current qoh",
    # These do not say which form the number has.
    "stock": """qty in_stock stock_level stock_quantity stock_qty quantity_in_stock qty_in_stock
        available quantity_available qty_available available_quantity available_qty
        available_stock free_stock inventory inventory_quantity variant_inventory_qty bestand""",
    "warehouse": "warehouse_code warehouse_id warehouse_name location location_name depot site",
    "bin": "bin_location lot lot_number batch",
}
_FORMS = ("on_hand", "quantity")
_COLUMNS = Columns(
    known=("product", *_FORMS, "stock", "counted_at", "cursor", "warehouse", "bin", "as_of"),
    required=("product",),
    may_be_empty=("product",),
    aliases={each: name for name, headings in _HEADINGS.items() for each in headings.split()},
    guarded=("on_hand", "counted_at", "cursor"),
    is_lenient=True,
)
_NONE_LEFT = re.compile(r"out[ -]?of[ -]?stock|sold[ -]?out|not stocked", re.IGNORECASE)
# A supplier may say only that there are at least so many.
_AT_LEAST = re.compile(r">=? ?(\d+)|(\d+) ?\+")
# An accountant's ways of writing a negative number.
_OWED = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_GAP = " '\u00a0\u202f"
# 1.000 or 1,000 is one thousand in some countries, and one in others.
_UNCLEAR = re.compile(r"[+\-\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(
    rf"[+\-\u2212]?(\d+|[1-9]\d{{0,2}}([.,{_GAP}])\d{{3}}(?:\2\d{{3}})*)(?:(?!\2)[.,]0+)?"
)


@dataclass
class CountRows:
    sheet: Sheet
    items: list[Item] = field(default_factory=list)
    # The row of each item.
    rows: list[Row] = field(default_factory=list)
    refused: list[InvalidInput] = field(default_factory=list)
    # What may name the products that have a refused row. None of their rows is loaded.
    skipped: set[str] = field(default_factory=set)
    has_mangled_product: bool = False

    def may_have_skipped(self, product: str) -> bool:
        """Return whether a refused row may be this product's, which then keeps its count.

        A refused row that names no product spares none: a complete load sets the unnamed ones to 0.
        """
        return product in self.skipped or (self.has_mangled_product and product.isdecimal())


def read_counts(file: File, dates: DateOrder | None, *, has_time: bool) -> CountRows:
    read = CountRows(sheet := read_sheet(file, _COLUMNS))
    if len(rows := sheet.rows) > MAX_COUNTS:
        raise InvalidInput(f"{file.path} has over {MAX_COUNTS:,} rows. Split it.")
    if "as_of" in sheet.headings and any("as_of" in row.cells for row in rows):
        raise InvalidInput(AS_OF_IS_GONE, field="Column as_of")
    forms = _forms(sheet, has_time=has_time or "counted_at" in sheet.headings)
    dates = dates or order_shown_by(row.cells.get("counted_at", "") for row in rows)
    seen: dict[tuple[str, str | None], Row] = {}
    has_warehouses: dict[str, bool] = {}
    rows = rows[:-1] if _ends_in_totals(rows, forms) else rows
    for row in (row for row in rows if not _is_subtotal(row)):
        try:
            item = _item(row, forms, dates)
            if has_warehouses.setdefault(item.product, bool(item.warehouse)) != bool(
                item.warehouse
            ):
                raise row.fault("warehouse", "is empty in only some of this product's rows")
            first = seen.setdefault((item.product, item.warehouse), row)
            if first is row:
                read.items.append(item)
                read.rows.append(row)
            elif first.whole != row.whole:
                raise row.fault("product", _TWICE.format(first.number))
        except InvalidInput as error:
            read.refused.append(error)
            is_shifted = row.is_too_long or "product" not in row.cells
            read.skipped.update(row.whole if is_shifted else [row.cells["product"]])
            read.has_mangled_product |= row.is_mangled("product")
    kept = [
        pair
        for pair in zip(read.items, read.rows, strict=True)
        if pair[0].product not in read.skipped
    ]
    read.items, read.rows = [item for item, _ in kept], [row for _, row in kept]
    return read


_TWICE = "is given twice: see row {}. To add up several places, give --column warehouse=HEADING"


def _forms(sheet: Sheet, *, has_time: bool) -> dict[str, str]:
    """Return the form of each column that has counts. A vague heading follows what dates it."""
    if forms := {name: name for name in _FORMS if name in sheet.headings}:
        return forms
    if "stock" not in sheet.headings:
        raise InvalidInput(
            "The file has no column on_hand or quantity. Give --column on_hand=HEADING."
        )
    if rivals := [each for each in sheet.ignored_columns if _COLUMNS.aliases.get(each) == "stock"]:
        raise InvalidInput(
            f"Both {sheet.headings['stock']} and {rivals[0]} may be the count. "
            "Give --column on_hand=HEADING, or --column quantity=HEADING."
        )
    return {"stock": "on_hand" if has_time and "cursor" not in sheet.headings else "quantity"}


def _is_subtotal(row: Row) -> bool:
    is_all = row.cells.get("warehouse", "").casefold() in ("all", "all warehouses", "all locations")
    return is_all or any(map(row.says_total, ("product", "warehouse", "bin")))


def _ends_in_totals(rows: list[Row], forms: dict[str, str]) -> bool:
    if not rows:
        return False
    if "product" in (last := rows[-1]).cells or last.is_total:
        return last.is_total and last.cells.get("product") in (None, last.whole[0])
    sums: dict[str, int] = defaultdict(int)
    for row in rows[:-1]:
        for name in forms.keys() & row.cells.keys():
            with suppress(InvalidInput):
                sums[name] += _number(row, name)
    with suppress(InvalidInput):
        return all(_number(last, name) == sums[name] for name in forms.keys() & last.cells.keys())
    return False


def _item(row: Row, forms: dict[str, str], dates: DateOrder | None) -> Item:
    row.check_length()
    if "product" not in row.cells:
        raise row.fault("product", "is empty")
    given: dict[str, object] = {
        form: _number(row, name) for name, form in forms.items() if name in row.cells
    }
    if len(given) != 1:
        if len(forms) == 1:
            raise row.fault(next(iter(forms)), "is empty")
        raise row.fault(None, "needs on_hand or quantity, and not both")
    places = [row.cells[name] for name in ("warehouse", "bin") if name in row.cells]
    given["warehouse"] = " ".join(places).casefold()[:200] or None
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
    if not text.isdecimal():
        if _NONE_LEFT.fullmatch(text):
            return 0
        if found := _AT_LEAST.fullmatch(text) or _OWED.fullmatch(text):
            text = "-" * (found.re is _OWED) + (found[1] or found[2])
    if _UNCLEAR.fullmatch(text):
        raise row.fault(column, f"{text!r} could be thousands or a fraction. Write only digits")
    if len(text) > 30 or not (whole := _WHOLE.fullmatch(text)):
        raise row.fault(column, f"{text[:30]!r} is not a whole number")
    return int(re.sub(r"\D", "", whole[1])) * (-1 if text[0] in "-\u2212" else 1)
