"""Convert an order's payload to a sighting, whether or not it can be read."""

import hashlib
import json
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, Protocol

from pydantic import TypeAdapter, ValidationError

from domain.errors import InvalidInput
from domain.orders import Order, Sighting
from domain.values import Name

_NAME = TypeAdapter(Name)
_DEEPEST_BUNDLE = 5
_DEEPEST_FIELD = 10


class Gist(Protocol):
    """A gist is what can still be read of an order that cannot be read as a whole."""

    @property
    def is_cancelled(self) -> bool: ...

    @property
    def modified_at(self) -> datetime | None: ...

    @property
    def buyer_id(self) -> str | None: ...


def sight(
    payload: Any,
    id_field: str,
    read: Callable[[Any], Order],
    observed_at: datetime,
    gist: Callable[[Any], Gist],
    impersonal: Container[str],
) -> Sighting:
    """Build a sighting. `impersonal` names the fields, at any depth, that hold no buyer data."""
    raw = partial(_as_json, payload)

    def anonymous_raw() -> bytes:
        return _as_json(_only(payload, impersonal, _DEEPEST_FIELD))

    try:
        order = read(payload)
        _check_lines(order)
    except (ValidationError, InvalidInput) as error:
        problem = InvalidInput.of(error) if isinstance(error, ValidationError) else error
        unreadable = Sighting(
            platform_order_id=_id_of(payload, id_field),
            observed_at=observed_at,
            raw=raw,
            anonymous_raw=anonymous_raw,
            problem=str(problem)[:300],
        )
        with suppress(ValidationError):
            return _with_gist(unreadable, gist(payload))
        return unreadable
    return Sighting(
        platform_order_id=order.platform_order_id,
        observed_at=observed_at,
        raw=raw,
        anonymous_raw=anonymous_raw,
        order=order,
    )


def _as_json(payload: Any) -> bytes:
    return json.dumps(payload, separators=(",", ":")).encode()


def _only(value: Any, names: Container[str], depth: int) -> Any:
    """Keep only the named fields, since a plugin can put an address into any other."""
    if not depth:
        return None
    if isinstance(value, dict):
        return {k: _only(v, names, depth - 1) for k, v in value.items() if k in names}
    return [_only(item, names, depth - 1) for item in value] if isinstance(value, list) else value


def _with_gist(unreadable: Sighting, gist: Gist) -> Sighting:
    changed_at = gist.modified_at if gist.is_cancelled else None
    return replace(
        unreadable, cancels=gist.is_cancelled, changed_at=changed_at, buyer_id=gist.buyer_id
    )


def _check_lines(order: Order) -> None:
    """Reject duplicate line ids and deep bundles, which would make the goods uncertain."""
    bundles = {line.line_id: line.part_of for line in order.lines}
    if len(bundles) < len(order.lines):
        raise InvalidInput("two have the same id", field="lines")
    outer = set(bundles)
    for _ in range(_DEEPEST_BUNDLE + 1):
        outer = {bundle for id_ in outer if (bundle := bundles[id_])}
    if outer:
        raise InvalidInput(f"bundles are nested over {_DEEPEST_BUNDLE} deep", field="lines")


def _id_of(payload: Any, id_field: str) -> str:
    try:
        return _NAME.validate_python(payload[id_field])
    except (ValidationError, KeyError, TypeError):
        # The same payload gets the same placeholder id, so that it is recorded once.
        return f"unreadable-{hashlib.sha256(_as_json(payload)).hexdigest()[:16]}"
