from collections.abc import Mapping
from enum import IntEnum

from domain.budgets import DailyLimit


class Urgency(IntEnum):
    SELL_OUT = 0
    FALL = 1
    # Or a number that is in doubt, and at worst too low.
    RISE = 2


def should_show(
    parts: Mapping[str, int], available: Mapping[str, int], *, buffer: int, cap: int
) -> int | None:
    """Return the number for a listing of which one unit takes `parts`. None if it is not known.

    The buffer is kept of each part. A kit that lacks one part is sold out, whatever else it has.
    """
    counted = [
        (available[name] - buffer) // each for name, each in parts.items() if name in available
    ]
    number = max(0, min([cap, *counted]))
    return number if counted and (len(counted) == len(parts) or not number) else None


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
