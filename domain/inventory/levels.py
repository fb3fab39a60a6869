from collections import Counter
from enum import IntEnum

from domain import picking
from domain.budgets import DailyLimit
from domain.order_records import OrderRecord
from domain.orders import Status

# What one sale adds to a listing's likelihood, which is in orders a day, and what a check keeps.
SALE_WEIGHT = 0.1
KEPT_A_CHECK = 0.9


class Urgency(IntEnum):
    SELL_OUT = 0
    FALL = 1
    # Or a number that is in doubt, and at worst too low.
    RISE = 2


def should_show(available: int, *, buffer: int, cap: int) -> int:
    return max(0, min(cap, available - buffer))


def urgency(should: int, shows: int | None) -> Urgency:
    if should == 0:
        return Urgency.SELL_OUT
    return Urgency.FALL if shows is not None and shows > should else Urgency.RISE


def least_urgent_allowed(left: int, left_unhurried: int) -> Urgency | None:
    """What a budget's reserve holds is for sell-outs alone."""
    return Urgency.RISE if left_unhurried > 0 else Urgency.SELL_OUT if left > 0 else None


def may_revise(limit: DailyLimit, made: int, why: Urgency) -> bool:
    allowed = least_urgent_allowed((limit.calls or 0) - made, limit.scheduled_calls - made)
    return allowed is not None and why <= allowed


def may_check_again(limit: DailyLimit, left_unhurried: int) -> bool:
    """Reading a fleet's listings again could take a whole quota, so it leaves half to changes."""
    return 2 * left_unhurried > limit.scheduled_calls


def sells_out_most(in_stock: int, going: int) -> bool:
    """As an export does that came out empty, or with the wrong column."""
    return going > 1 and 2 * going > in_stock


def units_taken(record: OrderRecord) -> Counter[str] | None:
    """By product. None once it has been shipped, since a refund then brings no goods back."""
    if any(step.status is Status.SHIPPED for step in record.steps):
        return None
    if (order := record.order) is None or not record.imported:
        return Counter()
    is_off = record.status is Status.CANCELLED
    lines = []
    for line in order.lines:
        coming = 0 if is_off else line.quantity_to_ship + (line.quantity_held or 0)
        units = coming + (line.quantity_shipped or 0)
        lines.append(line.model_copy(update={"quantity_to_ship": units}))
    whole = order.model_copy(update={"lines": tuple(lines)})
    taken = Counter[str]()
    for line, units in zip(
        lines, picking.to_ship(whole, record.products, record.elsewhere), strict=True
    ):
        if product := record.products.get(line.line_id):
            taken[product] += units
    return +taken
