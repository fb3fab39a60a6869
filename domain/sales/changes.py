"""Note the changes to an imported order that alter its picking, and not its status."""

from dataclasses import replace
from datetime import datetime

from domain.order_records import OrderRecord, Step
from domain.orders import Address, Order

_PLACE = {"name", "line1", "line2", "city", "postal_code", "country"}


def noted(before: OrderRecord, after: OrderRecord, now: datetime) -> OrderRecord:
    was, order = before.order, after.order
    if not (before.imported and was and order) or was is order or after.status.closed:
        return after
    changes = {
        "held": _is_held(after, order) and not _is_held(before, was),
        "released": _is_held(before, was) and bool(after.units.to_ship) and not order.is_held,
        "new_address": _has_moved(was.ship_to, order.ship_to),
    }
    steps = [
        Step(at=now, skip_reason=None, status=after.status, change=change)
        for change, has_come in changes.items()
        if has_come
    ]
    return replace(after, steps=(*after.steps, *steps)) if steps else after


def _is_held(record: OrderRecord, order: Order) -> bool:
    return order.is_held and bool(record.units.held)


def _has_moved(was: Address | None, to: Address | None) -> bool:
    # An address that was dropped or masked has not changed.
    if not (was and to and was.line1 and to.line1):
        return False
    return was.model_dump(include=_PLACE) != to.model_dump(include=_PLACE)
