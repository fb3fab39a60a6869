"""Parse dates as people and spreadsheets spell them. Where two readings differ, none is guessed."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum

import typer
from dateutil import parser


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


_YEAR_LAST = re.compile(r"(?<![\d./:-])(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d{2})(?!\d)")
_UNIX_SECONDS = re.compile(r"\d{9,10}(\.\d+)?")
# The parser fills what is missing from a default. Two defaults show whether it had to.
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
_EXAMPLE = "Write it as 2026-03-31 or 2026-03-31T14:00:00Z"


def order_shown_by(texts: Iterable[str]) -> DateOrder | None:
    """Infer whether days or months come first. A single 31/03/2026 settles it for a whole file."""
    orders = set()
    for match in filter(None, (_YEAR_LAST.search(_spaced_out(text)) for text in texts)):
        if int(match[1]) > 12:
            orders.add(DateOrder.DAY_FIRST)
        elif int(match[2]) > 12:
            orders.add(DateOrder.MONTH_FIRST)
    return orders.pop() if len(orders) == 1 else None


def read_time(text: str, order: DateOrder | None = None, zone: tzinfo = UTC) -> datetime:
    """Parse a time, taking one without a zone to be in `zone`."""
    if _UNIX_SECONDS.fullmatch(text):
        return datetime.fromtimestamp(float(text), UTC)
    text = _spaced_out(text)
    with suppress(ValueError):
        instant = datetime.fromisoformat(text)
        return instant.replace(tzinfo=instant.tzinfo or zone)
    if re.fullmatch(r"[\d.,]+", text) and not _YEAR_LAST.search(text) and text.count(".") < 2:
        raise ValueError(f"{text!r} is a number, not a date. {_EXAMPLE}")
    spelled = text
    if match := _YEAR_LAST.search(text):
        spelled = text.replace(match[0], _year_first(match, order or order_shown_by([text])))
    # The parser takes GMT+2 for two hours behind, as POSIX does and people do not.
    spelled = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", spelled)
    try:
        with warnings.catch_warnings(action="error"):
            one, other = (
                parser.parse(spelled, default=default.replace(tzinfo=zone)) for default in _DEFAULTS
            )
    except (ValueError, OverflowError, Warning):
        raise ValueError(f"{text!r} is not a time with a zone that is known. {_EXAMPLE}") from None
    if one != other:
        raise ValueError(f"{text!r} lacks its day, month or year. {_EXAMPLE}")
    return one


def is_exact(text: str, order: DateOrder | None = None) -> bool:
    """Return whether the text names one instant, wherever it was written."""
    return read_time(text, order) == read_time(text, order, timezone(timedelta(hours=1)))


def read_exact_time(text: str, order: DateOrder | None = None) -> datetime:
    if not is_exact(text, order):
        raise ValueError(f"{text!r} has no time zone. Write it as 2026-03-31T14:00:00+01:00")
    return read_time(text, order)


def exact_time_option(text: str) -> datetime:
    try:
        return datetime.now(UTC) if text.strip().lower() == "now" else read_exact_time(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def time_option(text: str) -> datetime:
    """Parse a command's option. `today` and `yesterday` are the midnights that began them."""
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = {"today": midnight, "yesterday": midnight - timedelta(days=1)}
    try:
        return days.get(text.strip().lower()) or read_time(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _spaced_out(text: str) -> str:
    """Put the separators into 20270131140000 and 01312027, as carriers' programs write them."""
    text = re.sub(r"^(\d{8})(\d{6})$", r"\1T\2", text)
    return re.sub(r"^([0-3]\d)([0-3]\d)(20\d\d)$", r"\1/\2/\3", text)


def _year_first(match: re.Match[str], order: DateOrder | None) -> str:
    first, second, year = match.groups()
    if order is None and int(first) != int(second):
        raise ValueError(
            f"{match[0]!r} could have its day or its month first. "
            f"{_EXAMPLE}, or give --dates dmy or --dates mdy"
        )
    day, month = (first, second) if order is DateOrder.DAY_FIRST else (second, first)
    if int(month) > 12:
        raise ValueError(f"{match[0]!r} is not a date in the order {order}")
    return f"{year if len(year) == 4 else '20' + year}-{month:0>2}-{day:0>2}"
