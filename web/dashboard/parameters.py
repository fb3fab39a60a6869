"""Define the pages' query parameters. A form sends a blank for a field that is left out."""

from functools import partial
from typing import Annotated, TypeVar

from fastapi import Query, Request
from pydantic import BeforeValidator

from db.database import Transaction
from db.reporting.filtering import Filters

T = TypeVar("T")

PageNumber = Annotated[int, Query(ge=1, le=10**9)]
OrBlank = Annotated[T | None, BeforeValidator(lambda value: value or None)]


def filters_of(request: Request, tx: Transaction) -> Filters:
    """Return filters whose reason for matching nothing is shown in place of the empty list."""
    return Filters(tx, partial(setattr, request.state, "why_empty"))
