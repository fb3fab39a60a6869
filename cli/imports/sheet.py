"""Read CSV as spreadsheets save it, into rows of text that know where they came from."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from cli.imports.sheet_text import SheetText
from domain.errors import InvalidInput

# Empty cells count towards neither.
MAX_COLUMNS = 2000
MAX_CELLS = 10_000_000

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 30
# What a spreadsheet makes of a long number: 1.23457E+11, 123,456,789,012 or 123456789012.00.
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_FORMATTED = re.compile(r"\d{1,3}([,. '\u00a0\u202f]\d{3})+([.,]0+)?|\d+[.,]0+")
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum(me)?|gesamt(summe)?|totaal|合計):?( ?\(.*\))?", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    encoding: str = "utf-8"
    # By column, the heading that the user has named for it. An empty one switches it off.
    headings: Mapping[str, str] = field(default_factory=dict)

    def check_headings(self, known: Collection[str]) -> None:
        if unknown := [name for name in self.headings if name not in known]:
            raise InvalidInput(f"{unknown[0]} is not one of {', '.join(known)}", field="--column")


@dataclass(frozen=True, slots=True)
class Columns:
    known: Collection[str]
    required: Collection[str]
    # By heading, its column. If a file has two for one column, the earlier one here is read.
    aliases: Mapping[str, str]
    # Required columns whose empty cells the caller judges, row by row.
    may_be_empty: Collection[str] = ()
    # The columns that would do harm if they were misspelt and ignored. By default all would.
    guarded: Collection[str] | None = None
    # By a heading that marks a layout, the aliases that hold only in that layout.
    layouts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # These are read from every heading that fits, as one cell with a line for each.
    gathered: Collection[str] = ()
    # The caller judges a row that has too many cells, and does not refuse the file for it.
    is_lenient: bool = False

    def names(self, headings: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
        """Return each heading's column, or "" for one that is not read."""
        given = [as_name(heading) for heading in headings]
        by_user = {as_name(heading): name for name, heading in chosen.items() if heading}
        usual = {name: name for name in self.known if name not in self.aliases} | {**self.aliases}
        for mark in self.layouts.keys() & set(given):
            usual |= self.layouts[mark]
        columns = dict(by_user)
        for heading, name in usual.items():
            is_free = name in self.gathered or name not in columns.values()
            if heading in given and is_free and name not in chosen:
                columns.setdefault(heading, name)
        return [columns.get(heading, "") for heading in given]


@dataclass(frozen=True, slots=True)
class Row:
    # As a spreadsheet numbers it.
    number: int
    # Empty cells are left out.
    cells: dict[str, str]
    # Every cell that is not empty, those of ignored columns too.
    whole: tuple[str, ...] = ()
    is_too_long: bool = False

    def fault(self, column: str | None, problem: str) -> InvalidInput:
        return InvalidInput(
            problem, field=f"Row {self.number}" + (f", column {column}" if column else "")
        )

    def check_length(self) -> None:
        if self.is_too_long:
            raise self.fault(
                None, "has more cells than the header. Quote any that hold a separator"
            )

    @property
    def is_total(self) -> bool:
        return bool(self.whole and _TOTAL.fullmatch(self.whole[0]))

    def says_total(self, column: str) -> bool:
        return bool(_TOTAL.fullmatch(self.cells.get(column, "")))

    def is_mangled(self, column: str) -> bool:
        return bool(_SCIENTIFIC.fullmatch(self.cells.get(column, "")))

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
    # By column, the heading that it was read from.
    headings: dict[str, str]


def read_sheet(file: File, columns: Columns) -> Sheet:
    file = replace(file, headings={columns.aliases.get(n, n): h for n, h in file.headings.items()})
    file.check_headings(columns.known)
    text = SheetText.read(file.path, file.encoding)
    separator, header_number, headings = _find_header(text, columns, file.headings)
    names, given = columns.names(headings, file.headings), list(map(as_name, headings))
    _check_names(Row(header_number, {}), given, names, columns, file.headings)
    rows, repeated = [], [name for name in columns.gathered if names.count(name) > 1]
    filled = 0
    for number, cells in islice(text.records(separator), header_number, None):
        if not any(cells) or _is_header_again(cells, given):
            continue
        read = {name: cell for name, cell in zip(names, cells, strict=False) if cell and name}
        for name in repeated:
            its = [cell for each, cell in zip(names, cells, strict=False) if cell and each == name]
            read |= {name: "\n".join(its)} if its else {}
        row = Row(number, read, tuple(filter(None, cells)), any(cells[len(names) :]))
        if (filled := filled + len(row.whole)) > MAX_CELLS:
            raise InvalidInput(
                f"{file.path} is over the limit of {MAX_CELLS:,} filled cells. Split it, "
                "or remove the columns that are not read."
            )
        if not columns.is_lenient:
            row.check_length()
        for name in columns.required:
            if name not in row.cells and name not in columns.may_be_empty:
                raise row.fault(name, "is empty")
        rows.append(row)
    return Sheet(
        rows,
        [each for each, name in zip(given, names, strict=True) if each and not name],
        {name: each for each, name in zip(given, names, strict=True) if name},
    )


@lru_cache(maxsize=10_000)
def as_name(heading: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", heading.replace("#", " no "))
    return "_".join(re.findall(r"[^\W_]+", words.lower()))


def _is_header_again(cells: list[str], given: list[str]) -> bool:
    return as_name(cells[0]) == given[0] and list(map(as_name, cells[:2])) == given[:2]


def _find_header(
    text: SheetText, columns: Columns, chosen: Mapping[str, str]
) -> tuple[str, int, list[str]]:
    """Find the first row that names the required columns, and the separator under which it does."""
    wanted = [*dict.fromkeys((*columns.required, *(name for name in chosen if chosen[name])))]
    closest: set[str] = set()
    found, widest = [], 0
    for separator in _SEPARATORS:
        with suppress(InvalidInput):
            for number, cells in islice(text.records(separator, strict=False), _HEADER_WITHIN_ROWS):
                widest = max(widest, width := len(cells) - cells.count(""))
                if width > MAX_COLUMNS:
                    continue
                named = set(columns.names(cells, chosen)) - {""}
                if named.issuperset(wanted):
                    found.append((len(named), separator, number, cells))
                closest = max(closest, named & set(wanted), key=len)
    if found:
        # A title such as "Products" can pass for a header of one column.
        return max(found, key=lambda each: min(each[0], len(wanted) + 1))[1:]
    if widest > MAX_COLUMNS:
        raise InvalidInput(f"The file has {widest:,} columns, and the limit is {MAX_COLUMNS:,}.")
    missing = ", ".join(chosen.get(name) or name for name in wanted if name not in closest)
    raise InvalidInput(
        f"The file has no header row with these columns: {missing}. "
        "If it has other headings for them, give --column NAME=HEADING."
    )


def _check_names(
    header: Row, given: list[str], names: list[str], columns: Columns, chosen: Collection[str]
) -> None:
    guarded = columns.known if columns.guarded is None else columns.guarded
    absent = [name for name in guarded if name not in names and name not in chosen]
    for place, name in enumerate(names):
        if name and names.count(name) > 1 and name not in columns.gathered:
            raise header.fault(name, "is there twice")
        if name or given[place] in columns.aliases:
            continue
        # Ignoring a misspelt `mode` or `import_from` would ship orders twice.
        for meant in (each for each in absent if _is_misspelt(given[place], each)):
            raise header.fault(
                given[place],
                f"is not known. Rename it to {meant}, or to ignore it give --column {meant}=",
            )


def _is_misspelt(heading: str, name: str) -> bool:
    """Tell `carier` from `carrier_id`, and `counted_att` from `counted_by`."""
    words, meant = heading.split("_"), name.split("_")
    if len(words) != len(meant):
        return _likeness("".join(words), "".join(meant)) >= 0.9
    return all(
        _likeness(*pair) >= 0.75 or sorted(pair[0]) == sorted(pair[1])
        for pair in zip(words, meant, strict=True)
    )


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()
