"""Define the options and the steps that every `sooner import` shares."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import typer

from cli.imports.sheet import File, Sheet, as_name
from cli.imports.times import DateOrder
from db.database import Transaction
from db.limits import ATTENDED
from domain.errors import InvalidInput
from runtime.services import Services

Given = Annotated[Path, typer.Argument(help="The file to load.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the file, and change nothing.")]
Encoding = Annotated[str, typer.Option(help="The file's text encoding.")]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2026.")]
Column = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=HEADING", help="Read a column from another heading. Repeatable."),
]


def source(path: Path, encoding: str, columns: list[str] | None) -> File:
    pairs = [each.partition("=") for each in columns or ()]
    if not all(sign for _, sign, _ in pairs):
        raise InvalidInput("must be NAME=HEADING, as in order='Reference 1'", field="--column")
    return File(path, encoding, {as_name(name): heading.strip() for name, _, heading in pairs})


@asynccontextmanager
async def whole(services: Services, dry_run: bool) -> AsyncIterator[Transaction]:
    """Open the import's transaction. A dry run does it all and rolls back, to find every fault."""
    async with services.db.transaction(ATTENDED) as tx:
        yield tx
        if dry_run:
            await tx.rollback()


def verb(dry_run: bool) -> str:
    return "Would load" if dry_run else "Loaded"


def show_ignored(sheet: Sheet) -> None:
    if sheet.ignored_columns:
        typer.echo(f"Ignored columns: {', '.join(sheet.ignored_columns)}", err=True)
