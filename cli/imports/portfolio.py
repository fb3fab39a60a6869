"""Read portfolios from CSV."""

import re
from collections import defaultdict
from dataclasses import replace

from pydantic import ValidationError

from cli.imports.progress import with_progress
from cli.imports.sheet import Columns, File, Row, Sheet, read_sheet
from domain.connections.portfolio import PortfolioItem
from domain.errors import InvalidInput

_COLUMNS = Columns(
    known=("channel", "product", "sku", "listing_id", "contains"),
    required=("channel", "product"),
    aliases={"key": "channel", "channel_key": "channel", "listing": "listing_id"},
)
_SHARED_COLUMNS = replace(_COLUMNS, required=("product", "sku"))
# As in "sock: 5", which an export writes, or "5 x sock", or "sock x 5".
_PART_SPELLINGS = (
    re.compile(r"(?P<product>.+?)\s*[:=*]\s*(?P<quantity>\d{1,9})"),
    re.compile(r"(?P<quantity>\d{1,9})\s*(?:[x\u00d7]\s|\*)\s*(?P<product>.+)", re.IGNORECASE),
    re.compile(r"(?P<product>.+?)\s+[x\u00d7]\s*(?P<quantity>\d{1,9})", re.IGNORECASE),
)


def read_portfolios(file: File) -> tuple[Sheet, dict[str, dict[PortfolioItem, Row]]]:
    """Return the sheet and each channel's items, with the row that first gave each item."""
    sheet = read_sheet(file, _COLUMNS)
    by_channel: dict[str, dict[PortfolioItem, Row]] = defaultdict(dict)
    for row in with_progress(sheet.rows, "Reading"):
        by_channel[row.cells["channel"]].setdefault(_item(row), row)
    return sheet, by_channel


def read_shared_portfolio(file: File) -> tuple[Sheet, dict[PortfolioItem, Row]]:
    sheet = read_sheet(file, _SHARED_COLUMNS)
    rows: dict[PortfolioItem, Row] = {}
    for row in with_progress(sheet.rows, "Reading"):
        # If it were ignored, either column would give every channel what was meant for one.
        for column in row.cells.keys() & {"channel", "listing_id"}:
            raise row.fault(column, "has no place in the shared portfolio, which goes by SKU")
        rows.setdefault(_item(row), row)
    return sheet, rows


def _item(row: Row) -> PortfolioItem:
    try:
        return PortfolioItem.model_validate(
            {
                "product": row.id("product"),
                "sku": row.id("sku"),
                "listing_id": row.id("listing_id", digits=True),
                "contains": _parts(row) or None,
            }
        )
    except ValidationError as error:
        fault = InvalidInput.of(error)
        raise row.fault((fault.field or "sku").partition(".")[0], fault.problem) from None


def _parts(row: Row) -> list[dict[str, object]]:
    parts: list[dict[str, object]] = []
    for text in filter(None, map(str.strip, re.split(r"[;,|\n]", row.cells.get("contains", "")))):
        fits = (spelling.fullmatch(text) for spelling in _PART_SPELLINGS if len(text) < 300)
        readings = {(fit["product"], int(fit["quantity"])) for fit in fits if fit}
        if len(readings) != 1:
            raise row.fault("contains", f"{text[:40]!r} is not clear. Write it as: sock: 5; box: 1")
        [(product, quantity)] = readings
        parts.append({"product": product, "quantity": quantity})
    return parts
