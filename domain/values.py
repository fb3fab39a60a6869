"""Define the small types that records are made of."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
)

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
DAY_SECONDS = 86_400

_FULL_WIDTH = str.maketrans("@<>[]`", "\uff20\uff1c\uff1e\uff3b\uff3d\uff40")
_CENT = Decimal("0.01")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Fetched(Record):
    """An unset field of this record was not fetched, while None means that it is empty."""

    def over(self, known: Self) -> Self:
        """Return this copy, with the fields that it did not fetch taken from `known`."""
        fetched = {}
        for name in self.model_fields_set:
            new, old = getattr(self, name), getattr(known, name)
            fetched[name] = new.over(old) if isinstance(new, Fetched) and old else new
        return known.model_copy(update=fetched)


class Submitted(Record):
    """Input from a user refuses a misspelt field, since ignoring it could ship an order."""

    model_config = ConfigDict(extra="forbid")


class Changes(Submitted):
    """In a PUT's body, a field that is left out or null keeps its stored value."""

    # The exceptions: an explicit null clears these fields.
    CLEARED_BY_NULL: ClassVar[tuple[str, ...]] = ()

    def given(self) -> dict[str, Any]:
        cleared = self.model_fields_set.intersection(self.CLEARED_BY_NULL)
        return {name: value for name, value in self if value is not None or name in cleared}


class Section(Record):
    """A group of settings keeps unknown names, so that they can be checked at startup."""

    model_config = ConfigDict(extra="allow")


def schedule_interval(seconds: float) -> timedelta:
    """Round to whole seconds, at least one, since Temporal's schedules count in those."""
    return timedelta(seconds=max(1, round(seconds)))


def inert(text: str) -> str:
    """Return the text as one line that no chat service will turn into a mention or a link."""
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_FULL_WIDTH)


def platforms_words(detail: str | None) -> str | None:
    """Introduce a bare error code, which would mean nothing at the end of a sentence."""
    return f"The platform's code for it is {detail}." if detail and " " not in detail else detail


def from_unix(seconds: float) -> datetime:
    return datetime.fromtimestamp(float(seconds), UTC)


def in_utc(instant: datetime) -> datetime:
    # Date arithmetic overflows near the ends of the calendar.
    if not 1970 <= instant.year < 9000:
        raise ValueError("the year is out of range")
    return instant.astimezone(UTC)


def _as_text(value: object) -> object:
    if isinstance(value, str):
        # JSON can hold a lone surrogate, which UTF-8 cannot encode.
        return value if value.isascii() else value.encode(errors="replace").decode()
    return str(value) if type(value) is int else value


def _as_optional_text(value: object) -> object:
    # An order has dozens of these, so the usual ones take a single call.
    if value is None or (type(value) is str and value.isascii()):
        return value if value and not value.isspace() else None
    return _as_text(_blank_as_none(value))


def _printable(name: str) -> str:
    if _CONTROL_CHARACTER.search(name):
        raise ValueError("control characters are not allowed")
    return name


def _blank_as_none(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _with_cents(amount: Decimal) -> str:
    cents = amount.quantize(_CENT)
    return f"{cents if cents == amount else amount.normalize():f}"


Instant = Annotated[AwareDatetime, AfterValidator(in_utc)]
# A bare date is its midnight, in UTC.
DateOrTime = Annotated[
    datetime, AfterValidator(lambda at: in_utc(at.replace(tzinfo=at.tzinfo or UTC)))
]
RowId = Annotated[int, Field(ge=1, lt=2**63)]
Seconds = Annotated[float, Field(gt=0, le=3650 * DAY_SECONDS)]
Money = Annotated[
    Decimal,
    Field(gt=-(10**15), lt=10**15, decimal_places=12),
    PlainSerializer(_with_cents, return_type=str, when_used="json"),
]

# Anything that a person or a marketplace wrote.
Text = Annotated[str, BeforeValidator(_as_text)]
OptionalText = Annotated[str | None, BeforeValidator(_as_optional_text)]

# An id that is looked up. Whole numbers are taken as their digits.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    BeforeValidator(_as_text),
    AfterValidator(_printable),
]
OptionalName = Annotated[Name | None, BeforeValidator(_blank_as_none)]


def _fits_a_path(key: str) -> str:
    if "/" in key or key in (".", "..") or len(key.encode()) > 200:
        raise ValueError("a key has at most 200 bytes and no '/'")
    return key


# A name that is also part of URLs and workflow ids.
Key = Annotated[Name, AfterValidator(_fits_a_path)]


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "min"), (rest, "s")]
    largest = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count} {unit}" for count, unit in parts[largest : largest + 2] if count)


def values_in(text: bytes | str) -> int:
    """Return the most values that this JSON can hold, without parsing it."""
    if isinstance(text, str):
        return sum(map(text.count, ",[{"))
    return sum(map(text.count, b",[{"))
