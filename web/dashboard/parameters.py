"""Define the pages' query parameters. A form sends a blank for a field that is left out."""

from typing import Annotated, TypeVar

from fastapi import Query
from pydantic import BeforeValidator

T = TypeVar("T")

PageNumber = Annotated[int, Query(ge=1, le=10**9)]
OrBlank = Annotated[T | None, BeforeValidator(lambda value: value or None)]
