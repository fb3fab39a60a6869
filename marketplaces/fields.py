"""Define field types and helpers for the models that parse platforms' payloads."""

import math
from decimal import Decimal
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BeforeValidator,
    Field,
    OnErrorOmit,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

T = TypeVar("T")

MOST_UNITS = 1_000_000
_PLACES = 6


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValueError:
        return None


def _rounded(number: Decimal) -> Decimal:
    return round(number, _PLACES)


def _unless_blank(value: Any) -> Any:
    return None if value == "" else value


def _or_empty(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return _or_none(value, validate) or []


# A minor field. If it cannot be read it becomes None, and does not hold the order back.
Incidental = Annotated[T | None, WrapValidator(_or_none)]
# A list of minor values, without those that cannot be read.
Incidentals = Annotated[list[OnErrorOmit[T]], WrapValidator(_or_empty)]

# A quantity can be a fraction, as for cloth or coffee.
Units = Annotated[Decimal, Field(ge=0, le=MOST_UNITS), AfterValidator(_rounded)]
# Rounded, since a shop may have calculated it with floats.
Amount = Annotated[Decimal, Field(gt=-(10**15), lt=10**15), AfterValidator(_rounded)]
OptionalAmount = Annotated[Amount | None, BeforeValidator(_unless_blank)]


def counted(units: Decimal) -> dict[str, Any]:
    """Return a line's `quantity`, and its `exact_quantity` if the quantity was rounded up."""
    whole = math.ceil(units)
    return {
        "quantity": whole,
        "exact_quantity": None if whole == units else f"{units.normalize():f}",
    }


def sum_of(*amounts: Decimal | None) -> Decimal | None:
    """Sum the amounts, or return None if any is unknown."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known, Decimal()) if len(known) == len(amounts) else None


def less(amount: Decimal | None, part: Decimal | None) -> Decimal | None:
    return None if amount is None or part is None else amount - part


def at(*paths: str, **options: Any) -> Any:
    """Declare a field that is read from the first of these dotted paths that exists."""
    steps = [[int(s) if s.isdigit() else s for s in path.split(".")] for path in paths]
    choices = [AliasPath(str(first), *rest) for first, *rest in steps]
    return Field(validation_alias=AliasChoices(*choices), **options)


def spelled_out(choice: Any, depth: int = 3) -> str | None:
    """Return a buyer's choice as text, whichever shape of JSON an app has stored it in."""
    if isinstance(choice, dict | list) and depth:
        named = choice.items() if isinstance(choice, dict) else (("", part) for part in choice)
        parts = ((name, spelled_out(part, depth - 1)) for name, part in named)
        return ", ".join(f"{name}: {text}" if name else text for name, text in parts if text)
    if isinstance(choice, bool):
        return str(choice).lower()
    return str(choice) if isinstance(choice, str | int | float) else None
