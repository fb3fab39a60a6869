from collections.abc import Mapping
from enum import IntEnum

from domain.budgets import DailyLimit


class Urgency(IntEnum):
    SELL_OUT = 0
    FALL = 1
    # Also an unconfirmed quantity that is at worst too low.
    RISE = 2


def should_show(
    parts: Mapping[str, int], available: Mapping[str, int], *, buffer: int, cap: int
) -> int | None:
    """Return the quantity for a listing whose one unit takes `parts`, or None if it is unknown.

    The buffer applies to each part. A kit that lacks one part is sold out, whatever else it has.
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
    """Return the lowest urgency that may spend a call. The reserve is only for sell-outs."""
    return Urgency.RISE if left_unhurried > 0 else Urgency.SELL_OUT if left > 0 else None


def may_revise(limit: DailyLimit, made: int, why: Urgency) -> bool:
    allowed = least_urgent_allowed((limit.calls or 0) - made, limit.scheduled_calls - made)
    return allowed is not None and why <= allowed


def may_check_again(limit: DailyLimit, left_unhurried: int) -> bool:
    """Allow a reread only while over half the quota is left, since rereads could take it all."""
    return 2 * left_unhurried > limit.scheduled_calls


def sells_out_most(in_stock: int, going: int) -> bool:
    """Detect a load that sells out most products, as an empty or wrong export column would."""
    return going > 1 and 2 * going > in_stock
