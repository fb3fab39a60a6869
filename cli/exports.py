"""`sooner export`."""

import csv
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import typer
from pydantic import ValidationError

from cli.imports.times import time_option
from db.database import Database
from db.limits import ATTENDED
from db.sales import order_rows
from domain import order_sheet
from domain.errors import InvalidInput
from domain.order_filters import OrderFilter
from domain.order_records import SkipReason
from domain.orders import Status
from runtime import process
from runtime.services import Services

app = typer.Typer(help="Write files.", no_args_is_help=True)

_ORDERS_AT_ONCE = 1000

From = Annotated[
    datetime | None,
    typer.Option(parser=time_option, metavar="DATE", help="From this time on. Also: yesterday."),
]
To = Annotated[
    datetime | None,
    typer.Option(parser=time_option, metavar="DATE", help="Before this time. Also: today."),
]


@app.command()
def orders(
    file: Annotated[Path, typer.Argument(help="Or - for standard output.")],
    channel: str | None = None,
    customer: str | None = None,
    platform: str | None = None,
    platform_order_id: str | None = None,
    imported: Annotated[bool | None, typer.Option("--imported/--not-imported")] = None,
    skip_reason: SkipReason | None = None,
    status: Status | None = None,
    placed_from: From = None,
    placed_to: To = None,
    imported_from: From = None,
    imported_to: To = None,
    excel: Annotated[
        bool, typer.Option("--excel", help="Mark the file as UTF-8, as Excel needs.")
    ] = False,
) -> None:
    """Write orders as CSV, a row for each line. Without a filter, every order seen."""
    given = {name: value for name, value in locals().items() if name in OrderFilter.model_fields}

    async def export(services: Services) -> None:
        try:
            wanted = OrderFilter(**given)
        except ValidationError as error:
            raise InvalidInput.of(error) from None
        wanted.check(services.platforms)
        with _replacing(file) as sheet:
            sheet.write("\ufeff" * excel)
            count, rows = await _write(services.db, wanted, sheet)
        typer.echo(f"Wrote {count:,} orders, in {rows:,} rows.", err=True)

    process.run(export)


async def _write(db: Database, wanted: OrderFilter, sheet: IO[str]) -> tuple[int, int]:
    """A page at a time, so that neither memory nor a transaction grows with the file."""
    # Quoted throughout, or a spreadsheet that splits at semicolons could find a formula in a note.
    writer = csv.DictWriter(sheet, order_sheet.COLUMNS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    after = count = written = 0
    while True:
        async with db.transaction(ATTENDED) as tx:
            page = await order_rows.filtered(tx, wanted, after, _ORDERS_AT_ONCE)
        if not page:
            return count, written
        rows = [row for _, record in page for row in order_sheet.rows(record.view())]
        writer.writerows(rows)
        after, count, written = page[-1][0], count + len(page), written + len(rows)


@contextmanager
def _replacing(file: Path) -> Iterator[IO[str]]:
    """A file appears only once it is whole, so that half of a day cannot pass for all of it."""
    if str(file) == "-":
        yield sys.stdout
    elif file.exists() and not file.is_file():
        with file.open("w", encoding="utf-8", newline="") as pipe:
            yield pipe
    elif not file.parent.is_dir():
        raise InvalidInput(f"There is no folder {file.parent}.")
    else:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".sooner-") as folder:
            with (draft := Path(folder, file.name)).open(
                "w", encoding="utf-8", newline=""
            ) as sheet:
                yield sheet
            draft.replace(file)
