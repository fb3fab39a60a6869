"""Replay the usual baseline: a cron job that queues every channel with a fresh random delay."""

import numpy as np

from domain.polling.demand import HOUR_SECONDS, hour_of_day
from domain.polling.replay.trace import ReplayLog, Score, Trace
from domain.values import DAY_SECONDS

_HOURS = (0, 4, *range(6, 18), 20)
_SEED = 1


def replay(trace: Trace) -> Score:
    ledger, chance = ReplayLog(trace), np.random.default_rng(_SEED)
    first_hour = trace.starts_at // HOUR_SECONDS * HOUR_SECONDS
    hours = np.arange(first_hour, trace.ends_at + DAY_SECONDS, HOUR_SECONDS)
    runs = hours[np.isin(hour_of_day(hours), _HOURS)]
    for seller in trace.sellers:
        polls = runs + chance.uniform(0, HOUR_SECONDS, len(runs))
        scored = polls.searchsorted([max(trace.scored_from, seller.connected_at), trace.ends_at])
        ledger.calls += max(0, int(scored[1] - scored[0]))
        for placed_at, found_at in zip(
            seller.orders, polls[polls.searchsorted(seller.orders)], strict=True
        ):
            ledger.record_order(placed_at, found_at)
    return ledger.score("hourly")
