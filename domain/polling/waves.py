"""Start polls whose slots lie close together on one timer, since Temporal bills each timer."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from domain.work import ChannelPoll
from domain.work.names import LONGEST_TICK

WAVE_SIZE = 8
# The share of a tick that a poll may be late. Over half an interval would serve its next slot too.
LATEST_SHARE = 1 / 4
# A tick must end in its time, so a slot that is further off is waited for by its own poll.
_LONGEST_HOLD = LONGEST_TICK - timedelta(minutes=1)


def lateness(tick: timedelta) -> timedelta:
    """Return how long after its slot a poll may start."""
    return min(tick, timedelta(minutes=1)) * LATEST_SHARE


def last_slot(until: datetime, tick: timedelta) -> datetime:
    """Return a tick's last slot. Later ones go to the next tick, which needs no timer for them.

    If this tick started them, the next would find them still running, and try to start each again.
    """
    return until - lateness(tick)


def start_times(
    polls: Sequence[ChannelPoll], tick: timedelta, began: datetime, now: datetime
) -> dict[str, datetime]:
    """Return start times by channel, for polls in slot order. Polls left out start at once.

    A wave starts at the last of its slots, so that no poll is early and a lone one is on time.
    """
    latest = lateness(tick)
    waves: list[list[tuple[str, datetime]]] = []
    for poll in polls:
        if poll.slot and now < poll.slot <= began + _LONGEST_HOLD:
            if not waves or len(waves[-1]) == WAVE_SIZE or poll.slot - waves[-1][0][1] > latest:
                waves.append([])
            waves[-1].append((poll.channel, poll.slot))
    return {channel: wave[-1][1] for wave in waves for channel, _ in wave}
