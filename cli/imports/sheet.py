"""Read CSV as spreadsheets save it, into rows of text that know where they came from."""

import csv
import difflib
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from domain.errors import InvalidInput

MAX_FILE_BYTES = 200 * 2**20

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
# What a spreadsheet makes of a long number: 1.23457E+11, 123,456,789,012 or 123456789012.00.
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_FORMATTED = re.compile(r"\d{1,3}([,. '\u00a0\u202f]\d{3})+([.,]0+)?|\d+[.,]0+")
_TEXT_FORMULA = re.compile(r'="(.*)"')


@dataclass(frozen=True, slots=True)
class Columns:
    known: Collection[str]
    required: Collection[str]
    aliases: Mapping[str, str]
    # Required columns whose empty cells the caller judges, row by row.
    may_be_empty: Collection[str] = ()

    def name(self, heading: str) -> str:
        return self.aliases.get(name := _as_name(heading), name)


@dataclass(frozen=True, slots=True)
class Row:
    # As a spreadsheet numbers it.
    number: int
    # Empty cells are left out.
    cells: dict[str, str]

    def fault(self, column: str | None, problem: str) -> InvalidInput:
        return InvalidInput(
            problem, field=f"Row {self.number}" + (f", column {column}" if column else "")
        )

    def id(self, column: str, *, digits: bool = False) -> str | None:
        """Return the id in that column, or raise if a spreadsheet has changed it into a number."""
        text = self.cells.get(column)
        # Each such spelling has a sign or a separator.
        if (
            text
            and not text.isalnum()
            and (_SCIENTIFIC.fullmatch(text) or (digits and _FORMATTED.fullmatch(text)))
        ):
            raise self.fault(
                column,
                f"{text!r} is an id that a spreadsheet has turned into a number. "
                "Format the column as text, and fill it in again",
            )
        return text


@dataclass(frozen=True, slots=True)
class Sheet:
    rows: list[Row]
    ignored_columns: list[str]


def read_text(path: Path, encoding: str) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidInput(f"{path} is over the limit of 200 MB. Split it.")
    try:
        return path.read_text(encoding=encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InvalidInput(
            f"{path} is not text in {encoding}. Save it as CSV UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None


def read_sheet(path: Path, columns: Columns, encoding: str) -> Sheet:
    text = read_text(path, encoding)
    separator, header_number, headings = _find_header(text, columns)
    names = [columns.name(heading) for heading in headings]
    _check_names(Row(header_number, {}), names, columns)
    rows = []
    for number, cells in islice(_records(text, separator), header_number, None):
        if not any(cells) or _is_header_again(cells, names, columns):
            continue
        pairs = zip(names, cells, strict=False)
        row = Row(number, {name: cell for name, cell in pairs if cell and name in columns.known})
        if any(cells[len(names) :]):
            raise row.fault(
                None, f"has more cells than the header. Quote any that hold {separator!r}"
            )
        for name in columns.required:
            if name not in row.cells and name not in columns.may_be_empty:
                raise row.fault(name, "is empty")
        rows.append(row)
    return Sheet(rows, [name for name in names if name and name not in columns.known])


@lru_cache(maxsize=10_000)
def _as_name(heading: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return "_".join(re.findall(r"[^\W_]+", words.lower()))


def _is_header_again(cells: list[str], names: list[str], columns: Columns) -> bool:
    is_alike = columns.name(cells[0]) == names[0]
    return is_alike and [columns.name(cell) for cell in cells[:2]] == names[:2]


def _find_header(text: str, columns: Columns) -> tuple[str, int, list[str]]:
    """Find the first row that names the required columns, and the separator under which it does."""
    closest: set[str] = set()
    for separator in _SEPARATORS:
        with suppress(InvalidInput):
            for number, cells in islice(
                _records(text, separator, strict=False), _HEADER_WITHIN_ROWS
            ):
                named = {columns.name(cell) for cell in cells} & set(columns.required)
                if len(named) == len(columns.required):
                    return separator, number, cells
                closest = max(closest, named, key=len)
    missing = ", ".join(name for name in columns.required if name not in closest)
    raise InvalidInput(f"The file has no header row with these columns: {missing}")


def _check_names(header: Row, names: list[str], columns: Columns) -> None:
    absent = [name for name in columns.known if name not in names]
    for name in names:
        if name in columns.known:
            if names.count(name) > 1:
                raise header.fault(name, "is there twice")
        # Ignoring a misspelt `mode` or `import_from` would ship orders twice.
        elif meant := difflib.get_close_matches(name, absent, n=1, cutoff=0.75):
            raise header.fault(name, f"is not known. Rename it to {meant[0]}, or remove it")


def _records(text: str, separator: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, [_unwrapped(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise Row(number + 1, {}).fault(
            None, f"has a quotation mark out of place ({error})"
        ) from None


def _unwrapped(cell: str) -> str:
    """Unwrap ="0012", which exports write to keep a spreadsheet from dropping the zeros."""
    formula = cell[:1] == "=" and _TEXT_FORMULA.fullmatch(cell)
    return formula[1] if formula else cell
