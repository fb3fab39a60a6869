"""Split a CSV file into records of text, and refuse one that is past a limit before it is kept."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from domain.errors import InvalidInput

MAX_BYTES = 200 * 2**20
# No spreadsheet holds more.
MAX_LINES = 2**20
MAX_LINE_CHARACTERS = 1_000_000

_TEXT_FORMULA = re.compile(r'="(.*)"')

csv.field_size_limit(MAX_LINE_CHARACTERS)


@dataclass(frozen=True, slots=True)
class SheetText:
    """The file is kept as bytes, since a pipe can be read only once and text takes more memory."""

    content: bytes
    encoding: str

    @classmethod
    def read(cls, path: Path, encoding: str) -> Self:
        with path.open("rb") as file:
            text = cls(file.read(MAX_BYTES + 1), encoding)
        if len(text.content) > MAX_BYTES:
            raise InvalidInput(f"{path} is over the limit of {MAX_BYTES // 2**20} MB. Split it.")
        try:
            text._check_lines(path)
        except (UnicodeError, LookupError):
            raise InvalidInput(
                f"{path} is not text in {encoding}. Save it as CSV UTF-8, or name its encoding, "
                "as in --encoding cp1252 or --encoding utf-16."
            ) from None
        return text

    def records(self, separator: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._open(), delimiter=separator, skipinitialspace=True, strict=strict)
        number = 0
        try:
            for number, cells in enumerate(reader, start=1):
                yield number, [cell and _unwrapped(cell.strip()) for cell in cells]
        except csv.Error as error:
            problem = f"has a quotation mark out of place ({error})"
            if "field limit" in problem:
                problem = (
                    f"has a cell of over {MAX_LINE_CHARACTERS:,} characters, which is the limit. "
                    "If none is that long, a quotation mark is not closed"
                )
            raise InvalidInput(problem, field=f"Row {number + 1}") from None

    def _open(self) -> io.TextIOWrapper:
        file = io.TextIOWrapper(io.BytesIO(self.content), self.encoding)
        if file.read(1) != "\ufeff":
            file.seek(0)
        return file

    def _check_lines(self, path: Path) -> None:
        pieces = iter(partial(self._open().readline, MAX_LINE_CHARACTERS + 1), "")
        for number, piece in enumerate(pieces, start=1):
            if number > MAX_LINES:
                raise InvalidInput(f"{path} is over the limit of {MAX_LINES:,} lines. Split it.")
            if (size := len(piece)) > MAX_LINE_CHARACTERS:
                while piece and not piece.endswith("\n"):
                    size += len(piece := next(pieces, ""))
                raise InvalidInput(
                    f"has {size:,} characters, and the limit is {MAX_LINE_CHARACTERS:,}",
                    field=f"Line {number}",
                )


def _unwrapped(cell: str) -> str:
    """Unwrap ="0012", which exports write to keep a spreadsheet from dropping the zeros."""
    formula = cell[:1] == "=" and _TEXT_FORMULA.fullmatch(cell)
    return formula[1] if formula else cell
