"""Print for people, or as JSON. Marketplace text is never markup or a terminal command."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table

from domain.values import duration

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the API gives it.")]
RowId = Annotated[int, typer.Argument(min=1, max=2**63 - 1, help="Its number in the list.")]

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_WIDTH_IN_A_PIPE = 250


def say(*lines: str) -> None:
    typer.echo("\n".join(_plain(line) for line in lines))


def print_json(record: BaseModel) -> None:
    typer.echo(record.model_dump_json(indent=2))


def table(
    title: str, labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in labels:
        drawn.add_column(heading, overflow="fold")
    for heading in figures:
        drawn.add_column(heading, justify="right", overflow="fold")
    for row in rows:
        drawn.add_row(*(_cell(value) for value in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_PIPE
    console.print(_plain(title), style="bold")
    console.print(drawn if drawn.rows else "None yet.")
    console.print()


def span(seconds: float | None) -> str | None:
    return None if seconds is None else duration(seconds)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else _plain(str(value))


def _plain(text: str) -> str:
    return _CONTROL_CHARACTER.sub(" ", text)
