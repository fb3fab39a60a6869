"""Read past orders from JSON Lines, with one `{"channel", "imported_at", "payload"}` a line."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from cli.imports.sheet import File
from cli.imports.times import DateOrder, read_time
from domain.errors import InvalidInput
from domain.values import Name, Text
from marketplaces.http import parse_json

MAX_LINE_CHARACTERS = 10 * 2**20


class _Line(BaseModel):
    channel: Name
    imported_at: Text = Field(validation_alias=AliasChoices("imported_at", "created_at"))
    payload: dict[str, Any] | str = Field(validation_alias=AliasChoices("payload", "order"))


@dataclass(frozen=True, slots=True)
class PastOrder:
    line: int
    channel: str
    imported_at: datetime
    payload: Any

    def fault(self, problem: object) -> InvalidInput:
        return InvalidInput(str(problem), field=f"Line {self.line}")


def read_history(source: File, dates: DateOrder | None) -> Iterator[PastOrder]:
    """Yield the orders one line at a time, so that a file of any length can be loaded."""
    path, encoding = source.path, source.encoding
    source.check_headings(_Line.model_fields)
    try:
        with path.open(encoding=encoding) as file:
            lines = iter(lambda: file.readline(MAX_LINE_CHARACTERS), "")
            for number, text in enumerate(lines, start=1):
                if text := text.lstrip("\ufeff").strip():
                    yield _past_order(number, text, source.headings, dates)
    except (UnicodeError, LookupError):
        raise InvalidInput(f"{path} is not text in {encoding}. Name its --encoding.") from None


def _past_order(
    number: int, text: str, keys: Mapping[str, str], dates: DateOrder | None
) -> PastOrder:
    where = f"Line {number}"
    try:
        if isinstance(given := parse_json(text), dict):
            given |= {name: given.get(key) for name, key in keys.items()}
        line = _Line.model_validate(given)
        # A database export may give the payload as a string of JSON.
        payload = parse_json(line.payload) if isinstance(line.payload, str) else line.payload
    except ValidationError as error:
        raise InvalidInput(str(InvalidInput.of(error)), field=where) from None
    except ValueError:
        raise InvalidInput("is not one whole JSON object of under 10 MB", field=where) from None
    try:
        return PastOrder(number, line.channel, read_time(line.imported_at.strip(), dates), payload)
    except ValueError as error:
        raise InvalidInput(f"imported_at: {error}", field=where) from None
