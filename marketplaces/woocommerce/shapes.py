"""WordPress's ways of writing ids, times and names."""

import html
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from domain.values import Text, in_utc


def _in_gmt(time: datetime) -> datetime:
    return in_utc(time if time.tzinfo else time.replace(tzinfo=UTC))


# As a number it is safe in a path. Where it stands for a relation, 0 means none.
Id = Annotated[int, Field(ge=0, lt=2**64)]
# The `_gmt` twin of a time. Neither twin has a zone, and the other is the shop's local time.
Gmt = Annotated[datetime, AfterValidator(_in_gmt)]
# Names are stored ready for a page, as in "Salt &amp; pepper".
Title = Annotated[Text, AfterValidator(html.unescape)]
