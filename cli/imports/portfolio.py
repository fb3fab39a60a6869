"""Portfolios from CSV."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from cli.imports.progress import with_progress
from cli.imports.sheet import Columns, Row, Sheet, read_sheet
from domain.errors import InvalidInput
from domain.portfolio import PortfolioItem

_COLUMNS = Columns(
    known=("channel", "product", "sku", "listing_id"),
    required=("channel", "product"),
    aliases={"key": "channel", "channel_key": "channel", "listing": "listing_id"},
)
_SHARED_COLUMNS = replace(_COLUMNS, required=("product", "sku"))


def read_portfolios(path: Path, encoding: str) -> tuple[Sheet, dict[str, dict[PortfolioItem, Row]]]:
    """Each channel's items, with the row that first gave each."""
    sheet = read_sheet(path, _COLUMNS, encoding)
    by_channel: dict[str, dict[PortfolioItem, Row]] = defaultdict(dict)
    for row in with_progress(sheet.rows, "Reading"):
        by_channel[row.cells["channel"]].setdefault(_item(row), row)
    return sheet, by_channel


def read_shared_portfolio(path: Path, encoding: str) -> tuple[Sheet, dict[PortfolioItem, Row]]:
    sheet = read_sheet(path, _SHARED_COLUMNS, encoding)
    rows: dict[PortfolioItem, Row] = {}
    for row in with_progress(sheet.rows, "Reading"):
        # Passed over, either would give every channel what was meant for one.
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
            }
        )
    except ValidationError as error:
        fault = InvalidInput.of(error)
        raise row.fault(fault.field or "sku", fault.problem) from None
