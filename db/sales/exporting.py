"""Export orders and shipments as CSV in pages, so that no transaction grows with the file."""

import asyncio
import csv
import io
from collections import deque
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement

from db.connections import channels
from db.database import Database
from db.limits import ATTENDED
from db.sales import order_rows
from db.shipping import shipments
from db.statements import among
from db.tables import orders
from domain.sales import order_sheet
from domain.sales.order_filters import OrderFilter
from domain.shipping import shipment_sheet
from domain.shipping.records import ShipmentFilter

# More would only wait for the one process that reads the pages.
MOST_PROCESSES = 6


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    records: int
    rows: int


async def pieces(
    db: Database,
    wanted: OrderFilter,
    size: int,
    also: Sequence[ColumnElement[bool]] = (),
    processes: Executor | None = None,
) -> AsyncIterator[Piece]:
    """Yield the orders' pages in order. `processes` lay out all but the first, several at once."""
    after, loop = 0, asyncio.get_running_loop()
    begun = deque[asyncio.Future[Piece]]()
    while True:
        async with db.transaction(ATTENDED) as tx:
            page = await order_rows.undecoded(tx, wanted, after, size, *also)
        if processes and after:
            begun.append(loop.run_in_executor(processes, _piece, page))
        else:
            yield _piece(page, is_first=not after)
        is_last = len(page) < size
        while len(begun) > (0 if is_last else 2 * MOST_PROCESSES):
            yield await begun.popleft()
        if is_last:
            return
        after = page[-1][0]


def _piece(page: Sequence[Sequence[Any]], *, is_first: bool = False) -> Piece:
    rows = [row for each in page for row in order_sheet.rows(order_rows.decoded(each).view())]
    return Piece(_as_csv(order_sheet.COLUMNS, rows, is_first=is_first), len(page), len(rows))


async def shipment_pieces(db: Database, wanted: ShipmentFilter, size: int) -> AsyncIterator[Piece]:
    """Leave out the shipments that were withdrawn, unless those are asked for."""
    after = 0
    while True:
        async with db.transaction(ATTENDED) as tx:
            page = await shipments.page(tx, wanted, after=after, limit=size)
            records = await order_rows.by_id(tx, among(orders.c.id, {s.order_id for _, s in page}))
            theirs = await channels.get_many(tx, {each.channel for _, each in page})
        left = [
            s for _, s in page if wanted.state or shipment_sheet.has_left(s, records[s.order_id])
        ]
        rows = [
            row
            for each in left
            for row in shipment_sheet.rows(
                each, records[each.order_id], theirs[each.channel].customer
            )
        ]
        yield Piece(_as_csv(shipment_sheet.COLUMNS, rows, is_first=not after), len(left), len(rows))
        if len(page) < size:
            return
        after = page[-1][0]


def _as_csv(columns: Sequence[str], rows: list[list[str]], *, is_first: bool) -> str:
    # All is quoted, or a spreadsheet that splits at semicolons could find a formula in a note.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    if is_first:
        writer.writerow(columns)
    writer.writerows(rows)
    return text.getvalue()
