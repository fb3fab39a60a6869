"""Export orders as CSV in pages, so that neither memory nor a transaction grows with the file."""

import csv
import io
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement

from db.database import Database
from db.limits import ATTENDED
from db.sales import order_rows
from domain.sales import order_sheet
from domain.sales.order_filters import OrderFilter


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    orders: int
    rows: int


async def pieces(
    db: Database, wanted: OrderFilter, size: int, also: Sequence[ColumnElement[bool]] = ()
) -> AsyncIterator[Piece]:
    after = 0
    while True:
        async with db.transaction(ATTENDED) as tx:
            page = await order_rows.filtered(tx, wanted, after, size, *also)
        # All is quoted, or a spreadsheet that splits at semicolons could find a formula in a note.
        writer = csv.DictWriter(text := io.StringIO(), order_sheet.COLUMNS, quoting=csv.QUOTE_ALL)
        if not after:
            writer.writeheader()
        rows = [row for _, record in page for row in order_sheet.rows(record.view())]
        writer.writerows(rows)
        yield Piece(text.getvalue(), len(page), len(rows))
        if len(page) < size:
            return
        after = page[-1][0]
