"""Parse WordPress's ids, times and names, and the quirks of PHP's JSON."""

import html
import re
from datetime import UTC, datetime
from html.entities import html5
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from domain.values import OptionalText, Text, in_utc
from marketplaces.fields import Incidentals

T = TypeVar("T")

# An entity needs its semicolon here: people type "Smith&sons" and "R&D&copy shop" too.
_ENTITY = re.compile(r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,32});")


def as_list(value: Any) -> Any:
    """Restore a list that PHP wrote as an object, as it does once an entry has been removed."""
    if isinstance(value, dict) and all(key.isdecimal() for key in value):
        return list(value.values())
    return value


def _unless_empty(value: Any) -> Any:
    """Map empty values to None. PHP has no empty object, and often gives `false` for nothing."""
    return None if value is False or value in ("", [], {}) else value


def _as_entries(value: Any) -> Any:
    if isinstance(value, dict):
        return list(value.values())
    return _unless_empty(value) or []


def decoded(text: str | None) -> str | None:
    def character(entity: re.Match[str]) -> str:
        is_known = entity[1].startswith("#") or f"{entity[1]};" in html5
        return html.unescape(entity[0]) if is_known else entity[0]

    return text and _ENTITY.sub(character, text).strip()


def _in_gmt(time: datetime) -> datetime:
    return in_utc(time if time.tzinfo else time.replace(tzinfo=UTC))


# An id is a number, so it is safe in a path. In a relation, 0 means none.
Id = Annotated[int, Field(ge=0, lt=2**64)]
# The `_gmt` twin of a time. Neither twin has a zone, and the other is the shop's local time.
Gmt = Annotated[datetime, AfterValidator(_in_gmt)]
# Names are stored HTML-escaped, as in "Salt &amp; pepper".
Title = Annotated[Text, AfterValidator(html.unescape)]
# Text that somebody typed. Some checkouts store that HTML-escaped too.
Typed = Annotated[OptionalText, BeforeValidator(_unless_empty), AfterValidator(decoded)]

Maybe = Annotated[T | None, BeforeValidator(_unless_empty)]
Entries = Annotated[list[T], BeforeValidator(_as_entries)]
IncidentalEntries = Annotated[Incidentals[T], BeforeValidator(_as_entries)]


class Meta(BaseModel):
    key: Text
    value: Any = None
    display_key: Any = None
    display_value: Any = None


class WithMeta(BaseModel):
    meta_data: IncidentalEntries[Meta] = Field(default_factory=list)

    def meta(self, *keys: str) -> Any:
        """Return the first value that is not empty under any of these keys."""
        return next((m.value for m in self.meta_data if m.key in keys and m.value), None)
