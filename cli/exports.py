"""Provide `sooner export`."""

import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import typer

from cli.imports.times import time_option
from db.sales import exporting
from db.sales.exporting import Piece
from domain.errors import InvalidInput, validated
from domain.order_records import SkipReason
from domain.orders import Status
from domain.sales.order_filters import OrderFilter
from domain.shipping.records import ShipmentFilter, ShipmentState
from runtime import pools, process
from runtime.services import Services

app = typer.Typer(help="Write orders or shipments as CSV.", no_args_is_help=True)


_AT_ONCE = 1000

From = Annotated[
    datetime | None,
    typer.Option(parser=time_option, metavar="DATE", help="From this time on. Also: yesterday."),
]
To = Annotated[
    datetime | None,
    typer.Option(parser=time_option, metavar="DATE", help="Before this time. Also: today."),
]
Target = Annotated[Path, typer.Argument(help="The file to write, or - for standard output.")]
Channel = Annotated[str | None, typer.Option(help="Only this channel's.")]
Customer = Annotated[str | None, typer.Option(help="Only this customer's.")]
Excel = Annotated[bool, typer.Option("--excel", help="Mark the file as UTF-8, as Excel needs.")]


@app.command()
def orders(
    file: Target,
    channel: Channel = None,
    customer: Customer = None,
    platform: Annotated[str | None, typer.Option(help="Only this platform's.")] = None,
    platform_order_id: Annotated[str | None, typer.Option(help="Only this order.")] = None,
    imported: Annotated[
        bool | None,
        typer.Option("--imported/--not-imported", help="Only yours to ship, or the others."),
    ] = None,
    skip_reason: Annotated[
        SkipReason | None,
        typer.Option(metavar="REASON", help="Only those skipped for this reason."),
    ] = None,
    status: Annotated[Status | None, typer.Option(help="Only those with this status.")] = None,
    placed_from: From = None,
    placed_to: To = None,
    imported_from: From = None,
    imported_to: To = None,
    excel: Excel = False,
) -> None:
    """Write orders as CSV, a row for each line. Without a filter, every order seen."""
    given = {name: value for name, value in locals().items() if name in OrderFilter.model_fields}

    async def export(services: Services) -> None:
        (wanted := validated(OrderFilter, **given)).check(services.platforms)
        with pools.of_processes(exporting.MOST_PROCESSES) as processes:
            pieces = exporting.pieces(services.db, wanted, _AT_ONCE, processes=processes)
            await _write(file, pieces, "orders", excel)

    _run(export)


@app.command()
def shipments(
    file: Target,
    channel: Channel = None,
    customer: Customer = None,
    state: Annotated[ShipmentState | None, typer.Option(help="Only those in this state.")] = None,
    shipped_from: From = None,
    shipped_to: To = None,
    excel: Excel = False,
) -> None:
    """Write shipments as CSV, a row for each line. Without a filter, every parcel that left."""
    given = {name: value for name, value in locals().items() if name in ShipmentFilter.model_fields}

    async def export(services: Services) -> None:
        (wanted := validated(ShipmentFilter, **given)).check()
        pieces = exporting.shipment_pieces(services.db, wanted, _AT_ONCE)
        await _write(file, pieces, "shipments", excel)

    _run(export)


def _run(export: Callable[[Services], Awaitable[None]]) -> None:
    try:
        if not process.run(lambda services: process.until_stopped(export(services))):
            sys.exit("Error: The export was stopped before its end.")
    except BrokenExecutor:
        sys.exit("Error: One of the export's processes was killed, perhaps for lack of memory.")


async def _write(file: Path, pieces: AsyncIterator[Piece], what: str, excel: bool) -> None:
    count = rows = 0
    with _replacing(file) as sheet:
        sheet.write("\ufeff" * excel)
        async for piece in pieces:
            sheet.write(piece.text)
            count, rows = count + piece.records, rows + piece.rows
        sheet.flush()
    typer.echo(f"Wrote {count:,} {what}, in {rows:,} rows.", err=True)


@contextmanager
def _replacing(file: Path) -> Iterator[IO[str]]:
    """Write a file that appears only once it is whole, so that a part cannot pass for all of it."""
    if str(file) == "-":
        yield typer.get_text_stream("stdout", encoding="utf-8")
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
